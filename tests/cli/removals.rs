//! `stack` removes a large build directory in the background, after it has ended.
//!
//! A tiny build has a large directory too if this machine's `/tmp` has many entries. So a test waits before it reads or removes the cache.

use walkdir::WalkDir;

use crate::support::{Site, wait_until};

/// Returns when no build directory in the site's cache is being removed.
#[track_caller]
pub fn wait_for_removals(site: &Site) {
    wait_until("the build directories are removed", || {
        let mut entries = WalkDir::new(&site.cache).max_depth(3).into_iter().flatten();
        !entries.any(|entry| entry.file_name().to_string_lossy().starts_with("discarded-"))
    });
}

impl Site {
    #[track_caller]
    pub fn remove_cache(&self) {
        wait_for_removals(self);
        self.remove(self.cache.to_str().unwrap());
    }
}

//! A portable project with one prebuilt package, for the tests of the commands that look at downloads.

use super::{Site, channel::Channel, stand_ins::library};

pub const MANIFEST: &str = "specs = ['top']\nprebuilt = ['foo']\n\n[toolchain]\nportable = true\n";

impl Site {
    /// `top` depends on `foo`. `top-tool` prints 42 if `foo` is prebuilt, and 3 if it is built. Nothing is locked yet.
    pub fn with_portable_project() -> (Self, Channel) {
        let mut site = Self::new();
        let channel = Channel::with_toolchain(&mut site);
        channel.add([library("foo", "1.0", 40).depends(&["libgcc"])]);
        site.make_library("foo", 1, &[]);
        let recipe = site.read("recipes/foo.toml");
        site.recipe("foo", &format!("{recipe}\n[prebuilt]\npackages = ['libfoo']\n"));
        site.make_library("top", 2, &["foo"]);
        site.write("work/stack.toml", MANIFEST);
        (site, channel)
    }

    /// The names of the prefixes in the cache, sorted.
    pub fn listed(&self) -> Vec<String> {
        let mut names = self.stack("list --json").ok().with_status("present");
        names.dedup();
        names
    }
}

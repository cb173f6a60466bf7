//! A portable build takes its compiler and its tools from the channel, and its hash has nothing of the machine.

use crate::support::{Site, bare, channel::Channel};

#[test]
fn a_portable_build_uses_the_downloaded_compiler() {
    let mut site = Site::new();
    Channel::with_toolchain(&mut site);
    site.make_library("below", 3, &[]);
    site.make_library("above", 4, &["below"]);
    let run = site.install("--portable above").built(&["above", "below"]);
    assert_eq!(bare(run.prefix("above").join("bin/above-tool")), "7");
}

//! `cache verify --repair` while other commands run.

use crate::support::{STACK, Site, write};

#[test]
fn a_repair_keeps_a_prefix_that_is_in_use() {
    let site = Site::with_graph();
    site.stack("cache warm top --remote ../remote").ok();
    let base = site.install("base").prefix("base");
    write(base.join("extra"), "");
    // The inner command runs while the outer one has a lease on the prefixes.
    for flags in ["--repair", "--mend --remote ../remote"] {
        let run = site.stack(&format!("run top -- {STACK} cache verify --json {flags}"));
        assert_eq!(
            run.exits(1)
                .says("a running `stack` command uses base")
                .with_status("damaged"),
            ["base"]
        );
        assert!(base.join("extra").exists());
    }
    site.stack("cache verify --repair")
        .ok()
        .says("top@1.0 does not work until base@1.0 is installed again");
    assert!(!base.exists());
}

//! What a build may write, where the kernel has Landlock.

use crate::support::{Site, read, write};

/// Without Landlock there is nothing to test but that `doctor` says so, and that builds go on.
fn is_confined(site: &Site) -> bool {
    let report = site.stack("doctor");
    if report.stdout.contains("Landlock keeps builds") {
        return true;
    }
    report.prints("no Landlock");
    site.plain("unconfined", "");
    site.install("unconfined").built(&["unconfined"]);
    crate::support::not_run("this kernel has no Landlock");
    false
}

#[test]
fn a_build_cannot_change_a_dependency_or_the_users_files() {
    let site = Site::new();
    if !is_confined(&site) {
        return;
    }
    site.plain("below", "");
    let below = site.install("below").prefix("below");
    write(site.work.join("data"), "one\n");
    for folder in [&below, &site.work] {
        for change in ["echo two >> data", ": > data", "rm data", "mv data \"$PREFIX\"", "mkdir new", "ln -s data new"]
        {
            site.script("above", "depends = [\"below\"]", &format!("cd {}\n{change}\n", folder.display()));
            site.stack("install above@main").exits(5).says("a build may write only to");
            assert_eq!(read(folder.join("data")), "one\n");
            assert!(!folder.join("new").exists());
        }
    }
}

#[test]
fn a_build_can_write_to_its_own_folders_and_to_devices() {
    let site = Site::new();
    let script = "echo one > /dev/null\necho two > /dev/stderr\necho home > \"$HOME/a\"\nmv \"$HOME/a\" \"$TMPDIR\"\n\
                  mv \"$TMPDIR/a\" .\nln a \"$PREFIX/a\"\n";
    site.script("lib", "", script);
    assert_eq!(read(site.install("lib").prefix("lib").join("a")), "home\n");
}

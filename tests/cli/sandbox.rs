//! What a build may write, where the kernel has Landlock.

use crate::support::{STACK, Site, read, run, write};

#[test]
fn without_landlock_doctor_says_so_and_builds_go_on() {
    let site = Site::new();
    let old_kernel = |arguments: &[&str]| {
        let mut command = site.program("strace");
        command.args([
            "-fqq",
            "-o",
            "/dev/null",
            "--seccomp-bpf",
            "--trace=landlock_create_ruleset",
        ]);
        run(command
            .args(["--inject=landlock_create_ruleset:error=ENOSYS", STACK])
            .args(arguments))
    };
    old_kernel(&["doctor"]).prints("no Landlock");
    site.script(
        "lib",
        "",
        &format!("cp data \"$PREFIX\" && cp data {}\n", site.work.display()),
    );
    old_kernel(&["install", "lib"]).ok();
    assert!(site.work.join("data").exists());
}

#[test]
fn a_build_cannot_change_a_dependency_or_the_users_files() {
    let site = Site::new();
    site.stack("doctor").prints("Landlock keeps builds");
    site.plain("below", "");
    let below = site.install("below").prefix("below");
    write(site.work.join("data"), "one\n");
    for directory in [&below, &site.work] {
        for change in [
            "echo two >> data",
            ": > data",
            "rm data",
            "mv data \"$PREFIX\"",
            "mkdir new",
            "ln -s data new",
        ] {
            site.script(
                "above",
                "depends = [\"below\"]",
                &format!("cd {}\n{change}\n", directory.display()),
            );
            site.stack("install above@main")
                .exits(5)
                .says("a build may write only to");
            assert_eq!(read(directory.join("data")), "one\n");
            assert!(!directory.join("new").exists());
        }
    }
}

#[test]
fn a_build_can_write_to_its_own_directories_and_to_devices() {
    let site = Site::new();
    let script = "echo one > /dev/null\necho two > /dev/stderr\necho home > \"$HOME/a\"\nmv \"$HOME/a\" \"$TMPDIR\"\n\
                  mv \"$TMPDIR/a\" .\nln a \"$PREFIX/a\"\n";
    site.script("lib", "", script);
    assert_eq!(read(site.install("lib").prefix("lib").join("a")), "home\n");
}

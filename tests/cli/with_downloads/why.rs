//! `why` and `update --dry-run` name a changed download, and none of the inputs that change with it.

use crate::support::{Site, channel::Package, portable_project::MANIFEST, stand_ins::library};

#[track_caller]
fn causes(site: &Site, arguments: &str) -> Vec<String> {
    let report = site.stack(&format!("why --json {arguments}")).ok().json();
    let causes = report["causes"].as_array().unwrap().iter();
    causes.map(|cause| cause["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_change_of_a_download_is_one_cause() {
    let (site, channel) = Site::with_portable_project();
    site.install("");
    channel.add([library("foo", "1.1", 50)]);
    let cases = [
        ("'top'", "'top %gcc@14'", "gcc changed: 13.4.0 → 14.3.0"),
        ("'foo'", "'foo@1.1'", "foo changed: 1.0 → 1.1"),
        ("'foo'", "", "foo is built from source now, and was prebuilt"),
        (
            "true",
            "false",
            "this build uses the machine's system, and the other one was portable",
        ),
        ("true", "true\nglibc = '2.17'", "oldest glibc changed: 2.28 → 2.17"),
    ];
    for (old, new, cause) in cases {
        site.write("work/stack.toml", MANIFEST.replace(old, new));
        assert_eq!(causes(&site, ""), [cause]);
    }
}

#[test]
fn two_lanes_are_compared_in_the_same_words() {
    let (site, _channel) = Site::with_portable_project();
    let lanes = "specs = ['top']\n[lanes.portable]\ntoolchain.portable = true\n[lanes.quick]\nprebuilt = ['foo']\n";
    site.write("work/stack.toml", lanes);
    assert_eq!(
        causes(&site, "--lanes default portable"),
        ["this build is portable, and the other one used its machine's system"]
    );
    assert_eq!(
        causes(&site, "--lanes default quick"),
        ["foo is prebuilt now, and was built from source"]
    );
}

#[test]
fn two_downloads_are_compared_by_their_conda_packages() {
    let (site, channel) = Site::with_portable_project();
    let hash = |version: &str| {
        site.install(&format!("--prebuilt foo@{version} foo"));
        site.stack(&format!("list --json foo@{version}")).ok().hash("foo")
    };
    channel.add([library("foo", "1.1", 50).depends(&["libgcc"])]);
    let (old, new) = (hash("1.0"), hash("1.1"));
    site.stack(&format!("why /{new}"))
        .ok()
        .prints("it was downloaded, and not built");
    assert_eq!(causes(&site, &format!("/{old} /{new}")), ["libfoo changed: 1.0 → 1.1"]);
    let built = site.install("foo").hash("foo");
    site.stack(&format!("why /{built}"))
        .ok()
        .prints("no earlier build is known");
    site.stack(&format!("why /{old} /{built}"))
        .ok()
        .prints("the other was built");
}

#[test]
fn a_preview_lists_the_downloads_and_the_builds_that_follow() {
    let (site, channel) = Site::with_portable_project();
    site.install("");
    let lock = site.read("work/stack.lock");
    channel.add([Package::new("make", "4.4.2"), library("foo", "1.1", 50)]);
    for (name, download) in [("make", "make@4.4.2"), ("foo", "foo@1.1")] {
        let run = site.stack(&format!("update --dry-run {name}")).ok();
        run.prints(&format!("Would download\n  {download}\nWould build"))
            .prints("  top@1.0");
    }
    assert_eq!(site.read("work/stack.lock"), lock);
}

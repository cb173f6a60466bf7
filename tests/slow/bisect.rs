//! `bisect` on a real library.

use std::fs;

use crate::support::{Repo, Site, read, real, run};

/// Checks the Adler-32 of 1000 bytes of 255. Its sums exceed the modulus, so a wrong modulus changes the result.
const CHECK: &str = "#include <string.h>\n#include <zlib.h>\n\
    int main(void) { unsigned char bytes[1000]; memset(bytes, 255, 1000); return adler32(1, bytes, 1000) != 0xe6e9e446; }";

#[test]
#[ignore = "builds zlib seven times"]
fn a_fault_planted_among_32_commits_of_zlib_takes_at_most_8_builds_and_then_none() {
    let site = Site::new();
    let zlib = Repo {
        path: site.mirror.join("zlib.git"),
    };
    run(site
        .program("git")
        .args(["clone", "-q"])
        .arg(real::mirrors().join("zlib.git"))
        .arg(&zlib.path))
    .ok();
    let keys = "build = 'script'\nlanguages = ['c']\ndepends = ['zlib']\nsteps = [['sh', '-e', 'build.sh']]";
    let build = "mkdir $PREFIX/bin\n$CC $CPPFLAGS check.c $LDFLAGS -lz -o $PREFIX/bin/check-zlib";
    site.package("checker", keys, &[("build.sh", build), ("check.c", CHECK)]);
    site.stack("init checker ^zlib@develop ~shared build_type=Debug").ok();
    let commits: Vec<String> = (1..=32)
        .map(|number| {
            let text = read(zlib.path.join("adler32.c")) + &format!("/* {number} */\n");
            let text = if number == 21 {
                text.replace("#define BASE 65521U", "#define BASE 65519U")
            } else {
                text
            };
            zlib.commit_as(&format!("Change {number}"), &[("adler32.c", &text)])
        })
        .collect();
    let lock = read(site.work.join("stack.lock"));

    let first = site.stack("bisect zlib --json -- check-zlib").ok();
    assert_eq!(
        [&first.json()["first_bad"], &first.json()["last_good"]],
        [&commits[20], &commits[19]]
    );
    let builds = first.stderr.matches("Built zlib@").count();
    assert!((2..=8).contains(&builds), "{}", first.stderr);
    assert_eq!(fs::read_dir(site.cache.join("entries/zlib")).unwrap().count(), builds);

    let second = site
        .stack("bisect zlib -- check-zlib")
        .ok()
        .prints(&format!("{}\n  Change 21\n", commits[20]));
    assert!(!second.stderr.contains("Built "), "{}", second.stderr);
    assert_eq!(read(site.work.join("stack.lock")), lock);
}

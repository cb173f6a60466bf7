//! Counts the requests that an S3 remote gets. `docs/ci.md` lists these numbers.

use crate::support::{Site, read, real::in_repository, servers::Server};

#[test]
#[ignore = "starts an S3 server"]
fn the_requests_to_s3_are_those_that_the_manual_lists() {
    let (site, s3) = (Site::new(), Server::s3());
    let counter = Server::proxy(&s3, "0");
    let keys = site.keygen();
    site.plain("small", "");
    site.plain("absent", "");
    site.script("large", "", "head -c 20971520 /dev/urandom >\"$PREFIX/noise\"");
    let page = read(in_repository("docs/ci.md"));
    let count = |row: &str, has_login: bool, arguments: &str| {
        let mut variables = if has_login { s3.login.clone() } else { Vec::new() };
        variables.extend([
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", counter.port)),
            ("STACK_REMOTE", s3.url.clone()),
        ]);
        variables.extend([
            ("STACK_SIGNING_KEY", keys.secret.clone()),
            ("STACK_TRUSTED_KEYS", keys.public.clone()),
        ]);
        let before = counter.requests().len();
        site.stack_with(&variables, arguments).ok();
        // nginx writes a line after it has answered.
        std::thread::sleep(std::time::Duration::from_millis(300));
        let requests = counter.requests().split_off(before);
        let of = |methods: [&str; 2]| {
            requests
                .iter()
                .filter(|line| methods.iter().any(|method| line.starts_with(method)))
                .count()
        };
        let (reads, writes) = (of(["GET", "HEAD"]), of(["PUT", "POST"]));
        assert_eq!(reads + writes, requests.len());
        let row = format!("| {row} | {reads} | {writes} |");
        (!page.contains(&row)).then(|| format!("{row}\n{requests:#?}\n"))
    };
    let wrong = [
        count("`cache warm` builds and pushes it", true, "cache warm small"),
        count(
            "The same with an archive of 20 MiB, in three parts",
            true,
            "cache warm large",
        ),
        count("`install` finds it in the local cache", true, "install small"),
        count(
            "`install` restores it, with no login",
            false,
            "install small --cache-dir ../a",
        ),
        count(
            "`install` restores it, with a login that may write",
            true,
            "install small --cache-dir ../b",
        ),
        count("`install` misses it, and builds", true, "install absent"),
        count(
            "`export matrix` or `cache warm` finds it on the remote",
            true,
            "export matrix small --cache-dir ../c",
        ),
        count(
            "`export matrix` or `cache warm` finds it on the remote",
            true,
            "cache warm small --cache-dir ../c",
        ),
        count(
            "`export matrix` finds that it is not there",
            true,
            "export matrix absent",
        ),
        count(
            "`cache gc` over two prefixes, removing none",
            true,
            &format!("cache gc --remote {}", s3.url),
        ),
    ];
    assert!(
        wrong.iter().all(Option::is_none),
        "docs/ci.md lacks:\n{}",
        wrong.into_iter().flatten().collect::<String>()
    );
}

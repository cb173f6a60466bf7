//! The store, the remote and the lock that release 1 wrote stay usable.
//!
//! The hashes in the fixtures belong to another machine and another release. No test expects `install` to ask for them.

use serde_json::{Value, json};

use crate::support::{
    Run, STACK, Site, bare, read,
    real::in_repository,
    remotes::{files_in, files_naming},
    run,
    servers::{Fault, Mock, PASSWORD, Server, TOKEN},
};

const FIXTURES: &str = "tests/fixtures/release-1";

/// A site whose top directory has the fixtures, with `archive` unpacked.
fn site_with(archive: &str) -> Site {
    let mut site = Site::new();
    site.copy(FIXTURES, &site.top);
    run(site
        .program("tar")
        .args(["--no-same-owner", "-xf", &format!("{archive}.tar.gz")])
        .current_dir(&site.top))
    .ok();
    site.set_env("STACK_TRUSTED_KEYS", site.path("public-key"));
    site
}

/// A package as `install --json` of release 1 printed it.
fn old_package(name: &str) -> Value {
    let installed: Value = serde_json::from_str(&read(in_repository(FIXTURES).join("install.json"))).unwrap();
    installed["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == name)
        .unwrap()
        .clone()
}

fn old_hash(name: &str) -> String {
    old_package(name)["hash"].as_str().unwrap().to_owned()
}

/// Runs a shell script with the site mounted at `/mnt`, where release 1 had its cache and its project.
fn at_old_path(site: &Site, script: &str) -> Run {
    let script = format!("mount --bind \"$1\" /mnt; export STACK_CACHE_DIR=/mnt/cache; {script}");
    run(site
        .program("unshare")
        .args(["-rm", "sh", "-ec", &script, STACK])
        .arg(&site.top))
}

fn stack_at_old_path(site: &Site, arguments: &str) -> Run {
    at_old_path(site, &format!("exec \"$0\" {arguments}"))
}

/// The hashes of the prefixes in the old cache, sorted.
fn listed_hashes(site: &Site) -> Vec<String> {
    let listed = stack_at_old_path(site, "list --json").ok().json();
    let packages = listed["packages"].as_array().unwrap().iter();
    let mut hashes: Vec<_> = packages
        .map(|package| package["hash"].as_str().unwrap().to_owned())
        .collect();
    hashes.sort();
    hashes
}

#[test]
fn old_prefixes_are_listed_and_found_by_their_hash() {
    let site = site_with("cache");
    assert_eq!(listed_hashes(&site).len(), 4);
    for name in ["base", "tool", "top"] {
        let (old, handle) = (old_package(name), format!("/{}", &old_hash(name)[..8]));
        let listed = stack_at_old_path(&site, &format!("list --json {handle}"))
            .ok()
            .package(name);
        for key in ["version", "variants", "commit", "hash", "prefix", "depends"] {
            assert_eq!(listed[key], old[key], "the `{key}` of {name}");
        }
        assert_eq!(
            stack_at_old_path(&site, &format!("prefix {handle}")).ok().stdout.trim(),
            old["prefix"]
        );
        stack_at_old_path(&site, &format!("log {handle}"))
            .ok()
            .prints("build.sh");
    }
}

#[test]
fn old_prefixes_are_verified() {
    let site = site_with("cache");
    stack_at_old_path(&site, "cache verify")
        .ok()
        .says("4 intact, 0 damaged");
    let data = format!("{}/data", old_package("base")["prefix"].as_str().unwrap());
    at_old_path(&site, &format!("chmod u+w {data}; echo edited >{data}")).ok();
    stack_at_old_path(&site, "cache verify")
        .exits(1)
        .says("3 intact, 1 damaged");
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the libraries in the fixtures are for x86-64")]
fn a_program_that_links_an_old_prefix_runs_after_new_builds_and_gc() {
    let site = site_with("cache");
    site.write("work/main.c", "int top(void); int main(void) { return top(); }");
    let top = old_package("top")["prefix"].as_str().unwrap().to_owned();
    at_old_path(
        &site,
        &format!("cc main.c -o app -L{top}/lib -Wl,-rpath,{top}/lib -ltop"),
    )
    .ok();
    site.plain("other", "");
    stack_at_old_path(&site, "install other").ok();
    stack_at_old_path(&site, "cache gc --max-size 0").ok();
    at_old_path(&site, "env -i ./app").exits(42);
}

#[test]
fn old_prefixes_are_collected_unless_their_project_is_still_there() {
    let site = site_with("cache");
    let all = listed_hashes(&site);
    stack_at_old_path(&site, "cache gc --max-age 100years").ok();
    assert_eq!(listed_hashes(&site), all);

    stack_at_old_path(&site, "cache gc --max-size 0").ok();
    let kept = listed_hashes(&site);
    assert!(
        kept.len() < all.len() && kept.contains(&old_hash("top")) && kept.contains(&old_hash("base")),
        "{kept:?}"
    );

    site.remove("project");
    stack_at_old_path(&site, "cache gc --max-size 0").ok();
    assert_eq!(listed_hashes(&site), [""; 0]);
    assert!(!files_in(&site.cache).iter().any(|file| file.ends_with("libbase.so")));
}

#[test]
fn old_prefixes_are_uninstalled_with_their_dependents() {
    let site = site_with("cache");
    let uninstall = format!("uninstall /{}", &old_hash("base")[..8]);
    stack_at_old_path(&site, &uninstall)
        .exits(1)
        .says("top@main")
        .says("--dependents");
    stack_at_old_path(&site, &format!("{uninstall} --dependents"))
        .ok()
        .says("Removed top@main");
    let left = listed_hashes(&site);
    assert!(
        left.len() == 2 && left.contains(&old_hash("tool")) && !left.contains(&old_hash("base")),
        "{left:?}"
    );
    assert!(!files_in(&site.cache).iter().any(|file| file.ends_with("libtop.so")));
}

#[test]
fn an_old_lock_passes_locked_and_is_not_rewritten() {
    let mut site = site_with("mirror");
    site.work = site.path("project");
    let lock = site.read("project/stack.lock");
    let installed = site.install("--locked --offline").built(&["base", "tool", "top"]);
    for name in ["base", "tool", "top"] {
        assert_eq!(installed.package(name)["commit"], old_package(name)["commit"]);
    }
    assert_eq!(installed.package("base")["variants"], json!({ "fast": true }));
    site.install("").built(&[]);
    assert_eq!(site.read("project/stack.lock"), lock);
}

#[test]
fn an_old_hash_is_restored_with_its_run_time_dependencies() {
    let site = site_with("remote");
    let restore = |hash: &str| {
        site.stack(&format!("cache restore --json --remote ../remote {hash}"))
            .ok()
    };
    let restored = restore(&old_hash("top")[..16]).restored(&["base", "top"]).warns(0);
    for name in ["base", "top"] {
        for key in ["version", "variants", "commit", "hash"] {
            assert_eq!(
                restored.package(name)[key],
                old_package(name)[key],
                "the `{key}` of {name}"
            );
        }
    }
    assert_eq!(bare(restored.prefix("top").join("bin/top")), "the data of base");
    assert!(files_naming(&restored.prefix("top").canonicalize().unwrap(), "/mnt/cache").is_empty());
    site.stack("cache verify").ok().says("2 intact, 0 damaged");

    restore(&format!("{} /{}", old_hash("top"), old_hash("tool").to_uppercase())).restored(&["tool"]);
}

#[test]
fn a_restore_by_hash_checks_the_signature_the_hash_and_the_dependencies() {
    let site = site_with("remote");
    let record = |name: &str| format!("remote/records/{}.jsonl", old_hash(name));
    let restore = format!("cache restore --remote ../remote {}", old_hash("top"));
    site.stack_with(&[("STACK_TRUSTED_KEYS", site.keygen().public)], &restore)
        .exits(6)
        .says("not a trusted key");

    site.remove(&record("base"));
    site.stack(&restore).exits(6).says("base@1.0");

    site.write(&record("top"), site.read(&record("tool")));
    site.stack(&restore).exits(6).says("is damaged");
    assert_eq!(site.stack("list").ok().stdout, "");
}

#[test]
fn a_hash_that_names_no_single_record_is_refused() {
    let site = site_with("remote");
    let hash = old_hash("tool");
    let restore = |hash: &str| site.stack(&format!("cache restore --remote ../remote {hash}"));
    restore(&hash[..15]).exits(2).says("too short");
    restore("tool").exits(2).says("is not a hash");
    restore(&format!("{hash}0")).exits(2).says("is not a hash");
    for digits in [16, 64] {
        restore(&"0".repeat(digits))
            .exits(6)
            .says("no remote has the hash 0000");
    }
    site.stack(&format!("cache restore {hash}"))
        .exits(2)
        .says("no remote is named");

    let similar = format!("{}{}", &hash[..16], "0".repeat(48));
    site.write(&format!("remote/records/{similar}.jsonl"), "");
    restore(&hash[..16])
        .exits(2)
        .says("ambiguous")
        .says(&hash)
        .says(&similar);
    restore(&hash[..20]).ok();
}

#[test]
fn a_short_hash_is_completed_by_any_remote_that_can_list() {
    let site = site_with("remote");
    let web = Mock::new(&site.top, Fault::Status(404));
    let restore = format!("cache restore --json {} --remote {}", &old_hash("tool")[..16], web.url);
    site.stack(&restore).exits(2).says("cannot list").says("all 64 digits");
    site.stack(&format!("{restore} --remote ../remote"))
        .ok()
        .restored(&["tool"]);
}

#[test]
fn each_kind_of_server_restores_by_hash_and_its_requests_are_logged_without_secrets() {
    type Start = fn() -> Server;
    let servers: [(Start, usize, &str); 3] = [
        (Server::nginx, 64, "/cache/records/"),
        (Server::s3, 16, "/builds/team/cache/records/"),
        (Server::registry, 16, "/manifests/records-"),
    ];
    for (start, digits, record_path) in servers {
        let (server, site) = (start(), Site::with_graph());
        let keys = site.keygen();
        let pushed = site
            .stack_at(&server, &keys, "cache warm -vv --json top")
            .ok()
            .says("PUT ");
        let hash = pushed.hash("top");
        site.remove("recipes/top.toml");
        let restore = format!("cache restore -vv --json --cache-dir ../other {}", &hash[..digits]);
        let restored = site.stack_at(&server, &keys, &restore).ok().restored(&["base", "top"]);
        let log = pushed.stderr + &restored.says(&format!("{record_path}{hash}")).stderr;
        for secret in [&keys.secret, TOKEN, PASSWORD] {
            assert!(!log.contains(secret), "{log}");
        }
    }
}

//! Restoring, and remotes that are down, slow, damaged or malformed.

use std::{fs, path::Path, process::Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{
    Run, Site,
    background::Background,
    read,
    remotes::{files_in, spoil},
    servers::{Fault, Mock},
    wait_until, write,
};

const SHORT_TIMEOUT: [(&str, &str); 1] = [("STACK_REMOTE_TIMEOUT", "1")];

#[test]
fn a_restore_needs_no_source_and_no_build_dependency() {
    let site = Site::with_pushed_graph();
    let run = site
        .install("top --remote ../remote --cache-dir ../b")
        .restored(&["base", "top"])
        .says("restoring saved");
    assert_eq!(run.with_status("skipped"), ["tool"]);
    assert!(!site.top.join("b/sources/commits").exists());
    assert_eq!(
        Path::new(read(run.prefix("top").join("where")).trim()),
        run.prefix("top").canonicalize().unwrap()
    );
}

#[test]
fn cache_only_restores_what_it_can_and_names_the_rest() {
    let site = Site::with_pushed_graph();
    let run = site
        .stack("install --json top --cache-only --cache-dir ../b")
        .exits(6)
        .says("no remote is named");
    assert_eq!(run.with_status("missing"), ["base", "top"]);
    site.recipe(
        "top",
        &format!("env = {{ A = 'b' }}\n{}", read(site.recipes.join("top.toml"))),
    );
    let run = site.stack("install --json top --cache-only --remote ../remote --cache-dir ../b");
    run.exits(6)
        .restored(&["base"])
        .built(&[])
        .says("top@1.0: env A is new");
}

#[test]
fn a_dead_remote_costs_one_warning_and_the_next_one_serves() {
    let site = Site::with_pushed_graph();
    let faults = [
        Fault::Silent,
        Fault::HangsUp,
        Fault::Status(500),
        Fault::Status(401),
        Fault::Garbage,
    ];
    for (index, fault) in faults
        .into_iter()
        .chain([Fault::Cuts, Fault::Stalls, Fault::Drips])
        .enumerate()
    {
        let mock = Mock::new(&site.top.join("remote"), fault);
        let arguments = format!(
            "install --json top --allow-unsigned --remote {} --remote ../remote --cache-dir ../c{index}",
            mock.url
        );
        site.stack_with(&SHORT_TIMEOUT, &arguments)
            .ok()
            .restored(&["base", "top"])
            .warns(1)
            .says(&mock.url);
        let archives: Vec<_> = mock
            .requests()
            .into_iter()
            .filter(|path| path.starts_with("/archives/"))
            .collect();
        if matches!(fault, Fault::Stalls | Fault::Drips) {
            let distinct: std::collections::HashSet<_> = archives.iter().collect();
            assert!(
                !archives.is_empty() && distinct.len() == archives.len(),
                "a stalled remote was asked again"
            );
        }
    }
}

#[test]
fn a_silent_remote_of_any_kind_is_waited_for_once() {
    let site = Site::with_graph();
    for (index, remote) in ["http://HOST/cache", "s3://bucket", "oci://HOST/cache"]
        .into_iter()
        .enumerate()
    {
        let mock = Mock::new(&site.top, Fault::Silent);
        let remote = remote.replace("HOST", &format!("127.0.0.1:{}", mock.port));
        let variables = [
            SHORT_TIMEOUT[0],
            ("AWS_ENDPOINT_URL", &mock.url),
            ("AWS_ACCESS_KEY_ID", "a"),
            ("AWS_SECRET_ACCESS_KEY", "b"),
        ];
        let run = site.stack_with(
            &variables,
            &format!("install --json top --allow-unsigned --remote {remote} --cache-dir ../c{index}"),
        );
        run.ok()
            .built(&["base", "tool", "top"])
            .warns(1)
            .says("STACK_REMOTE_TIMEOUT");
        assert!((1..=3).contains(&mock.requests().len()), "{:?}", mock.requests());
    }
}

#[test]
fn no_remote_is_asked_offline_or_with_nothing_missing() {
    let site = Site::with_graph();
    let mock = Mock::new(&site.top, Fault::Status(500));
    site.install(&format!("top --offline --allow-unsigned --remote {}", mock.url))
        .says("`--offline` leaves out")
        .warns(0);
    site.install(&format!("top --allow-unsigned --remote {}", mock.url))
        .built(&[]);
    assert_eq!(mock.requests(), [""; 0]);
}

#[test]
fn a_damaged_entry_is_a_build_and_a_push_repairs_it() {
    let site = Site::with_pushed_graph();
    let damages: [fn(&Path, &Path); 5] = [
        |_, archive| spoil(archive),
        |_, archive| fs::remove_file(archive).unwrap(),
        |_, archive| write(archive, &fs::read(archive).unwrap()[..100]),
        |record, _| write(record, "garbage"),
        |record, _| write(record, read(record.parent().unwrap().join("../latest/base.jsonl"))),
    ];
    for (index, damage) in damages.into_iter().enumerate() {
        let (record, archive) = site.remote_files("top");
        damage(&record, &archive);
        let run = site.install(&format!("top --remote ../remote --cache-dir ../bad{index}"));
        run.built(&["top"])
            .restored(&["base", "tool"])
            .warns(1)
            .says("is damaged");
        site.stack("cache push top --remote ../remote").ok().says("1 pushed");
        site.install(&format!("top --remote ../remote --cache-dir ../good{index}"))
            .restored(&["base", "top"]);
    }
}

#[test]
fn a_prefix_is_not_published_without_its_dependencies() {
    let site = Site::with_pushed_graph();
    fs::remove_file(site.remote_files("base").0).unwrap();
    site.stack("install --json top --cache-only --remote ../remote --cache-dir ../b")
        .exits(6)
        .restored(&[]);
    site.install("top --remote ../remote --cache-dir ../b")
        .built(&["base"])
        .restored(&["top"]);
}

#[test]
fn a_newer_record_is_neither_read_nor_replaced() {
    let site = Site::with_pushed_graph();
    let (record, _) = site.remote_files("base");
    write(&record, "{\"format\": 2}\n");
    site.install("base --remote ../remote --cache-dir ../b")
        .built(&["base"])
        .says("upgrade stack");
    site.stack("cache push base --remote ../remote")
        .exits(2)
        .says("upgrade stack");
    site.stack("cache gc --max-size 0 --remote ../remote")
        .exits(2)
        .says("upgrade stack");
    assert_eq!(read(record), "{\"format\": 2}\n");
}

#[test]
fn an_archive_writes_nothing_outside_its_prefix() {
    let site = Site::with_pushed_graph();
    let (record, _) = site.remote_files("base");
    let outside = site.top.join("outside");
    fs::create_dir(&outside).unwrap();
    let blob = |bytes: &[u8]| json!({"digest": hex::encode(Sha256::digest(bytes)), "size": bytes.len()});
    let file = |path: &str| json!({"path": path, "kind": "file", "size": 1, "executable": false, "digest": blob(b"x")["digest"]});
    let link = |target: &Path| json!({"path": "link", "kind": "link", "target": [target]});
    let (absolute, up) = (format!("{}/file", outside.display()), "../../../../outside/file");
    let huge = json!({"path": "huge", "kind": "file", "size": 1_u64 << 50, "executable": false, "digest": blob(b"x")["digest"]});
    for (files, member, why) in [
        (vec![file(up)], up, "leads out of the prefix"),
        (vec![file(&absolute)], &absolute, "leads out of the prefix"),
        (vec![link(&outside), file("link/file")], "link/file", "not a directory"),
        (vec![link(Path::new(&absolute)), file("link")], "link", "there twice"),
        (vec![file("plain")], up, "in place of the file"),
        (vec![huge], "huge", "more than the limit"),
    ] {
        let manifest = json!({ "files": files }).to_string();
        let mut tar = tar::Builder::new(Vec::new());
        for (name, content) in [
            ("manifest.json".to_owned(), manifest.as_str()),
            (format!("prefix/{member}"), "x"),
        ] {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(content.len() as u64);
            header.set_mtime(0);
            header.set_cksum();
            tar.append(&header, content.as_bytes()).unwrap();
        }
        let archive = zstd::encode_all(&*tar.into_inner().unwrap(), 1).unwrap();
        let mut body: Value = serde_json::from_str(&read(&record)).unwrap();
        (body["archive"], body["manifest"]) = (blob(&archive), blob(manifest.as_bytes()));
        write(&record, body.to_string());
        write(site.remote_files("base").1, archive);
        site.stack("install base --cache-only --remote ../remote --cache-dir ../b")
            .exits(6)
            .says(why);
        assert!(files_in(&outside).is_empty() && files_in(&site.top.join("b/store")).is_empty());
    }
}

#[test]
fn a_record_or_a_file_list_past_its_limit_is_refused() {
    let site = Site::with_pushed_graph();
    let (record, _) = site.remote_files("base");
    let mut body: Value = serde_json::from_str(&read(&record)).unwrap();
    let restore = || {
        site.stack("install base --cache-only --remote ../remote --cache-dir ../b")
            .exits(6)
    };
    body["manifest"]["size"] = json!(1_u64 << 40);
    write(&record, body.to_string());
    restore().says("limit of 1.0 GiB");
    fs::File::options()
        .write(true)
        .open(&record)
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    restore().says("limit of 3.0 MiB");
}

#[test]
fn a_killed_restore_publishes_nothing_and_the_next_one_works() {
    let site = Site::new();
    // Random data does not compress, so the half of the archive that the mock sends has only the first files.
    site.script(
        "lib",
        "",
        "for n in 1 2 3 4 5 6 7 8; do head -c 1000000 /dev/urandom >\"$PREFIX/part-$n\"; done",
    );
    site.stack("cache warm lib --remote ../remote").ok();
    let mock = Mock::new(&site.path("remote"), Fault::Stalls);
    let mut command = site.command(&format!(
        "install lib --allow-unsigned --cache-dir ../b --remote {}",
        mock.url
    ));
    let restore = Background::start(command.env("STACK_REMOTE_TIMEOUT", "600"));
    let is_unpacked = |name: &str| files_in(&site.path("b")).iter().any(|path| path.ends_with(name));
    wait_until("the first file is unpacked", || is_unpacked("part-1"));
    restore.signal(Signal::KILL);
    assert_eq!(restore.finish().code, None);
    assert!(!is_unpacked("part-8"), "the restore was not stopped in the middle");

    assert_eq!(site.stack("list --cache-dir ../b").ok().stdout, "");
    assert!(
        site.resolve("lib --cache-dir ../b")
            .prefix("lib")
            .symlink_metadata()
            .is_err()
    );
    site.install("lib --remote ../remote --cache-dir ../b")
        .restored(&["lib"]);
    site.stack("cache verify --cache-dir ../b").ok().says("1 intact");
}

#[test]
fn writers_that_push_at_once_leave_whole_entries() {
    let site = Site::with_graph();
    let writers = ["a", "b", "c"].map(|cache| {
        site.install(&format!("top --cache-dir ../{cache}"));
        site.command(&format!("cache push top --remote ../remote --cache-dir ../{cache}"))
    });
    for writer in writers.map(|mut command| command.stderr(Stdio::piped()).spawn().unwrap()) {
        Run::from(writer.wait_with_output().unwrap()).ok();
    }
    site.install("top --remote ../remote")
        .restored(&["base", "top"])
        .warns(0);
}

#[test]
fn a_push_refuses_what_is_changed_missing_or_from_a_working_tree() {
    let site = Site::with_graph();
    site.stack("cache push top").exits(2).says("no remote is named");
    site.stack("cache push top --remote s4://bucket")
        .exits(2)
        .says("did you mean `s3`");
    site.stack("cache push top --remote ../remote")
        .exits(1)
        .says("not installed");
    let run = site
        .stack("cache warm --json top --remote ../remote --source base=../mirror/base.git")
        .ok()
        .says("working tree");
    assert_eq!(
        ["base", "tool", "top"].map(|name| run.field(name, "remote")),
        ["withheld", "pushed", "withheld"]
    );
    spoil(&site.install("base").prefix("base").join("noise"));
    site.stack("cache push base --remote ../remote")
        .exits(1)
        .says("`noise` differs")
        .says("verify --repair");
    assert_eq!(files_in(&site.top.join("remote/records")).len(), 1);
}

#[test]
fn a_prefix_that_links_an_undeclared_library_is_pushed_only_when_allowed() {
    let site = Site::new();
    let host = site.top.join("host");
    write(host.join("host.c"), "int host(void) { return 0; }");
    crate::support::run(
        site.program("cc")
            .args(["-shared", "host.c", "-o", "libhost.so"])
            .current_dir(&host),
    )
    .ok();
    let steps = format!(
        "build = 'script'\nlanguages = ['c']\nsteps = [['cc', 'main.c', '-o', '{{{{ prefix }}}}/app', '-L{0}', '-Wl,-rpath,{0}', '-lhost']]",
        host.display()
    );
    site.package(
        "app",
        &steps,
        &[("main.c", "int host(void); int main(void) { return host(); }")],
    );
    let run = site
        .stack("cache warm --json app --remote ../remote")
        .ok()
        .says("libhost.so");
    assert_eq!(run.field("app", "remote"), "withheld");
    site.stack("cache push app --remote ../remote --allow-undeclared")
        .ok()
        .says("1 pushed");
}

//! Refs, submodules, mirrors and working trees, with repositories on this machine.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use crate::support::{Repo, Site, sources::git_source};

fn package() -> (Site, Repo) {
    let site = Site::without_mirror();
    let upstream = site.served_repo("lib");
    site.lib_recipe(upstream.url());
    (site, upstream)
}

/// `lib` has the submodule `ext/a`, which has the submodule `inner`. Both have relative URLs. `ext/c` has an absolute one.
fn package_with_submodules() -> (Site, Repo) {
    let (site, lib) = package();
    let [a, b, c] = ["a", "b", "elsewhere/c"].map(|name| site.served_repo(name));
    a.add_submodule("inner", "../b.git", &b);
    lib.add_submodule("ext/a", "../a.git", &a);
    lib.add_submodule("ext/c", c.url(), &c);
    b.commit_file("id", "too new");
    (site, lib)
}

#[test]
fn a_branch_is_followed_and_offline_is_where_it_was_last_seen() {
    let (site, upstream) = package();
    let first = site.install("lib@main");
    let moved = upstream.commit_file("id", "second");
    assert_eq!(site.resolve("lib@main --offline").commit("lib"), first.commit("lib"));
    let second = site.install("lib@main");
    assert_eq!(
        (&second.commit("lib"), second.source_file("id").as_str()),
        (&moved, "second")
    );
    assert_ne!(second.hash("lib"), first.hash("lib"));
    assert_eq!(first.source_file("id"), "lib");
    let rewritten = upstream.rewrite_head();
    assert_eq!(site.install("lib@main").commit("lib"), rewritten);
}

#[test]
fn a_tag_is_remembered_for_each_repository() {
    let (site, upstream) = package();
    upstream.git(&["tag", "-a", "-m", "release", "v1.0"]);
    let tagged = upstream.head();
    assert_eq!(site.resolve("lib").commit("lib"), tagged);
    upstream.commit_file("id", "second");
    upstream.git(&["tag", "-f", "v1.0"]);
    assert_eq!(site.install("lib").commit("lib"), tagged);
    let fork = site.served_repo("fork");
    fork.git(&["tag", "v1.0"]);
    site.lib_recipe(fork.url());
    assert_eq!(site.install("lib").source_file("id"), "fork");
}

#[test]
fn every_kind_of_ref_is_found() {
    let (site, upstream) = package();
    let old = upstream.head();
    let pull = upstream.commit_file("id", "pull");
    upstream.git(&["update-ref", "refs/pull/7/head", &pull]);
    upstream.git(&["tag", "v2.5", &pull]);
    upstream.git(&["branch", "fix/it", &old]);
    let tip = upstream.commit_file("id", "tip");
    let upper = old.to_uppercase();
    for (name, commit) in [("#fix/it", &old), ("#pull/7", &pull), ("#v2.5", &pull), ("", &tip)] {
        assert_eq!(
            &site
                .resolve(&format!("lib --source lib=file://{}{name}", upstream.url()))
                .commit("lib"),
            commit
        );
    }
    for id in [&old[..8], &upper] {
        assert_eq!(site.install(&format!("lib@git.{id}")).source_file("id"), "lib");
    }
    assert_eq!(site.resolve("lib@2.5").commit("lib"), pull);
}

#[test]
fn what_is_missing_is_named_with_what_is_near() {
    let (site, upstream) = package();
    upstream.git(&["tag", "v1.0.1"]);
    site.stack("install lib@git.mian")
        .fails(4, &["no ref `mian`", "did you mean `main`"]);
    site.stack("install lib").fails(4, &["no tag `v1.0`", "v1.0.1"]);
    site.stack(&format!("install lib@git.{}", "1".repeat(40)))
        .fails(4, &["has no commit 1111"]);
    site.stack("install lib --git-mirror ../home")
        .fails(4, &["mirror has no repository", "home/lib.git"]);
}

#[test]
fn a_locked_commit_is_built_until_it_is_gone() {
    let (site, upstream) = package();
    site.write("work/stack.toml", "specs = ['lib@main']");
    let locked = upstream.commit_file("id", "locked");
    site.stack("lock").ok();
    upstream.commit_file("id", "later");
    site.remove_cache();
    assert_eq!(site.install("").commit("lib"), locked);
    upstream.git(&["reset", "-q", "--hard", &locked]);
    upstream.rewrite_head();
    site.remove_cache();
    site.stack("install").fails(4, &[&locked, "is gone", "stack update"]);
}

#[test]
fn the_cache_keeps_a_commit_when_its_repository_is_gone() {
    let (site, _) = package_with_submodules();
    let first = site.install("lib@main");
    site.lib_recipe_with("env = { OTHER = '1' }", &git_source(&site.path_text("served/lib.git")));
    site.remove("served");
    let second = site.install("lib@main --offline");
    assert_ne!(second.hash("lib"), first.hash("lib"));
    assert_eq!(second.source_files(), first.source_files());
}

#[test]
fn submodules_are_nested_and_can_be_chosen() {
    let (site, lib) = package_with_submodules();
    let all = site.install("lib@main");
    assert_eq!(
        ["ext/a/id", "ext/a/inner/id", "ext/c/id"].map(|file| all.source_file(file)),
        ["a", "b", "elsewhere/c"]
    );
    site.remove_cache();
    site.remove("served/elsewhere");
    site.stack("install lib@main")
        .fails(4, &["submodule `ext/c`", "no git repository"]);
    for (chosen, has_inner) in [
        ("[]", false),
        ("['ext/a']", true),
        ("['ext/a/inner']", true),
        ("['ext/a/x']", false),
    ] {
        site.lib_recipe_with(&format!("submodules = {chosen}"), &git_source(lib.url()));
        assert_eq!(
            site.install("lib@main").source_tree().join("ext/a/inner/id").exists(),
            has_inner,
            "{chosen}"
        );
    }
}

#[test]
fn submodules_past_the_depth_limit_are_refused() {
    let (site, upstream) = package();
    for level in 0..17 {
        upstream.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},s", upstream.head()),
        ]);
        upstream.commit_file(
            ".gitmodules",
            &format!("# {level}\n[submodule \"s\"]\npath = s\nurl = ./\n"),
        );
    }
    site.stack("install lib@main").fails(4, &["limit of 16"]);
}

#[test]
fn a_mirror_of_plain_clones_serves_submodules() {
    let (site, _) = package_with_submodules();
    fs::rename(site.path("served/elsewhere/c.git"), site.path("served/c.git")).unwrap();
    fs::rename(site.path("served"), site.path("mirror")).unwrap();
    let installed = site.install("lib@main --git-mirror ../mirror --offline");
    assert_eq!(
        [
            installed.source_file("ext/a/inner/id"),
            installed.source_file("ext/c/id")
        ],
        ["b", "elsewhere/c"]
    );
}

#[test]
fn a_written_mirror_keeps_earlier_refs_and_can_be_moved() {
    let (site, lib) = package_with_submodules();
    lib.git(&["tag", "v1.0"]);
    lib.commit_file("id", "newer");
    let specs = ["lib@1.0", "lib@main"];
    let hashes = specs.map(|spec| {
        site.write("work/stack.toml", format!("specs = ['{spec}']"));
        site.stack("mirror ../written").ok();
        site.resolve("").hash("lib")
    });
    fs::rename(site.path("written"), site.path("moved")).unwrap();
    Repo::at(site.path("moved/lib.git")).git(&["fsck", "--strict"]);
    for directory in ["served", "cache", "work"] {
        site.remove(directory);
    }
    fs::create_dir(site.path("work")).unwrap();
    for (spec, hash) in specs.into_iter().zip(hashes) {
        let installed = site.install(&format!("{spec} --git-mirror ../moved --offline"));
        assert_eq!(
            (&installed.hash("lib"), installed.source_file("ext/a/inner/id").as_str()),
            (&hash, "b")
        );
    }
}

#[test]
fn git_settings_and_a_calling_hook_change_nothing() {
    let (mut site, upstream) = package();
    upstream.commit_file("text", "one\n$Id$\n");
    upstream.commit_file(".gitattributes", "text eol=crlf ident filter=shout export-ignore\n");
    symlink("text", upstream.path.join("link")).unwrap();
    fs::set_permissions(upstream.path.join("id"), Permissions::from_mode(0o700)).unwrap();
    upstream.git(&["add", "link", "id"]);
    upstream.commit_file("z/last", "");
    let settings = "[core]\nautocrlf = true\nsymlinks = false\n[filter \"shout\"]\nsmudge = tr a-z A-Z\n\
                    [safe]\nbareRepository = explicit\n";
    site.write("home/.gitconfig", settings);
    for name in ["GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
        site.set_env(name, site.path_text("absent"));
    }
    let installed = site.install("lib@main");
    assert_eq!(
        installed.source_files(),
        [".gitattributes", "id", "link", "text", "z/last"]
    );
    assert_eq!(installed.source_file("text"), "one\n$Id$\n");
    assert!(installed.source_tree().join("link").is_symlink());
    let [id, text, last] = ["id", "text", "z/last"].map(|file| installed.source_tree().join(file).metadata().unwrap());
    assert_eq!([id.mode() & 0o111, text.mode() & 0o111], [0o111, 0]);
    assert_eq!(id.modified().unwrap(), last.modified().unwrap());
    assert!(!site.path("absent").exists());
}

#[test]
fn an_lfs_pointer_is_refused_by_name() {
    let (site, upstream) = package();
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n",
        "0".repeat(64)
    );
    upstream.commit_file("data/big.bin", &pointer);
    site.stack("install lib@main").fails(4, &["LFS", "data/big.bin"]);
}

#[test]
fn a_commit_whose_paths_lead_out_is_refused() {
    let (site, upstream) = package();
    let tree = hex::decode(upstream.git(&["rev-parse", "HEAD^{tree}"])).unwrap();
    upstream.write("raw", [b"40000 ..\0", tree.as_slice()].concat());
    let outer = upstream.git(&["hash-object", "-w", "-t", "tree", "--literally", "raw"]);
    let commit = upstream.git(&["commit-tree", "-m", "out", &outer]);
    site.stack(&format!("install lib@git.{commit}"))
        .fails(4, &["forbidden path `..`"]);
}

#[test]
fn a_working_tree_is_its_content() {
    let (site, tree) = package();
    tree.commit_file(".gitignore", "*.o\nbuild/\n!keep.o\n");
    tree.commit_file("build/tracked", "");
    site.served_repo("lib.git/ext/sub").commit_file(".gitignore", "*.tmp\n");
    for file in ["new", "keep.o", "ext/sub.git/x.o", "mine"] {
        tree.write(file, "");
    }
    site.write("home/.config/git/ignore", "mine\n");
    let arguments = format!("lib --source lib={}", tree.url());
    let hash = || site.resolve(&arguments).hash("lib");
    let mut seen = vec![hash()];
    for ignored in ["x.o", "build/new", "ext/sub.git/x.tmp", ".stack/x"] {
        tree.write(ignored, "");
    }
    tree.git(&["update-index", "--split-index"]);
    let status = tree.git(&["status", "--short", "--ignored"]);
    let installed = site.install(&arguments);
    assert_eq!(installed.hash("lib"), seen[0]);
    let inner = ["ext/sub.git/.gitignore", "ext/sub.git/id", "ext/sub.git/x.o"];
    assert_eq!(
        installed.source_files(),
        [
            &[".gitignore", "build/tracked"][..],
            &inner,
            &["id", "keep.o", "mine", "new"]
        ]
        .concat()
    );
    assert_eq!(tree.git(&["status", "--short", "--ignored"]), status);

    let changes: [&dyn Fn(); 4] = [
        &|| tree.write("id", "edited"),
        &|| tree.write("ext/sub.git/id", "edited"),
        &|| fs::set_permissions(tree.path.join("new"), Permissions::from_mode(0o755)).unwrap(),
        &|| fs::rename(tree.path.join("new"), tree.path.join("newer")).unwrap(),
    ];
    for change in changes {
        change();
        let now = hash();
        assert!(!seen.contains(&now));
        seen.push(now);
    }
}

#[test]
fn a_plain_directory_that_contains_the_cache_is_a_working_tree() {
    let (site, _) = package();
    site.write("work/.gitignore", "configure\n");
    site.write("work/configure", "");
    let arguments = "lib --source lib=. --cache-dir inside";
    let installed = site.install(arguments);
    assert_eq!(installed.source_files(), [".gitignore", "configure"]);
    assert_eq!(site.resolve(arguments).hash("lib"), installed.hash("lib"));
}

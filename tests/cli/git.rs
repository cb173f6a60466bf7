//! Refs, submodules, mirrors and working trees, with repositories on this machine.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use crate::forge::{Forge, Upstream, git_source};

fn package() -> (Forge, Upstream) {
    let forge = Forge::new();
    let upstream = forge.upstream("lib");
    forge.recipe(upstream.url());
    (forge, upstream)
}

/// `lib` holds `ext/a`, which holds `inner`, by relative URLs; and `ext/c`, by an absolute one.
fn package_with_submodules() -> (Forge, Upstream) {
    let (forge, lib) = package();
    let [a, b, c] = ["a", "b", "elsewhere/c"].map(|name| forge.upstream(name));
    a.add_submodule("inner", "../b.git", &b);
    lib.add_submodule("ext/a", "../a.git", &a);
    lib.add_submodule("ext/c", c.url(), &c);
    b.commit("id", "too new");
    (forge, lib)
}

#[test]
fn a_branch_is_followed_and_offline_is_where_it_was_last_seen() {
    let (forge, upstream) = package();
    let first = forge.install(&["lib@main"]);
    let moved = upstream.commit("id", "second");
    assert_eq!(forge.resolve(&["lib@main", "--offline"]).commit, first.commit);
    let second = forge.install(&["lib@main"]);
    assert_eq!((&second.commit, second.read("id").as_str()), (&moved, "second"));
    assert_ne!(second.hash, first.hash);
    assert_eq!(first.read("id"), "lib");
    let rewritten = upstream.rewrite();
    assert_eq!(forge.install(&["lib@main"]).commit, rewritten);
}

#[test]
fn a_tag_is_remembered_for_each_repository() {
    let (forge, upstream) = package();
    upstream.git(&["tag", "-a", "-m", "release", "v1.0"]);
    let tagged = upstream.head();
    assert_eq!(forge.resolve(&["lib"]).commit, tagged);
    upstream.commit("id", "second");
    upstream.git(&["tag", "-f", "v1.0"]);
    assert_eq!(forge.install(&["lib"]).commit, tagged);
    let fork = forge.upstream("fork");
    fork.git(&["tag", "v1.0"]);
    forge.recipe(fork.url());
    assert_eq!(forge.install(&["lib"]).read("id"), "fork");
}

#[test]
fn every_kind_of_ref_is_found() {
    let (forge, upstream) = package();
    let old = upstream.head();
    let pull = upstream.commit("id", "pull");
    upstream.git(&["update-ref", "refs/pull/7/head", &pull]);
    upstream.git(&["tag", "v2.5", &pull]);
    upstream.git(&["branch", "fix/it", &old]);
    let tip = upstream.commit("id", "tip");
    let upper = old.to_uppercase();
    for (name, commit) in [("#fix/it", &old), ("#pull/7", &pull), ("#v2.5", &pull), ("", &tip)] {
        assert_eq!(
            &forge.resolve(&["lib", "--source", &format!("lib=file://{}{name}", upstream.url())]).commit,
            commit
        );
    }
    for id in [&old[..8], &upper] {
        assert_eq!(forge.install(&[&format!("lib@git.{id}")]).read("id"), "lib");
    }
    assert_eq!(forge.resolve(&["lib@2.5"]).commit, pull);
}

#[test]
fn what_is_missing_is_named_with_what_is_near() {
    let (forge, upstream) = package();
    upstream.git(&["tag", "v1.0.1"]);
    forge.refuses(&["lib@git.mian"], &["no ref `mian`", "did you mean `main`"]);
    forge.refuses(&["lib"], &["no tag `v1.0`", "v1.0.1"]);
    forge.refuses(&[&format!("lib@git.{}", "1".repeat(40))], &["has no commit 1111"]);
    forge.refuses(&["lib", "--git-mirror", &forge.text("home")], &["mirror has no repository", "home/lib.git"]);
}

#[test]
fn a_locked_commit_is_built_until_it_is_gone() {
    let (forge, upstream) = package();
    forge.write("work/stack.toml", "specs = ['lib@main']");
    let locked = upstream.commit("id", "locked");
    forge.run(&["lock"]);
    upstream.commit("id", "later");
    forge.remove("cache");
    assert_eq!(forge.install(&[]).commit, locked);
    upstream.git(&["reset", "-q", "--hard", &locked]);
    upstream.rewrite();
    forge.remove("cache");
    forge.refuses(&[], &[&locked, "is gone", "stack update"]);
}

#[test]
fn the_cache_keeps_a_commit_when_its_repository_is_gone() {
    let (forge, _) = package_with_submodules();
    let first = forge.install(&["lib@main"]);
    forge.recipe_with("env = { OTHER = '1' }", &git_source(&forge.text("served/lib.git")));
    forge.remove("served");
    let second = forge.install(&["lib@main", "--offline"]);
    assert_ne!(second.hash, first.hash);
    assert_eq!(second.files(), first.files());
}

#[test]
fn submodules_are_nested_and_can_be_chosen() {
    let (forge, lib) = package_with_submodules();
    let all = forge.install(&["lib@main"]);
    assert_eq!(["ext/a/id", "ext/a/inner/id", "ext/c/id"].map(|file| all.read(file)), ["a", "b", "elsewhere/c"]);
    forge.remove("cache");
    forge.remove("served/elsewhere");
    forge.refuses(&["lib@main"], &["submodule `ext/c`", "no git repository"]);
    for (chosen, has_inner) in [("[]", false), ("['ext/a']", true), ("['ext/a/inner']", true), ("['ext/a/x']", false)] {
        forge.recipe_with(&format!("submodules = {chosen}"), &git_source(lib.url()));
        assert_eq!(forge.install(&["lib@main"]).tree.join("ext/a/inner/id").exists(), has_inner, "{chosen}");
    }
}

#[test]
fn submodules_past_the_depth_limit_are_refused() {
    let (forge, upstream) = package();
    for level in 0..17 {
        upstream.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},s", upstream.head())]);
        upstream.commit(".gitmodules", &format!("# {level}\n[submodule \"s\"]\npath = s\nurl = ./\n"));
    }
    forge.refuses(&["lib@main"], &["limit of 16"]);
}

#[test]
fn a_mirror_of_plain_clones_serves_submodules() {
    let (forge, _) = package_with_submodules();
    fs::rename(forge.path("served/elsewhere/c.git"), forge.path("served/c.git")).unwrap();
    fs::rename(forge.path("served"), forge.path("mirror")).unwrap();
    let installed = forge.install(&["lib@main", "--git-mirror", &forge.text("mirror"), "--offline"]);
    assert_eq!([installed.read("ext/a/inner/id"), installed.read("ext/c/id")], ["b", "elsewhere/c"]);
}

#[test]
fn a_written_mirror_adds_up_and_can_be_moved() {
    let (forge, lib) = package_with_submodules();
    lib.git(&["tag", "v1.0"]);
    lib.commit("id", "newer");
    let specs = ["lib@1.0", "lib@main"];
    let hashes = specs.map(|spec| {
        forge.write("work/stack.toml", format!("specs = ['{spec}']"));
        forge.run(&["mirror", &forge.text("written")]);
        forge.resolve(&[]).hash
    });
    fs::rename(forge.path("written"), forge.path("moved")).unwrap();
    Upstream(forge.path("moved/lib.git")).git(&["fsck", "--strict"]);
    for directory in ["served", "cache", "work"] {
        forge.remove(directory);
    }
    fs::create_dir(forge.path("work")).unwrap();
    for (spec, hash) in specs.into_iter().zip(hashes) {
        let installed = forge.install(&[spec, "--git-mirror", &forge.text("moved"), "--offline"]);
        assert_eq!((&installed.hash, installed.read("ext/a/inner/id").as_str()), (&hash, "b"));
    }
}

#[test]
fn git_settings_and_a_calling_hook_change_nothing() {
    let (mut forge, upstream) = package();
    upstream.commit("text", "one\n$Id$\n");
    upstream.commit(".gitattributes", "text eol=crlf ident filter=shout export-ignore\n");
    symlink("text", upstream.0.join("link")).unwrap();
    fs::set_permissions(upstream.0.join("id"), Permissions::from_mode(0o700)).unwrap();
    upstream.git(&["add", "link", "id"]);
    upstream.commit("z/last", "");
    let settings = "[core]\nautocrlf = true\nsymlinks = false\n[filter \"shout\"]\nsmudge = tr a-z A-Z\n\
                    [safe]\nbareRepository = explicit\n";
    forge.write("home/.gitconfig", settings);
    for name in ["GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
        forge.variables.push((name, forge.text("absent")));
    }
    let installed = forge.install(&["lib@main"]);
    assert_eq!(installed.files(), [".gitattributes", "id", "link", "text", "z/last"]);
    assert_eq!(installed.read("text"), "one\n$Id$\n");
    assert!(installed.tree.join("link").is_symlink());
    let [id, text, last] = ["id", "text", "z/last"].map(|file| installed.tree.join(file).metadata().unwrap());
    assert_eq!([id.mode() & 0o111, text.mode() & 0o111], [0o111, 0]);
    assert_eq!(id.modified().unwrap(), last.modified().unwrap());
    assert!(!forge.path("absent").exists());
}

#[test]
fn an_lfs_pointer_is_refused_by_name() {
    let (forge, upstream) = package();
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64));
    upstream.commit("data/big.bin", &pointer);
    forge.refuses(&["lib@main"], &["LFS", "data/big.bin"]);
}

#[test]
fn a_commit_whose_paths_lead_out_is_refused() {
    let (forge, upstream) = package();
    let tree = hex::decode(upstream.git(&["rev-parse", "HEAD^{tree}"])).unwrap();
    upstream.write("raw", [b"40000 ..\0", tree.as_slice()].concat());
    let outer = upstream.git(&["hash-object", "-w", "-t", "tree", "--literally", "raw"]);
    let commit = upstream.git(&["commit-tree", "-m", "out", &outer]);
    forge.refuses(&[&format!("lib@git.{commit}")], &["forbidden path `..`"]);
}

#[test]
fn a_working_tree_is_its_content() {
    let (forge, tree) = package();
    tree.commit(".gitignore", "*.o\nbuild/\n!keep.o\n");
    tree.commit("build/tracked", "");
    forge.upstream("lib.git/ext/sub").commit(".gitignore", "*.tmp\n");
    for file in ["new", "keep.o", "ext/sub.git/x.o", "mine"] {
        tree.write(file, "");
    }
    forge.write("home/.config/git/ignore", "mine\n");
    let arguments = ["lib", "--source", &format!("lib={}", tree.url())];
    let hash = || forge.resolve(&arguments).hash;
    let mut seen = vec![hash()];
    for ignored in ["x.o", "build/new", "ext/sub.git/x.tmp", ".stack/x"] {
        tree.write(ignored, "");
    }
    tree.git(&["update-index", "--split-index"]);
    let status = tree.git(&["status", "--short", "--ignored"]);
    let installed = forge.install(&arguments);
    assert_eq!(installed.hash, seen[0]);
    let inner = ["ext/sub.git/.gitignore", "ext/sub.git/id", "ext/sub.git/x.o"];
    assert_eq!(
        installed.files(),
        [&[".gitignore", "build/tracked"][..], &inner, &["id", "keep.o", "mine", "new"]].concat()
    );
    assert_eq!(tree.git(&["status", "--short", "--ignored"]), status);

    let changes: [&dyn Fn(); 4] = [
        &|| tree.write("id", "edited"),
        &|| tree.write("ext/sub.git/id", "edited"),
        &|| fs::set_permissions(tree.0.join("new"), Permissions::from_mode(0o755)).unwrap(),
        &|| fs::rename(tree.0.join("new"), tree.0.join("newer")).unwrap(),
    ];
    for change in changes {
        change();
        let now = hash();
        assert!(!seen.contains(&now));
        seen.push(now);
    }
}

#[test]
fn a_plain_directory_that_holds_the_cache_is_a_working_tree() {
    let (forge, _) = package();
    forge.write("work/.gitignore", "configure\n");
    forge.write("work/configure", "");
    let arguments = ["lib", "--source", "lib=.", "--cache-dir", "inside"];
    let installed = forge.install(&arguments);
    assert_eq!(installed.files(), [".gitignore", "configure"]);
    assert_eq!(forge.resolve(&arguments).hash, installed.hash);
}

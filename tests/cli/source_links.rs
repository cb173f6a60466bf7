//! A file behind a symbolic link in a source is either in the hash, or the build cannot read it.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::support::{Repo, Run, Site, read, run, write};

const READ_CONFIG: &str = "cat config.h >\"$PREFIX/value\"\n";
const BLOCKED: &str = "has links to files outside it";

/// A site with the package `lib`, whose build is `script`, and a file that no source contains.
fn site_with(script: &str) -> (Site, Repo, PathBuf) {
    let site = Site::new();
    let repo = site.script("lib", "", script);
    let outside = site.top.join("outside/config.h");
    write(&outside, "one");
    (site, repo, outside)
}

fn link(target: impl AsRef<Path>, path: PathBuf) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

/// A relative path that reaches `target` from any directory.
fn through_the_root(target: &Path) -> String {
    format!("{}{}", "../".repeat(40), target.strip_prefix("/").unwrap().display())
}

#[track_caller]
fn fails_and_names_the_link(run: Run, link: &str) {
    run.exits(5)
        .says(BLOCKED)
        .says(&format!("{link} -> "))
        .says("--source lib=PATH");
}

#[test]
fn a_commit_cannot_read_through_a_link_that_leaves_it() {
    let (site, repo, outside) = site_with(READ_CONFIG);
    link(outside.parent().unwrap(), repo.path.join("include"));
    for target in [
        outside.display().to_string(),
        through_the_root(&outside),
        "include/config.h".to_owned(),
    ] {
        link(&target, repo.path.join("config.h"));
        repo.commit(&[]);
        fails_and_names_the_link(site.stack("install lib@main"), "config.h");
        fs::remove_file(repo.path.join("config.h")).unwrap();
    }
}

#[test]
fn a_submodule_can_link_to_its_parent_but_not_out_of_the_source() {
    let (site, repo, outside) = site_with("cat ext/config.h >\"$PREFIX/value\"\n");
    let submodule = site.repo("ext");
    link("../data", submodule.path.join("config.h"));
    submodule.commit(&[]);
    repo.git(&["submodule", "add", submodule.path.to_str().unwrap(), "ext"]);
    repo.commit(&[]);
    assert_eq!(
        read(site.install("lib@main").warns(0).prefix("lib").join("value")),
        "one\n"
    );

    fs::remove_file(submodule.path.join("config.h")).unwrap();
    link(&outside, submodule.path.join("config.h"));
    submodule.commit(&[]);
    repo.git(&["submodule", "update", "--remote"]);
    repo.commit(&[]);
    fails_and_names_the_link(site.stack("install lib@main"), "ext/config.h");
}

#[test]
fn an_archive_cannot_read_through_a_link_that_leaves_it() {
    let (site, _, outside) = site_with("");
    write(site.work.join("lib-1.0/build.sh"), READ_CONFIG);
    link(&outside, site.work.join("lib-1.0/config.h"));
    run(site.program("tar").args(["-cf", "lib.tar", "lib-1.0"])).ok();
    let archive = site.work.join("lib.tar");
    let sha256 = hex::encode(Sha256::digest(fs::read(&archive).unwrap()));
    let release = format!(
        "{{ version = '1.0', url = '{}', sha256 = '{sha256}' }}",
        archive.display()
    );
    let build = "build = 'script'\nlanguages = []\nsteps = [['sh', '-e', 'build.sh']]";
    site.recipe("lib", &format!("{build}\nsource.versions = [{release}]\n"));
    fails_and_names_the_link(site.stack("install lib"), "config.h");
}

#[test]
fn links_that_cannot_change_the_result_still_work() {
    let script = "mkdir ../build\necho made >../build/made\ncat inside empty generated >\"$PREFIX/value\"\n\
                  cp -P dangling \"$PREFIX\"\n";
    let (site, repo, outside) = site_with(script);
    let links = [
        ("inside", "data"),
        ("empty", "/dev/null"),
        ("generated", "../build/made"),
        ("loop", "loop"),
    ];
    for (name, target) in links {
        link(target, repo.path.join(name));
    }
    link("../absent/file", repo.path.join("dangling"));
    repo.commit(&[]);
    let prefix = site.install("lib@main").warns(0).prefix("lib");
    assert_eq!(read(prefix.join("value")), "one\nmade\n");
    assert_eq!(
        fs::read_link(prefix.join("dangling")).unwrap(),
        Path::new("../absent/file")
    );

    // Many projects ship such a link to a file of automake, and no build reads it.
    link(&outside, repo.path.join("INSTALL"));
    repo.commit(&[]);
    site.install("lib@main").built(&["lib"]).warns(1).says("INSTALL -> ");
}

#[test]
fn a_link_that_the_build_installs_keeps_its_target() {
    let (site, repo, outside) = site_with("cp -P config.h \"$PREFIX\"\n");
    link(&outside, repo.path.join("config.h"));
    repo.commit(&[]);
    assert_eq!(
        fs::read_link(site.install("lib@main").prefix("lib").join("config.h")).unwrap(),
        outside
    );
}

#[test]
fn a_working_tree_hashes_what_its_absolute_links_lead_to() {
    let (site, repo, outside) = site_with(READ_CONFIG);
    let tree = &repo.path;
    let (ignored, nested) = (tree.join("generated/config.h"), tree.join("src/config.h"));
    repo.commit(&[(".gitignore", "generated/\nsrc/config.h\n"), ("src/README", "")]);
    link(&outside, tree.join("generated/outside.h"));
    // Each row has the target of the link `include`, the target of the link `config.h`, and the file that is read.
    let rows = [
        (None, ignored.clone(), &ignored),
        (None, tree.join("generated/outside.h"), &outside),
        (Some(tree.join("generated")), "include/config.h".into(), &ignored),
        (Some(tree.join("generated")), "include/outside.h".into(), &outside),
        (Some(tree.join("src")), "include/config.h".into(), &nested),
        (Some(tree.clone()), "include/generated/config.h".into(), &ignored),
    ];
    for (include, config, file) in rows {
        if let Some(include) = include {
            link(include, tree.join("include"));
        }
        link(config, tree.join("config.h"));
        let install = || site.install("lib --source lib=../mirror/lib.git").warns(0);
        for value in ["two", "three"] {
            write(file, value);
            assert_eq!(read(install().built(&["lib"]).prefix("lib").join("value")), value);
        }
        install().built(&[]);
        run(site.program("rm").args(["-f", "include", "config.h"]).current_dir(tree)).ok();
    }
}

#[test]
fn a_working_tree_cannot_read_unhashed_files_through_a_relative_link() {
    let (site, repo, outside) = site_with(READ_CONFIG);
    let install = || site.stack("install lib --source lib=../mirror/lib.git");
    repo.commit(&[(".gitignore", "generated/\n")]);
    write(repo.path.join("generated/config.h"), "ignored");
    link("generated/config.h", repo.path.join("config.h"));
    install().exits(5).says("config.h: No such file");

    fs::remove_file(repo.path.join("config.h")).unwrap();
    link(through_the_root(&outside), repo.path.join("config.h"));
    fails_and_names_the_link(install(), "config.h");
}

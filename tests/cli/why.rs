//! `why` names the input that changed and no other, wherever the earlier build is.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{STACK, Site, read, remotes::files_in, run, source, write};

const RECIPE: &str = "build = 'make'\nlanguages = ['c']\nargs = ['MODE=a', 'TYPE={{ build_type }}']\n";
const MAKEFILE: &str = "all:\ninstall:\n\tcp data $(PREFIX)\n";
const ELSEWHERE: &str = "--cache-dir ../empty --remote ../remote";

/// `top` needs `lib`, whose recipe has these further keys.
fn site(keys: &str) -> Site {
    let site = Site::new();
    site.package(
        "lib",
        &format!("{RECIPE}{keys}"),
        &[("Makefile", MAKEFILE), ("data", "one\n")],
    );
    site.plain("top", "depends = ['lib']");
    site
}

fn pushed(keys: &str) -> Site {
    let site = site(keys);
    site.stack("cache warm top --remote ../remote").ok();
    site
}

/// Asserts the one cause, with the earlier build here and with it only on the remote. `why` makes the command.
#[track_caller]
fn named_by(why: impl Fn(&str) -> Command, input: &str, text: &str) {
    for place in ["", ELSEWHERE] {
        let asked = run(&mut why(&format!("why --json {place}"))).ok();
        let found = asked.json();
        let causes = found["causes"].as_array().unwrap();
        assert_eq!(
            causes.iter().map(|cause| &cause["input"]).collect::<Vec<_>>(),
            [input],
            "{place}\n{found:#}"
        );
        assert!(causes[0]["text"].as_str().unwrap().contains(text), "{found:#}");
        assert_eq!(asked.package("top")["follows"], json!(["lib"]), "{found:#}");
    }
}

#[track_caller]
fn named(site: &Site, specs: &str, input: &str, text: &str) {
    named_by(|start| site.command(&format!("{start} top {specs}")), input, text);
}

fn edit(site: &Site, from: &str, to: &str) {
    let path = site.recipes.join("lib.toml");
    assert!(read(&path).contains(from));
    write(&path, read(&path).replace(from, to));
}

#[test]
fn a_commit_an_archive_a_working_tree_and_a_patch_are_named() {
    let site = site("patches = ['fix.patch']\n");
    let patch = |to: &str| {
        write(
            site.recipes.join("fix.patch"),
            format!("--- a/data\n+++ b/data\n@@ -1 +1 @@\n-one\n+{to}\n"),
        )
    };
    patch("two");
    let old = site
        .stack("cache warm --json top ^lib@main --remote ../remote")
        .ok()
        .field("lib", "commit");
    patch("three");
    named(&site, "^lib@main", "patch 1", "patch 1 changed");
    patch("two");
    let new = site.repo("lib").commit(&[]);
    named(
        &site,
        "^lib@main",
        "commit",
        &format!("commit changed: {} → {}", &old[..8], &new[..8]),
    );
    named(
        &site,
        "--source lib=../mirror/lib.git",
        "working tree",
        "working tree is new",
    );

    let release = |name: &str| {
        let file = site.top.join(name);
        site.repo("lib").commit(&[(name, "")]);
        site.repo("lib")
            .git(&["archive", "--prefix=lib/", "-o", file.to_str().unwrap(), "HEAD"]);
        let digest = run(site.program("sha256sum").arg(&file)).ok().stdout;
        let version = format!(
            "{{ version = '2', url = 'file://{}', sha256 = '{}' }}",
            file.display(),
            &digest[..64]
        );
        site.recipe("lib", &format!("{RECIPE}[source]\nversions = [{version}]"));
    };
    release("first.tar");
    site.stack("cache warm top --remote ../remote").ok();
    release("second.tar");
    named(&site, "", "archive", "archive changed");
}

#[test]
fn the_version_a_variant_and_each_part_of_the_build_are_named() {
    let keys = "env.LEVEL = '1'\nprepare = [['true', 'x']]\n[variants]\nfast = { default = false }\n\
                [[when]]\nif = '+fast'\nargs = ['FAST=1']\ndepends = ['extra']\n[[when]]\nif = '@main'\nenv.NEW = '1'\n";
    let site = site(keys);
    site.plain("extra", "");
    site.stack("cache warm top --remote ../remote").ok();
    site.repo("lib").commit(&[]);
    named(&site, "^lib@main", "version", "version changed: 1.0 → main");
    named(&site, "^lib+fast", "variant fast", "~fast → +fast");
    site.stack("why top ^lib+fast --all")
        .ok()
        .prints("args gained `FAST=1`")
        .prints("extra@1.0: no earlier build");
    for (from, to, input, text) in [
        ("MODE=a", "MODE=b", "args", "`MODE=a` → `MODE=b`"),
        ("LEVEL = '1'", "LEVEL = '2'", "env LEVEL", "1 → 2"),
        ("'x'", "'y'", "prepare", "`true x` → `true y`"),
    ] {
        edit(&site, from, to);
        named(&site, "", input, text);
        edit(&site, to, from);
    }
    let script = |word: &str| {
        format!(
            "build = 'script'\nsteps = [['cp', '{word}', '{{{{ prefix }}}}']]\n{}",
            source("lib")
        )
    };
    site.recipe("lib", &script("data"));
    site.stack("cache warm top --remote ../remote").ok();
    site.recipe("lib", &script("Makefile"));
    named(&site, "", "steps", "`cp data ⟨lib prefix⟩` → `cp Makefile");
}

#[test]
fn the_compiler_its_parts_and_the_flags_are_named() {
    let site = pushed("env.WITH = '{{ compilers.c }}'\n");
    named(&site, "%clang", "compiler", "→ clang@");
    named(&site, "cflags=-g", "cflags", "cflags is new: -g");
    named(&site, "cflags=-march=native", "cflags", "-march=native");
    named(&site, "build_type=Debug", "build_type", "Release → Debug");
    #[cfg(target_arch = "x86_64")]
    named(&site, "target=x86_64_v2", "target", "x86_64 → x86_64_v2");

    let parts = site.top.join("parts");
    let real = |name: &str| {
        run(site.program("gcc").arg(format!("-print-prog-name={name}")))
            .ok()
            .stdout
    };
    let files = [
        ("g++", format!("exec g++ -B{}/ \"$@\"", parts.display()), "program"),
        (
            "cc1plus",
            format!("exec {} \"$@\"", real("cc1plus").trim()),
            "back end cc1plus",
        ),
        ("ld", "exec /usr/bin/ld \"$@\"".to_owned(), "linker"),
        ("libstdc++.so", String::new(), "library libstdc++.so"),
    ];
    let put = |name: &str, body: &str, mark: &str| write(parts.join(name), format!("#!/bin/sh\n# {mark}\n{body}\n"));
    files.iter().for_each(|(name, body, _)| put(name, body, "a"));
    edit(&site, "['c']", "['c++']");
    let with_parts = |arguments: &str| {
        let mut command = site.command(&format!("{arguments} top"));
        command.env("CXX", parts.join("g++"));
        command
    };
    run(&mut with_parts("cache warm --remote ../remote")).ok();
    for (name, body, part) in &files {
        put(name, body, "b");
        named_by(with_parts, &format!("c++ compiler {part}"), name);
        put(name, body, "a");
    }
}

#[test]
fn an_externals_version_prefix_and_files_and_the_gpu_architecture_are_named() {
    let site = site(
        "depends = ['cuda']\nenv.AT = '{{ deps.cuda.stubs }} {{ deps.cuda.version }}'\n[variants]\ncuda_arch = { default = ['80'], many = true }\n",
    );
    let toolkit = |directory: &str, version: &str, library: &str| {
        let prefix = site.top.join(directory);
        write(prefix.join("bin/nvcc"), format!("#!/bin/sh\necho V{version}\n"));
        for file in [
            "include/cuda_runtime_api.h",
            "lib64/libcudart.so",
            "lib64/stubs/libcuda.so",
        ] {
            write(prefix.join(file), library);
        }
        format!("--external cuda=../{directory}")
    };
    let first = toolkit("cuda", "12.4.131", "");
    site.stack(&format!("cache warm top --remote ../remote {first}")).ok();
    named(
        &site,
        &format!("^lib cuda_arch=90 {first}"),
        "variant cuda_arch",
        "cuda_arch=80 → cuda_arch=90",
    );
    named(
        &site,
        &toolkit("other", "12.4.131", ""),
        "external cuda prefix",
        "/other",
    );
    named(
        &site,
        &toolkit("cuda", "12.4.131", "patched"),
        "external cuda files",
        "files changed",
    );
    named(
        &site,
        &toolkit("cuda", "12.6.20", ""),
        "external cuda version",
        "12.4.131 → 12.6.20",
    );
}

#[test]
fn the_os_release_and_libc_are_named_once_for_all_packages() {
    let site = pushed("");
    let libc = run(site.program("gcc").arg("-print-file-name=libc.so.6")).ok().stdout;
    write(site.top.join("os-release"), "ID=debian\nVERSION_ID=\"99\"\n");
    write(
        site.top.join("libc"),
        [fs::read(libc.trim()).unwrap(), b"patched".to_vec()].concat(),
    );
    for (file, over, input) in [
        ("../os-release", "/etc/os-release", "OS release"),
        ("../libc", libc.trim(), "libc"),
    ] {
        let why = |start: &str| {
            let script = format!(r#"mount --bind "$1" "$2" && exec "$0" {start} top"#);
            let mut command = site.program("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-c", &script, STACK, file, over]);
            command
        };
        named_by(why, input, "changed");
        run(&mut why("why"))
            .ok()
            .prints(&format!("Root causes\n  lib@1.0, top@1.0: {input} changed"));
    }
}

/// Replaces `old` by `new` in the records of `lib` and `top`, and gives them other hashes, as if another release of
/// stack had built them.
fn pretend_another_release_built(site: &Site, old: &str, new: &str) {
    let now = site.resolve("top");
    let rename = |text: String| {
        let with_old_hash = |text: String, (name, digit): (&str, &str)| {
            text.replace(&now.hash(name), &digit.repeat(64))
                .replace(&now.hash(name)[..16], &digit.repeat(16))
        };
        [("lib", "a"), ("top", "b")]
            .into_iter()
            .fold(text.replace(old, new), with_old_hash)
    };
    for directory in [site.cache.join("entries"), site.top.join("remote/latest")] {
        for path in files_in(&directory) {
            let content = rename(read(&path));
            fs::remove_file(&path).unwrap();
            write(rename(path.display().to_string()), content);
        }
    }
    for directory in [site.cache.join("store"), site.top.join("remote/records")] {
        fs::remove_dir_all(directory).unwrap();
    }
}

#[test]
fn a_change_in_how_stack_calls_a_build_system_is_named() {
    let site = pushed("");
    pretend_another_release_built(&site, "PREFIX=⟨lib", "DESTDIR=⟨lib");
    let explained = site.stack("why top").ok().prints("Following from them\n  top@1.0");
    explained.prints("lib@1.0: command 1 changed: `DESTDIR=⟨lib prefix⟩` → `PREFIX=⟨lib prefix⟩`");
}

#[test]
fn root_causes_come_first_and_install_gives_the_same_reasons() {
    let site = site("");
    site.plain("app", "depends = ['top', 'other']");
    site.plain("other", "");
    site.install("app");
    site.stack("why app").ok().says("nothing would be built");
    edit(&site, "MODE=a", "MODE=b");
    let reasons = [
        "lib@1.0: args changed: `MODE=a` → `MODE=b`",
        "top@1.0: dependency lib changed",
        "app@1.0: dependency top changed",
    ];
    let [lib, top, app] = reasons;
    assert_eq!(
        site.stack("why app").ok().stdout,
        format!("Root causes\n  {lib}\nFollowing from them\n  {top}\n  {app}\n")
    );
    assert_eq!(site.resolve("app").with_status("missing"), ["app", "lib", "top"]);

    // The cause is still found once the package that has it is installed, here or on a remote.
    site.install("lib").says(&format!("Rebuilding {lib}\n"));
    site.stack("why app")
        .ok()
        .prints(&format!("Root causes\n  {lib}\nFollowing"));
    site.install("app")
        .says(&format!("Rebuilding {top}\n"))
        .says(&format!("Rebuilding {app}\n"));
}

#[test]
fn a_dependency_that_is_on_the_remote_is_followed_into() {
    let site = pushed("");
    edit(&site, "MODE=a", "MODE=b");
    site.stack("cache warm lib --remote ../remote").ok();
    named(&site, "", "args", "MODE=b");
    site.stack(&format!("why top {ELSEWHERE}"))
        .ok()
        .says("Restorable lib@1.0");
}

#[test]
fn a_lane_that_was_pushed_later_does_not_hide_the_nearest_build() {
    let site = pushed("[variants]\nfast = { default = false }\n");
    site.stack("cache warm top ^lib+fast --remote ../remote").ok();
    edit(&site, "MODE=a", "MODE=b");
    named(&site, "", "args", "MODE=b");
}

#[test]
fn hashes_are_compared_and_one_says_why_it_was_built() {
    let site = pushed("");
    let old = site.resolve("top");
    edit(&site, "MODE=a", "MODE=b");
    let new = site.stack("cache warm --json top --remote ../remote").ok();
    let (old_top, new_top) = (old.hash("top"), new.hash("top"));
    let forward = "lib@1.0: args changed: `MODE=a` → `MODE=b`\nFollowing from them\n  top@1.0";
    site.stack(&format!("why /{} /{}", &old_top[..6], &new_top[..6]))
        .ok()
        .prints(forward);
    site.stack(&format!("why /{} /{}", &new_top[..6], &old_top[..6]))
        .ok()
        .prints("`MODE=b` → `MODE=a`");
    site.stack(&format!("why /{old_top} /{new_top} {ELSEWHERE}"))
        .ok()
        .prints(forward);
    site.stack(&format!("why /{new_top}")).ok().prints(forward);
    site.stack(&format!("why /{old_top}"))
        .ok()
        .prints("top@1.0: no earlier build is known");
    site.stack(&format!("why /{old_top} /{old_top}"))
        .ok()
        .says("the same build");
    site.stack(&format!("why /{old_top} /{}", new.hash("lib")))
        .exits(2)
        .says("two packages, top and lib");
    site.stack(&format!("why /{old_top} /0000000000"))
        .exits(1)
        .says("no build has the hash `/0000000000`");
    site.stack("why /aa /bb /cc").exits(2).says("one hash, or two");
}

#[test]
fn lanes_are_compared_with_nothing_built_and_no_lock_written() {
    let site = site("[variants]\nfast = { default = false }\n[[when]]\nif = '+fast'\ndepends = ['extra']\n");
    site.plain("extra", "");
    write(
        site.work.join("stack.toml"),
        "specs = ['top']\n[lanes.quick]\nspecs = ['^lib +fast']\n[lanes.same]\n",
    );
    let expected = "Root causes\n  lib@1.0: variant fast changed: ~fast → +fast\nFollowing from them\n  \
                    top@1.0: dependency lib changed\nNot compared\n  extra@1.0: only in quick\n";
    assert_eq!(site.stack("why --lanes default quick").ok().stdout, expected);
    assert_eq!(
        site.stack("why --lanes quick,default --json").ok().json()["causes"][0]["new"],
        "~fast"
    );
    site.stack("why --lanes default same").ok().says("have the same builds");
    site.stack("why --lanes default quik")
        .exits(2)
        .says("did you mean `quick`");
    site.stack("why --lanes default").exits(2).says("two lanes");
    assert_eq!(site.stack("why --json").ok().json()["causes"], Value::Array(Vec::new()));
    assert!(!site.work.join("stack.lock").exists());
}

#[test]
fn a_prefix_that_is_gone_is_no_difference() {
    let site = site("");
    fs::remove_file(site.install("top").prefix("lib")).unwrap();
    assert_eq!(
        site.stack("why top").ok().stdout,
        "Not compared\n  lib@1.0: its prefix is gone\n"
    );
}

//! What is in the hash changes it and is named in one line; what is out does not.

use std::process::Command;

use crate::support::{Run, STACK, Site, read, run, source, write};

const RECIPE: &str = "build = \"script\"\nlanguages = [\"c\"]\nsteps = [[\"cp\", \"data\", \"{{ prefix }}\"], [\"true\", \"{{ jobs }}\"]]\n";

fn site() -> Site {
    let site = Site::new();
    site.package("lib", RECIPE, &[("data", "one\n")]);
    site
}

/// Asserts that `lib` was built again, for this reason and no other.
#[track_caller]
fn rebuilt(run: Run, reason: &str) {
    let run = run.ok();
    let line = run
        .stderr
        .lines()
        .find(|line| line.contains("Rebuilding lib@"))
        .unwrap_or_else(|| panic!("no reason in {}", run.stderr));
    assert!(line.contains(reason) && !line.contains("; "), "{line}");
    assert_eq!(run.field("lib", "status"), "built");
}

#[test]
fn each_part_of_a_recipe_and_a_spec_is_in() {
    let site = site();
    site.install("lib");
    for (spec, reason) in [
        ("lib@main", "version changed: 1.0 → main"),
        ("lib cflags=-g", "cflags is new: -g"),
        ("lib ldflags=-s", "ldflags is new: -s"),
        ("lib build_type=Debug", "build_type changed: Release → Debug"),
        ("lib %clang", "compiler changed: gcc@"),
        ("lib %gcc@11", "→ gcc@11."),
        #[cfg(target_arch = "x86_64")]
        ("lib target=x86_64_v2", "target changed: x86_64 → x86_64_v2"),
    ] {
        rebuilt(site.stack(&format!("install --json {spec}")), reason);
    }
    write(
        site.recipes.join("fix.patch"),
        "--- a/data\n+++ b/data\n@@ -1 +1 @@\n-one\n+two\n",
    );
    for (keys, reason) in [
        ("env.MODE = \"x\"", "env MODE is new: x"),
        ("prepare = [[\"true\", \"x\"]]", "prepare gained `true x`"),
        ("installs = [\"data\"]", "installs gained `data`"),
        ("patches = [\"fix.patch\"]", "patch 1 is new"),
        ("submodules = []", "submodules"),
        ("[variants]\nfast = { default = true }", "variant fast is new: +fast"),
    ] {
        site.recipe("lib", &format!("{RECIPE}{}\n{}", keys, source("lib")));
        rebuilt(site.stack("install --json lib"), reason);
    }
    rebuilt(
        site.stack("install --json lib ~fast"),
        "variant fast changed: +fast → ~fast",
    );
}

#[test]
fn configure_arguments_are_in() {
    let site = Site::new();
    let makefile = [("Makefile", "all:\ninstall:\n\techo $(MODE) > $(PREFIX)/mode\n")];
    site.package("lib", "build = \"make\"\nargs = [\"MODE=a\"]", &makefile);
    site.install("lib");
    site.recipe("lib", &read(site.recipes.join("lib.toml")).replace("MODE=a", "MODE=b"));
    rebuilt(site.stack("install --json lib"), "args changed: `MODE=a` → `MODE=b`");
}

#[test]
fn a_version_that_is_pointed_at_another_commit_and_a_dependencys_recipe_are_in() {
    let site = Site::new();
    let base = site.plain("base", "");
    site.plain("lib", "depends = [\"base\"]");
    site.install("lib");
    let (text, commit) = (read(site.recipes.join("base.toml")), base.commit(&[("data", "two\n")]));
    site.recipe(
        "base",
        &text.replace(
            "[\"1.0\"]",
            &format!("[{{ version = \"1.0\", commit = \"{commit}\" }}]"),
        ),
    );
    rebuilt(
        site.stack("install --json lib").says("base@1.0: commit changed"),
        "dependency base changed",
    );
    site.recipe("base", &format!("env.X = \"1\"\n{text}"));
    rebuilt(site.stack("install --json lib"), "dependency base changed");
}

#[test]
fn what_cannot_change_a_binary_is_out() {
    let site = site();
    let hash = site.install("lib").hash("lib");
    let same = |command: &mut Command| assert_eq!(run(command).ok().hash("lib"), hash, "{command:?}");
    let copy = site.top.join("other/lib.git");
    site.repo("lib")
        .git(&["clone", "-q", "--bare", ".", copy.to_str().unwrap()]);
    write(site.top.join("newer/make"), "#!/bin/sh\necho GNU Make 9\n");
    for arguments in [
        "-j7",
        "--cache-dir elsewhere",
        "--git-mirror ../other",
        "cxxflags=-g cxxstd=20",
        "build_type=release %gcc",
    ] {
        same(&mut site.command(&format!("resolve --json lib {arguments}")));
    }
    same(&mut site.command("resolve --json lib@git.main=1.0"));
    same(&mut site.command(&format!("resolve --json lib target={}", std::env::consts::ARCH)));
    same(
        site.command("resolve --json lib")
            .env("USER", "other")
            .env("HOME", "/nowhere")
            .env("CC", "cc"),
    );
    same(
        site.command("resolve --json lib")
            .env("PATH", format!("{}/newer:/usr/bin", site.top.display())),
    );
    let keys = "# A comment.\ndescription = \"New\"\ntools = [\"make\"]\nmemory-per-job = \"1GB\"\n[[when]]\nif = \"@2:\"\nenv.X = \"1\"\n";
    site.recipe(
        "lib",
        &format!(
            "{RECIPE}{keys}{}",
            source("lib").replace("stack.invalid", "fork.invalid")
        ),
    );
    same(&mut site.command("resolve --json lib"));
}

#[test]
fn a_compiler_replaced_in_place_with_the_same_size_and_time_is_a_miss() {
    let site = site();
    let (back_end, compiler) = (site.top.join("libexec/cc1"), site.top.join("bin/mycc"));
    let real = run(site.program("gcc").arg("-print-prog-name=cc1")).ok().stdout;
    let script = |mark: &str| format!("#!/bin/sh\n# {mark}\nexec {} \"$@\"\n", real.trim());
    write(&back_end, script("a"));
    let wrapper = |mark: &str| {
        format!(
            "#!/bin/sh\n# {mark}\nexec gcc -B{}/libexec/ \"$@\"\n",
            site.top.display()
        )
    };
    write(&compiler, wrapper("a"));
    let install = || run(site.command("install --json lib").env("CC", &compiler));
    install().ok().built(&["lib"]);
    install().ok().built(&[]);
    for (path, content, reason) in [
        (&compiler, wrapper("b"), "c compiler program changed"),
        (&back_end, script("b"), "c compiler back end cc1 changed"),
    ] {
        let before = path.metadata().unwrap();
        let overwrite = r#"touch -r "$0" "$0.time"; printf %s "$1" > "$0"; touch -r "$0.time" "$0""#;
        run(site.program("sh").args(["-c", overwrite]).arg(path).arg(content)).ok();
        let after = path.metadata().unwrap();
        assert_eq!(
            (after.len(), after.modified().unwrap()),
            (before.len(), before.modified().unwrap())
        );
        rebuilt(install(), reason);
    }
}

#[test]
fn the_linker_and_the_standard_library_are_in() {
    let site = Site::new();
    site.package("lib", &RECIPE.replace("[\"c\"]", "[\"c++\"]"), &[("data", "")]);
    let parts = site.top.join("parts");
    write(parts.join("ld"), "#!/bin/sh\nexec /usr/bin/ld \"$@\"\n");
    write(parts.join("libstdc++.so"), "one");
    let install = || {
        run(site
            .command("install --json lib")
            .env("CXX", format!("g++ -B{}/", parts.display())))
    };
    install().ok();
    write(parts.join("ld"), "#!/bin/sh\nexec /usr/bin/ld.bfd \"$@\"\n");
    rebuilt(install(), "c++ compiler linker changed");
    write(parts.join("libstdc++.so"), "two");
    rebuilt(install(), "c++ compiler library libstdc++.so changed");
}

#[test]
fn the_os_release_and_libc_are_in() {
    let site = site();
    site.install("lib");
    let libc = run(site.program("gcc").arg("-print-file-name=libc.so.6")).ok().stdout;
    write(site.top.join("os-release"), "ID=debian\nVERSION_ID=\"99\"\n");
    write(
        site.top.join("libc"),
        [std::fs::read(libc.trim()).unwrap(), b"patched".to_vec()].concat(),
    );
    for (file, over, reason) in [
        ("../os-release", "/etc/os-release", "→ debian 99"),
        ("../libc", libc.trim(), "libc changed"),
    ] {
        let mut command = site.program("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            r#"mount --bind "$1" "$2" && exec "$0" install --json lib"#,
        ]);
        rebuilt(run(command.args([STACK, file, over])), reason);
    }
}

#[test]
fn native_is_a_name_before_it_is_hashed() {
    let site = site();
    let native = site.install("lib target=native");
    let name = archspec::cpu::host().unwrap().name().to_owned();
    assert_eq!(
        site.resolve(&format!("lib target={name}")).hash("lib"),
        native.hash("lib")
    );
    site.install("lib");
    site.stack("why --all lib cflags=-march=native")
        .ok()
        .prints("native CPU is new");
}

#[test]
fn a_file_that_a_flag_names_is_in() {
    let site = site();
    let (flags, header) = (site.top.join("flags"), site.top.join("forced.h"));
    let by_cc = || {
        run(site
            .command("install --json lib")
            .env("CC", format!("gcc @{}", flags.display())))
    };
    write(&flags, "-O1");
    by_cc().ok();
    write(&flags, "-O1 -funroll-loops");
    rebuilt(by_cc(), "c compiler file");

    let spec = format!("install --json lib 'cflags=-include {}'", header.display());
    write(&header, "#define MODE 1\n");
    site.stack(&spec).ok();
    write(&header, "#define MODE 2\n");
    rebuilt(site.stack(&spec), "cflags files changed");

    let entry = |run: Run| {
        let name = run.prefix("lib").file_name().unwrap().display().to_string();
        read(site.cache.join(format!("entries/lib/{name}.json")))
    };
    assert!(entry(site.install("lib ldflags=-fuse-ld=gold")).contains("ld.gold "));
    site.package("lib", &RECIPE.replace("[\"c\"]", "[\"c\", \"c++\"]"), &[]);
    assert!(
        entry(run(site.command("install --json lib").env("CC", "clang").env("CXX", "g++")).ok()).contains("cc1plus")
    );
}

#[test]
fn asking_for_this_machine_hashes_its_cpu_and_is_refused_for_its_gpu() {
    let site = site();
    site.install("lib");
    for flag in [
        "-march=native",
        "-tp=native",
        "-DGGML_NATIVE=ON",
        "-DKokkos_ARCH_NATIVE:BOOL=ON",
        "--with-arch=native",
    ] {
        let name = site
            .install(&format!("lib cflags={flag}"))
            .prefix("lib")
            .file_name()
            .unwrap()
            .display()
            .to_string();
        assert!(
            read(site.cache.join(format!("entries/lib/{name}.json"))).contains("native CPU"),
            "{flag}"
        );
    }
    for flag in [
        "-arch=native",
        "--offload-arch=native",
        "-DCMAKE_CUDA_ARCHITECTURES=native",
    ] {
        site.stack(&format!("install lib cflags={flag}"))
            .exits(2)
            .says("this machine's GPU");
    }
}

#[test]
fn what_is_behind_a_link_is_in() {
    let site = site();
    let (outside, link) = (site.top.join("outside"), std::os::unix::fs::symlink);
    write(site.work.join("tree/data"), "");
    write(site.work.join("view/version"), "1");
    write(outside.join("x.h"), "one");
    link(outside.join("x.h"), site.work.join("tree/x.h")).unwrap();
    link(outside.clone(), site.work.join("view/include")).unwrap();
    link(".".into(), site.work.join("view/loop")).unwrap();
    link("nowhere".into(), site.work.join("view/dangling")).unwrap();
    let hashes =
        || ["--source lib=tree", "--external lib=view"].map(|flag| site.resolve(&format!("lib {flag}")).hash("lib"));
    let before = hashes();
    write(outside.join("x.h"), "two");
    assert!(before.iter().zip(hashes()).all(|(before, after)| *before != after));

    link(outside, site.work.join("tree/include")).unwrap();
    site.stack("resolve lib --source lib=tree")
        .exits(4)
        .says("outside the working tree");
}

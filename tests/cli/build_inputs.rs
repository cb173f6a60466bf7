//! Whatever a build can use of the host is in its hash, or makes no difference to the result.

use std::{os::unix::fs::symlink, path::Path, process::Command};

use crate::support::{Run, STACK, Site, bare, read, run, write};

/// Installs the value that the preprocessor gives to `V`.
const PREPROCESS: &str = "echo V | $CC $CFLAGS -E -P - >\"$PREFIX/value\"\n";

/// A site with the package `lib`, whose build is `script`.
fn site_with(keys: &str, script: &str) -> Site {
    let site = Site::new();
    let keys = format!("build = 'script'\nsteps = [['sh', '-e', 'build.sh']]\n{keys}");
    site.package("lib", &keys, &[("build.sh", script)]);
    site
}

#[track_caller]
fn value(installed: Run) -> String {
    read(installed.ok().prefix("lib").join("value")).trim().to_owned()
}

/// Installs twice, after `prepare` has been called with 1 and then with 2. The package must see each number.
#[track_caller]
fn follows_changes(mut install: Command, prepare: impl Fn(&str)) {
    for number in ["1", "2"] {
        prepare(number);
        assert_eq!(value(run(&mut install)), number, "{install:?}");
    }
    run(&mut install).ok().built(&[]);
}

fn with_path<'a>(command: &'a mut Command, first: &Path) -> &'a mut Command {
    command.env("PATH", format!("{}:/usr/bin:/bin", first.display()))
}

#[test]
fn a_tool_that_is_not_standard_is_hashed_with_the_files_that_it_reads() {
    let site = site_with("tools = ['gen']", "gen >\"$PREFIX/value\"");
    let tools = site.top.join("tools");
    let install = || {
        let mut command = site.command("install --json lib");
        with_path(&mut command, &tools);
        command
    };
    follows_changes(install(), |number| {
        write(tools.join("gen"), format!("#!/bin/sh\necho {number}\n"))
    });
    write(tools.join("gen"), "#!/bin/sh\nexec cat \"$(dirname \"$0\")/number\"\n");
    follows_changes(install(), |number| write(tools.join("number"), number));

    write(tools.join("number"), "3");
    run(&mut install()).ok().says("Rebuilding lib@1.0: tool gen changed");
    site.stack("install lib").exits(1).says("not on PATH: gen");
}

#[test]
fn the_path_of_a_standard_tool_outside_the_system_stays_out_of_the_prefix() {
    let script = r#"cd "$PREFIX"
        printf '#!%s\nprint("by shim")\n' "$(command -v python3)" >by-shim
        printf '#!%s -E\nprint("by path")\n' "$(python3 -c 'import sys; print(sys.executable)')" >by-path
        chmod +x by-shim by-path"#;
    let site = site_with("tools = ['python3']", script);
    let bin = site.top.join("venv/bin");
    std::fs::create_dir_all(&bin).unwrap();
    symlink("/usr/bin/python3", bin.join("python3")).unwrap();
    run(with_path(&mut site.command("cache warm lib --remote ../remote"), &bin)).ok();
    std::fs::remove_dir_all(&bin).unwrap();

    let prefix = site
        .install("lib --remote ../remote --cache-dir ../other")
        .restored(&["lib"])
        .prefix("lib");
    assert_eq!(
        [bare(prefix.join("by-shim")), bare(prefix.join("by-path"))],
        ["by shim", "by path"]
    );
}

#[test]
fn any_other_use_of_such_a_path_is_not_pushed() {
    let real_path = "$(python3 -c 'import sys; print(sys.executable)')";
    for script in [
        format!("printf '\\0%s' {real_path} >$PREFIX/data"),
        format!("ln -s {real_path} $PREFIX/data"),
        "echo \"test -x $(command -v python3)\" >$PREFIX/data".to_owned(),
    ] {
        let site = site_with("tools = ['python3']", &script);
        let bin = site.top.join("venv/bin");
        std::fs::create_dir_all(&bin).unwrap();
        symlink("/usr/bin/python3", bin.join("python3")).unwrap();
        run(with_path(&mut site.command("install lib"), &bin))
            .ok()
            .says("venv/bin/python3 (named by data)");
        site.stack("cache push lib --remote ../remote")
            .says("--allow-undeclared");
        assert!(!site.top.join("remote/records").exists());
    }
}

#[test]
fn a_link_to_the_systems_compiler_is_replaced_and_another_link_is_hashed() {
    let site = site_with("languages = ['c']", "echo $CC >\"$PREFIX/value\"");
    let through_link = |target: &str| {
        let link = site.top.join("mycc");
        let _ = std::fs::remove_file(&link);
        symlink(target, &link).unwrap();
        run(site.command("install --json lib").env("CC", link)).ok()
    };
    assert_eq!(value(through_link("/usr/bin/gcc")), "/usr/bin/gcc");
    site.install("lib").built(&[]);

    assert!(value(through_link("/usr/bin/gcc-11")).ends_with("/mycc"));
    assert_eq!(
        value(run(site.command("install --json lib").env("CC", "gcc-11"))),
        "/usr/bin/gcc-11"
    );
}

#[test]
fn a_compiler_that_the_recipe_does_not_list_is_hashed() {
    let script = "echo V | c++ -x c++ -E -P - >\"$PREFIX/value\"";
    let site = site_with("languages = ['c']", script);
    let (wrapper, mut install) = (site.top.join("mycxx"), site.command("install --json lib"));
    install.env("CXX", &wrapper);
    follows_changes(install, |number| {
        write(&wrapper, format!("#!/bin/sh\nexec /usr/bin/g++ -DV={number} \"$@\"\n"))
    });

    // A recipe that lists no language gets the system's compilers, whichever toolchain is chosen.
    let site = site_with("languages = []", script);
    assert_eq!(site.install("lib").hash("lib"), site.resolve("lib %clang").hash("lib"));
    let (system, copy) = (std::fs::canonicalize("/usr/bin/g++").unwrap(), site.top.join("g++"));
    std::fs::copy(&system, &copy).unwrap();
    write(&copy, [std::fs::read(&system).unwrap(), b"patched".to_vec()].concat());
    let mut upgraded = site.program("unshare");
    upgraded
        .args([
            "-rm",
            "sh",
            "-c",
            r#"mount --bind "$1" "$2" && exec "$0" why lib"#,
            STACK,
        ])
        .args([copy, system]);
    run(&mut upgraded).ok().prints("c++ compiler program changed");
}

#[test]
fn a_file_that_a_flag_names_is_hashed_in_every_form() {
    let site = site_with("languages = ['c']", PREPROCESS);
    let directory = site.top.join("me@example.org,1");
    let [header, flags, outer] = ["value.h", "flags", "outer.h"].map(|name| directory.join(name).display().to_string());
    write(&outer, "#include \"value.h\"\n");
    write(&flags, format!("-include {header}\n"));
    for flag in [
        format!("-include {header}"),
        format!("-include{header}"),
        format!("@{flags}"),
        format!("-include {outer}"),
    ] {
        let install = site.command(&format!("install --json lib \"cflags='{flag}'\""));
        follows_changes(install, |number| write(&header, format!("#define V {number}\n")));
    }
}

#[test]
fn a_file_that_the_project_names_is_hashed() {
    let site = site_with("languages = ['c']", PREPROCESS);
    let (header, wrapper) = (site.top.join("value.h"), site.top.join("mycc"));
    write(
        &wrapper,
        format!("#!/bin/sh\nexec gcc -include {} \"$@\"\n", header.display()),
    );
    for variable in [
        format!("CFLAGS = '-include {}'", header.display()),
        format!("CC = '{}'", wrapper.display()),
    ] {
        site.write(
            "stack.toml",
            format!("specs = ['lib']\n[packages.lib.env]\n{variable}\n"),
        );
        follows_changes(site.command("install --json"), |number| {
            write(&header, format!("#define V {number}\n"))
        });
    }

    let site = Site::new();
    let makefile = "all:\ninstall:\n\tcp $(FROM) $(PREFIX)/value\n";
    site.package("lib", "build = 'make'", &[("Makefile", makefile)]);
    let data = site.top.join("data");
    site.write(
        "stack.toml",
        format!("specs = ['lib']\n[packages.lib]\nargs = ['FROM={}']\n", data.display()),
    );
    follows_changes(site.command("install --json"), |number| write(&data, number));
}

#[test]
fn a_compiler_that_a_recipe_names_without_a_path_is_fingerprinted() {
    let site = site_with("languages = ['c']\nenv.CC = 'gcc-11'", PREPROCESS);
    let directory = site
        .install("lib")
        .prefix("lib")
        .file_name()
        .unwrap()
        .display()
        .to_string();
    assert!(read(site.cache.join(format!("entries/lib/{directory}.json"))).contains("/11/cc1 "));
}

#[test]
fn what_a_wrapper_passes_is_hashed_and_its_log_is_not() {
    let site = site_with(
        "languages = ['c']",
        "echo '#include <value.h>' | $CC -E -P - >\"$PREFIX/value\"",
    );
    let top = site.top.display();
    // The second log has a name that only running the script shows to be written.
    let script = format!(
        "#!/bin/sh\necho \"$@\" >>{top}/first.log\nnote() {{ echo ran >>\"$1\"; }}\nnote {top}/second.log\n\
         exec gcc @{top}/flags \"$@\"\n"
    );
    write(site.top.join("mycc"), script);
    for number in ["1", "2"] {
        write(site.top.join(number).join("value.h"), number);
    }
    let mut install = site.command("install --json lib");
    install.env("CC", site.top.join("mycc"));
    follows_changes(install, |number| {
        write(site.top.join("flags"), format!("-I{top}/{number}"))
    });

    std::fs::remove_dir_all(site.cache.join("fingerprints")).unwrap();
    run(site.command("install --json lib").env("CC", site.top.join("mycc")))
        .ok()
        .built(&[]);
}

#[test]
fn native_in_a_named_file_hashes_the_cpu_and_an_architecture_option_is_no_gpu_flag() {
    let site = site_with("languages = ['c']", "echo >\"$PREFIX/value\"");
    let flags = site.top.join("flags");
    site.install("lib");
    write(&flags, "-O2 -march=native\n");
    for flag in [
        format!("@{}", flags.display()),
        "-DTARGET_ARCHITECTURE=native".to_owned(),
    ] {
        site.stack(&format!("why --all lib cflags={flag}"))
            .ok()
            .prints("native CPU is new");
    }
    write(&flags, "--offload-arch=native\n");
    site.stack(&format!("install lib cflags=@{}", flags.display()))
        .exits(2)
        .says("this machine's GPU");
}

#[test]
fn a_build_that_calls_the_compiler_by_name_gets_its_wrapper_and_flags_once() {
    let script = "for compiler in cc gcc \"$CC\"; do echo V | $compiler -E -P -; done | xargs >\"$PREFIX/value\"";
    let site = site_with("languages = ['c']", script);
    let wrapper = site.top.join("bin/sitecc");
    // A second pass through the wrapper would give 77.
    write(&wrapper, "#!/bin/sh\nexport N=${N}7\nexec gcc \"$@\" -UV -DV=$N\n");
    for compiler in [wrapper.to_str().unwrap(), "gcc -DV=7"] {
        assert_eq!(
            value(run(site.command("install --json lib").env("CC", compiler))),
            "7 7 7",
            "{compiler}"
        );
    }
}

#[test]
fn a_named_file_that_changes_during_the_build_stops_it() {
    let site = site_with("", "");
    // Builds may write to the user's compiler cache, so this one can change its own input.
    let data = site.top.join("ccache/data");
    write(&data, "one");
    let keys = format!("env.DATA = '{}'", data.display());
    site.script("lib", &keys, "echo two >\"$DATA\"; cp \"$DATA\" \"$PREFIX\"");
    let mut install = site.command("install lib");
    run(install.env("CCACHE_DIR", data.parent().unwrap()))
        .exits(5)
        .says("changed after it was hashed");
}

#[test]
fn ccache_never_serves_assembly_that_reads_another_file() {
    let end = ".data\\n.globl v\\nv: .long V\\n.section .note.GNU-stack\\n.text\\n";
    let assembly = format!(".include \"value.inc\"\n{}", end.replace("\\n", "\n"));
    let inline = format!("__asm__(\".include \\\"value.inc\\\"\\n{end}\");\n");
    for (file, code) in [("v.s", &assembly), ("v.S", &assembly), ("v.c", &inline)] {
        let site = Site::new();
        let makefile = format!(
            "app:\n\t$(CC) -c {file}\n\t$(CC) -c main.c\n\t$(CC) v.o main.o -o app\ninstall:\n\tcp app $(PREFIX)\n"
        );
        let main = "#include <stdio.h>\nextern int v;\nint main(void) { printf(\"%d\", v); }\n";
        let files = [("Makefile", makefile.as_str()), ("main.c", main), (file, code)];
        let repo = site.package("lib", "build = 'make'\nlanguages = ['c']", &files);
        for number in ["1", "2"] {
            repo.commit(&[("value.inc", &format!(".set V, {number}\n"))]);
            assert_eq!(
                bare(site.install("lib@main").prefix("lib").join("app")),
                number,
                "{file}"
            );
        }
        assert!(site.cache.join("ccache/lib").exists());
    }
}

#[test]
fn nothing_is_built_on_a_dependency_that_was_edited() {
    let site = site_with("depends = ['middle']", "cp build.sh \"$PREFIX\"");
    site.plain("middle", "depends = ['base']");
    site.plain("base", "");
    let data = site.install("middle").prefix("base").join("data");
    crate::support::remotes::while_writable(&data, || write(&data, "two\n"));
    site.stack("install lib")
        .exits(1)
        .says("cannot build lib@1.0")
        .says("base@1.0")
        .says("cache verify --repair");
    site.stack("cache verify --repair").says("base@1.0");
    site.install("lib");
}

#[test]
fn a_build_dependency_that_the_prefix_names_is_restored_and_kept_with_it() {
    let script = "printf '#!/bin/sh\\nexec %s\\n' \"$(command -v gen)\" >\"$PREFIX/app\"; chmod +x \"$PREFIX/app\"";
    let site = site_with("build-depends = ['gen', 'unused']", script);
    site.script(
        "gen",
        "",
        "mkdir $PREFIX/bin; printf '#!/bin/sh\\necho hello' >$PREFIX/bin/gen; chmod +x $PREFIX/bin/*",
    );
    site.plain("unused", "");
    site.stack("cache warm lib --remote ../remote").ok();
    site.stack("uninstall unused").ok();
    site.stack("uninstall gen").exits(1).says("lib@1.0");

    site.remove_cache();
    let restored = site
        .install("lib --remote ../remote --cache-dir ../other")
        .restored(&["gen", "lib"]);
    assert_eq!(bare(restored.prefix("lib").join("app")), "hello");
}

#[test]
fn what_a_named_header_includes_is_hashed_however_it_is_found() {
    let site = site_with("languages = ['c']", PREPROCESS);
    let install = |header: &Path| site.command(&format!("install --json lib cflags=-include{}", header.display()));
    let define = |path: &Path, number: &str| write(path, format!("#define V {number}\n"));

    // The file does not exist at first.
    let header = site.top.join("optional/site.h");
    let text = "// Never use -arch=native.\n#if __has_include(\"local.h\")\n#include \"local.h\"\n#else\n#define V 1\n#endif\n";
    write(&header, text);
    follows_changes(install(&header), |number| {
        if number == "2" {
            define(&header.with_file_name("local.h"), number);
        }
    });

    let (header, included) = (site.top.join("by-macro.h"), site.top.join("elsewhere/value.h"));
    write(
        &header,
        format!("#define FILE \"{}\"\n#include FILE\n", included.display()),
    );
    follows_changes(install(&header), |number| define(&included, number));

    let (link, target) = (site.top.join("view/site.h"), site.top.join("real/site.h"));
    write(&target, "#include \"value.h\"\n");
    write(link.with_file_name("value.h"), "");
    symlink(target, &link).unwrap();
    follows_changes(install(&link), |number| define(&link.with_file_name("value.h"), number));

    let in_memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let header = in_memory.path().join("value.h");
    follows_changes(install(&header), |number| define(&header, number));
}

#[test]
fn a_linker_that_a_flag_chooses_is_hashed_with_the_files_that_it_reads() {
    let site = site_with("languages = ['c']", "");
    let (parts, flags, response) = (
        site.top.join("parts"),
        site.top.join("flags"),
        site.top.join("response"),
    );
    write(
        parts.join("ld.gold"),
        format!("#!/bin/sh\nexec /usr/bin/ld @{} \"$@\"\n", flags.display()),
    );
    let choice = format!("-B{} -fuse-ld=gold", parts.display());
    write(&response, &choice);
    let in_cc = format!("gcc {choice}");
    for (spec, compiler) in [
        (format!("\"ldflags='{choice}'\""), "gcc"),
        (format!("ldflags=@{}", response.display()), "gcc"),
        (String::new(), &in_cc),
    ] {
        let hash = |content: &str| {
            write(&flags, content);
            run(site.command(&format!("resolve --json lib {spec}")).env("CC", compiler))
                .ok()
                .hash("lib")
        };
        assert_ne!(hash("-s"), hash("-S"), "{spec} {compiler}");
    }
}

#[test]
fn what_differs_between_two_runs_on_one_machine_is_not_hashed() {
    let site = site_with(
        "tools = ['sort']\nenv.MOUNTS = '/etc/mtab /proc/self/stat /dev/stdout'",
        "",
    );
    let hash = |path: &str| {
        run(site.command("resolve --json lib").env("PATH", path))
            .ok()
            .hash("lib")
    };
    assert_eq!(hash("/usr/bin:/bin"), hash("/bin:/usr/bin"));
}

#[test]
fn a_program_that_was_compiled_with_the_path_of_a_wrapper_can_run_it() {
    let script = r#"echo 'int system(const char *); int main(void) { return system(CC " -dumpversion"); }' >main.c
        $CC -DCC="\"$CC\"" main.c -o "$PREFIX/mpicc""#;
    let site = site_with("languages = ['c']", script);
    let wrapper = site.top.join("bin/sitecc");
    write(&wrapper, "#!/bin/sh\necho wrapped >&2\nexec gcc \"$@\"\n");
    let prefix = run(site.command("install --json lib").env("CC", wrapper))
        .ok()
        .prefix("lib");
    run(&mut site.program(prefix.join("mpicc"))).ok().says("wrapped");
}

#[test]
fn a_broken_compiler_that_no_recipe_lists_is_run_only_once() {
    let site = site_with("languages = ['c']", "echo >\"$PREFIX/value\"");
    let (compiler, log) = (site.top.join("bin/myfc"), site.top.join("log"));
    write(&compiler, format!("#!/bin/sh\necho ran >>{}\nexit 1\n", log.display()));
    let install = || run(site.command("install lib").env("FC", &compiler)).ok();
    // The second run may probe again, if the script was written in the same tick of the clock as the first probe.
    install();
    install();
    let runs = read(&log);
    install();
    assert_eq!(read(&log), runs);
}

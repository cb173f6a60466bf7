//! `export modules`, loaded by the real Lmod and Environment Modules.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Run, Site, conda, history::MARKUP, run, write};

const LMOD: &str = "/usr/share/lmod/lmod/libexec/lmod";

/// Each module system, with each format that it reads.
fn systems() -> [(PathBuf, &'static str); 4] {
    let tcl = conda("modules").join("bin/modulecmd");
    [
        (LMOD.into(), ""),
        (LMOD.into(), "--format tcl"),
        (tcl.clone(), ""),
        (tcl, "--format tcl"),
    ]
}

/// Runs `script` in a shell that has the `module` command and nothing of `stack`.
fn shell(site: &Site, system: &Path, directory: &str, script: &str) -> Run {
    let script = format!("module() {{ eval \"$(\"$0\" bash \"$@\")\"; }}\nset -e\n{script}");
    let mut bash = site.program("bash");
    bash.env("MODULEPATH", site.work.join(directory))
        .env("LMOD_IGNORE_CACHE", "1")
        .env("LANG", "C.UTF-8");
    run(bash.env("LDFLAGS", "-old").args(["-c", &script]).arg(system)).ok()
}

#[test]
fn a_module_loads_its_dependencies_and_unloads_without_a_trace() {
    let site = Site::new();
    site.cmake_library("low", 2, &[]);
    site.cmake_library("high", 40, &["low"]);
    for (index, (system, format)) in systems().iter().enumerate() {
        site.stack(&format!("export modules high {format} -o m{index}"))
            .ok()
            .prints("low/1.0-");
        let script = "module load high; high-tool; low-tool; pkg-config --modversion low; test -d $LOW_ROOT/lib\n\
                      module unload high; echo \"$PATH|$CMAKE_PREFIX_PATH|$HIGH_ROOT\"";
        let expected = "42\n2\n1.0\n/usr/bin:/bin||\n";
        assert_eq!(
            shell(&site, system, &format!("m{index}"), script).stdout,
            expected,
            "{system:?} {format}"
        );
    }
}

#[test]
fn a_lanes_module_sets_what_env_does_and_text_stays_text() {
    let site = Site::new();
    let keys = format!("description = {0}\nexports.env.OF_LIB = {0}", json!(MARKUP));
    site.script("lib", &keys, "mkdir -p $PREFIX/share/man");
    let manifest = "specs = ['lib']\n[env]\nAT = '{{ deps.lib.prefix }}'\nLDFLAGS = '-a {{ environ.LDFLAGS }} -z'\n\
                    [lanes.other.env]\nAT = 'other'";
    write(site.work.join("stack.toml"), manifest);
    let prefix = site.install("").prefix("lib");
    for (index, (system, format)) in systems().iter().enumerate() {
        site.stack(&format!("export modules --all-lanes --name deps {format} -o m{index}"))
            .ok();
        let script = "(module load lib; printenv MANPATH OF_LIB); (module load deps-other; printenv AT)\n\
                      module load deps; printenv AT OF_LIB LDFLAGS; module unload deps; printenv AT || module whatis lib";
        let loaded = shell(&site, system, &format!("m{index}"), script);
        let expected = format!(
            "{0}/share/man:\n{MARKUP}\nother\n{0}\n{MARKUP}\n-a -old -z\n",
            prefix.display()
        );
        // Lmod writes the empty entry with a colon on each side.
        assert_eq!(loaded.stdout.replace("man::", "man:"), expected, "{system:?} {format}");
        loaded.says(MARKUP);
    }
    write(site.work.join("one/whole"), site.stack("export modules").ok().stdout);
    write(
        site.work.join("lua/whole.lua"),
        site.stack("export modules --format lmod").ok().stdout,
    );
    for (system, directory) in [(systems()[2].0.as_path(), "one"), (Path::new(LMOD), "lua")] {
        shell(&site, system, directory, "module load whole; printenv AT").prints(prefix.to_str().unwrap());
    }
    site.stack("export modules --name lib -o m")
        .exits(2)
        .says("the name of a package's module");
    write(site.work.join("stack.toml"), "specs = ['lib']\nenv.TWO = \"a\\nb\"");
    site.stack("export modules").exits(2).says("`TWO` has a line break");
    site.stack("export modules -o stack.toml")
        .exits(2)
        .says("is not a directory");
}

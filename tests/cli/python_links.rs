//! `link` and `unlink`, in real venvs and conda environments.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Site, python::Environment, read, run, write};

fn listing(site: &Site, environment: &Environment) -> String {
    run(site
        .program("sh")
        .args(["-c", "find \"$0\" -name __pycache__ -prune -o -print | sort"])
        .arg(&environment.prefix))
    .ok()
    .stdout
}

#[test]
fn a_link_works_with_no_variable_is_kept_from_gc_and_can_be_undone() {
    let site = Site::new();
    site.script(
        "launcher",
        "",
        "mkdir $PREFIX/bin; printf '#!/bin/sh\\necho launched\\n' > $PREFIX/bin/launch; chmod +x $PREFIX/bin/launch",
    );
    site.adder(&["launcher"]);
    let venv = site.venv("it's a $venv").with_frame("1.0", 40);
    let before = listing(&site, &venv);
    let linked = venv.stack(&site, "link adder --json").ok().says("Linked adder@1.0");
    assert!(!linked.stderr.contains("warning"), "{}", linked.stderr);
    assert_eq!(
        venv.stack(&site, "link adder --json").ok().package("adder")["changed"],
        false
    );
    // pip and the user must be able to replace the link's files, although the prefix is read-only.
    for (path, owner_mode) in [
        (venv.prefix.join("bin/adder-run"), 0o700),
        (venv.site.join("stack-adder.pth"), 0o600),
    ] {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o700,
            owner_mode,
            "{path:?}"
        );
    }

    site.stack("cache gc --max-size 0").ok();
    venv.bare("python", &["-c", "import adder; print(adder.value())"])
        .ok()
        .prints("42");
    venv.bare("python", &["-m", "pip", "freeze"]).ok().prints("adder==1.0");
    venv.bare("adder-run", &[]).ok().prints("42");
    venv.bare("adder-run", &["launch"]).ok().prints("launched");
    venv.bare("adder-run", &["python3", "-c", "import adder, sys; sys.exit(7)"])
        .exits(7);

    venv.stack(&site, "unlink ader").ok().says("did you mean `adder`");
    venv.stack(&site, "unlink adder").ok().says("Unlinked adder");
    assert_eq!(listing(&site, &venv), before);
    venv.stack(&site, "unlink").ok().says("no link");
    site.stack("cache gc --max-size 0").ok();
    assert!(!linked.prefix("adder").exists());
}

#[test]
fn a_link_replaces_the_earlier_one_which_no_build_sees() {
    let site = Site::new();
    site.adder(&[]);
    let venv = site.venv("venv").with_frame("1.0", 40);
    let old = venv.stack(&site, "link adder --json").ok();
    let repo = site.repo("adder");
    let setup = read(repo.path.join("setup.py")).replace("adder-run", "adder-new");
    let check = "import sys\nassert not any('/store/adder-' in directory for directory in sys.path)\n";
    repo.commit(&[
        ("setup.py", &format!("{check}{setup}")),
        ("core.c", &read(repo.path.join("core.c")).replace("+ 2", "+ 3")),
    ]);
    std::fs::remove_dir_all(venv.site.join("frame-1.dist-info")).unwrap();
    venv.stack(&site, "link adder@main")
        .ok()
        .says("needs Python packages")
        .says("pip install frame`");
    venv.bare("adder-new", &[]).ok().prints("43");
    assert!(!venv.prefix.join("bin/adder-run").exists());

    venv.stack(&site, &format!("link /{}", old.hash("adder"))).ok();
    venv.bare("adder-run", &[]).ok().prints("42");
    site.stack("cache gc --max-size 0").ok().prints("adder-main-");
    assert!(old.prefix("adder").exists());
}

#[test]
fn a_projects_link_goes_into_its_conda_environment_and_fits_no_other() {
    let site = Site::new();
    site.adder(&[]);
    let conda = site.conda_python().with_frame("1.0", 40);
    write(
        site.work.join("stack.toml"),
        "specs = [\"adder\"]\n[externals]\npython = \"../conda\"\n",
    );
    let hash = site.stack("link --json").ok().hash("adder");
    conda.bare("adder-run", &[]).ok().prints("42");
    site.stack("unlink").ok().says("Unlinked adder");
    conda.bare("python3", &["-c", "import adder"]).exits(1);

    let venv = site.venv("venv").with_frame("1.0", 40);
    let before = listing(&site, &venv);
    site.stack(&format!("link /{hash} --external python=../venv"))
        .exits(3)
        .says("built for the Python ABI cpython-39-");
    assert_eq!(listing(&site, &venv), before);
    let by_hash = || site.stack(&format!("link /{hash}"));
    let conda = conda.with_frame("1.0", 41);
    by_hash()
        .exits(3)
        .says("built for frame@1.0")
        .says("another build of that version");
    let conda = conda.with_frame("2.0", 40);
    by_hash().exits(3).says("has frame@2.0");
    std::fs::remove_dir_all(conda.site.join("frame")).unwrap();
    by_hash().exits(3).says("built for frame@1.0").says("no module `frame`");
}

#[test]
fn a_link_overwrites_nothing_of_the_environments_own() {
    let site = Site::new();
    site.adder(&[]);
    site.plain("lib", "");
    site.stack("link lib").exits(2).says("nothing to link");
    site.stack("unlink").exits(2).says("the system's own Python");
    let venv = site.venv("venv").with_frame("1.0", 40);
    let cases = [
        (venv.site.join("adder/__init__.py"), "", 1, "its own copy of adder"),
        (
            venv.prefix.join("bin/adder-run"),
            "mine",
            1,
            "is not from a link of adder",
        ),
        (venv.site.join("stack-adder.pth"), "# mine\n", 1, "did not make it"),
        (
            venv.site.join("stack-adder.pth"),
            "# Made by `stack link`, format 2\n",
            2,
            "upgrade stack",
        ),
    ];
    for (path, text, code, message) in cases {
        write(&path, text);
        let before = listing(&site, &venv);
        venv.stack(&site, "link adder").exits(code).says(message);
        assert_eq!((listing(&site, &venv), read(&path).as_str()), (before, text));
        std::fs::remove_file(path).unwrap();
    }
    venv.stack(&site, "link adder").ok();
    write(venv.prefix.join("bin/adder-run"), "put here later");
    venv.stack(&site, "unlink").ok();
    assert_eq!(read(venv.prefix.join("bin/adder-run")), "put here later");
}

//! Builds with the real pip, and which parts of a Python environment are in their hash.

use std::net::TcpListener;

use crate::support::{Site, read, run, write};

/// A wheel of one module, whose setup.py first runs `code`.
fn wheel(site: &Site, name: &str, keys: &str, code: &str) {
    let setup =
        format!("{code}\nfrom setuptools import setup\nsetup(name='{name}', version='1.0', py_modules=['{name}'])\n");
    let module = format!("{name}.py");
    site.package(
        name,
        &format!("build = \"pip\"\nlanguages = []\n{keys}"),
        &[("setup.py", &setup), (&module, "word = 'here'\n")],
    );
}

#[test]
fn the_hash_includes_the_abi_and_the_frameworks_build_and_not_the_environments_path() {
    let site = Site::new();
    site.adder(&[]);
    let hash = |flags: String| site.resolve(&format!("adder {flags}")).hash("adder");
    let named = |prefix: &std::path::Path| hash(format!("--external 'python={}'", prefix.display()));
    let first = site.venv("first").with_frame("1.0", 40);
    let usual = named(&first.prefix);
    assert_eq!(
        named(&site.venv("in another/place").with_frame("1.0", 40).prefix),
        usual
    );
    assert_eq!(named(&first.prefix.join("bin/python")), usual);
    assert_eq!(hash(format!("--external frame={}", first.prefix.display())), usual);
    assert_eq!(
        site.resolve("frame --external python=../first").prefix("frame"),
        first.site
    );
    let active = first.stack(&site, "resolve adder --json").ok();
    assert_eq!(
        (active.hash("adder"), active.prefix("python")),
        (usual.clone(), first.prefix.clone())
    );

    first.bare("python", &["-c", "import frame"]).ok();
    write(first.site.join("unrelated.py"), "");
    assert_eq!(named(&first.prefix), usual);
    assert_ne!(named(&site.conda_python().with_frame("1.0", 40).prefix), usual);
    assert_ne!(named(&first.with_frame("1.0", 41).prefix), usual);
}

#[test]
fn another_build_system_is_tied_to_the_environment_and_imports_the_graphs_wheels() {
    let site = Site::new();
    wheel(&site, "helper", "depends = [\"python\"]", "");
    site.script(
        "lib",
        "build-depends = [\"helper\"]",
        "python3 -c 'import helper, sys; print(helper.word, sys.prefix)' > $PREFIX/said",
    );
    let [one, other] = ["one", "other"].map(|name| site.venv(name));
    one.stack(&site, "install lib").ok();
    let again = other
        .stack(&site, "install lib --json")
        .ok()
        .built(&["lib"])
        .says("Python environment changed");
    assert_eq!(
        read(again.prefix("lib").join("said")),
        format!("here {}\n", other.prefix.display())
    );
}

#[test]
fn a_restored_wheel_names_no_environment_and_runs_in_another() {
    let mut site = Site::new();
    site.adder(&[]);
    let (first, remote) = (site.venv("first venv").with_frame("1.0", 40), site.top.join("remote"));
    let built = first.stack(&site, "install adder --json").ok().built(&["adder"]);
    run(site
        .program("grep")
        .args(["-r", "first venv"])
        .arg(built.prefix("adder").join("")))
    .exits(1);
    first
        .stack(&site, &format!("cache push adder --remote {}", remote.display()))
        .ok();
    site.remove_cache();
    site.remove("first venv");

    site.cache = site.top.join("another/cache");
    let second = site.venv("second").with_frame("1.0", 40);
    second
        .stack(
            &site,
            &format!("run adder --cache-only --remote {} -- adder-run", remote.display()),
        )
        .ok()
        .prints("42");
    second.stack(&site, "cache verify").ok();
    second
        .with_frame("1.1", 50)
        .stack(&site, "run adder -- adder-run")
        .ok()
        .prints("52")
        .says("frame version changed: 1.0 → 1.1");
}

#[test]
fn a_pip_build_has_no_network_no_user_site_and_no_configuration() {
    let site = Site::new();
    let (venv, listener) = (site.venv("venv"), TcpListener::bind("127.0.0.1:0").unwrap());
    let user_site = venv
        .bare("python", &["-c", "import sys; print('%d.%d' % sys.version_info[:2])"])
        .stdout;
    let user_site = site
        .top
        .join(format!("home/.local/lib/python{}/site-packages", user_site.trim()));
    write(user_site.join("of_user.py"), "");
    write(site.top.join("stray/of_path.py"), "");
    write(venv.prefix.join("bin/of-venv"), "#!/bin/sh\n");
    run(site
        .program(venv.prefix.join("bin/python"))
        .args(["-c", "import of_user"]))
    .ok();
    for file in [venv.prefix.join("pip.conf"), site.top.join("home/.config/pip/pip.conf")] {
        write(file, "[install]\nrequire-hashes = true\n");
    }
    let code = format!(
        "import importlib.util, shutil, socket\n\
         assert not any(map(importlib.util.find_spec, ['of_user', 'of_path'])) and not shutil.which('of-venv')\n\
         assert socket.socket().connect_ex(('127.0.0.1', {})) == 13, 'it connected'",
        listener.local_addr().unwrap().port()
    );
    wheel(&site, "alone", "depends = [\"python\"]", &code);
    let mut install = site.command(&format!("install alone --external python={}", venv.prefix.display()));
    run(install
        .env("PYTHONPATH", site.top.join("stray"))
        .env("PIP_REQUIRE_HASHES", "1"))
    .ok();
}

#[test]
fn a_wheel_that_runs_cmake_gets_its_dependencies_settings() {
    let site = Site::new();
    site.plain("base", r#"exports.cmake.BASE_FILE = '{{ prefix }}/"$x'"#);
    let lists =
        r#"cmake_minimum_required(VERSION 3.21)\nproject(x NONE)\nfile(WRITE $ENV{PREFIX}/seen "${BASE_FILE}")\n"#;
    let code = format!(
        "import subprocess\nopen('CMakeLists.txt', 'w').write('{lists}')\nsubprocess.check_call(['cmake', '-B', 'b'])"
    );
    wheel(
        &site,
        "driver",
        "depends = [\"python\", \"base\"]\ntools = [\"cmake\"]",
        &code,
    );
    let installed = site.install("driver");
    let base = installed.prefix("base").canonicalize().unwrap();
    assert_eq!(
        read(installed.prefix("driver").join("seen")),
        format!("{}/\"$x", base.display())
    );
}

#[test]
fn a_runpath_into_the_environment_is_refused_unless_the_hash_includes_its_path() {
    let site = Site::new();
    site.adder(&[]);
    let repo = site.repo("adder");
    repo.commit(&[(
        "setup.py",
        &read(repo.path.join("setup.py")).replace("(frame.__file__)", "(os.path.realpath(frame.__file__))"),
    )]);
    let venv = site.venv("venv").with_frame("1.0", 40);
    venv.stack(&site, "install adder@main")
        .exits(5)
        .says("/frame in the RUNPATH of")
        .says("deps.python.prefix");
    site.recipe(
        "adder",
        &format!(
            "env.TIED = \"{{{{ deps.python.prefix }}}}\"\n{}",
            read(site.recipes.join("adder.toml"))
        ),
    );
    venv.stack(&site, "install adder@main").ok();
}

#[test]
fn what_is_missing_from_an_environment_is_named() {
    let site = Site::new();
    site.adder(&[]);
    let (empty, full) = (site.venv("empty"), site.venv("full").with_frame("1.0", 40));
    empty
        .stack(&site, "install adder")
        .exits(3)
        .says("/empty contains no frame")
        .says("no module `frame`")
        .says("needed by adder");
    site.stack("doctor --external python=../full").ok().prints("/full/lib/");
    full.stack(&site, "install adder ^frame@2").exits(3).says("it is 1.0");
    full.stack(&site, "install adder ^python@2.7")
        .exits(3)
        .says("/full contains no python that fits");
    let two = format!(
        "install adder --external python={} --external frame={}",
        empty.prefix.display(),
        full.prefix.display()
    );
    site.stack(&two).exits(2).says("must be in one Python environment");
    site.stack("install adder --external python=absent")
        .exits(3)
        .says("absent has no bin/python3");
    write(
        site.work.join("shims/bin/python3"),
        "#!/bin/sh\nexec /usr/bin/python3 \"$@\"\n",
    );
    site.stack("install adder --external python=shims")
        .exits(3)
        .says("is a script")
        .says("sys.prefix");

    let configuration = full.prefix.join("pyvenv.cfg");
    write(&configuration, read(&configuration).replace("= true", "= false"));
    full.stack(&site, "install adder").exits(1).says("/full has no pip");
    wheel(&site, "needy", "depends = [\"python\"]", "import absent_backend");
    site.stack("install needy")
        .exits(5)
        .says("No module named 'absent_backend'");
    wheel(&site, "bare", "", "");
    site.stack("install bare")
        .exits(2)
        .says("add \"python\" to its `depends`");
    site.recipe("odd", "[detect]\npython-module = \"../up\"\n");
    site.stack("resolve odd")
        .exits(2)
        .says("not the name of a top-level module");
}

//! Which of the flags, the environment, `stack.toml` and `config.toml` decides a setting.

use crate::support::{Site, read, write};

fn configure(site: &Site, text: &str) {
    write(site.top.join("home/.config/stack/config.toml"), text);
}

fn project(site: &Site, text: &str) {
    write(site.work.join("stack.toml"), text);
}

#[test]
fn configured_providers_apply_in_a_project_and_never_change_its_lock() {
    let site = Site::new();
    site.plain("alpha", "provides = ['wire']");
    site.plain("beta", "provides = ['wire']");
    site.plain("app", "depends = ['wire']");
    project(&site, "specs = ['app', 'build_type=Debug']\n");
    let provider = |arguments| site.install(arguments).package("app")["depends"][0].clone();
    assert_eq!(provider(""), "alpha");
    let lock = read(site.work.join("stack.lock"));

    configure(&site, "[providers]\nwire = ['beta']\n");
    assert_eq!(provider(""), "beta");
    assert_eq!(provider("--locked"), "beta");
    let prefix = site.install("").prefix("beta");
    for name in ["wire", "beta"] {
        let found = site.stack(&format!("prefix {name}")).ok();
        assert_eq!(
            (found.stdout.trim(), found.stderr.as_str()),
            (prefix.to_str().unwrap(), "")
        );
    }
    site.stack("lock").ok();
    assert_eq!(read(site.work.join("stack.lock")), lock);

    project(&site, "specs = ['app']\n[providers]\nwire = ['alpha']\n");
    assert_eq!(provider(""), "alpha");
}

#[test]
fn plans_and_doctor_agree_on_the_precedence_of_externals() {
    let site = Site::new();
    site.plain("lib", "installs = ['data']\n[detect]\nfiles = ['data']");
    let [of_config, of_project, of_flag] = ["config", "project", "flag"].map(|name| {
        write(site.top.join(name).join("data"), "");
        site.top.join(name).display().to_string()
    });
    let expect = |flags: &str, prefix: &str| {
        assert_eq!(site.resolve(flags).field("lib", "prefix"), prefix);
        site.stack(&format!("doctor {flags}")).ok().prints(prefix);
    };
    configure(&site, &format!("[externals]\nlib = '{of_config}'\n"));
    project(&site, "specs = ['lib']\n");
    expect("", &of_config);
    project(&site, &format!("specs = ['lib']\n[externals]\nlib = '{of_project}'\n"));
    expect("", &of_project);
    expect(&format!("--external lib={of_flag}"), &of_flag);

    // Specs on the command line do not use the project's externals.
    assert_eq!(site.resolve("lib").field("lib", "prefix"), of_config);
    // A source cancels the externals of the places with lower precedence.
    assert_eq!(
        site.resolve("--source lib=../mirror/lib.git#main")
            .field("lib", "status"),
        "missing"
    );
    project(&site, "specs = ['lib']\n[sources.lib]\nbranch = 'main'\n");
    assert_eq!(site.resolve("").field("lib", "status"), "missing");
}

#[test]
fn only_the_first_place_that_names_remotes_is_used() {
    let site = Site::new();
    site.plain("lib", "");
    site.install("lib");
    let place = |name: &str| site.top.join(format!("of-{name}"));
    let push = |variable: &str, flags: &str, expected: &str| {
        assert!(!place(expected).exists());
        site.stack_with(&[("STACK_REMOTE", variable)], &format!("cache push lib {flags}"))
            .ok()
            .says("1 pushed");
        assert!(place(expected).exists());
    };
    configure(&site, &format!("remotes = [{:?}]\n", place("config")));
    push("", "", "config");
    project(&site, "specs = ['lib']\nremotes = ['../of-project']\n");
    push("", "", "project");
    push("../of-environment", "", "environment");
    push("../of-environment", "--remote ../of-flag", "flag");
}

#[test]
fn a_broken_project_stops_only_the_commands_that_need_it() {
    let site = Site::new();
    site.plain("lib", "");
    site.install("lib");
    project(&site, "not TOML");
    site.stack("resolve lib").exits(2).says("stack.toml");
    for command in [
        "list",
        "cache dir",
        "cache verify",
        "cache gc",
        "log lib",
        "uninstall lib",
    ] {
        site.stack(command).ok();
    }
}

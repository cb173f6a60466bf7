//! `cache warm`, `cache key`, the summary, and the step in `cache/`.

use std::{fs, path::Path, process::Stdio};

use crate::support::{
    Run, STACK, Site, conda, read,
    real::in_repository,
    remotes::{files_in, spoil},
    run,
    servers::{Fault, Mock},
    wait_until, write,
};

#[test]
fn only_missing_packages_are_built_and_only_their_dependencies_are_restored() {
    let site = Site::with_pushed_graph();
    let warm = |cache: &str| {
        site.stack(&format!(
            "cache warm --json top --remote ../remote --cache-dir ../{cache}"
        ))
        .ok()
    };
    warm("a").built(&[]).restored(&[]).says("3 on the remote already");
    fs::remove_file(site.remote_files("base").0).unwrap();
    warm("b").built(&["base"]).restored(&[]).says("1 pushed");
    fs::remove_file(site.remote_files("top").1).unwrap();
    spoil(&site.remote_files("tool").1);
    warm("c").built(&["tool", "top"]).restored(&["base"]).says("2 pushed");
    let second = site.stack("cache warm --json top --remote ../second --remote ../remote --cache-dir ../d");
    second.ok().restored(&["base", "top"]).says("2 pushed");
}

#[test]
fn each_prefix_is_pushed_before_the_next_is_done() {
    let site = Site::with_graph();
    let go = site.top.join("go");
    site.script(
        "late",
        "depends = ['top']",
        &format!("until [ -e {} ]; do sleep 0.05; done\nexit 1", go.display()),
    );
    let child = site
        .command("cache warm late --remote ../remote")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("three are pushed", || {
        files_in(&site.top.join("remote/latest")).len() == 2 * 3
    });
    write(go, "");
    Run::from(child.wait_with_output().unwrap()).exits(5).says("3 pushed");
}

#[test]
fn a_remote_that_cannot_be_written_fails_once() {
    let site = Site::with_graph();
    let mock = Mock::new(&site.top, Fault::Status(503));
    let run = site.stack(&format!("cache warm --json top --allow-unsigned --remote {}", mock.url));
    let run = run.exits(1).built(&["base", "tool", "top"]).warns(1);
    assert_eq!(run.stderr.matches("cannot push").count(), 1);
}

#[test]
fn the_key_follows_the_hashes_and_nothing_else() {
    let site = Site::with_graph();
    let key = site.stack("cache key top base").ok().stdout;
    site.install("top");
    assert_eq!(site.stack("cache key base top --cache-dir ../b").ok().stdout, key);
    site.script("base", "env = { A = 'b' }", "true");
    assert_ne!(site.stack("cache key top base").ok().stdout, key);
}

#[test]
fn the_summary_gives_results_and_reasons_as_text() {
    let site = Site::with_pushed_graph();
    site.recipe(
        "top",
        &read(site.recipes.join("top.toml")).replace("languages", "env = { A = '<b>|&' }\nlanguages"),
    );
    site.script("bad", "", "exit 1");
    let arguments = "install top bad --keep-going --remote ../remote --cache-dir ../b --junit out/report.xml";
    write(site.work.join("summary.md"), "earlier\n");
    site.stack_with(&[("GITHUB_STEP_SUMMARY", "summary.md")], arguments)
        .exits(5);
    let (markdown, junit) = (
        read(site.work.join("summary.md")),
        read(site.work.join("out/report.xml")),
    );
    for text in [
        "earlier\n",
        "1 built, 2 restored",
        "restoring saved",
        "env A is new: &#60;b&#62;&#124;&#38; |",
        "| failed |",
    ] {
        assert!(markdown.contains(text), "no {text:?} in {markdown}");
    }
    for text in [
        r#"tests="4" failures="1""#,
        "<failure message=",
        "built: env A is new: &#60;b&#62;|&#38;<",
    ] {
        assert!(junit.contains(text), "no {text:?} in {junit}");
    }
}

#[test]
fn the_actions_step_pushes_with_a_key_and_only_reads_without() {
    let site = Site::with_graph();
    let keys = site.keygen();
    let project = format!(
        "specs = ['base']\nremotes = ['../remote']\ntrusted-keys = ['{}']\n[lanes.more]\nspecs = ['top']\n",
        keys.public
    );
    write(site.work.join("stack.toml"), project);
    let action = read(in_repository("cache/action.yml"));
    let step = |secret: &str, lane: &str, cache: &str| {
        let mut bash = site.program("bash");
        bash.args(["-e", "-c", action.split_once("run: |").unwrap().1])
            .env("GITHUB_ACTION_PATH", in_repository("cache"));
        bash.env(
            "PATH",
            format!("{}:/usr/bin:/bin", Path::new(STACK).parent().unwrap().display()),
        );
        bash.envs([
            ("STACK_SIGNING_KEY", secret),
            ("STACK_LANE", lane),
            ("STACK_WARM_JUNIT", "a report.xml"),
        ]);
        run(bash.env("STACK_CACHE_DIR", site.top.join(cache))).ok()
    };
    step(&keys.secret, "default", "a").says("1 pushed");
    let before = files_in(&site.top.join("remote"));
    step("", "", "fork").says("2 built, 1 restored");
    assert_eq!(files_in(&site.top.join("remote")), before);
    step(&keys.secret, "", "b").says("2 pushed");
    assert!(read(site.work.join("a report.xml")).contains("built, pushed"));
    site.install("--lane more --accept-keys").restored(&["base", "top"]);
}

#[test]
fn actionlint_accepts_the_workflow_and_the_action_that_it_uses() {
    let site = Site::new();
    run(site.program("git").args(["init", "-q"])).ok();
    write(
        site.work.join(".github/actions/stack-warm/action.yml"),
        read(in_repository("cache/action.yml")),
    );
    let lint = |workflow: &str| {
        write(site.work.join(".github/workflows/build.yml"), workflow);
        run(&mut site.program(conda("actionlint").join("bin/actionlint")))
    };
    let workflow = read(in_repository("cache/github-workflow.yml"));
    lint(&workflow).ok();
    lint(&workflow.replace("signing-key:", "singing-key:"))
        .exits(1)
        .prints("singing-key");
}

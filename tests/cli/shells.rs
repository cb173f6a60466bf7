//! `env`, `run` and `shell`, with real shells.

use std::{io::Write, process::Stdio};

use crate::support::{STACK, Site, run};

const AWKWARD: &str = "it's \"$HOME\" `x` $(y); \\ * !\nsecond line\\";

fn project() -> Site {
    let extending = "LIST = '/a b:{{ environ.LIST }}'\nFLAGS = '{{ environ.FLAGS }} -g (*)'";
    Site::with_libraries(&format!(
        "specs = ['mesh']\n[env]\nODD = {}\n{extending}\n",
        serde_json::json!(AWKWARD)
    ))
}

#[test]
fn each_shell_keeps_text_as_text_and_adds_nothing_twice() {
    let site = project();
    site.install("");
    let [mesh, units] = ["mesh", "units"].map(|name| site.resolve("").field(name, "prefix"));
    let expected = format!("{AWKWARD}\n/a b:/old\n-O1 -g (*)\n{mesh}/bin:{units}/bin:/usr/bin:/bin\n1\n");
    let show = "printenv ODD LIST FLAGS PATH; mesh";
    let posix = "eval \"$(\"$STACK_EXECUTABLE\" env)\";";
    let fish = "$STACK_EXECUTABLE env | source;";
    let nested = "\"$STACK_EXECUTABLE\" run -- ";
    let shells = [("sh", posix), ("bash", posix), ("zsh", posix), ("fish", fish)];
    let scripts = shells.map(|(shell, activate)| (shell, format!("{activate} {activate} {show}")));
    for (shell, script) in scripts
        .into_iter()
        .chain([("sh", format!("{nested} {nested} sh -c '{show}'"))])
    {
        let ran = run(site
            .program(shell)
            .args(["-c", &script])
            .envs([("LIST", "/old:/a b"), ("FLAGS", "-O1")]))
        .ok();
        assert_eq!(ran.stdout, expected, "{shell}: {}", ran.stderr);
    }
}

#[test]
fn direnv_loads_the_project_and_watches_it() {
    let site = project();
    site.write("work/.envrc", "eval \"$(\"$STACK_EXECUTABLE\" env)\"\n");
    let direnv = |arguments: &[&str]| run(site.program("direnv").args(arguments)).ok().stdout;
    direnv(&["allow"]);
    assert_eq!(direnv(&["exec", ".", "printenv", "ODD"]), format!("{AWKWARD}\n"));
    assert!(direnv(&["exec", ".", "direnv", "status"]).contains("stack.lock"));
}

#[test]
fn github_files_are_appended_to_in_their_own_syntax() {
    let site = project();
    site.stack("env --shell github").fails(2, &["GITHUB_ENV"]);
    site.write("env", "EARLIER=1\n");
    let files = [("GITHUB_ENV", site.path("env")), ("GITHUB_PATH", site.path("path"))];
    run(site.program(STACK).args(["env", "--shell", "github"]).envs(files)).ok();
    let [mesh, units] = ["mesh", "units"].map(|name| site.resolve("").field(name, "prefix"));
    assert_eq!(site.read("path"), format!("{units}/bin\n{mesh}/bin\n"));
    let env = site.read("env");
    let end = env.lines().find_map(|line| line.strip_prefix("ODD<<")).unwrap();
    assert!(
        env.starts_with("EARLIER=1\n") && env.contains(&format!("\n{AWKWARD}\n{end}\n")) && !env.contains("\nPATH="),
        "{env}"
    );
    assert!(env.contains(&format!("\nCMAKE_PREFIX_PATH={mesh}:{units}\n")));
}

#[test]
fn a_project_without_cmake_builds_with_pkg_config() {
    let site = project();
    site.write("work/main.c", "int mesh(void); int main(void) { return mesh(); }");
    let build = "$CC main.c $(pkg-config --libs mesh) -Wl,-rpath,$(pkg-config --variable=libdir mesh)";
    site.stack(&format!("run -- sh -c '{build} && test -z \"$LD_LIBRARY_PATH\"'"))
        .ok();
    assert_eq!(run(&mut site.program(site.path("work/a.out"))).code, Some(11));
}

#[test]
fn run_ends_as_its_command_does() {
    let site = project();
    assert_eq!(site.stack("run timer -- sh -c 'timer; exit 42'").code, Some(42));
    site.stack("run timer -- mesh").fails(127, &["mesh"]);
    site.stack("run timer -- ./stack.toml").fails(126, &["stack.toml"]);
}

#[test]
fn shell_starts_the_users_shell_in_the_environment() {
    let site = project();
    let mut command = site.program(STACK);
    let mut shell = command
        .arg("shell")
        .env("SHELL", "/bin/bash")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    shell
        .stdin
        .take()
        .unwrap()
        .write_all(b"mesh; echo ${BASH_VERSION:+bash} $STACK_SHELL")
        .unwrap();
    assert_eq!(shell.wait_with_output().unwrap().stdout, b"1\nbash 1\n");
}

#[test]
fn what_a_shell_cannot_carry_is_refused_by_name() {
    let site = Site::with_libraries("specs = ['units']\nenv.odd-name = 'x'\n");
    site.stack("env").fails(2, &["odd-name"]);
    assert_eq!(site.stack("run -- printenv odd-name").ok().stdout, "x\n");
}

//! How the CI steps in `cache/` get the program: from a release archive, or under another name beside Haskell's `stack`.

use std::{env::consts::ARCH, fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use crate::support::{
    PATH, Run, STACK, Site, ci::gitlab_schema, read, real::in_repository, run, servers::Server, write,
};

/// A CI machine that has Haskell's `stack` and a project, and a server with a release laid out as GitHub's are.
struct Runner {
    site: Site,
    server: Server,
    archive: PathBuf,
    url: String,
    sha256: String,
}

impl Runner {
    fn new() -> Self {
        let (site, server) = (Site::new(), Server::nginx());
        site.plain("base", "");
        write(site.work.join("stack.toml"), "specs = ['base']\n");
        write(
            site.top.join("haskell/stack"),
            "#!/bin/sh\necho 'Version 3.1.1, Git revision 8127279 x86_64 hpack-0.37.0'\n",
        );
        let name = format!("stack-1.2.3-{ARCH}-linux");
        // Packing the debug binary itself would take seconds; scripts/test-install downloads a real archive.
        write(
            site.top.join(&name).join("bin/stack"),
            format!("#!/bin/sh\nexec '{STACK}' \"$@\"\n"),
        );
        let path = format!("cache/tool/releases/download/v1.2.3/{name}.tar.gz");
        let archive = server.path("data").join(&path);
        write(&archive, "");
        run(site
            .program("tar")
            .current_dir(&site.top)
            .arg("-czf")
            .arg(&archive)
            .arg(&name))
        .ok();
        let url = format!("http://127.0.0.1:{}/{}", server.port, path.replace("cache/", "moved/"));
        let mut runner = Self {
            site,
            server,
            archive,
            url,
            sha256: String::new(),
        };
        runner.sha256 = runner.checksum();
        runner
    }

    fn checksum(&self) -> String {
        run(self.site.program("sha256sum").arg(&self.archive)).ok().stdout[..64].to_owned()
    }

    fn shell(&self, shell: &str, script: &str) -> Command {
        let mut command = self.site.program(shell);
        command
            .args(["-e", "-c", script])
            .env("PATH", format!("{}/haskell:{PATH}", self.site.top.display()));
        command
    }

    fn action(&self, variables: &[(&str, &str)]) -> Run {
        let mut bash = self.shell(
            "bash",
            read(in_repository("cache/action.yml")).split_once("run: |").unwrap().1,
        );
        bash.env("GITHUB_ACTION_PATH", in_repository("cache"))
            .env("GITHUB_PATH", self.site.top.join("path"));
        bash.env("GITHUB_SERVER_URL", format!("http://127.0.0.1:{}", self.server.port));
        run(bash
            .env("RUNNER_TEMP", self.site.top.join("a temp"))
            .envs(variables.iter().copied()))
    }

    fn download(&self, url: &str, sha256: &str) -> Run {
        self.action(&[("INPUT_URL", url), ("STACK_RELEASE_SHA256", sha256)])
    }

    fn downloaded(&self) -> Vec<String> {
        let entries = fs::read_dir(self.site.top.join("a temp/stack-bin")).unwrap();
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}

#[test]
fn the_action_puts_a_release_before_haskells_stack() {
    let runner = Runner::new();
    runner.download(&runner.url, &runner.sha256).ok().says("1 built");
    assert_eq!(
        read(runner.site.top.join("path")),
        format!("{}/a temp/stack-bin\n", runner.site.top.display())
    );
    assert_eq!(runner.downloaded(), ["stack"]);

    let sums = format!(
        "\u{feff}{}  other.tar.gz\r\n\r\n{}  this.tar.gz\r\n",
        "0".repeat(64),
        runner.sha256.to_uppercase()
    );
    runner
        .download(&format!("file://{}\r\n", runner.archive.display()), &sums)
        .ok();
}

#[test]
fn a_version_is_a_release_of_the_actions_repository() {
    let runner = Runner::new();
    let action = |version, repository, url| {
        let sum = ("STACK_RELEASE_SHA256", runner.sha256.as_str());
        runner.action(&[
            ("INPUT_VERSION", version),
            ("ACTION_REPOSITORY", repository),
            ("INPUT_URL", url),
            sum,
        ])
    };
    action("1.2.3", "cache/tool", "").ok().says("1 built");
    action("v1.2.3", "cache/tool", "").ok();
    action("1.2.4", "cache/tool", "")
        .exits(1)
        .says("404")
        .says("cannot download stack-1.2.4-");
    action("1.2.3", "", "").exits(2).prints("give url");
    action("1.2.3", "cache/tool", &runner.url).exits(2).prints("not both");
}

#[test]
fn a_download_with_a_wrong_checksum_or_without_the_program_is_refused() {
    let runner = Runner::new();
    let wrong = "0".repeat(64);
    let refused = runner
        .download(&format!("{}?token=secret", runner.url), &wrong)
        .exits(1);
    assert!(
        !refused
            .says("wrong checksum")
            .says(&wrong)
            .says(&runner.sha256)
            .stderr
            .contains("secret")
    );
    for sum in ["", &runner.sha256[1..], &format!("{}0", runner.sha256)] {
        runner.download(&runner.url, sum).exits(2).says("64 hex digits");
    }
    runner.download("", &runner.sha256).exits(2).says("no archive");
    write(&runner.archive, "<html>Please sign in</html>");
    runner
        .download(&runner.url, &runner.checksum())
        .exits(1)
        .says("holds no bin/stack");
    assert!(runner.downloaded().is_empty() && !runner.site.top.join("path").exists());
}

#[test]
fn the_program_may_have_another_name_and_haskells_is_not_taken_for_it() {
    let runner = Runner::new();
    runner
        .action(&[])
        .exits(2)
        .says("haskell/stack is not the stack")
        .says("STACK_EXECUTABLE");
    let named = ("STACK_EXECUTABLE", "hpc-stack");
    runner.action(&[named]).exits(2).says("'hpc-stack' was not found");
    let download = [
        ("STACK_RELEASE_URL", runner.url.as_str()),
        ("STACK_RELEASE_SHA256", &runner.sha256),
    ];
    runner.action(&[named, download[0], download[1]]).ok().says("1 built");
    assert_eq!(runner.downloaded(), ["hpc-stack"]);

    let path = runner.site.top.join("a temp/hpc-stack");
    symlink(STACK, &path).unwrap();
    let at_path = ("STACK_EXECUTABLE", path.to_str().unwrap());
    let pushing = [
        at_path,
        ("STACK_REMOTE", "../remote"),
        ("STACK_WARM_PUSH", "true"),
        ("STACK_WARM_INSTALL", "true"),
    ];
    runner.action(&pushing).ok().says("1 pushed");
    runner
        .action(&[at_path, download[0], download[1]])
        .exits(2)
        .says("plain name");
}

#[test]
fn the_gitlab_and_jenkins_steps_download_too() {
    let pipeline = gitlab_schema(&in_repository("cache/gitlab-ci.yml")).ok().json();
    let job = &pipeline["stack-warm"];
    let lists = [
        &pipeline[job["extends"].as_str().unwrap()]["before_script"],
        &job["script"],
    ];
    let gitlab: Vec<&str> = lists
        .iter()
        .flat_map(|list| list.as_array().unwrap())
        .flat_map(|line| line.as_str())
        .collect();
    let jenkins = read(in_repository("cache/Jenkinsfile"));
    for (script, directory) in [
        (&*gitlab.join("\n"), "CI_PROJECT_DIR"),
        (jenkins.split("'''").nth(1).unwrap(), "WORKSPACE_TMP"),
    ] {
        let runner = Runner::new();
        for name in ["download", "warm"] {
            write(
                runner.site.work.join("ci/stack").join(name),
                read(in_repository("cache").join(name)),
            );
        }
        let mut sh = runner.shell("sh", script);
        run(sh.env(directory, &runner.site.work)).exits(2).says("Haskell");
        run(sh
            .env("STACK_RELEASE_URL", &runner.url)
            .env("STACK_RELEASE_SHA256", &runner.sha256))
        .ok()
        .says("1 built");
    }
}

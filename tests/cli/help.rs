//! The help, the man pages and the completions, also under another name than `stack`.

use std::path::PathBuf;

use crate::support::{STACK, Site, help::all_helps, read, run, write};

const OTHER: &str = "hpc-stack";

/// A directory for `PATH` in which the program has another name, and `stack` is another tool.
fn renamed(site: &Site) -> PathBuf {
    let bin = site.top.join("bin");
    write(bin.join("stack"), "#!/bin/sh\necho 'Version 3.7.1'\n");
    std::os::unix::fs::symlink(STACK, bin.join(OTHER)).unwrap();
    bin
}

fn in_shell(site: &Site, shell: &str, script: &str) -> crate::support::Run {
    run(site
        .program(shell)
        .args(["-c", script])
        .env("PATH", format!("{}/bin:/usr/bin:/bin", site.top.display())))
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let site = Site::new();
    site.stack("man pages").ok();
    let helps = all_helps(&site);
    assert_eq!(std::fs::read_dir(site.work.join("pages")).unwrap().count(), helps.len());
    for (command, help) in helps {
        let (_, examples) = help
            .split_once("\nExample:\n")
            .unwrap_or_else(|| panic!("{command} has no example"));
        assert!(
            examples.lines().all(|line| line.contains(&command)),
            "{command}: {examples}"
        );
        let page = site.work.join(format!("pages/{}.1", command.replace(' ', "-")));
        let shown = run(site
            .program("groff")
            .args(["-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"])
            .arg(page))
        .ok();
        assert_eq!(shown.stderr, "", "{command}");
        shown
            .prints("\nEXAMPLE\n")
            .prints(examples.lines().next().unwrap().trim());
    }
}

#[test]
fn each_shell_completes_commands_packages_variants_and_lanes() {
    let site = Site::new();
    renamed(&site);
    site.plain("ucmine", "[variants]\nfast = { default = true }");
    write(site.work.join("stack.toml"), "[lanes.gpu]\nspecs = ['ucmine']\n");
    // zsh completes only at a terminal, so its `_describe` is replaced by a function that prints the completions.
    let shells = [
        (
            "bash",
            r#"source <(NAME completions bash); COMP_WORDS=(NAME LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            $(complete -p NAME | grep -o '_clap[^ ]*') NAME "${COMP_WORDS[-1]}"; printf '%s\n' "${COMPREPLY[@]}""#,
        ),
        (
            "zsh",
            r#"compdef() { f=$1; }; _describe() { [[ $1 == -V ]] && shift; print -l -- ${(P)2}; }
            source <(NAME completions zsh); words=(NAME LINE); CURRENT=$#words; $f"#,
        ),
        ("fish", "NAME completions fish | source; complete -C 'NAME LINE'"),
    ];
    for (shell, script) in shells {
        for (line, expected) in [
            ("unins", &["uninstall"][..]),
            ("install --keep", &["--keep-going"]),
            ("install gloo uc", &["ucc", "ucmine", "ucx"]),
            ("cache warm ucc ^ucm", &["^ucmine"]),
            ("install ucx ucmine@1.0 +", &["+fast"]),
            ("update kok", &["kokkos"]),
            ("env --lane g", &["gpu"]),
        ] {
            let offered = in_shell(&site, shell, &script.replace("NAME", OTHER).replace("LINE", line));
            let words = offered.stdout.lines().filter_map(|line| line.split([':', '\t']).next());
            let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
            assert_eq!(words, expected, "{shell}: {line}\n{}", offered.stderr);
        }
    }
    write(site.work.join("stack.toml"), "not TOML");
    let broken = in_shell(
        &site,
        "fish",
        &shells[2].1.replace("NAME", OTHER).replace("LINE", "install glo"),
    );
    assert_eq!(broken.prints("gloo").stderr, "");
}

#[test]
fn what_is_generated_under_another_name_uses_that_name() {
    let site = Site::new();
    renamed(&site);
    site.cmake_library("low", 2, &[]);
    let shell = |script: &str| in_shell(&site, "sh", &script.replace("NAME", OTHER));
    shell("NAME --version").ok().prints("stack 0.");
    shell("NAME env --help")
        .ok()
        .prints("Usage: hpc-stack env")
        .prints(r#"eval "$(hpc-stack env)""#);
    shell("NAME install").exits(2).says("`hpc-stack init`");
    shell("NAME man pages").ok();
    assert!(read(site.work.join("pages/hpc-stack-cache-gc.1")).contains("hpc\\-stack cache gc"));

    let lists =
        "cmake_minimum_required(VERSION 3.17)\ninclude(stack.cmake)\nproject(app C)\nfind_package(low REQUIRED)\n";
    write(site.work.join("CMakeLists.txt"), lists);
    shell("NAME init --cmake low && cmake -B build").ok();

    let matrix = shell("NAME export matrix --remote remote").ok().json();
    shell(matrix["stages"][0][0]["command"].as_str().unwrap())
        .ok()
        .says("1 pushed");
    for system in ["github", "gitlab"] {
        let pipeline = shell(&format!("NAME export {system} --remote empty")).ok().stdout;
        let mut commands = pipeline
            .lines()
            .filter(|line| line.contains("--accept-keys"))
            .peekable();
        assert!(
            commands.peek().is_some() && commands.all(|line| line.contains(OTHER)),
            "{pipeline}"
        );
    }
}

#[test]
fn a_flag_that_would_do_nothing_is_refused_or_warned_of() {
    let site = Site::new();
    site.plain("lib", "");
    site.plain("other", "");
    for (arguments, words) in [
        ("list --junit report.xml", "`stack list` takes no `--junit`"),
        ("--timings resolve lib", "takes no `--timings`"),
        ("cache gc --lane gpu", "`stack cache gc` takes no `--lane`"),
        ("update --lane gpu", "it takes every lane"),
        ("mirror sources --source lib=.", "takes no `--source`"),
        ("log lib --json", "not JSON"),
        ("export modules lib --json", "not JSON"),
        ("install lib --locked", "leave out the specs"),
        ("uninstall %gcc", "no package is named"),
    ] {
        site.stack(arguments).exits(2).says(words);
    }
    site.stack("resolve lib --source other=.")
        .ok()
        .says("`--source other` has no effect");
    site.stack("install lib --json --junit /dev/null/report.xml")
        .ok()
        .says("warning")
        .built(&["lib"]);
}

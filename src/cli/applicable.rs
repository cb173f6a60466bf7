//! Refuses a common flag that the command would ignore, if the user would then expect a file or an effect in vain.

use clap::{ArgMatches, parser::ValueSource};

use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
    },
    ops,
};

/// The commands that install packages, and so have something to time and to report.
const INSTALLING: &[&str] = &[
    "install",
    "run",
    "shell",
    "env",
    "cmake-args",
    "link",
    "export modules",
    "export prefix",
    "export bundle",
    "export image",
    "cache push",
    "cache warm",
    "recipe test",
];
/// The commands that make no graph.
const WITHOUT_GRAPH: &[&str] = &[
    "list",
    "search",
    "uninstall",
    "schema",
    "completions",
    "man",
    "cache dir",
    "cache check",
    "cache keygen",
    "cache restore",
    "cache verify",
    "cache gc",
];
/// The commands that always work on every lane of stack.toml, without overrides.
const LOCKING: &[&str] = &["lock", "update", "outdated", "mirror"];
const WITHOUT_JSON: &[&str] = &["run", "shell", "log", "completions", "man"];
const ONE_RUN_ONLY: &str = "that applies to one run only; `stack add` with it writes it into stack.toml";

pub fn check(matches: &ArgMatches, environ: &Environ) -> Result<()> {
    let path = std::iter::successors(matches.subcommand(), |(_, matches)| matches.subcommand());
    let command = path.map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    let is = |commands: &[&str]| commands.contains(&command.as_str());
    // Each rule has the flags, whether this command refuses them, and the reason.
    let rules: [(&[&str], bool, &str); 7] = [
        (&["junit", "timings"], !is(INSTALLING), "it reports on no install"),
        (
            &[
                "lane",
                "all_lanes",
                "source",
                "external",
                "prebuilt",
                "portable",
                "no_portable",
            ],
            is(WITHOUT_GRAPH),
            "it makes no graph",
        ),
        (&["lane"], is(LOCKING), "it takes every lane"),
        (
            &["external", "prebuilt", "portable", "no_portable"],
            is(LOCKING),
            ONE_RUN_ONLY,
        ),
        (
            &["source", "external", "prebuilt", "portable"],
            is(&["import"]),
            ONE_RUN_ONLY,
        ),
        // Outside a project, `update` asks again for the tags of a fork too.
        (
            &["source"],
            is(LOCKING) && (command != "update" || ops::refresh::is_in_project(environ)),
            ONE_RUN_ONLY,
        ),
        (&["json"], is(WITHOUT_JSON), "its output is not JSON"),
    ];
    for (flags, _, why) in rules.into_iter().filter(|(_, applies, _)| *applies) {
        if let Some(flag) = flags
            .iter()
            .find(|flag| matches.value_source(flag) == Some(ValueSource::CommandLine))
        {
            let flag = flag.replace('_', "-");
            return Err(Error::usage(format!("`stack {command}` takes no `--{flag}`: {why}")).help("leave it out"));
        }
    }
    Ok(())
}

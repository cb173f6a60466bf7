//! Refuses a common flag where ignoring it would mislead: a file that is not written, or a choice that is not made.

use clap::{ArgMatches, parser::ValueSource};

use crate::base::error::{Error, Result};

/// The commands that bring prefixes, and so have something to time and to report.
const INSTALLING: &[&str] = &[
    "install",
    "run",
    "shell",
    "env",
    "cmake-args",
    "link",
    "export modules",
    "export prefix",
    "cache push",
    "cache warm",
];
/// The commands that make no graph.
const GRAPHLESS: &[&str] =
    &["list", "uninstall", "schema", "completions", "man", "cache dir", "cache keygen", "cache verify", "cache gc"];
/// The commands that always take every lane, as stack.toml has it.
const LOCKING: &[&str] = &["lock", "update", "mirror"];
const WITHOUT_JSON: &[&str] = &["run", "shell", "log", "completions", "man"];

pub fn check(matches: &ArgMatches) -> Result<()> {
    let path = std::iter::successors(matches.subcommand(), |(_, below)| below.subcommand());
    let command = path.map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    let is = |commands: &[&str]| commands.contains(&command.as_str());
    let rules: [(&[&str], bool, &str); 5] = [
        (&["junit", "timings"], !is(INSTALLING), "it reports on no install"),
        (&["lane", "all_lanes", "source", "external"], is(GRAPHLESS), "it makes no graph"),
        (&["lane"], is(LOCKING), "it takes every lane"),
        (&["source", "external"], is(LOCKING), "that holds for one run; `stack add` with it writes it into stack.toml"),
        (&["json"], is(WITHOUT_JSON), "its output is not JSON"),
    ];
    for (flags, _, why) in rules.into_iter().filter(|(_, applies, _)| *applies) {
        if let Some(flag) = flags.iter().find(|flag| matches.value_source(flag) == Some(ValueSource::CommandLine)) {
            let flag = flag.replace('_', "-");
            return Err(Error::usage(format!("`stack {command}` takes no `--{flag}`: {why}")).help("leave it out"));
        }
    }
    Ok(())
}

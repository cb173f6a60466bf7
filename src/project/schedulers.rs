//! `[slurm]` and `[ci]`, which say where builds run on other machines. These settings are not hashed or locked.

use std::{num::NonZeroUsize, sync::LazyLock};

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

/// Users may not pass these options of `sbatch`. stack sets some itself to track a job, and the others would break that tracking.
const RESERVED: [&str; 10] = [
    "array",
    "chdir",
    "clusters",
    "dependency",
    "error",
    "export",
    "output",
    "test-only",
    "wait",
    "wrap",
];
const RESERVED_LETTERS: [char; 7] = ['a', 'D', 'M', 'd', 'e', 'o', 'W'];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SlurmSettings {
    /// A partition, or several with commas between them.
    pub partition: Option<Line>,
    /// The account that is charged.
    pub account: Option<Line>,
    /// The time limit of each job, as sbatch takes it: "45" for minutes, "2:00:00", or "1-12" for days and hours.
    pub time: Option<TimeLimit>,
    /// The most CPUs that one job asks for.
    pub max_cpus: Option<NonZeroUsize>,
    /// More options of sbatch, each one word, such as "--qos=short".
    pub args: Vec<SbatchOption>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CiSettings {
    /// The labels (GitHub) or tags (GitLab) that a runner must have.
    pub runner: Option<Labels>,
    /// The container image. An empty one means none.
    pub image: Option<String>,
    /// Shell commands that each job starts with, such as those that put stack on PATH.
    pub setup: Option<Vec<String>>,
    /// The GitHub secrets that the jobs get as variables.
    pub secrets: Vec<Variable>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a label in quotes, or a list of them, and none empty"
)]
#[schemars(inline)]
pub enum Labels {
    One(Line),
    Several(Vec<Line>),
}

/// Declares a newtype for a trimmed string that has passed `$check`.
macro_rules! checked_string {
    ($name:ident, $check:ident) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline)]
        pub struct $name(pub String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                $check(text.trim()).map(|()| Self(text.trim().to_owned()))
            }
        }
    };
}

checked_string!(Line, check_line);
checked_string!(TimeLimit, check_time);
checked_string!(SbatchOption, check_option);
checked_string!(Variable, check_variable);

fn check_line(text: &str) -> Result<(), String> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err("this must be one line of text, and not empty".to_owned());
    }
    Ok(())
}

fn check_time(text: &str) -> Result<(), String> {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)^((\d+-)?\d+(:\d+){0,2}|unlimited|infinite)$").expect("it is valid"));
    if TIME.is_match(text) {
        return Ok(());
    }
    Err(format!(
        "{text:?} is no time limit: write MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS"
    ))
}

fn check_option(text: &str) -> Result<(), String> {
    check_line(text)?;
    let is_reserved = match text.strip_prefix("--") {
        Some(long) if !long.is_empty() => RESERVED.contains(&long.split('=').next().unwrap_or(long)),
        None if text.len() > 1 && text.starts_with('-') => text[1..].starts_with(RESERVED_LETTERS),
        _ => {
            return Err(format!(
                "{text:?} is no option: write an option and its value as one word, \"--qos=short\""
            ));
        }
    };
    if is_reserved {
        return Err(format!(
            "stack cannot follow a job that is submitted with {text:?}: leave it out"
        ));
    }
    Ok(())
}

fn check_variable(text: &str) -> Result<(), String> {
    let is_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    if text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_part) {
        return Ok(());
    }
    Err(format!(
        "{text:?} is no name of a secret, which has letters, digits and `_`, and starts with no digit"
    ))
}

impl SlurmSettings {
    /// Adds `other`, which overrides `self`. Its `args` go last, because sbatch uses the later of two options.
    pub fn overlay(&mut self, other: Self) {
        self.partition = other.partition.or(self.partition.take());
        self.account = other.account.or(self.account.take());
        self.time = other.time.or(self.time.take());
        self.max_cpus = other.max_cpus.or(self.max_cpus);
        self.args.extend(other.args);
    }
}

impl CiSettings {
    /// Adds `other`, which overrides `self`.
    pub fn overlay(&mut self, other: Self) {
        self.runner = other.runner.or(self.runner.take());
        self.image = other.image.or(self.image.take());
        self.setup = other.setup.or(self.setup.take());
        self.secrets.extend(other.secrets);
    }

    pub fn labels(&self) -> Vec<String> {
        match &self.runner {
            None => Vec::new(),
            Some(Labels::One(label)) => vec![label.0.clone()],
            Some(Labels::Several(labels)) => labels.iter().map(|label| label.0.clone()).collect(),
        }
    }
}

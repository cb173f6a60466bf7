//! Finds `stack` commands in a page, and checks them without running them.

use std::{collections::BTreeMap, fs};

use regex_lite::Regex;

use crate::support::{Run, STACK, Site, run};

/// Finds each `stack` at the start of a shell command or a CI step, and returns its arguments.
pub fn in_text(text: &str) -> Vec<Vec<String>> {
    let start = r"(?m)(?:^\s*|[(;|&] ?|\$ |srun |run: |script: |^\s*- )(?:\w+=\S* )*(?:hpc-)?stack ";
    let arguments = r#"((?:'[^'\n]*'|"[^"\n]*"|\$\([^)\n]*\)|[^\n'"|&;()<>])*)"#;
    let (command, text) = (
        Regex::new(&format!("{start}{arguments}")).unwrap(),
        text.replace("\\\n", " "),
    );
    // A usage line is not a command.
    let lines = command
        .captures_iter(&text)
        .filter(|found| !found[1].contains("[OPTIONS]"));
    lines
        .map(|found| shlex::split(&found[1]).unwrap_or_else(|| panic!("cannot split {}", &found[0])))
        .collect()
}

/// Like [`in_text`], for inline code. A command is cut at its first placeholder, such as `NAME` or `[SPEC…]`.
pub fn in_prose(prose: &str) -> Vec<Vec<String>> {
    let placeholder = Regex::new(r" (--?[a-z-]+[ =])?(\[|\S*[A-Z]{3}|\S*…|\S*\\?\|).*").unwrap();
    let spans = prose.split('`').skip(1).step_by(2);
    spans.flat_map(|span| in_text(&placeholder.replace(span, ""))).collect()
}

pub struct Checker {
    /// This site has the built-in recipes, and a repository for each.
    site: Site,
    answers: BTreeMap<Vec<String>, Result<String, String>>,
}

impl Checker {
    pub fn new() -> Self {
        Self {
            site: super::stand_ins::with_mirror(),
            answers: BTreeMap::new(),
        }
    }

    pub fn checked(&self) -> usize {
        self.answers.len()
    }

    pub fn fault(&mut self, words: &[String]) -> Option<String> {
        let words: Vec<&str> = words
            .iter()
            .map(String::as_str)
            .take_while(|word| *word != "--")
            .collect();
        self.check(&words).err()
    }

    fn check(&mut self, words: &[&str]) -> Result<(), String> {
        // With `--help` at the end, the arguments are parsed and nothing is run.
        let help = self.ask(&[words, &["--help"]].concat())?;
        let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap_or_default();
        let (mut positional, mut names, mut rest) = (Vec::new(), Vec::new(), words.iter().copied());
        while let Some(word) = rest.next() {
            let (flag, attached) = word
                .split_once('=')
                .map_or((word, None), |(flag, value)| (flag, Some(value)));
            if !word.starts_with('-') {
                let is_subcommand =
                    positional.is_empty() && (word == "spec" || usage.split(' ').any(|part| part == word));
                if !is_subcommand && !word.starts_with('/') {
                    positional.push(word);
                }
            } else if let Some(values) = Regex::new(&format!(r"{flag}(, --\S+)?(( <\S+)+)"))
                .unwrap()
                .captures(&help)
            {
                let count = values[2].matches(" <").count() - usize::from(attached.is_some());
                let values: Vec<&str> = attached.into_iter().chain(rest.by_ref().take(count)).collect();
                if ["--source", "--external", "--only", "--prefer"].contains(&flag) {
                    names.extend(values.iter().filter_map(|value| value.split(['=', '/']).next()));
                }
            }
        }
        if (usage.contains("<DIR") || usage.contains("<FILE|")) && !positional.is_empty() {
            positional.remove(0);
        }
        // A library that is added by its URL has no recipe to check.
        positional.retain(|word| !word.starts_with("https://"));
        if (usage.contains("SPEC") || usage.contains("NAME")) && !positional.is_empty() {
            // Locking does not look at the machine, so a spec with CUDA or another compiler is checked too.
            self.ask(&[&["init"], &positional[..]].concat())?;
        }
        names
            .into_iter()
            .try_for_each(|name| self.ask(&["info", name]).map(drop))
    }

    fn ask(&mut self, words: &[&str]) -> Result<String, String> {
        let answer = self
            .answers
            .entry(words.iter().map(|word| (*word).to_owned()).collect())
            .or_insert_with(|| {
                fs::remove_dir_all(&self.site.work)
                    .and_then(|()| fs::create_dir(&self.site.work))
                    .unwrap();
                let Run { code, stdout, stderr } = run(self.site.program(STACK).args(words));
                if code == Some(0) { Ok(stdout) } else { Err(stderr) }
            });
        answer.clone()
    }
}

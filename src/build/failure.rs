//! Puts a failed command into words.

use std::path::Path;

use super::{
    output::{Seen, Sign},
    step::Step,
};
use crate::{
    base::error::{Error, ErrorKind},
    process::{ExitStatus, sandbox_is_available},
};

const SIGKILL: i32 = 9;
const LONGEST_SHOWN: usize = 300;

pub struct Failure<'a> {
    pub task: &'a str,
    pub step: &'a Step,
    pub command: &'a str,
    pub ending: ExitStatus,
    pub seen: Seen,
    pub jobs: usize,
    /// The build directory and the temporary one.
    pub directories: [&'a Path; 2],
}

impl Failure<'_> {
    pub fn explain(self) -> Error {
        let Self { task, step, command, ending, seen, jobs, directories: [top, temporary] } = self;
        let mut error =
            Error::new(ErrorKind::Build, format!("{task} failed in its {} phase: the command {ending}", step.phase))
                .note(format!("$ {command}"));
        // The padded path would take up most of each line.
        let top_text = format!("{}/", top.display());
        for line in seen.excerpt.iter().map(|line| line.replace(&top_text, "")) {
            let cut = if line.chars().count() > LONGEST_SHOWN { "…" } else { "" };
            error = error.note(format!("| {}{cut}", line.chars().take(LONGEST_SHOWN).collect::<String>()));
        }
        if seen.signs.contains(&Sign::Killed)
            || [ExitStatus::Signalled(SIGKILL), ExitStatus::Exited(128 + SIGKILL)].contains(&ending)
        {
            let advice = if jobs > 1 {
                format!("try `-j {}`", jobs / 2)
            } else {
                "even `-j 1` needs more than there is".to_owned()
            };
            error = error.help(format!("a compiler was killed, most likely for lack of memory: {advice}"));
        }
        let is_full = |directory: &&Path| rustix::fs::statvfs(*directory).is_ok_and(|disk| disk.f_bavail == 0);
        let full = [top, temporary].into_iter().find(is_full);
        if full.is_some() || seen.signs.contains(&Sign::DiskFull) {
            let directory = full.unwrap_or(top).display();
            error = error.help(format!("the disk of {directory} is full: free some space (`stack cache gc` shrinks the cache), then run the same command again"));
        }
        if seen.signs.contains(&Sign::Denied) && sandbox_is_available() {
            error = error.help("a build may write only to its build directory, its prefix and $TMPDIR");
        }
        if matches!(ending, ExitStatus::NotStarted(_) | ExitStatus::Exited(127)) {
            error = error
                .help("a build's PATH has only its dependencies, the system's directories and the recipe's `tools`");
        }
        error
    }
}

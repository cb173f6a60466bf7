//! The only code that prints. Results go to stdout, and all else to stderr.

pub mod ci;
pub mod diagnostic;
pub mod explanation;
pub mod graph;
mod markup;
pub mod packages;
mod progress;
pub mod recipe;
pub mod table;
pub mod timings;

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use crate::base::{
    environ::Environ,
    error::Error,
    event::{Event, Reporter},
};

pub struct Ui {
    program: String,
    colour: bool,
    /// Whether someone is at the terminal.
    pub attended: bool,
    lines: progress::Lines,
    silenced: AtomicBool,
}

impl Ui {
    pub fn new(environ: &Environ) -> Self {
        let live = io::stderr().is_terminal() && environ.get("TERM") != Some("dumb") && !environ.is_on("CI");
        Self {
            program: environ.program.clone(),
            colour: live && environ.get("NO_COLOR").is_none(),
            attended: live && io::stdin().is_terminal(),
            lines: progress::Lines::new(live),
            silenced: AtomicBool::new(false),
        }
    }

    /// Prints a result as it is.
    pub fn print(&self, text: impl AsRef<[u8]>) -> crate::base::error::Result<()> {
        self.copy(text.as_ref())
    }

    pub fn print_json(&self, value: &impl serde::Serialize) -> crate::base::error::Result<()> {
        self.print(serde_json::to_string_pretty(value).map_err(io::Error::from)? + "\n")
    }

    /// Prints a result of any size. A reader that has seen enough, such as `head`, is no failure.
    pub fn copy(&self, mut source: impl io::Read) -> crate::base::error::Result<()> {
        let mut stdout = io::stdout().lock();
        match io::copy(&mut source, &mut stdout).and_then(|_| stdout.flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::from(cause).context("failed to print the result"))
            }
            _ => Ok(()),
        }
    }

    pub fn error(&self, error: &Error) {
        self.say(&diagnostic::render(error, diagnostic::Severity::Error, self.colour));
    }

    /// Says that the command was interrupted. What the stopped work would still report is not shown.
    pub fn interrupted(&self) {
        self.lines.clear();
        self.status("Interrupted", "nothing half done was kept".to_owned());
        self.silenced.store(true, Ordering::SeqCst);
    }

    /// Asks a question at the terminal. Anything but a yes, and no terminal, is a no.
    pub fn confirm(&self, input: &str) -> bool {
        let mut answer = String::new();
        let mut ask = || write!(io::stderr(), "{input} [y/N] ").and_then(|()| io::stdin().read_line(&mut answer));
        self.attended
            && self.lines.suspend(&mut ask).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Prints what is no result.
    pub fn say(&self, text: &str) {
        if !self.silenced.load(Ordering::SeqCst) {
            // With stderr closed there is nowhere to complain.
            let _ = self.lines.suspend(|| io::stderr().write_all((self.with_own_name(text) + "\n").as_bytes()));
        }
    }

    /// Makes the commands that a text suggests fit the name that this program has here.
    pub fn with_own_name(&self, text: &str) -> String {
        text.replace("`stack ", &format!("`{} ", self.program))
    }

    fn say_status(&self, verb: &str, message: &str) {
        let (on, off) = if self.colour { ("\x1b[1;32m", "\x1b[0m") } else { ("", "") };
        self.say(&format!("{on}{verb:>12}{off} {message}"));
    }
}

impl Reporter for Ui {
    fn report(&self, event: Event) {
        match event {
            Event::Phase { task, phase } => {
                if self.lines.enter(&task, &phase) {
                    self.say_status(&phase, &task);
                }
            }
            Event::Percent { task, percent } => {
                if let Some(phase) = self.lines.advance(&task, percent) {
                    self.say_status(&phase, &format!("{task} {percent}%"));
                }
            }
            Event::Done { task, verb, took } => {
                self.lines.end(&task);
                self.say_status(verb, &format!("{task} in {}", duration(took)));
            }
            Event::Gone { task } => self.lines.end(&task),
            Event::Status { verb, message } => self.say_status(verb, &message),
            Event::Warning(warning) => {
                self.say(&diagnostic::render(&warning, diagnostic::Severity::Warning, self.colour))
            }
            Event::Failure(error) => self.error(&error),
        }
    }
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Someone else's text, made unable to break a line or to steer the terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `12ms`, `4.2s`, `3m 05s`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

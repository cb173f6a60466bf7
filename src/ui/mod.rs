//! The only code that prints. Results go to stdout, and everything else goes to stderr.

mod ci;
pub mod diagnostic;
mod explanation;
pub mod graph;
mod markup;
mod packages;
mod progress;
mod recipe;
pub mod relay;
mod reports;
mod results;
mod timings;
pub mod verbose;

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use serde::Serialize;

use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
        event::{Event, Reporter},
        files,
    },
    ops::{Frontend, ReportFiles, install::InstallRun},
};

pub struct Ui {
    program: String,
    colour: bool,
    /// Whether a person at a terminal can answer questions.
    interactive: bool,
    lines: progress::ProgressLines,
    silenced: AtomicBool,
}

/// The result of an operation, which is shown as text or as JSON.
pub trait Show: Serialize {
    /// Prints the text form. A result that was already reported through events prints nothing.
    fn print_text(&self, _ui: &Ui) -> Result<()> {
        Ok(())
    }

    /// Prints the closing lines on stderr, after the text or the JSON.
    fn print_summary(&self, _ui: &Ui) {}
}

impl Ui {
    pub fn new(environ: &Environ) -> Self {
        let is_terminal = io::stderr().is_terminal() && environ.get("TERM") != Some("dumb") && !environ.is_on("CI");
        Self {
            program: environ.program.clone(),
            colour: is_terminal && environ.get("NO_COLOR").is_none(),
            interactive: is_terminal && io::stdin().is_terminal(),
            lines: progress::ProgressLines::new(is_terminal),
            silenced: AtomicBool::new(false),
        }
    }

    pub fn show(&self, result: &impl Show, as_json: bool) -> Result<()> {
        if as_json {
            self.print(json(result)?)?;
        } else {
            result.print_text(self)?;
        }
        result.print_summary(self);
        Ok(())
    }

    /// Prints a result without changing it.
    pub fn print(&self, text: impl AsRef<[u8]>) -> Result<()> {
        self.copy(text.as_ref())
    }

    /// Prints a JSON schema. Its keys keep their order, with `$schema` and `title` first.
    pub fn print_schema(&self, schema: &schemars::Schema) -> Result<()> {
        self.print(serde_json::to_string_pretty(schema).map_err(io::Error::from)? + "\n")
    }

    /// Prints a result of any size. It is no failure if the reader stops early, as `head` does.
    pub fn copy(&self, mut source: impl io::Read) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match io::copy(&mut source, &mut stdout).and_then(|_| stdout.flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::from(cause).context("failed to print the result"))
            }
            _ => Ok(()),
        }
    }

    /// Writes a document to the file of `-o`, or else to stdout.
    pub fn write_document(&self, path: Option<&Path>, text: &str) -> Result<()> {
        let Some(path) = path else { return self.print(text) };
        if path.is_dir() {
            return Err(Error::usage(format!("{} is a directory", path.display())).help("give `-o` the name of a file"));
        }
        files::write_named(path, text)?;
        self.status("Wrote", path.display().to_string());
        Ok(())
    }

    pub fn error(&self, error: &Error) {
        self.print_stderr(&diagnostic::render(error, diagnostic::Severity::Error, self.colour));
    }

    /// Reports an interrupt. Later messages are dropped, because they only describe work that was stopped.
    pub fn interrupted(&self) {
        self.lines.clear();
        self.status("Interrupted", "nothing half done was kept".to_owned());
        self.silenced.store(true, Ordering::SeqCst);
    }

    /// Prints a line above the progress lines.
    fn print_stderr(&self, text: &str) {
        if !self.silenced.load(Ordering::SeqCst) {
            // If stderr is closed, there is no place to report that.
            let _ = self
                .lines
                .suspend(|| io::stderr().write_all((self.with_program_name(text) + "\n").as_bytes()));
        }
    }

    /// Changes the commands that a text suggests to use the name under which this program was called.
    fn with_program_name(&self, text: &str) -> String {
        text.replace("`stack ", &format!("`{} ", self.program))
    }

    fn print_status(&self, verb: &str, message: &str) {
        let (on, off) = if self.colour {
            ("\x1b[1;32m", "\x1b[0m")
        } else {
            ("", "")
        };
        self.print_stderr(&format!("{on}{verb:>12}{off} {message}"));
    }
}

impl Reporter for Ui {
    fn report(&self, event: Event) {
        match event {
            Event::Phase { task, phase } => {
                if self.lines.enter(&task, &phase) {
                    self.print_status(&phase, &task);
                }
            }
            Event::Percent { task, percent } => {
                if let Some(phase) = self.lines.advance(&task, percent) {
                    self.print_status(&phase, &format!("{task} {percent}%"));
                }
            }
            Event::Done { task, verb, took } => {
                self.lines.end(&task);
                self.print_status(verb, &format!("{task} in {}", duration(took)));
            }
            Event::Cleared { task } => self.lines.end(&task),
            Event::Status { verb, message } => self.print_status(verb, &message),
            Event::Warning(warning) => {
                self.print_stderr(&diagnostic::render(
                    &warning,
                    diagnostic::Severity::Warning,
                    self.colour,
                ));
            }
            Event::Failure(error) => self.error(&error),
        }
    }
}

impl Frontend for Ui {
    fn confirm(&self, question: &str) -> bool {
        if !self.interactive {
            return false;
        }
        let mut answer = String::new();
        let asked = self.lines.suspend(|| {
            write!(io::stderr(), "{question} [y/N] ")?;
            io::stdin().read_line(&mut answer)
        });
        asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    fn install_ended(&self, run: &InstallRun<'_>, files: &ReportFiles) {
        reports::write(self, run, files);
    }
}

/// A result as JSON. The detour through `Value` sorts the keys, so the output does not depend on the order of fields.
fn json(result: &impl Serialize) -> Result<String> {
    Ok(format!(
        "{:#}\n",
        serde_json::to_value(result).map_err(io::Error::from)?
    ))
}

/// `12ms`, `4.2s`, `3m 05s`.
fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Adds up build times. They can come from a remote, so the sum must not overflow.
fn total(times: impl IntoIterator<Item = Duration>) -> Duration {
    times.into_iter().fold(Duration::ZERO, Duration::saturating_add)
}

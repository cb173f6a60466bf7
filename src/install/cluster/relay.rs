//! Passes a job's events to the command that submitted it.
//!
//! Each event is one line of JSON in the job's output file. Slurm and the shell write other lines to the same file.

use std::{
    io::{Read, Seek, SeekFrom},
    ops::Range,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::base::{
    error::{Error, ErrorKind},
    event::Event,
    text::Text,
};

/// This many of the last lines that are not events are kept, to explain a failure.
const MAX_OTHER_LINES: usize = 12;

/// One event of a job.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SlurmJobEvent {
    Started { node: String },
    Phase(String),
    Percent(u8),
    Waiting(String),
    Warning(SerializedError),
    Failure(SerializedError),
    Built(Duration),
}

/// An [`Error`] in a form that can be sent to another machine.
#[derive(Serialize, Deserialize)]
pub struct SerializedError {
    kind: ErrorKind,
    message: String,
    /// A text's origin and content, and the span in it.
    span: Option<(Option<String>, String, Range<usize>)>,
    notes: Vec<String>,
    helps: Vec<String>,
}

impl SlurmJobEvent {
    /// Returns `None` for an event that the submitting command does not show.
    pub fn of(event: Event) -> Option<Self> {
        Some(match event {
            Event::Phase { phase, .. } if phase != "fetch" => Self::Phase(phase),
            Event::Percent { percent, .. } => Self::Percent(percent),
            Event::Status {
                verb: "Waiting",
                message,
            } => Self::Waiting(message),
            Event::Warning(warning) => Self::Warning((&warning).into()),
            Event::Failure(error) => Self::Failure((&error).into()),
            Event::Done { took, .. } => Self::Built(took),
            _ => return None,
        })
    }

    /// The result starts with a line break, in case another writer has not ended its line.
    pub fn to_line(&self) -> String {
        format!("\n{}\n", serde_json::json!(self))
    }
}

impl From<&Error> for SerializedError {
    fn from(error: &Error) -> Self {
        let span = error.span.as_ref();
        Self {
            kind: error.kind,
            message: error.message.clone(),
            span: span.map(|span| (span.text.origin.clone(), span.text.content.clone(), span.range.clone())),
            notes: error.notes.clone(),
            helps: error.helps.clone(),
        }
    }
}

impl From<SerializedError> for Error {
    fn from(
        SerializedError {
            kind,
            message,
            span,
            notes,
            helps,
        }: SerializedError,
    ) -> Self {
        let error = helps
            .into_iter()
            .fold(notes.into_iter().fold(Self::new(kind, message), Self::note), Self::help);
        match span {
            Some((origin, content, range)) => error.at(&Arc::new(Text { origin, content }).span(range)),
            None => error,
        }
    }
}

/// Reads a job's output as it grows.
pub struct SlurmOutputReader {
    path: PathBuf,
    offset: u64,
    pub other_lines: Vec<String>,
}

impl SlurmOutputReader {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            offset: 0,
            other_lines: Vec::new(),
        }
    }

    /// This opens the file again on each call, because only then does NFS look for what other hosts have written.
    pub fn read_new_events(&mut self) -> Vec<SlurmJobEvent> {
        let mut bytes = Vec::new();
        // The file does not exist before the job starts.
        let _ = std::fs::File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.offset))
                .and_then(|_| file.read_to_end(&mut bytes))
        });
        // An unfinished last line is read again by the next call.
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
        self.offset += bytes.len() as u64;
        let mut messages = Vec::new();
        for line in String::from_utf8_lossy(&bytes)
            .lines()
            .filter(|line| !line.trim().is_empty())
        {
            match serde_json::from_str(line) {
                Ok(message) => messages.push(message),
                Err(_) => self.other_lines.push(line.to_owned()),
            }
        }
        self.other_lines
            .drain(..self.other_lines.len().saturating_sub(MAX_OTHER_LINES));
        messages
    }
}

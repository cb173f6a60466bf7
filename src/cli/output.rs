//! `-o`, for the commands whose result is a document.

use std::path::PathBuf;

use clap::Args;

use super::Session;
use crate::base::{
    error::{Error, Result},
    files,
};

#[derive(Args)]
pub struct Output {
    /// Write to this path, and not to stdout
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

impl Output {
    /// None for stdout.
    pub fn path(&self, session: &Session) -> Option<PathBuf> {
        self.output.as_ref().filter(|path| path.as_os_str() != "-").map(|path| session.environ.absolute(path))
    }

    pub fn write(&self, session: &Session, text: impl AsRef<[u8]>) -> Result<()> {
        let Some(path) = self.path(session) else { return session.ui.print(text) };
        if path.is_dir() {
            return Err(Error::usage(format!("{} is a directory", path.display())).help("give `-o` the name of a file"));
        }
        files::write_named(&path, text)?;
        session.progress.status("Wrote", path.display().to_string());
        Ok(())
    }

    pub fn write_json(&self, session: &Session, value: &serde_json::Value) -> Result<()> {
        self.write(session, format!("{value:#}\n"))
    }
}

//! `cache keygen`.

use std::{io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use clap::Args;
use serde_json::json;

use crate::{
    base::error::{Error, Result},
    cli::Session,
    remote::SigningKey,
};

#[derive(Args)]
pub struct Arguments {
    /// Write the secret key to this new file and print only the public one [default: print both]
    file: Option<PathBuf>,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let key = SigningKey::generate()?;
    let (secret, public) = (key.reveal(), key.public());
    let Some(path) = arguments.file.as_ref().map(|file| session.environ.absolute(file)) else {
        if session.options.json {
            return session.ui.print_json(&json!({ "signing_key": secret, "public_key": public }));
        }
        return session.ui.print(format!("STACK_SIGNING_KEY={secret}\nSTACK_TRUSTED_KEYS={public}\n"));
    };
    if path.symlink_metadata().is_ok() {
        return Err(Error::usage(format!("{} is already there, and may be a key in use", path.display()))
            .help("name a new file"));
    }
    let mut options = std::fs::File::options();
    options.write(true).create_new(true).mode(0o600);
    writeln!(fs_err::OpenOptions::from_options(options).open(&path)?, "{secret}")?;
    session.progress.status("Wrote", format!("the secret key to {}", path.display()));
    if session.options.json {
        session.ui.print_json(&json!({ "public_key": public }))
    } else {
        session.ui.print(format!("{public}\n"))
    }
}

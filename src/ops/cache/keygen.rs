//! `cache keygen`.

use std::{io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use serde::Serialize;

use crate::{
    base::error::{Error, Result},
    ops::Session,
    remote::{PublicKey, SigningKey},
};

#[derive(Serialize)]
pub struct KeyPair {
    /// This is `None` if the secret key was written to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<String>,
    pub public_key: PublicKey,
}

pub fn keygen(session: &Session, secret_file: Option<&Path>) -> Result<KeyPair> {
    let key = SigningKey::generate()?;
    let Some(file) = secret_file else {
        return Ok(KeyPair {
            signing_key: Some(key.reveal()),
            public_key: key.public(),
        });
    };
    let path = session.environ().absolute(file);
    if path.symlink_metadata().is_ok() {
        let message = format!("{} is already there, and may be a key in use", path.display());
        return Err(Error::usage(message).help("name a new file"));
    }
    let mut options = std::fs::File::options();
    options.write(true).create_new(true).mode(0o600);
    writeln!(
        fs_err::OpenOptions::from_options(options).open(&path)?,
        "{}",
        key.reveal()
    )?;
    session
        .progress
        .status("Wrote", format!("the secret key to {}", path.display()));
    Ok(KeyPair {
        signing_key: None,
        public_key: key.public(),
    })
}

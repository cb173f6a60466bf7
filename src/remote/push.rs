//! Sends a prefix to the first remote: the archive, then the record, so that a reader gets a whole entry or none.

use std::io::{self, Seek};

use super::{
    Connection, Remotes, archive,
    backend::{Fault, Outcome, Slot},
    record::{FORMAT, Record, Signed, Unreadable},
    restore::{Found, Query, mark_used},
};
use crate::{
    base::{
        error::{Error, Result},
        files, limits,
    },
    store::{Entry, Key},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pushed {
    /// With the archive's size.
    Sent(u64),
    AlreadyThere,
    /// With the reason.
    Withheld(String),
}

/// How an entry that is already there is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VerifyLevel {
    Size,
    /// Downloads the archive.
    Digest,
}

impl Remotes {
    pub fn push(&self, key: &Key, verify_level: VerifyLevel) -> Result<Pushed> {
        let connection = self.writable()?;
        let entry = self.store.entry(key)?;
        if let Some(why) = self.reason_to_withhold(&entry) {
            return Ok(Pushed::Withheld(why));
        }
        // It does not name the package, so that a dead remote's failures read as one.
        let failed = |fault: Fault| Error::other(format!("cannot push to {}: {fault}", connection.address));
        let (slot, found) = match self.look(connection, Query::Key(key)) {
            Err(Fault::Denied(_)) => (Slot::of(&key.hash), Found::Nothing),
            other => other.map_err(failed)?,
        };
        match found {
            Found::Unreadable(Unreadable::Newer(format)) => {
                let what = format_args!("the record of {} on {}", key.label(), connection.address);
                return Err(Error::newer_format(what, format, FORMAT));
            }
            Found::Record(signed) if self.is_sound(connection, &signed, verify_level).map_err(failed)? => {
                mark_used(connection, &slot);
                return Ok(Pushed::AlreadyThere);
            }
            _ => {}
        }
        if let Some(why) = connection.write_fault() {
            return Err(failed(Fault::Down(why.clone())));
        }
        let (record, content) = self.pack(entry)?;
        let bytes = record.to_bytes(self.options.signing_key.as_ref()).map_err(io::Error::from)?;
        if bytes.len() as u64 > limits::RECORD_BYTES {
            let limit = bytesize::ByteSize(limits::RECORD_BYTES);
            return Err(Error::other(format!("the record of {} is larger than the limit of {limit}", key.label())));
        }
        let from_start = || content.try_clone().and_then(|mut content| content.rewind().map(|()| content));
        connection
            .write(|backend| {
                backend.upload(&record.archive, from_start().map_err(|cause| Fault::Denied(cause.to_string()))?)
            })
            .and_then(|()| connection.write(|backend| backend.write(&slot, &bytes, &record.archive)))
            .map_err(failed)?;
        // Only explanations need these, and some servers let no file be replaced.
        for latest in Slot::pointers(&key.name, &record.entry.inputs) {
            let _ = connection.write(|backend| {
                let old = backend.read(&latest).ok().flatten().map(|bytes| Signed::parse(&bytes));
                let is_newer = matches!(old, Some(Err(Unreadable::Newer(_))));
                Ok(!is_newer && backend.write(&latest, &bytes, &record.archive).is_ok())
            });
        }
        Ok(Pushed::Sent(record.archive.size))
    }

    /// Whether a push would find nothing to do. Downloads no archive.
    pub fn has(&self, key: &Key) -> bool {
        let Ok(connection) = self.writable() else { return false };
        let Ok((slot, Found::Record(signed))) = self.look(connection, Query::Key(key)) else { return false };
        let is_there = self.is_sound(connection, &signed, VerifyLevel::Size).unwrap_or(false);
        if is_there {
            mark_used(connection, &slot);
        }
        is_there
    }

    /// Fails if the remote that is written to was found dead, which [`Self::has`] takes for an empty one.
    pub fn check_alive(&self) -> Result<()> {
        let connection = self.writable()?;
        let dead = |why| Error::other(format!("cannot ask the remote {}: {why}", connection.address));
        connection.write_fault().map_or(Ok(()), |why| Err(dead(why)))
    }

    fn reason_to_withhold(&self, entry: &Entry) -> Option<String> {
        if entry.from_working_tree {
            return Some("it, or a package below it, was built from a working tree".to_owned());
        }
        let libraries = entry.undeclared_libraries.join(", ");
        (!libraries.is_empty() && !self.options.allow_undeclared).then(|| {
            format!("it links {libraries}, which no recipe declares; `--allow-undeclared` pushes it all the same")
        })
    }

    /// Whether an entry can stay. Without a key to sign with, a push could not make a better signature.
    fn is_sound(&self, connection: &Connection, signed: &Signed, verify_level: VerifyLevel) -> Outcome<bool> {
        let own = self.options.signing_key.as_ref().map(|key| key.public());
        if own.is_some_and(|own| !self.options.trust.keys.iter().chain([&own]).any(|key| signed.is_by(key)))
            || signed.claimed_signer().is_some_and(|signer| !signed.is_by(signer))
        {
            return Ok(false);
        }
        let blob = &signed.record.archive;
        let checked = connection.read(|backend| match verify_level {
            VerifyLevel::Size => backend.has(blob),
            VerifyLevel::Digest => {
                Ok(backend.download(blob)?.is_some_and(|source| archive::confirm(source, blob).is_ok()))
            }
        });
        let is_whole =
            checked.or_else(|fault| if matches!(fault, Fault::Denied(_)) { Ok(false) } else { Err(fault) })?;
        Ok(is_whole && !connection.is_damaged(blob))
    }

    /// The archive's digest is its name, so it is written out before it is sent: to a file that a kill cannot leave behind.
    fn pack(&self, entry: Entry) -> Result<(Record, std::fs::File)> {
        let key = &entry.key;
        let mut content = tempfile::tempfile_in(&self.store.cache)
            .or_else(|_| tempfile::tempfile())
            .map_err(files::failed("write in", &self.store.cache))?;
        let packed = archive::pack(&self.store.prefix(key), &self.store.root, self.store.manifest(key)?, &mut content);
        let (archive, manifest) = packed.map_err(|cause| {
            let is_damage = cause.kind() == io::ErrorKind::InvalidData;
            let directory = self.store.cache.display();
            let error = Error::from(cause).context(format_args!("cannot pack {} in {directory}", key.label()));
            if is_damage {
                error.help("the prefix was changed after its install; run `stack cache verify --mend`")
            } else {
                error
            }
        })?;
        Ok((Record { format: FORMAT, archive, manifest, entry }, content))
    }
}

//! Downloads a prefix from a remote into the store.

use std::io;

use super::{
    Connection, Hit, Miss, REPAIR_HELP, Remotes, archive,
    backend::{RemoteError, RemoteResult},
    lookup::RecordQuery,
    record::Record,
};
use crate::{
    base::{
        error::{Error, Result},
        lock::Lock,
    },
    store::{Entry, FillError, LinkedFiles, Manifest, Staged},
};

enum RestoreError {
    /// The remote or its archive is at fault, so another remote may work.
    Remote(Error),
    /// This machine is at fault, for example because its disk is full.
    Local(Error),
}

impl Remotes {
    /// Stages a prefix from the remote of `hit`. If that fails, the later remotes are tried.
    ///
    /// The outer error is a failure of this machine. The inner one means that no remote had a usable copy.
    pub fn restore<'a>(&self, hit: &Hit, lock: &'a Lock) -> Result<Result<Staged<'a>, Miss>> {
        let key = &hit.record.entry.key;
        let mut miss = Miss {
            reasons: Vec::new(),
            is_known: true,
        };
        let mut next = Some(hit.clone());
        while let Some(hit) = next {
            let connection = &self.connections[hit.remote];
            let error = match self.restore_from(connection, &hit.record, lock) {
                Ok(staged) => {
                    connection.mark_used(&hit.path);
                    return Ok(Ok(staged));
                }
                Err(error) => error,
            };
            self.store.abort(key, lock)?;
            match error {
                RestoreError::Local(error) => return Err(error),
                RestoreError::Remote(error) => miss.reasons.push(connection.warn_once(error)),
            }
            next = self.find_from(hit.remote + 1, RecordQuery::Key(key), &mut miss);
        }
        Ok(Err(miss))
    }

    fn restore_from<'a>(
        &self,
        connection: &Connection,
        record: &Record,
        lock: &'a Lock,
    ) -> Result<Staged<'a>, RestoreError> {
        let label = record.entry.key.label();
        match self.download_and_unpack(connection, record, lock) {
            Ok(Ok((manifest, linked))) => {
                let entry = Entry {
                    root: self.store.root.clone(),
                    ..record.entry.clone()
                };
                self.store
                    .stage(&entry, &manifest, Some(&linked), lock)
                    .map_err(RestoreError::Local)
            }
            Ok(Err(FillError::Target(error))) => Err(RestoreError::Local(
                error.context(format_args!("cannot restore {label}")),
            )),
            Ok(Err(FillError::Source(cause))) => {
                if let Some(error) = archive::as_newer_format(&cause, &label) {
                    return Err(RestoreError::Remote(error));
                }
                connection.mark_damaged(&record.archive);
                let cause =
                    RemoteError::of_transfer(&cause).map_or_else(|| cause.to_string(), |error| error.to_string());
                let message = format!(
                    "the archive of {label} is damaged: {}",
                    cause.replace(char::is_control, " ")
                );
                Err(RestoreError::Remote(Error::other(message).help(REPAIR_HELP)))
            }
            Err(error) => Err(RestoreError::Remote(Error::other(error.to_string()))),
        }
    }

    /// The outer error is a failure of the remote. The inner one is a failure of this archive or of the local disk.
    fn download_and_unpack(
        &self,
        connection: &Connection,
        record: &Record,
        lock: &Lock,
    ) -> RemoteResult<Result<(Manifest, LinkedFiles), FillError>> {
        let mut was_cut_before = false;
        connection.read(|backend| {
            let Some(source) = backend.download(&record.archive)? else {
                return Ok(Err(FillError::Source(io::Error::other("it is missing"))));
            };
            let prefix = self.store.begin(&record.entry.key, lock).map_err(FillError::Target);
            let unpacked = prefix.and_then(|prefix| archive::unpack(source, record, &prefix, &self.store));
            if let Err(FillError::Source(cause)) = &unpacked
                && let Some(error) = RemoteError::of_transfer(cause)
            {
                // If a download is cut twice, the stored archive is probably short. The remote itself stays in use.
                if !(was_cut_before && matches!(error, RemoteError::Transient(..))) {
                    was_cut_before = true;
                    return Err(error);
                }
            }
            Ok(unpacked)
        })
    }
}

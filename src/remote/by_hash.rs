//! Finds a prefix on the remotes from a hash that the user typed, with no recipe.

use std::collections::BTreeSet;

use super::{Hit, Miss, Remotes, backend::RemoteError, lookup::RecordQuery, no_remote};
use crate::base::{
    digest::Digest,
    error::{Error, ErrorKind, Result},
};

/// A prefix's directory name ends with this many digits of its hash.
const MIN_DIGITS: usize = 16;
const ALL_DIGITS: usize = 64;

impl Remotes {
    /// Finds the trusted record of a hash, whichever release pushed it.
    ///
    /// `typed` has 16 to 64 digits, and may start with `/`. Fewer than 64 digits need a remote that can list its
    /// records. The hit goes to [`Self::restore`]. Its entry names the run-time dependencies, which [`Self::find`] looks
    /// up by their keys.
    pub fn find_by_hash(&self, typed: &str) -> Result<Hit> {
        let digits = parse_digits(typed)?;
        if self.is_empty() {
            return Err(no_remote());
        }
        let hash = match Digest::try_from(digits.clone()) {
            Ok(hash) => hash,
            Err(_) => self.complete_hash(&digits)?,
        };
        let mut miss = Miss::default();
        self.find_from(0, RecordQuery::Hash(&hash), &mut miss)
            .ok_or_else(|| not_found(&digits, miss))
    }

    /// The only hash on the remotes that starts with `digits`.
    fn complete_hash(&self, digits: &str) -> Result<Digest> {
        let mut matching = BTreeSet::new();
        let mut cannot_list = Vec::new();
        let mut miss = Miss::default();
        for connection in &self.connections {
            if let Err(reason) = self.check_usable(connection) {
                miss.reasons.push(reason);
                continue;
            }
            let address = &connection.address;
            match connection.read(|backend| backend.list_hashes()) {
                Ok(Some(hashes)) => {
                    matching.extend(hashes.into_iter().filter(|hash| hash.as_str().starts_with(digits)))
                }
                Ok(None) => cannot_list.push(format!("the remote {address} cannot list its hashes")),
                Err(RemoteError::Rejected(cause)) => {
                    cannot_list.push(format!("the remote {address} cannot list its hashes: {cause}"));
                }
                Err(cause) => miss.reasons.push(connection.warn_once(Error::other(cause.to_string()))),
            }
        }

        if matching.len() > 1 {
            let error = Error::usage(format!("the hash {digits} is ambiguous: several hashes start with it"));
            return Err(with_notes(error, matching.iter().map(Digest::to_string)).help("give more digits"));
        }
        if let Some(hash) = matching.pop_first() {
            return Ok(hash);
        }
        if cannot_list.is_empty() {
            return Err(not_found(digits, miss));
        }
        let error = Error::usage(format!("the hash {digits} is shortened, and cannot be completed"));
        Err(
            with_notes(error, cannot_list.into_iter().chain(miss.reasons)).help(format!(
                "give all {ALL_DIGITS} digits, which `stack list --json` and `stack install --json` print"
            )),
        )
    }
}

/// The digits of a typed hash, in lower case.
fn parse_digits(typed: &str) -> Result<String> {
    let typed = typed.trim();
    let digits = typed.strip_prefix('/').unwrap_or(typed);
    let help = format!("give {MIN_DIGITS} to {ALL_DIGITS} hexadecimal digits; a prefix's directory name ends with 16");
    if digits.len() > ALL_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::usage(format!("`{typed}` is not a hash")).help(help));
    }
    if digits.len() < MIN_DIGITS {
        return Err(Error::usage(format!("the hash `{typed}` is too short to look up on a remote")).help(help));
    }
    Ok(digits.to_ascii_lowercase())
}

fn not_found(digits: &str, miss: Miss) -> Error {
    if miss.reasons.is_empty() {
        return Error::new(ErrorKind::Refused, format!("no remote has the hash {digits}"))
            .help("check the hash and `--remote`, or run `stack cache push` on a machine that has the prefix");
    }
    with_notes(
        Error::new(ErrorKind::Refused, format!("no remote can restore the hash {digits}")),
        miss.reasons,
    )
}

fn with_notes(error: Error, notes: impl IntoIterator<Item = String>) -> Error {
    notes.into_iter().fold(error, |error, note| error.note(note))
}

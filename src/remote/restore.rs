//! Looks prefixes up on the remotes, and brings them into the store.

use std::io;

use super::{
    Connection, Remotes, archive,
    backend::{Fault, Slot},
    record::{FORMAT, Record, Signed, Unreadable},
};
use crate::{
    base::{
        digest::Digest,
        error::{Error, Result},
        files, limits,
        lock::Lock,
    },
    spec::Name,
    store::{Broken, Entry, Input, Key, Staged},
};

const MEND: &str = "`stack cache push` on a machine that has the prefix mends it";

/// A record that passed, and where it is.
#[derive(Clone, Debug)]
pub struct Hit {
    remote: usize,
    slot: Slot,
    record: Record,
}

impl Hit {
    pub fn entry(&self) -> &Entry {
        &self.record.entry
    }
}

/// Why remotes did not serve a prefix. One that simply lacks it adds nothing.
#[derive(Clone, Debug, Default)]
pub struct Miss {
    pub reasons: Vec<String>,
    /// This very hash was found, so no difference from other builds explains the miss.
    pub is_known: bool,
}

/// What a lookup asks for.
#[derive(Clone, Copy)]
pub(super) enum Query<'a> {
    Key(&'a Key),
    /// The name and the version are not known.
    Hash(&'a Digest),
}

impl<'a> Query<'a> {
    fn hash(self) -> &'a Digest {
        match self {
            Self::Key(key) => &key.hash,
            Self::Hash(hash) => hash,
        }
    }

    fn label(self) -> String {
        match self {
            Self::Key(key) => key.label(),
            Self::Hash(hash) => hash.handle(),
        }
    }

    fn matches(self, found: &Key) -> bool {
        match self {
            Self::Key(key) => found == key,
            Self::Hash(hash) => found.hash == *hash,
        }
    }
}

/// What a remote has for a prefix under this machine's root.
pub(super) enum Found {
    Nothing,
    Record(Box<Signed>),
    Unreadable(Unreadable),
    /// Only a prefix that is tied to another root, and why.
    Immovable(String),
}

impl Remotes {
    /// The first remote with a record that passes.
    pub fn find(&self, key: &Key) -> Result<Hit, Miss> {
        let mut miss = Miss::default();
        self.find_from(0, Query::Key(key), &mut miss).ok_or(miss)
    }

    pub(super) fn find_from(&self, first: usize, key: Query<'_>, miss: &mut Miss) -> Option<Hit> {
        self.connections.iter().enumerate().skip(first).find_map(|(remote, connection)| {
            let found =
                self.ask(connection, key, &mut miss.is_known).map_err(|reason| miss.reasons.push(reason)).ok()?;
            found.map(|(slot, record)| Hit { remote, slot, record })
        })
    }

    fn ask(
        &self,
        connection: &Connection,
        key: Query<'_>,
        is_known: &mut bool,
    ) -> Result<Option<(Slot, Record)>, String> {
        let (address, label) = (&connection.address, key.label());
        self.check_usable(connection)?;
        let (slot, found) =
            self.look(connection, key).map_err(|fault| connection.complain(Error::other(fault.to_string())))?;
        *is_known |= !matches!(found, Found::Nothing);
        let trouble = match found {
            Found::Nothing => return Ok(None),
            Found::Immovable(why) => return Err(format!("the remote {address} has it, but {why}")),
            Found::Unreadable(Unreadable::Newer(format)) => {
                Error::newer_format(format_args!("the record of {label}"), format, FORMAT)
            }
            Found::Unreadable(Unreadable::TooLarge) => {
                let limit = bytesize::ByteSize(limits::RECORD_BYTES);
                Error::other(format!("the record of {label} is larger than the limit of {limit}")).help(MEND)
            }
            Found::Unreadable(Unreadable::Garbage) => {
                Error::other(format!("the record of {label} is damaged")).help(MEND)
            }
            Found::Record(signed) => match self.options.trust.refuses(&signed, address.is_network()) {
                None => return Ok(Some((slot, signed.record))),
                Some(why) => Error::other(format!("the record of {label} is refused: {why}"))
                    .help("push it again with a trusted STACK_SIGNING_KEY, or add its key to STACK_TRUSTED_KEYS"),
            },
        };
        Err(connection.complain(trouble))
    }

    /// Fails with the reason if this run may not restore from the remote.
    pub(super) fn check_usable(&self, connection: &Connection) -> Result<(), String> {
        let address = &connection.address;
        if self.options.offline && address.is_network() {
            return Err(format!("`--offline` leaves out the remote {address}"));
        }
        match self.options.trust.bars(address.is_network()) {
            Some(error) => Err(connection.complain(error)),
            None => Ok(()),
        }
    }

    /// The slot that serves this machine's root, and what is in it.
    pub(super) fn look(&self, connection: &Connection, key: Query<'_>) -> Result<(Slot, Found), Fault> {
        let read = |slot: Slot| {
            let found = match connection.read(|backend| backend.read(&slot))?.as_deref().map(Signed::parse) {
                None => Found::Nothing,
                Some(Err(unreadable)) => Found::Unreadable(unreadable),
                // A true record in another's place would be a wrong hit.
                Some(Ok(signed)) if !key.matches(&signed.record.entry.key) => Found::Unreadable(Unreadable::Garbage),
                Some(Ok(signed)) => match signed.record.entry.tie_elsewhere(&self.store.root) {
                    Some(why) => Found::Immovable(why),
                    None => Found::Record(Box::new(signed)),
                },
            };
            Ok((slot, found))
        };
        match read(Slot::of(key.hash()))? {
            (_, Found::Immovable(why)) => match read(Slot::under_root(key.hash(), &self.store.root))? {
                (slot, Found::Nothing) => Ok((slot, Found::Immovable(why))),
                other => Ok(other),
            },
            other => Ok(other),
        }
    }

    /// Stages a prefix from the remote of `hit`, or else from a later one. An error is this machine's own.
    pub fn restore<'a>(&self, hit: &Hit, held: &'a Lock) -> Result<Result<Staged<'a>, Miss>> {
        let key = &hit.record.entry.key;
        let (mut next, mut miss) = (Some(hit.clone()), Miss { reasons: Vec::new(), is_known: true });
        while let Some(hit) = next {
            let connection = &self.connections[hit.remote];
            let outcome = self.bring(connection, &hit.record, held);
            if !matches!(outcome, Ok(Ok(_))) {
                files::remove(&self.store.prefix(key))?;
            }
            match outcome? {
                Ok(staged) => {
                    mark_used(connection, &hit.slot);
                    return Ok(Ok(staged));
                }
                Err(trouble) => miss.reasons.push(connection.complain(trouble)),
            }
            next = self.find_from(hit.remote + 1, Query::Key(key), &mut miss);
        }
        Ok(Err(miss))
    }

    fn bring<'a>(&self, connection: &Connection, record: &Record, held: &'a Lock) -> Result<Result<Staged<'a>, Error>> {
        let key = &record.entry.key;
        let mut is_retry = false;
        let unpacked = connection.read(|backend| {
            let Some(source) = backend.download(&record.archive)? else {
                return Ok(Err(Broken::Source(io::Error::other("it is missing"))));
            };
            let prefix = self.store.begin(key, held).map_err(Broken::Target);
            let unpacked = prefix.and_then(|prefix| archive::unpack(source, record, &prefix, &self.store.root));
            match unpacked.as_ref().err().and_then(transfer_fault) {
                // One that breaks off twice says more about this archive than about the remote.
                Some(Fault::Transient(_)) if std::mem::replace(&mut is_retry, true) => Ok(unpacked),
                Some(fault) => Err(fault),
                None => Ok(unpacked),
            }
        });
        match unpacked {
            Ok(Ok(manifest)) => {
                let entry = Entry { root: self.store.root.clone(), ..record.entry.clone() };
                self.store.stage(&entry, &manifest, held).map(Ok)
            }
            Ok(Err(Broken::Target(error))) => Err(error.context(format_args!("cannot restore {}", key.label()))),
            Ok(Err(Broken::Source(cause))) => {
                connection.note_damaged(&record.archive);
                let cause = cause.to_string().replace(char::is_control, " ");
                Ok(Err(Error::other(format!("the archive of {} is damaged: {cause}", key.label())).help(MEND)))
            }
            Err(fault) => Ok(Err(Error::other(fault.to_string()))),
        }
    }

    /// What each remote was last given of a package, and last of the kind that has `inputs`, to explain a miss.
    pub fn latest(&self, name: &Name, inputs: &[Input]) -> Vec<Entry> {
        let slots = Slot::pointers(name, inputs);
        let entries = slots.iter().flat_map(|slot| self.entries_in(slot));
        entries.filter(|entry| entry.key.name == *name).collect()
    }

    /// The record of a hash, to explain a miss.
    pub fn entry(&self, hash: &Digest) -> Option<Entry> {
        self.entries_in(&Slot::of(hash)).find(|entry| entry.key.hash == *hash)
    }

    /// What each remote has in a slot. Trouble is passed over.
    fn entries_in(&self, slot: &Slot) -> impl Iterator<Item = Entry> {
        self.connections.iter().filter_map(move |connection| {
            let (is_network, trust) = (connection.address.is_network(), &self.options.trust);
            if (self.options.offline && is_network) || trust.bars(is_network).is_some() {
                return None;
            }
            let signed = Signed::parse(&connection.read(|backend| backend.read(slot)).ok()??).ok()?;
            trust.refuses(&signed, is_network).is_none().then_some(signed.record.entry)
        })
    }
}

pub(super) fn mark_used(connection: &Connection, slot: &Slot) {
    let _ = connection.read(|backend| {
        backend.mark_used(slot);
        Ok(())
    });
}

fn transfer_fault(broken: &Broken) -> Option<Fault> {
    match broken {
        Broken::Source(cause) => cause.get_ref()?.downcast_ref().cloned(),
        Broken::Target(_) => None,
    }
}

//! Keeps a build from writing outside its own directories, and a portable build from reading the host, with Landlock.

use std::{io, path::PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
};

/// Landlock's first version forbids every move between directories, and builds need such moves. So the sandbox
/// needs the second version.
pub fn is_available() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset
        .handle_access(AccessFs::from_write(ABI::V2))
        .and_then(Ruleset::create)
        .is_ok()
}

/// Whether Landlock can deny both reading and TCP connections, as it can from Linux 6.7.
pub fn can_hide_host() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset
        .handle_access(AccessFs::from_all(ABI::V3))
        .and_then(|ruleset| ruleset.handle_access(AccessNet::ConnectTcp))
        .and_then(Ruleset::create)
        .is_ok()
}

/// From now on, this thread and its children can write only under `writable`. If `readable` is given, they can read and
/// run only what is under those paths or `writable`. If `offline` is set, they cannot open TCP connections either, on
/// Linux 6.7 and later.
pub(super) fn enter(writable: &[PathBuf], readable: Option<&[PathBuf]>, offline: bool) -> io::Result<()> {
    if !is_available() {
        return Ok(());
    }
    let access = if readable.is_some() {
        AccessFs::from_all(ABI::V3)
    } else {
        AccessFs::from_write(ABI::V3)
    };
    let restrict = || -> Result<_, RulesetError> {
        let mut ruleset = Ruleset::default().handle_access(access)?;
        if offline {
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        ruleset
            .create()?
            .add_rules(landlock::path_beneath_rules(writable, access))?
            .add_rules(landlock::path_beneath_rules(
                readable.unwrap_or_default(),
                AccessFs::from_read(ABI::V3),
            ))?
            .restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}

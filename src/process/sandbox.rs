//! Keeps a build from writing outside its own directories, with Landlock.

use std::{io, path::PathBuf};

use landlock::{
    ABI, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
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

/// From now on, this thread and its children can write only under `writable`. If `offline` is set, they cannot open
/// TCP connections either, on Linux 6.7 and later.
pub(super) fn enter(writable: &[PathBuf], offline: bool) -> io::Result<()> {
    if !is_available() {
        return Ok(());
    }
    let access = AccessFs::from_write(ABI::V3);
    let restrict = || -> Result<_, RulesetError> {
        let ruleset = Ruleset::default().handle_access(access)?;
        let ruleset = if offline {
            ruleset.handle_access(AccessNet::ConnectTcp)?
        } else {
            ruleset
        };
        ruleset
            .create()?
            .add_rules(landlock::path_beneath_rules(writable, access))?
            .restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}

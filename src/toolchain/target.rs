//! The CPU to build for, and the flags that say so.

use archspec::{
    cpu::Microarchitecture,
    schema::{CompilerSet, MicroarchitecturesSchema},
};

use super::Toolchain;
use crate::{
    base::{
        digest::Digest,
        error::{Error, ErrorKind, Result},
    },
    spec::{BuildSetting, BuildSettings, VersionReq},
};

#[derive(Clone, Debug)]
pub struct Target {
    /// `native` has already been replaced by a CPU's name.
    pub name: String,
    /// The generic CPU needs no flags.
    pub flags: String,
}

impl Target {
    pub fn new(settings: &BuildSettings, toolchain: Option<&Toolchain>) -> Result<Self> {
        let generic = Self {
            name: std::env::consts::ARCH.to_owned(),
            flags: String::new(),
        };
        let Some((asked, span)) = settings.values.get(&BuildSetting::Target) else {
            return Ok(generic);
        };
        let name = if asked == "native" { host_name()? } else { asked.clone() };
        if name == generic.name {
            return Ok(generic);
        }
        let known = Microarchitecture::known_targets();
        let family = known[&host_name()?].family().name();
        let mut choices: Vec<&str> = known
            .values()
            .filter(|cpu| cpu.family().name() == family)
            .map(|cpu| cpu.name())
            .collect();
        choices.sort_unstable();
        if !choices.contains(&name.as_str()) {
            return Err(Error::usage(format!("`{name}` is not a CPU of the {family} family"))
                .at(span)
                .suggest(&name, &choices)
                .help(format!("the targets are native, {}", choices.join(", "))));
        }
        let flags = toolchain
            .map(|toolchain| flags_for(&name, toolchain).map_err(|error| error.at(span)))
            .transpose()?;
        Ok(Self {
            name,
            flags: flags.unwrap_or_default(),
        })
    }
}

fn flags_for(name: &str, toolchain: &Toolchain) -> Result<String> {
    let table = MicroarchitecturesSchema::schema().microarchitectures[name]
        .compilers
        .as_ref();
    let entries = match table
        .zip(toolchain.family.archspec.as_ref())
        .and_then(|(table, family)| table.get(family))
    {
        Some(CompilerSet::Several(entries)) => entries.as_slice(),
        Some(CompilerSet::Single(entry)) => std::slice::from_ref(entry),
        None => &[],
    };
    let fits = |versions: &str| {
        versions
            .parse::<VersionReq>()
            .is_ok_and(|range| range.contains(&toolchain.version))
    };
    let entry = entries.iter().find(|entry| fits(&entry.versions)).ok_or_else(|| {
        Error::new(
            ErrorKind::NoSolution,
            format!("{} cannot build for `{name}`", toolchain.label()),
        )
        .help("choose an older target, or a newer compiler with `%`")
    })?;
    Ok(entry.flags.replace("{name}", entry.name.as_deref().unwrap_or(name)))
}

fn host_name() -> Result<String> {
    let host = archspec::cpu::host()
        .ok()
        .filter(|host| Microarchitecture::known_targets().contains_key(host.name()));
    host.map(|host| host.name().to_owned())
        .ok_or_else(|| Error::other("this CPU is of no known kind").help("leave `target=` out"))
}

/// What `-march=native` means here. CPUs of one name differ in their features, so those count too.
pub fn host_cpu() -> Result<String> {
    let info = fs_err::read_to_string("/proc/cpuinfo")?;
    let features = info
        .lines()
        .find(|line| line.starts_with("flags") || line.starts_with("Features"));
    Ok(format!("{} {}", host_name()?, Digest::of(features.unwrap_or_default())))
}

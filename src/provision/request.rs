//! What is asked of one group, and the order in which versions are tried.

use std::{collections::BTreeSet, fmt};

use crate::{
    channel::{Group, Platform, comparable},
    spec::{Name, Version, VersionReq},
};

/// A limit on the version of a package.
#[derive(Clone, Debug)]
pub struct Bound {
    pub versions: VersionReq,
    /// Whether `versions` are the ones that do not work.
    pub excludes: bool,
    /// Who sets it, in the user's terms: `ucx@1.13.1`, or `the request`.
    pub by: String,
}

impl Bound {
    pub fn requiring(versions: VersionReq, by: impl Into<String>) -> Self {
        Self {
            versions,
            excludes: false,
            by: by.into(),
        }
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.versions.contains(version) != self.excludes
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.excludes { "does not work with" } else { "needs" };
        write!(f, "{} {verb} @{}", self.by, self.versions)
    }
}

/// One package that a group must have.
#[derive(Clone, Debug)]
pub(super) struct PackageRequest {
    /// A conda spec, which may contain `{platform}`.
    pub spec: String,
    /// Its name in messages, such as `gcc` for `gcc_impl_linux-64`.
    pub label: String,
    /// The series that is tried first.
    pub default: Option<Version>,
    pub bounds: Vec<Bound>,
    /// For a tool, one of those who need it.
    pub tool_of: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct GroupRequest {
    pub name: Name,
    pub packages: Vec<PackageRequest>,
}

impl PackageRequest {
    pub fn any_version(spec: &str) -> Self {
        Self {
            spec: spec.to_owned(),
            label: spec.to_owned(),
            default: None,
            bounds: Vec::new(),
            tool_of: None,
        }
    }

    pub fn name(&self, platform: Platform) -> String {
        platform.fill(self.spec.split(' ').next().unwrap_or_default())
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.bounds.iter().all(|bound| bound.allows(version))
    }

    /// Sorts the allowed versions into series, in the order in which they are tried.
    ///
    /// A series has as many numbers as the default. The default comes first, then the newer series and then the older
    /// ones, each with the nearest first: the closer a version is to the tested one, the more likely it works. With no
    /// default there is one series, and the solver takes the newest version that fits.
    pub fn series<'a>(&self, available: &'a BTreeSet<String>) -> Vec<Vec<&'a str>> {
        let mut versions: Vec<(Version, &str)> =
            available.iter().map(|text| (comparable(text), text.as_str())).collect();
        versions.retain(|(version, _)| self.allows(version));
        if versions.iter().any(|(version, _)| !version.is_prerelease()) {
            versions.retain(|(version, _)| !version.is_prerelease());
        }
        versions.sort();
        let numbers = self
            .default
            .as_ref()
            .map_or(0, |default| default.as_str().split('.').count());
        let in_one_series = |(first, _): &(Version, &str), (second, _): &(Version, &str)| {
            first
                .as_str()
                .split('.')
                .take(numbers)
                .eq(second.as_str().split('.').take(numbers))
        };
        let is_older =
            |series: &&[(Version, &str)]| self.default.as_ref().is_some_and(|default| series[0].0 < *default);
        let (older, newer): (Vec<_>, Vec<_>) = versions.chunk_by(in_one_series).partition(is_older);
        let ordered = newer.into_iter().chain(older.into_iter().rev());
        ordered
            .map(|series| series.iter().map(|(_, text)| *text).collect())
            .collect()
    }

    /// The conda spec for any of `versions`.
    pub fn spec_for(&self, platform: Platform, versions: &[&str]) -> String {
        let choices: Vec<String> = versions.iter().map(|version| format!("=={version}")).collect();
        format!("{} {}", self.name(platform), choices.join("|"))
    }
}

impl GroupRequest {
    pub fn names(&self, platform: Platform) -> Vec<String> {
        self.packages.iter().map(|package| package.name(platform)).collect()
    }

    /// Whether a group that was solved earlier is within every bound.
    ///
    /// It need not have each package, since a later release may add one to a tool's group, and a lock must stay valid.
    pub fn allows(&self, group: &Group, platform: Platform, glibc: &Version) -> bool {
        let is_met = |package: &PackageRequest| {
            let file = group.file_of(&package.name(platform));
            package.bounds.is_empty() || file.is_some_and(|file| package.allows(&file.version()))
        };
        group.glibc == *glibc && self.packages.iter().all(is_met)
    }

    /// As [`Self::allows`], for a group whose packages the user chooses.
    pub fn is_met_by(&self, group: &Group, platform: Platform, glibc: &Version) -> bool {
        group.packages == self.names(platform) && self.allows(group, platform, glibc)
    }
}

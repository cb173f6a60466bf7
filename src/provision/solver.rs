//! Gives each group its files. A group that was solved earlier is kept for as long as it fits.

use std::{cell::Cell, collections::BTreeSet};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Needs, Provisioner,
    request::{GroupRequest, PackageRequest},
};
use crate::{
    base::{
        digest::Digest,
        error::{Error, ErrorKind, Result},
    },
    channel::{CHANNEL_NAME, Group, Groups, Platform, SolveOutcome, SolveTask, SolvedPackage, comparable},
    spec::{Version, VersionReq},
};

/// How many lines of the solver's explanation, and how many versions, an error shows.
const SHOWN_LINES: usize = 12;
const SHOWN_VERSIONS: usize = 12;

/// The kernel of the systems that have glibc 2.28. Few packages ask for a version of it.
const OLDEST_KERNEL: &str = "4.18";

/// When the channel's index is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IndexUse {
    /// A group that does not fit is an error of the kind [`ErrorKind::Refused`].
    Never,
    /// As `Never`, but the answers of earlier commands are used.
    OnlyRemembered,
    /// It is read for a question that was not asked before, or if the earlier answers give no solution.
    IfNeeded,
    Always,
}

/// One attempt to solve the needs of one platform.
pub(super) struct GroupSolver<'a> {
    provisioner: &'a Provisioner,
    pub needs: &'a Needs<'a>,
    pub platform: Platform,
    pub kept: &'a Groups,
    /// The files of a related solution, such as another lane's.
    preferred: &'a Groups,
    index_use: IndexUse,
    has_used_old_answer: Cell<bool>,
}

/// What a solve must respect, beside its own specs.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    pub constraints: Vec<String>,
    pub virtual_packages: Vec<(String, String)>,
}

impl Provisioner {
    /// Returns exactly the groups of `needs`. Those of `kept` stay if they fit, and where a group is solved, the files
    /// of `preferred` are taken if they fit. If there is no solution, the error's kind is [`ErrorKind::NoSolution`].
    pub fn solve(
        &self,
        needs: &Needs<'_>,
        platform: Platform,
        [kept, preferred]: [&Groups; 2],
        index_use: IndexUse,
    ) -> Result<Groups> {
        let solver = GroupSolver {
            provisioner: self,
            needs,
            platform,
            kept,
            preferred,
            index_use,
            has_used_old_answer: Cell::new(false),
        };
        match solver.all_groups() {
            Err(error)
                if error.kind == ErrorKind::NoSolution
                    && solver.has_used_old_answer.get()
                    && self.channel.is_reachable() =>
            {
                match self.solve(needs, platform, [kept, preferred], IndexUse::Always) {
                    // If the channel cannot be reached, the earlier answers are the best that is known.
                    Err(unreachable) if unreachable.kind == ErrorKind::Source => {
                        Err(error.note(unreachable.to_string()))
                    }
                    result => result,
                }
            }
            result => result,
        }
    }
}

impl GroupSolver<'_> {
    fn all_groups(&self) -> Result<Groups> {
        let mut groups = self.compiler_and_toolkits()?;
        for request in self.needs.libraries.values() {
            let group = self.library_group(request, &groups)?;
            groups.insert(request.name.clone(), group);
        }
        for request in self.needs.tools.values() {
            let kept = self.kept.get(&request.name);
            let group = match kept.filter(|group| request.allows(group, self.platform, &self.needs.glibc)) {
                Some(group) => group.clone(),
                None => self.solve_group(request, &[Surroundings::default()])?,
            };
            if groups.insert(request.name.clone(), group).is_some() {
                return Err(Error::usage(format!(
                    "`{}` is a tool, and also a compiler or a package that is downloaded",
                    request.name
                ))
                .help("remove it from `tools`"));
            }
        }
        Ok(groups)
    }

    /// Libraries must run with the compiler's runtime, and must be made for the graph's toolkit.
    fn library_group(&self, request: &GroupRequest, toolchain: &Groups) -> Result<Group> {
        let mut required = Vec::new();
        if let Some(family) = self.needs.compiler_family() {
            let runtime = &toolchain[&super::runtime_group(family)?];
            required.extend(
                runtime
                    .files
                    .iter()
                    .map(|file| (file.name().to_owned(), file.conda_version().to_owned())),
            );
        }
        // Where the graph does not fix a toolkit's version, a build for the default version is only the first choice.
        let (mut first_choice, mut second_choice) = (Surroundings::default(), Surroundings::default());
        for device in self.needs.families.devices() {
            let Some(download) = &device.download else { continue };
            let downloaded = toolchain.get(&device.package).map(Group::version);
            let other = self.needs.other_toolkits.get(&device.package);
            let known = downloaded.as_ref().or(other.and_then(Option::as_ref));
            let series: Vec<&str> = known.unwrap_or(&download.default).as_str().split('.').take(2).collect();
            let (package, series) = (download.version_package.clone(), series.join("."));
            let driver = (download.driver.clone(), series.clone());
            // Packages are made for a GPU only if the solver sees a driver.
            if downloaded.is_some() || other.is_some() {
                first_choice.virtual_packages.push(driver.clone());
            }
            second_choice.virtual_packages.push(driver);
            if known.is_some() {
                required.push((package, series));
            } else {
                first_choice.constraints.push(format!("{package} {series}.*"));
            }
        }
        let meets_required = |group: &Group| {
            required.iter().all(|(package, series)| {
                let wanted = VersionReq::series(comparable(series));
                group
                    .file_of(package)
                    .is_none_or(|file| wanted.contains(&file.version()))
            })
        };
        if let Some(group) = self.kept.get(&request.name)
            && request.is_met_by(group, self.platform, &self.needs.glibc)
            && meets_required(group)
        {
            return Ok(group.clone());
        }
        for choice in [&mut first_choice, &mut second_choice] {
            choice
                .constraints
                .extend(required.iter().map(|(package, series)| format!("{package} {series}.*")));
        }
        self.solve_group(request, &[first_choice, second_choice])
    }

    /// Tries each of `choices` with the first series of every package, and then with all allowed versions.
    fn solve_group(&self, request: &GroupRequest, choices: &[Surroundings]) -> Result<Group> {
        let (mut first_series, mut all_allowed) = (Vec::new(), Vec::new());
        for package in &request.packages {
            if package.default.is_none() && package.bounds.is_empty() {
                first_series.push(self.platform.fill(&package.spec));
                all_allowed.push(self.platform.fill(&package.spec));
            } else {
                let series = self.allowed_series(package)?;
                first_series.push(series[0].spec.clone());
                let versions: Vec<&str> = series
                    .iter()
                    .flat_map(|series| &series.versions)
                    .map(String::as_str)
                    .collect();
                all_allowed.push(package.spec_for(self.platform, &versions));
            }
        }
        let mut explanation = String::new();
        for surroundings in choices {
            for specs in [&first_series, &all_allowed] {
                match self.solve(request, specs.clone(), surroundings)? {
                    SolveOutcome::Solved(solution) => return Ok(self.group(request.names(self.platform), &solution)),
                    SolveOutcome::Unsolvable(why) => explanation = why,
                }
            }
        }
        for package in &request.packages {
            self.allowed_series(package)?;
        }
        let labels: Vec<&str> = request.packages.iter().map(|package| package.label.as_str()).collect();
        let error = self.no_solution(&format!("has no builds of {} that fit", labels.join(", ")));
        Err(explained(error, &explanation).help("allow other versions, or raise `glibc` under `[toolchain]`"))
    }

    /// The series of a package that its bounds allow, in the order to try. There is at least one.
    pub fn allowed_series(&self, package: &PackageRequest) -> Result<Vec<Series>> {
        let name = package.name(self.platform);
        let available: BTreeSet<String> = self.ask(&(self.platform, &name), || {
            self.provisioner.channel.versions(self.platform, &name)
        })?;
        if available.is_empty() {
            let error = self.no_solution(&format!("has no package `{name}`"));
            return Err(match &package.tool_of {
                Some(user) => error
                    .note(format!("{user} needs it as a tool"))
                    .help("in `tools`, name the package that contains the program")
                    .help("the compiler's programs and those of coreutils need no entry there"),
                None => error.help("check the name"),
            });
        }
        let series = |versions: Vec<&str>| Series {
            spec: package.spec_for(self.platform, &versions),
            newest: comparable(versions.last().expect("a series has a version")),
            versions: versions.into_iter().map(str::to_owned).collect(),
        };
        let allowed: Vec<Series> = package.series(&available).into_iter().map(series).collect();
        if !allowed.is_empty() {
            return Ok(allowed);
        }
        let mut known: Vec<Version> = available.iter().map(|text| comparable(text)).collect();
        known.sort();
        let newest = known[known.len().saturating_sub(SHOWN_VERSIONS)..]
            .iter()
            .map(Version::as_str);
        let error = self.no_solution(&format!("has no {} that fits", package.label));
        Err(package
            .bounds
            .iter()
            .fold(error, |error, bound| error.note(bound.to_string()))
            .help(format!(
                "its newest versions are {}",
                newest.collect::<Vec<_>>().join(", ")
            )))
    }

    pub fn solve(
        &self,
        request: &GroupRequest,
        specs: Vec<String>,
        surroundings: &Surroundings,
    ) -> Result<SolveOutcome> {
        let earlier = [self.kept, self.preferred]
            .into_iter()
            .find_map(|groups| groups.get(&request.name));
        let preferred: Vec<Digest> = earlier
            .into_iter()
            .flat_map(|group| &group.files)
            .map(|file| file.sha256.clone())
            .collect();
        let of_linux = [
            ("__unix", "0"),
            ("__linux", OLDEST_KERNEL),
            ("__glibc", self.needs.glibc.as_str()),
        ];
        let of_linux = of_linux.map(|(name, version)| (name.to_owned(), version.to_owned()));
        let task = SolveTask {
            platform: self.platform,
            specs,
            constraints: surroundings.constraints.clone(),
            virtual_packages: [&of_linux[..], &surroundings.virtual_packages].concat(),
            preferred,
        };
        self.ask(&task, || self.provisioner.channel.solve(&task))
    }

    fn ask<T: Serialize + DeserializeOwned>(
        &self,
        question: &impl Serialize,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (answers, channel) = (&self.provisioner.answers, &self.provisioner.channel);
        // A mirror may have only a part of the channel, so its answers are not taken for another's.
        let to_this_channel = &(channel.label(), question);
        if matches!(self.index_use, IndexUse::OnlyRemembered | IndexUse::IfNeeded)
            && let Some(answer) = answers.get(to_this_channel)
        {
            self.has_used_old_answer.set(self.index_use == IndexUse::IfNeeded);
            return Ok(answer);
        }
        if matches!(self.index_use, IndexUse::Never | IndexUse::OnlyRemembered) {
            return Err(Error::new(ErrorKind::Refused, "the channel would have to be asked"));
        }
        match ask() {
            Ok(answer) => {
                answers.put(to_this_channel, &answer);
                answers.put(question, &answer);
                Ok(answer)
            }
            // What is installed must stay usable without a channel, so the last answer of any channel is taken then.
            Err(error) if error.kind == ErrorKind::Source && self.index_use == IndexUse::IfNeeded => {
                answers.get(question).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    /// The group of `packages` and of all that they need, out of a solution that may have more.
    pub fn group(&self, packages: Vec<String>, solution: &[SolvedPackage]) -> Group {
        let (mut pending, mut files) = (packages.iter().collect::<Vec<_>>(), BTreeSet::new());
        while let Some(name) = pending.pop() {
            if let Some(package) = solution.iter().find(|package| package.file.name() == name)
                && files.insert(package.file.clone())
            {
                pending.extend(&package.depends);
            }
        }
        Group {
            glibc: self.needs.glibc.clone(),
            packages,
            files: files.into_iter().collect(),
        }
    }

    pub fn no_solution(&self, what: &str) -> Error {
        Error::new(
            ErrorKind::NoSolution,
            format!("{CHANNEL_NAME} ({}) {what}", self.platform),
        )
    }
}

/// Some versions of a package that count as one choice, such as all of GCC 13.
pub(super) struct Series {
    /// The conda spec for any of them.
    pub spec: String,
    pub newest: Version,
    versions: Vec<String>,
}

impl Series {
    pub fn contains(&self, version: &Version) -> bool {
        self.versions.iter().any(|own| comparable(own) == *version)
    }
}

/// Adds the start of the solver's explanation.
pub(super) fn explained(error: Error, explanation: &str) -> Error {
    explanation.lines().take(SHOWN_LINES).fold(error, Error::note)
}

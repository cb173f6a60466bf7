//! Chooses the compiler and the toolkits together, since a toolkit supports only some compilers.
//!
//! The compiler is solved alone, and each toolkit is then solved beside exactly those files. So adding a toolkit never
//! changes the compiler in silence: either its files stay, or the next compiler in the order of choice is tried.

use std::iter;

use super::{
    request::GroupRequest,
    runtime_group,
    solver::{GroupSolver, Surroundings, explained},
};
use crate::{
    base::error::{Error, ErrorKind, Result},
    channel::{Group, Groups, PackageFile, SolveOutcome},
    resolve::BY_THE_REQUEST,
    spec::Version,
    toolchain::{DeviceFamily, HostFamily},
};

/// The outer error ends the solve. The inner one is the reason why one choice does not work.
type Attempt<T> = Result<Result<T, String>>;

/// The compiler that a toolkit must work with.
#[derive(Clone, Copy)]
struct ChosenCompiler<'a> {
    family: &'a str,
    version: &'a Version,
    /// It is `None` for the machine's own compiler.
    group: Option<&'a Group>,
}

impl GroupSolver<'_> {
    pub(super) fn compiler_and_toolkits(&self) -> Result<Groups> {
        let compiler = self
            .needs
            .compiler
            .as_ref()
            .map(|(family, request)| (&**family, request));
        self.choose(compiler, &self.needs.toolkits)?
            .map_err(|why| self.no_pair(&why))
    }

    fn choose(
        &self,
        compiler: Option<(&HostFamily, &GroupRequest)>,
        toolkits: &[(&DeviceFamily, GroupRequest)],
    ) -> Attempt<Groups> {
        let Some((family, request)) = compiler else {
            let host = self
                .needs
                .host_compiler
                .as_ref()
                .map(|(family, version)| ChosenCompiler {
                    family,
                    version,
                    group: None,
                });
            return self.add_toolkits(Groups::new(), host, toolkits);
        };
        let with_toolkits = |groups: Groups| {
            let group = groups[&request.name].clone();
            let chosen = ChosenCompiler {
                family: &family.name,
                version: &group.version(),
                group: Some(&group),
            };
            self.add_toolkits(groups, Some(chosen), toolkits)
        };
        let mut first_reason = None;
        if let Some(kept) = self.kept_compiler(family, request)? {
            match with_toolkits(kept)? {
                Ok(groups) => return Ok(Ok(groups)),
                Err(why) => first_reason = Some(why),
            }
        }
        for series in self.allowed_series(&request.packages[0])? {
            let attempt = match self.solve_compiler(family, request, series.spec)? {
                Ok(groups) => with_toolkits(groups)?,
                failed => failed,
            };
            match attempt {
                Ok(groups) => return Ok(Ok(groups)),
                Err(why) => drop(first_reason.get_or_insert(why)),
            }
        }
        Ok(Err(first_reason.unwrap_or_default()))
    }

    fn kept_compiler(&self, family: &HostFamily, request: &GroupRequest) -> Result<Option<Groups>> {
        let runtime = runtime_group(family)?;
        Ok(match (self.kept.get(&request.name), self.kept.get(&runtime)) {
            (Some(compiler), Some(of_runtime)) if request.allows(compiler, self.platform, &self.needs.glibc) => {
                Some([(request.name.clone(), compiler.clone()), (runtime, of_runtime.clone())].into())
            }
            _ => None,
        })
    }

    /// Returns the groups of the compiler and of its runtime.
    fn solve_compiler(&self, family: &HostFamily, request: &GroupRequest, version_spec: String) -> Attempt<Groups> {
        let solution = match self.solve(request, self.specs(request, version_spec), &Surroundings::default())? {
            SolveOutcome::Solved(solution) => solution,
            SolveOutcome::Unsolvable(why) => return Ok(Err(why)),
        };
        let listed = family.download.iter().flat_map(|download| &download.runtime);
        // Older compilers have the same libraries in packages whose names end in `-ng`.
        let names = listed.flat_map(|name| [name.clone(), format!("{name}-ng")]);
        let runtime: Vec<String> = names
            .filter(|name| solution.iter().any(|package| package.file.name() == name))
            .collect();
        if runtime.is_empty() {
            return Ok(Err(format!(
                "{} needs none of the packages that its family lists under `runtime`",
                family.name
            )));
        }
        Ok(Ok([
            (
                request.name.clone(),
                self.group(request.names(self.platform), &solution),
            ),
            (runtime_group(family)?, self.group(runtime, &solution)),
        ]
        .into()))
    }

    /// The specs of a group, with `version_spec` for its first package.
    fn specs(&self, request: &GroupRequest, version_spec: String) -> Vec<String> {
        let versions = version_spec.split_once(' ').unwrap_or_default().1.to_owned();
        let others = request.packages[1..]
            .iter()
            .map(|package| self.platform.fill(&package.spec).replace("{versions}", &versions));
        iter::once(version_spec).chain(others).collect()
    }

    fn add_toolkits(
        &self,
        mut groups: Groups,
        compiler: Option<ChosenCompiler<'_>>,
        toolkits: &[(&DeviceFamily, GroupRequest)],
    ) -> Attempt<Groups> {
        let is_compiler_kept = groups.iter().all(|(name, group)| self.kept.get(name) == Some(group));
        for (device, request) in toolkits {
            match self.toolkit(device, request, compiler, is_compiler_kept)? {
                Ok(group) => drop(groups.insert(request.name.clone(), group)),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(groups))
    }

    fn toolkit(
        &self,
        device: &DeviceFamily,
        request: &GroupRequest,
        compiler: Option<ChosenCompiler<'_>>,
        is_compiler_kept: bool,
    ) -> Attempt<Group> {
        let refusal = |toolkit: &Version| {
            let ChosenCompiler { family, version, .. } = compiler?;
            let taken = device
                .hosts_of(toolkit, family)
                .filter(|taken| !taken.contains(version))?;
            Some(format!(
                "the {} of {}@{toolkit} takes {family}@{taken}",
                device.name, device.package
            ))
        };
        let kept = self.kept.get(&request.name);
        if let Some(group) = kept
            && is_compiler_kept
            && request.is_met_by(group, self.platform, &self.needs.glibc)
            && refusal(&group.version()).is_none()
        {
            return Ok(Ok(group.clone()));
        }
        let mut choices = self.allowed_series(&request.packages[0])?;
        choices.sort_by_key(|series| kept.is_none_or(|group| !series.contains(&group.version())));
        let compiler_files = compiler
            .and_then(|compiler| compiler.group)
            .into_iter()
            .flat_map(|group| &group.files);
        let compiler_specs: Vec<String> = compiler_files.map(PackageFile::exact_spec).collect();
        let mut first_reason = None;
        for series in choices {
            let why = match refusal(&series.newest) {
                Some(why) => why,
                None => {
                    let specs = [self.specs(request, series.spec), compiler_specs.clone()].concat();
                    match self.solve(request, specs, &Surroundings::default())? {
                        SolveOutcome::Solved(solution) => {
                            return Ok(Ok(self.group(request.names(self.platform), &solution)));
                        }
                        SolveOutcome::Unsolvable(why) => why,
                    }
                }
            };
            first_reason.get_or_insert(why);
        }
        Ok(Err(first_reason.unwrap_or_default()))
    }

    /// The error if no choice works. It names pairs that do, which it finds by dropping the bounds of one side.
    fn no_pair(&self, why: &str) -> Error {
        let compiler = self
            .needs
            .compiler
            .as_ref()
            .map(|(family, request)| (&**family, request));
        let toolkits = &self.needs.toolkits;
        let requests = compiler
            .map(|(_, request)| request)
            .into_iter()
            .chain(toolkits.iter().map(|(_, request)| request));
        let mut labels: Vec<String> = requests.clone().map(describe).collect();
        labels.extend(
            self.needs
                .host_compiler
                .iter()
                .map(|(family, version)| format!("{family}@{version}")),
        );
        let mut error = match labels.as_slice() {
            [only] => self.no_solution(&format!("has no build of {only} that fits")),
            _ => Error::new(
                ErrorKind::NoSolution,
                format!("{} do not work together", labels.join(" and ")),
            ),
        };
        for package in requests.map(|request| &request.packages[0]) {
            for bound in &package.bounds {
                error = error.note(format!("{}: {bound}", package.label));
            }
        }
        error = explained(error, why);
        if toolkits.is_empty() {
            return error.help("allow other versions, or raise `glibc` under `[toolchain]`");
        }
        let any_compiler = compiler.map(|(_, request)| without_bounds(request));
        let any_toolkits: Vec<_> = toolkits
            .iter()
            .map(|(device, request)| (*device, without_bounds(request)))
            .collect();
        let with_other_compiler = self.choose(compiler.map(|(family, _)| family).zip(any_compiler.as_ref()), toolkits);
        for groups in [with_other_compiler, self.choose(compiler, &any_toolkits)]
            .into_iter()
            .flatten()
            .flatten()
        {
            let shown = |sigil: char, request: &GroupRequest| {
                let version = groups[&request.name].version();
                let series: Vec<&str> = version.as_str().split('.').take(2).collect();
                format!("{sigil}{}@{}", request.name, series.join("."))
            };
            let of_compiler = compiler.map(|(_, request)| shown('%', request));
            let specs = of_compiler
                .into_iter()
                .chain(toolkits.iter().map(|(_, request)| shown('^', request)));
            error = error.help(format!("`{}` works", specs.collect::<Vec<_>>().join(" ")));
        }
        error
    }
}

/// `gcc@14`, or `gcc` if no bound requires a version.
fn describe(request: &GroupRequest) -> String {
    let package = &request.packages[0];
    let required = package.bounds.iter().filter(|bound| !bound.excludes);
    match required.min_by_key(|bound| bound.by != BY_THE_REQUEST) {
        Some(bound) => format!("{}@{}", package.label, bound.versions),
        None => package.label.clone(),
    }
}

/// Drops the bounds that the user can change. What a recipe refuses stays refused.
fn without_bounds(request: &GroupRequest) -> GroupRequest {
    let mut request = request.clone();
    request.packages[0]
        .bounds
        .retain(|bound| bound.excludes || bound.by != BY_THE_REQUEST);
    request
}

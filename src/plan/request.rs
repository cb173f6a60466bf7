//! Adds to a package's `BuildSpec` where its dependencies are installed. That walks the whole graph below the package, so
//! it is done only when a build starts.

use std::{collections::HashSet, path::Path, sync::Arc};

use super::{Package, PackageKind, build_system, runtime_closure};
use crate::build_spec::{
    Arg, BuildRequest, DependencyOrigin, Development, IncrementalRules, InstalledDependency, Phase, SearchPaths, Step,
    StepKind,
};

/// `sed` reads only the files that it rewrites, and a kept build notices an edit of those by itself.
fn may_read_any_source(step: &Step) -> bool {
    let StepKind::Run(command) = &step.action else {
        return false;
    };
    step.phase == Phase::Prepare && command.argv.first().and_then(Arg::as_text) != Some("sed")
}

impl Package {
    /// Returns `None` for an external.
    pub fn build_request(&self, offline: bool) -> Option<BuildRequest> {
        let build = self.build()?;
        let at_run_time: HashSet<_> = runtime_closure(self.runtime_dependencies())
            .into_iter()
            .map(|package| &package.key.hash)
            .collect();
        let dependencies = self.build_closure().into_iter().map(|package| InstalledDependency {
            at_run_time: at_run_time.contains(&package.key.hash),
            ..package.installed_at(&package.padded_prefix)
        });
        Some(BuildRequest {
            key: self.key.clone(),
            spec: Arc::clone(&build.spec),
            pin: build.pin.clone(),
            resources: build.resources.clone(),
            patches: build.patches.clone(),
            dependencies: dependencies.collect(),
            host_tools: build.host_tools.clone(),
            check_origins: build.check_origins.clone(),
            ccache: build.ccache.clone(),
            memory_per_job: build.memory_per_job,
            from_working_tree: self.from_working_tree,
            development: self.revision.clone().map(|revision| {
                let incremental = self
                    .build_closure()
                    .into_iter()
                    .filter(|package| package.revision.is_some());
                Development {
                    revision,
                    dependencies: incremental.map(|package| package.key.clone()).collect(),
                    rules: build_system(build.system)
                        .incremental_rules()
                        .map(|rules| IncrementalRules {
                            is_prepared: build.spec.steps.iter().any(may_read_any_source),
                            ..rules
                        }),
                }
            }),
            offline,
        })
    }

    fn installed_at(&self, prefix: &Path) -> InstalledDependency {
        let kind = match &self.kind {
            PackageKind::Built(_) => DependencyOrigin::Built {
                is_wheel: self.is_wheel(),
            },
            PackageKind::External {
                found,
                files,
                stub_links,
                prebuilt,
            } => DependencyOrigin::External {
                installation: Arc::clone(match prebuilt {
                    Some(prebuilt) if prefix == self.prefix => &prebuilt.for_users,
                    _ => found,
                }),
                download: prebuilt.as_ref().map(|prebuilt| Arc::clone(&prebuilt.download)),
                files: files.clone(),
                stub_links: stub_links.clone(),
            },
        };
        InstalledDependency {
            key: self.key.clone(),
            prefix: prefix.to_owned(),
            at_run_time: true,
            kind,
        }
    }
}

impl SearchPaths {
    /// The search paths with the prefixes that people see. To them, Python is an external like any other.
    pub fn for_users(packages: &[&Arc<Package>]) -> Self {
        let installed: Vec<_> = packages
            .iter()
            .map(|package| package.installed_at(&package.prefix))
            .collect();
        let mut paths = Self::new(&installed);
        for directory in std::mem::take(&mut paths.python_bin) {
            if !paths.external_bin.contains(&directory) {
                paths.external_bin.push(directory);
            }
        }
        paths
    }
}

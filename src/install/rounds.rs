//! Restores all that can be, builds all that then can be, and so on.
//!
//! A prefix is published only once all that it needs at run time is there. A restore that fails turns into a build,
//! which may need more packages than the restore did, so each round asks anew what is wanted.

use std::collections::HashSet;

use super::{Installer, Outcome, Status, schedule, supply::InstallSource};
use crate::{
    base::{
        digest::Digest,
        error::{Error, ErrorKind, Result},
        parallel,
    },
    remote::Remotes,
};

/// The indices of the missing packages that `tops` need, in order. A build-only dependency is needed only by a build.
pub(super) fn wanted(tops: &[&Digest], outcomes: &[Outcome], is_built: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut needed: HashSet<&Digest> = tops.iter().copied().collect();
    let mut wanted = Vec::new();
    for (index, Outcome { package, status, .. }) in outcomes.iter().enumerate().rev() {
        if needed.contains(&package.key.hash) {
            let is_missing = *status == Status::Missing;
            let depends =
                package.depends.iter().filter(|dependency| !dependency.build_only || (is_missing && is_built(index)));
            needed.extend(depends.map(|dependency| &dependency.package.key.hash));
            wanted.extend(is_missing.then_some(index));
        }
    }
    wanted.reverse();
    wanted
}

impl Installer {
    /// Makes `tops` usable. `arrived` is told the index of each package as soon as it is. Gives what `--cache-only` refuses.
    pub(super) fn bring(
        &self,
        remotes: &Remotes,
        tops: &[&Digest],
        outcomes: &mut [Outcome],
        arrived: &dyn Fn(usize),
    ) -> Result<Option<Error>> {
        let mut supplies = self.supplies(remotes, outcomes);
        let missing =
            |outcomes: &[Outcome]| outcomes.iter().filter(|outcome| outcome.status == Status::Missing).count();
        while self.keep_going || outcomes.iter().all(|outcome| outcome.failure.is_none()) {
            let wanted = wanted(tops, outcomes, |index| supplies[index].is_build() && !self.cache_only);
            let (builds, mut restores): (Vec<_>, Vec<_>) =
                wanted.into_iter().partition(|index| supplies[*index].is_build());
            let whole = schedule::whole_below(outcomes, &restores);
            restores.retain(|index| whole[*index]);
            if !restores.is_empty() {
                self.restore(remotes, outcomes, &mut supplies, &restores);
                restores.into_iter().filter(|index| outcomes[*index].status.is_usable()).for_each(arrived);
                continue;
            }
            if builds.is_empty() {
                break;
            }
            self.explain(remotes, outcomes, &supplies, &builds);
            if self.cache_only {
                return Ok(Some(refusal(outcomes, &builds)));
            }
            let before = missing(outcomes);
            if let Some(cluster) = &self.cluster {
                cluster.run(self, outcomes, &builds, arrived)?;
            } else {
                self.check_tools(builds.iter().map(|index| &*outcomes[*index].package))?;
                schedule::run(self, outcomes, &builds, arrived)?;
            }
            // Only a restore that waited for these builds makes another round worthwhile.
            if missing(outcomes) == before || supplies.iter().all(InstallSource::is_build) {
                break;
            }
        }
        Ok(None)
    }

    fn explain(&self, remotes: &Remotes, outcomes: &mut [Outcome], supplies: &[InstallSource], builds: &[usize]) {
        let reasons = parallel::map(builds, |&index| match &supplies[index] {
            InstallSource::Build(miss) => self.reason_to_build(remotes, &outcomes[index].package, miss),
            _ => None,
        });
        builds.iter().zip(reasons).for_each(|(index, reason)| outcomes[*index].miss = reason);
    }
}

fn refusal(outcomes: &mut [Outcome], missing: &[usize]) -> Error {
    let error = Error::new(ErrorKind::Refused, "`--cache-only` builds nothing, and some packages are in no cache");
    let note = |error: Error, index: &usize| {
        let Outcome { package, miss, .. } = &mut outcomes[*index];
        let reason = miss.get_or_insert_with(|| "it is not installed, and no remote is named".to_owned());
        error.note(format!("{}: {reason}", package.key.label()))
    };
    let help = "leave the flag out, or mend what is named above; `stack cache warm` builds what a remote lacks";
    missing.iter().fold(error, note).help(help)
}

//! The versions that a package may take, best first.

use std::collections::BTreeMap;

use super::{
    Choice, ResolverInput, Tags,
    package_set::{PackageEntry, PackageId},
    requirement::{RequirementId, Requirements},
};
use crate::{
    base::error::Result,
    recipe::{Recipe, Source},
    spec::{Constraint, GitRef, Name, Version, VersionReq},
};

/// What the tags gave for each demand that no listed version meets.
#[derive(Default)]
pub struct TaggedVersions(BTreeMap<(Name, VersionReq), Vec<Version>>);

impl TaggedVersions {
    pub fn look_up(&mut self, recipe: &Recipe, range: &VersionReq, tags: &dyn Tags) -> Result<()> {
        // Tags such as `stable` fall in open ranges, and are no releases.
        let numbered = |version: &Version| version.as_str().starts_with(|first: char| first.is_ascii_digit());
        let wanted = |version: &Version| range.contains(version) && (numbered(version) || range.names(version));
        let found = self.0.entry((recipe.name.clone(), range.clone())).or_default();
        if found.is_empty() {
            found.extend(tags.tagged_versions(recipe, &wanted)?.into_iter().filter(wanted));
        }
        Ok(())
    }
}

pub struct Candidate {
    pub choice: Choice,
    /// It may be taken only if one of these is in force; always, if none.
    pub named_by: Option<Vec<RequirementId>>,
}

impl Candidate {
    pub fn fits(&self, constraint: &Constraint, source: Option<&Source>) -> bool {
        let Some(version) = self.choice.version() else { return true };
        let same_ref = |git: &GitRef| {
            matches!(&self.choice, Choice::Ref { reference, .. } if *reference == git.reference)
                && git.counts_as.as_ref().or(source.map(Source::unreleased_version)) == Some(version)
        };
        constraint.version.as_ref().is_none_or(|range| range.contains(version))
            && constraint.git.as_ref().is_none_or(same_ref)
    }
}

#[derive(Default)]
pub struct Candidates {
    pub list: Vec<Candidate>,
    /// Demands that only a tag can meet, and that have not been looked up.
    pub unlisted: Vec<RequirementId>,
}

impl Candidates {
    pub fn new(
        id: PackageId,
        entry: &PackageEntry,
        requirements: &Requirements<'_>,
        input: &ResolverInput,
        tagged: &TaggedVersions,
    ) -> Self {
        let mut all = Self::default();
        let source = entry.recipe.as_ref().and_then(|recipe| recipe.source.as_ref());
        let Some(source) = source.filter(|_| !entry.external) else {
            all.add(Choice::External(Vec::new()), None);
            return all;
        };
        if let Some(counts_as) = input.replaced.get(&entry.name) {
            all.add(Choice::Version(counts_as.as_ref().unwrap_or(source.unreleased_version()).clone()), None);
            return all;
        }
        let locked = input.locked_versions.get(&entry.name);
        let mut releases: Vec<&Version> = source.releases.iter().map(|release| &release.version).collect();
        let has_tags = source.tag_affixes().is_some();
        releases.extend(locked.filter(|locked| has_tags && !source.branches.contains(locked)));
        let free_branches = source.branches.iter().filter(|_| source.releases.is_empty());
        let free: Vec<&Version> = releases.into_iter().chain(free_branches).collect();
        free.iter().for_each(|version| all.add(Choice::Version((*version).clone()), None));
        for &requirement in &requirements.of[id] {
            let constraint = &requirements.all[requirement].spec.constraint;
            if let Some(git) = &constraint.git {
                let version = git.counts_as.as_ref().unwrap_or(source.unreleased_version()).clone();
                all.add(Choice::Ref { reference: git.reference.clone(), version }, Some(requirement));
            }
            let Some(range) = &constraint.version else { continue };
            let branches: Vec<&Version> = source.branches.iter().filter(|branch| range.names(branch)).collect();
            if has_tags && !free.iter().chain(&branches).any(|version| range.contains(version)) {
                match tagged.0.get(&(entry.name.clone(), range.clone())) {
                    Some(found) => {
                        found.iter().for_each(|found| all.add(Choice::Version(found.clone()), Some(requirement)))
                    }
                    None => all.unlisted.push(requirement),
                }
            }
            branches.into_iter().for_each(|branch| all.add(Choice::Version(branch.clone()), Some(requirement)));
        }
        all.list.sort_by_cached_key(|candidate| match &candidate.choice {
            Choice::Version(version) => {
                let branch = source.branches.iter().position(|branch| branch == version);
                let order = (branch, version.is_prerelease(), candidate.named_by.is_some());
                Ok((locked != Some(version), order, std::cmp::Reverse(version.clone())))
            }
            _ => Err(()),
        });
        all
    }

    fn add(&mut self, choice: Choice, requirement: Option<RequirementId>) {
        let same = |known: &&mut Candidate| match (&known.choice, &choice) {
            (Choice::Version(a), Choice::Version(b)) => a == b,
            (Choice::Ref { reference: a, version: x }, Choice::Ref { reference: b, version: y }) => a == b && x == y,
            _ => false,
        };
        match self.list.iter_mut().find(same) {
            Some(known) => known.named_by.iter_mut().for_each(|named_by| named_by.extend(requirement)),
            None => self.list.push(Candidate { choice, named_by: requirement.map(|requirement| vec![requirement]) }),
        }
    }
}

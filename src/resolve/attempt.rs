//! Solves with as little as is likely to do, and again whenever the answer shows that more recipes, a repository's tags
//! or a ban on a cycle are needed.

use super::{
    Graph, ResolverInput, Tags,
    encode::{DeferredCheck, Encoding},
    package_set::{LoadMode, PackageEntry, PackageSet},
    report,
    requirement::{RequirementId, Requirements},
    solution::Solution,
    solver::Assignment,
    versions::TaggedVersions,
};
use crate::{
    base::error::{Error, Result},
    recipe::Catalog,
    spec::Spec,
};

pub fn resolve(input: &ResolverInput, catalog: &Catalog, tags: &dyn Tags) -> Result<Graph> {
    let mut resolver = Resolver { input, catalog, tags, tagged: TaggedVersions::default() };
    match resolver.within(LoadMode::Likely)? {
        Ok(graph) => Ok(graph),
        Err(_) => resolver.within(LoadMode::Possible)?,
    }
}

struct Resolver<'a> {
    input: &'a ResolverInput,
    catalog: &'a Catalog,
    tags: &'a dyn Tags,
    tagged: TaggedVersions,
}

impl Resolver<'_> {
    /// The inner error is one that more recipes may mend.
    fn within(&mut self, load_mode: LoadMode) -> Result<Result<Graph>> {
        let scope = PackageSet::explore(self.input, self.catalog, load_mode)?;
        let requirements = Requirements::new(self.input, &scope);
        if let Err(error) = check_propagated(&scope, &requirements) {
            return Ok(Err(error));
        }
        let mut cycles = Vec::new();
        loop {
            let encoding = Encoding::new(self.input, &scope, &requirements, &self.tagged, &cycles);
            let mut faults = requirements
                .requested()
                .flat_map(|requirement| Some(encoding.faults(requirement.target?, requirement.spec)));
            if let Some(fault) = faults.find_map(|faults| faults.into_iter().next()) {
                return Err(fault);
            }
            match encoding.problem.solve() {
                Err(_) if self.look_up_all(&encoding, load_mode)? => {}
                Err(facts) => return Ok(Err(report::explain(&encoding, facts, &cycles))),
                Ok(solution) => {
                    let mut again = false;
                    for (_, deferred) in encoding.deferred.iter().filter(|(when, _)| solution.holds(when)) {
                        match deferred {
                            DeferredCheck::Unlisted(requirement) if is_met(&encoding, &solution, *requirement) => {}
                            DeferredCheck::Unlisted(requirement) => {
                                again |= self.look_up(&encoding, *requirement).map(|()| true)?
                            }
                            DeferredCheck::Fault(fault) => return Ok(Err(fault.clone())),
                            DeferredCheck::Missing(requirement) => {
                                let spec = requirements.all[*requirement].spec;
                                let cause = PackageEntry::load(spec, self.input, self.catalog).err();
                                return Ok(Err(cause.unwrap_or_else(|| changed(spec))));
                            }
                        }
                    }
                    let answer = Solution::new(&encoding, &solution);
                    let found = answer.cycles();
                    if !again && found.is_empty() {
                        return answer.graph().map(Ok);
                    }
                    cycles.extend(found);
                }
            }
        }
    }

    fn look_up(&mut self, encoding: &Encoding<'_>, requirement: RequirementId) -> Result<()> {
        let requirement = &encoding.requirements.all[requirement];
        let recipe = requirement.target.and_then(|id| encoding.scope.entries[id].recipe.as_ref());
        let wanted = recipe.zip(requirement.spec.constraint.version.as_ref());
        wanted.map_or(Ok(()), |(recipe, range)| self.tagged.look_up(recipe, range, self.tags))
    }

    /// An unlisted version may be the way out of a failure. Says whether there was one to look up.
    fn look_up_all(&mut self, encoding: &Encoding<'_>, load_mode: LoadMode) -> Result<bool> {
        let mut any = false;
        for (_, deferred) in &encoding.deferred {
            let DeferredCheck::Unlisted(requirement) = *deferred else { continue };
            if encoding.requirements.all[requirement].is_requested() {
                self.look_up(encoding, requirement)?;
                any = true;
            } else if load_mode == LoadMode::Possible {
                // The rule may never apply, so a repository that is out of reach must not hide the refusal.
                self.look_up(encoding, requirement).ok();
                any = true;
            }
        }
        Ok(any)
    }
}

/// A branch or a ref that was chosen anyway can meet a demand that no release does.
fn is_met(encoding: &Encoding<'_>, solution: &Assignment, requirement: RequirementId) -> bool {
    let requirement = &encoding.requirements.all[requirement];
    requirement.target.is_some_and(|id| solution.holds(&encoding.fitting_versions(id, &requirement.spec.constraint)))
}

fn changed(spec: &Spec) -> Error {
    Error::other(format!("the recipe of `{}` changed while it was read", spec.name)).help("run the command again")
}

/// `++x` needs no `x` on its own package, but an `x` that nothing has is a typing error.
fn check_propagated(scope: &PackageSet, requirements: &Requirements<'_>) -> Result<()> {
    let known = || scope.entries.iter().flat_map(|entry| &entry.recipe).flat_map(|recipe| recipe.variants.keys());
    for requirement in requirements.requested() {
        for (name, constraint) in
            requirement.spec.constraint.variants.iter().filter(|(_, constraint)| constraint.propagate)
        {
            if !known().any(|known| known == name) {
                let message =
                    format!("neither `{}` nor a package below it has a variant `{name}`", requirement.spec.name);
                return Err(Error::usage(message).at(&constraint.span).suggest(name.as_str(), known()));
            }
        }
    }
    Ok(())
}

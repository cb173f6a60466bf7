//! Solves with as little as is likely to do, and again whenever the answer shows that more recipes, a repository's tags
//! or a ban on a cycle are needed.

use super::{
    Graph, ResolverInput, Tags,
    answer::Answer,
    ask::{AskId, Asks},
    encode::{Deferred, Encoding},
    refusal,
    scope::{Entry, Extent, Scope},
    solver::Solution,
    versions::Tagged,
};
use crate::{
    base::error::{Error, Result},
    recipe::Catalog,
    spec::Spec,
};

pub fn resolve(input: &ResolverInput, catalog: &Catalog, tags: &dyn Tags) -> Result<Graph> {
    let mut resolver = Resolver { input, catalog, tags, tagged: Tagged::default() };
    match resolver.within(Extent::Likely)? {
        Ok(graph) => Ok(graph),
        Err(_) => resolver.within(Extent::Possible)?,
    }
}

struct Resolver<'a> {
    input: &'a ResolverInput,
    catalog: &'a Catalog,
    tags: &'a dyn Tags,
    tagged: Tagged,
}

impl Resolver<'_> {
    /// The inner error is one that more recipes may mend.
    fn within(&mut self, extent: Extent) -> Result<Result<Graph>> {
        let scope = Scope::explore(self.input, self.catalog, extent)?;
        let asks = Asks::new(self.input, &scope);
        if let Err(error) = check_propagated(&scope, &asks) {
            return Ok(Err(error));
        }
        let mut cycles = Vec::new();
        loop {
            let encoding = Encoding::new(self.input, &scope, &asks, &self.tagged, &cycles);
            let mut faults = asks.requested().flat_map(|ask| Some(encoding.faults(ask.target?, ask.spec)));
            if let Some(fault) = faults.find_map(|faults| faults.into_iter().next()) {
                return Err(fault);
            }
            match encoding.problem.solve() {
                Err(_) if self.look_up_all(&encoding, extent)? => {}
                Err(facts) => return Ok(Err(refusal::explain(&encoding, facts, &cycles))),
                Ok(solution) => {
                    let mut again = false;
                    for (_, deferred) in encoding.deferred.iter().filter(|(when, _)| solution.holds(when)) {
                        match deferred {
                            Deferred::Unlisted(ask) if is_met(&encoding, &solution, *ask) => {}
                            Deferred::Unlisted(ask) => again |= self.look_up(&encoding, *ask).map(|()| true)?,
                            Deferred::Fault(fault) => return Ok(Err(fault.clone())),
                            Deferred::Missing(ask) => {
                                let spec = asks.all[*ask].spec;
                                let cause = Entry::load(spec, self.input, self.catalog).err();
                                return Ok(Err(cause.unwrap_or_else(|| changed(spec))));
                            }
                        }
                    }
                    let answer = Answer::new(&encoding, &solution);
                    let found = answer.cycles();
                    if !again && found.is_empty() {
                        return answer.graph().map(Ok);
                    }
                    cycles.extend(found);
                }
            }
        }
    }

    fn look_up(&mut self, encoding: &Encoding<'_>, ask: AskId) -> Result<()> {
        let ask = &encoding.asks.all[ask];
        let recipe = ask.target.and_then(|id| encoding.scope.entries[id].recipe.as_ref());
        let wanted = recipe.zip(ask.spec.constraint.version.as_ref());
        wanted.map_or(Ok(()), |(recipe, range)| self.tagged.look_up(recipe, range, self.tags))
    }

    /// An unlisted version may be the way out of a failure. Says whether there was one to look up.
    fn look_up_all(&mut self, encoding: &Encoding<'_>, extent: Extent) -> Result<bool> {
        let mut any = false;
        for (_, deferred) in &encoding.deferred {
            let Deferred::Unlisted(ask) = *deferred else { continue };
            if encoding.asks.all[ask].is_requested() {
                self.look_up(encoding, ask)?;
                any = true;
            } else if extent == Extent::Possible {
                // The rule may never apply, so a repository that is out of reach must not hide the refusal.
                self.look_up(encoding, ask).ok();
                any = true;
            }
        }
        Ok(any)
    }
}

/// A branch or a ref that was chosen anyway can meet a demand that no release does.
fn is_met(encoding: &Encoding<'_>, solution: &Solution, ask: AskId) -> bool {
    let ask = &encoding.asks.all[ask];
    ask.target.is_some_and(|id| solution.holds(&encoding.fitting_versions(id, &ask.spec.constraint)))
}

fn changed(spec: &Spec) -> Error {
    Error::other(format!("the recipe of `{}` changed while it was read", spec.name)).help("run the command again")
}

/// `++x` needs no `x` on its own package, but an `x` that nothing has is a typing error.
fn check_propagated(scope: &Scope, asks: &Asks<'_>) -> Result<()> {
    let known = || scope.entries.iter().flat_map(|entry| &entry.recipe).flat_map(|recipe| recipe.variants.keys());
    for ask in asks.requested() {
        for (name, constraint) in ask.spec.constraint.variants.iter().filter(|(_, constraint)| constraint.propagate) {
            if !known().any(|known| known == name) {
                let message = format!("neither `{}` nor a package below it has a variant `{name}`", ask.spec.name);
                return Err(Error::usage(message).at(&constraint.span).suggest(name.as_str(), known()));
            }
        }
    }
    Ok(())
}

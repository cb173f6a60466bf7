//! The chain of packages that leads from the request to each package of a failure.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::resolve::{
    ask::{AskId, Asker},
    encode::Encoding,
    fact::Fact,
    scope::{Id, Scope},
};

/// Steps shown at each end of a long chain.
const ENDS: usize = 3;

pub struct Chains<'a> {
    scope: &'a Scope,
    /// The step above each entry: an entry, and its rule unless it is a virtual. None at the top.
    above: HashMap<Id, Option<(Id, Option<Asker>)>>,
}

impl<'a> Chains<'a> {
    /// Follows only dependencies that have a share in the failure, since others may not be in the graph at all.
    pub fn new(encoding: &Encoding<'a>, facts: &BTreeSet<Fact>) -> Self {
        let Encoding { scope, asks, .. } = encoding;
        let involved = facts.iter().filter_map(|fact| match fact {
            Fact::Asked(ask, _) | Fact::Unmet(ask, _) => Some(*ask),
            _ => None,
        });
        let involved: BTreeSet<AskId> = involved.collect();
        let mut above = HashMap::new();
        for kind in [Asker::Root, Asker::Constraint] {
            let tops = involved.iter().map(|ask| &asks.all[*ask]).filter(|ask| ask.by == kind);
            let mut queue: VecDeque<_> = tops.filter_map(|ask| Some((ask.target?, None))).collect();
            while let Some((id, step)) = queue.pop_front() {
                if above.contains_key(&id) {
                    continue;
                }
                above.insert(id, step);
                let below = asks.by[id].iter().filter(|ask| involved.contains(ask)).map(|ask| &asks.all[*ask]);
                queue.extend(below.filter_map(|ask| Some((ask.target?, Some((id, Some(ask.by)))))));
                queue.extend(scope.providers(id).map(|provider| (provider, Some((id, None)))));
            }
        }
        Self { scope, above }
    }

    pub fn to(&self, id: Id) -> String {
        self.ending(id, self.scope.entries[id].name.to_string())
    }

    /// The chain to `id`, which is itself shown as `last`.
    pub fn ending(&self, id: Id, last: String) -> String {
        let above = |id: Id| self.above.get(&id).copied().flatten();
        let steps = std::iter::successors(above(id), |(id, _)| above(*id));
        let show = |(id, rule): (Id, Option<Asker>)| {
            rule.map_or_else(|| self.scope.entries[id].name.to_string(), |rule| rule.show(self.scope))
        };
        let mut steps: Vec<String> = [last].into_iter().chain(steps.map(show)).collect();
        steps.reverse();
        join(steps)
    }

    /// Whether some other package leads to `id`.
    pub fn is_indirect(&self, id: Id) -> bool {
        matches!(self.above.get(&id), Some(Some(_)))
    }
}

pub fn join(mut steps: Vec<String>) -> String {
    if steps.len() > 2 * ENDS + 2 {
        let middle = ENDS..steps.len() - ENDS;
        steps.splice(middle.clone(), [format!("({} more)", middle.len())]);
    }
    steps.join(" → ")
}

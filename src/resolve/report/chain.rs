//! The chain of packages that leads from the request to each package of a failure.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::resolve::{
    encode::Encoding,
    fact::Fact,
    package_set::{PackageId, PackageSet},
    requirement::{RequiredBy, RequirementId},
};

/// Steps shown at each end of a long chain.
const ENDS: usize = 3;

pub struct DependencyChains<'a> {
    scope: &'a PackageSet,
    /// The step above each entry: an entry, and its rule unless it is a virtual. None at the top.
    above: HashMap<PackageId, Option<(PackageId, Option<RequiredBy>)>>,
}

impl<'a> DependencyChains<'a> {
    /// Follows only dependencies that have a share in the failure, since others may not be in the graph at all.
    pub fn new(encoding: &Encoding<'a>, facts: &BTreeSet<Fact>) -> Self {
        let Encoding { scope, requirements, .. } = encoding;
        let involved = facts.iter().filter_map(|fact| match fact {
            Fact::Required(requirement, _) | Fact::Unsatisfiable(requirement, _) => Some(*requirement),
            _ => None,
        });
        let involved: BTreeSet<RequirementId> = involved.collect();
        let mut above = HashMap::new();
        for kind in [RequiredBy::Root, RequiredBy::Constraint] {
            let tops = involved
                .iter()
                .map(|requirement| &requirements.all[*requirement])
                .filter(|requirement| requirement.by == kind);
            let mut queue: VecDeque<_> = tops.filter_map(|requirement| Some((requirement.target?, None))).collect();
            while let Some((id, step)) = queue.pop_front() {
                if above.contains_key(&id) {
                    continue;
                }
                above.insert(id, step);
                let below = requirements.by[id]
                    .iter()
                    .filter(|requirement| involved.contains(requirement))
                    .map(|requirement| &requirements.all[*requirement]);
                queue.extend(
                    below.filter_map(|requirement| Some((requirement.target?, Some((id, Some(requirement.by)))))),
                );
                queue.extend(scope.providers(id).map(|provider| (provider, Some((id, None)))));
            }
        }
        Self { scope, above }
    }

    pub fn to(&self, id: PackageId) -> String {
        self.ending(id, self.scope.entries[id].name.to_string())
    }

    /// The chain to `id`, which is itself shown as `last`.
    pub fn ending(&self, id: PackageId, last: String) -> String {
        let above = |id: PackageId| self.above.get(&id).copied().flatten();
        let steps = std::iter::successors(above(id), |(id, _)| above(*id));
        let show = |(id, rule): (PackageId, Option<RequiredBy>)| {
            rule.map_or_else(|| self.scope.entries[id].name.to_string(), |rule| rule.show(self.scope))
        };
        let mut steps: Vec<String> = [last].into_iter().chain(steps.map(show)).collect();
        steps.reverse();
        join(steps)
    }

    /// Whether some other package leads to `id`.
    pub fn is_indirect(&self, id: PackageId) -> bool {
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

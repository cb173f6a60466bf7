//! Finds the chain of dependencies that leads from the request to each package of a failure.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::resolve::{
    fact::Fact,
    package_set::{PackageId, PackageSet},
    requirement::{RequiredBy, RequirementId, Requirements},
};

/// How many steps are shown at each end of a long chain.
const STEPS_AT_EACH_END: usize = 3;

/// The package or virtual that comes before another in a chain.
#[derive(Clone, Copy)]
struct Parent {
    id: PackageId,
    /// The rule that has the dependency. A virtual has none.
    rule: Option<RequiredBy>,
}

pub struct DependencyChains<'a> {
    packages: &'a PackageSet,
    /// A package that the request names has no parent.
    parents: HashMap<PackageId, Option<Parent>>,
}

impl<'a> DependencyChains<'a> {
    /// Follows only the dependencies that contribute to the failure, because the others may not be in the graph at all.
    pub fn new(packages: &'a PackageSet, requirements: &Requirements<'_>, facts: &BTreeSet<Fact>) -> Self {
        let mut involved: BTreeSet<RequirementId> = BTreeSet::new();
        for fact in facts {
            if let Fact::Required(requirement, _) | Fact::Unsatisfiable(requirement, _) = fact {
                involved.insert(*requirement);
            }
        }
        let mut parents = HashMap::new();
        // A breadth-first search gives the shortest chains. A chain from a root says more than one from a `^` spec.
        for start in [RequiredBy::Root, RequiredBy::Constraint] {
            let starts = involved
                .iter()
                .map(|id| &requirements[*id])
                .filter(|each| each.required_by == start);
            let mut queue: VecDeque<_> = starts
                .filter_map(|requirement| Some((requirement.target?, None)))
                .collect();
            while let Some((id, parent)) = queue.pop_front() {
                if parents.contains_key(&id) {
                    continue;
                }
                parents.insert(id, parent);
                for dependency in requirements.dependencies_of(id) {
                    let requirement = &requirements[*dependency];
                    if involved.contains(dependency)
                        && let Some(target) = requirement.target
                    {
                        queue.push_back((
                            target,
                            Some(Parent {
                                id,
                                rule: Some(requirement.required_by),
                            }),
                        ));
                    }
                }
                for provider in packages.providers(id) {
                    queue.push_back((provider, Some(Parent { id, rule: None })));
                }
            }
        }
        Self { packages, parents }
    }

    fn parent(&self, id: PackageId) -> Option<Parent> {
        *self.parents.get(&id)?
    }

    /// Shows the chain that leads to `id`.
    pub fn to(&self, id: PackageId) -> String {
        self.ending_with(id, self.packages[id].name.to_string())
    }

    /// Shows the chain that leads to `id`, with `last` in place of its name.
    pub fn ending_with(&self, mut id: PackageId, last: String) -> String {
        let mut steps = vec![last];
        while let Some(parent) = self.parent(id) {
            steps.push(match parent.rule {
                Some(rule) => rule.describe(self.packages),
                None => self.packages[parent.id].name.to_string(),
            });
            id = parent.id;
        }
        steps.reverse();
        join(steps)
    }

    /// Whether `id` is reached through some other package.
    pub fn is_indirect(&self, id: PackageId) -> bool {
        self.parent(id).is_some()
    }
}

/// Joins the steps with arrows. The middle of a long chain is replaced by a count.
pub fn join(mut steps: Vec<String>) -> String {
    if steps.len() > 2 * STEPS_AT_EACH_END + 2 {
        let middle = STEPS_AT_EACH_END..steps.len() - STEPS_AT_EACH_END;
        steps.splice(middle.clone(), [format!("({} more)", middle.len())]);
    }
    steps.join(" → ")
}

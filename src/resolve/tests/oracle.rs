//! Finds every valid graph by exhaustive search. It shares no code with the resolver, the specs or the recipes.

use super::model::{BRANCH, Effect, MANY, Model, ModelConstraint, ModelPackage, ModelRule, ONE, PACKAGES, VIRTUAL};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackageState {
    pub version: u8,
    pub values: [Option<u8>; 4],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelGraph {
    pub states: [Option<PackageState>; PACKAGES],
    pub provider: Option<usize>,
}

impl PackageState {
    fn has(&self, (which, wanted): (usize, u8)) -> bool {
        self.values[which].is_some_and(|value| {
            if which == MANY {
                value & wanted == wanted
            } else {
                value == wanted
            }
        })
    }

    fn within(&self, versions: Option<(u8, u8)>) -> bool {
        versions.is_none_or(|(start, end)| (start..=end).contains(&self.version))
    }

    fn passes(&self, test: &ModelConstraint) -> bool {
        self.within(test.versions) && test.variant.is_none_or(|variant| self.has(variant))
    }

    /// Like `has`, but a switch that does not exist in this state counts as off.
    fn allows(&self, package: &ModelPackage, (which, wanted): (usize, u8)) -> bool {
        let absent = package.variants[which].is_some() && self.values[which].is_none();
        self.has((which, wanted)) || absent && which < ONE && wanted == 0
    }
}

fn states(package: &ModelPackage) -> Vec<PackageState> {
    let mut all: Vec<PackageState> = (1..=package.newest)
        .chain([BRANCH])
        .map(|version| PackageState {
            version,
            values: [None; 4],
        })
        .collect();
    for (which, variant) in package.variants.iter().enumerate() {
        let Some((_, condition)) = variant else { continue };
        let values = [0..2, 0..2, 0..3, 1..4][which].clone();
        let mut wider = Vec::new();
        for mut state in all {
            if !state.passes(condition) {
                wider.push(state);
                continue;
            }
            for value in values.clone() {
                state.values[which] = Some(value);
                wider.push(state);
            }
        }
        all = wider;
    }
    all
}

/// A graph that is being checked. `edges` has a bit set of direct dependencies for each package and for the virtual.
struct Evaluation<'a> {
    model: &'a Model,
    graph: ModelGraph,
    edges: [u8; PACKAGES + 1],
}

impl Evaluation<'_> {
    fn applies(&self, index: usize, rule: &ModelRule) -> bool {
        let Some(state) = self.graph.states[index].filter(|state| state.passes(&rule.own)) else {
            return false;
        };
        let Some((tested, test)) = &rule.dependency else {
            return true;
        };
        self.model.packages[index].rules.iter().any(|other| {
            let Effect::Depends(target, _) = other.effect else {
                return false;
            };
            let direct = target == *tested || target == VIRTUAL && self.graph.provider == Some(*tested);
            other.dependency.is_none() && state.passes(&other.own) && direct && self.passes(*tested, test)
        })
    }

    fn passes(&self, target: usize, test: &ModelConstraint) -> bool {
        self.version_fits(target, test.versions)
            && self
                .package_or_provider(target)
                .is_some_and(|(_, state)| test.variant.is_none_or(|variant| state.has(variant)))
    }

    /// The package itself, or the virtual's provider.
    fn package_or_provider(&self, target: usize) -> Option<(usize, PackageState)> {
        let index = if target == VIRTUAL {
            self.graph.provider?
        } else {
            target
        };
        Some((index, self.graph.states[index]?))
    }

    fn version_fits(&self, target: usize, versions: Option<(u8, u8)>) -> bool {
        let Some((index, state)) = self.package_or_provider(target) else {
            return false;
        };
        if target != VIRTUAL {
            return state.within(versions);
        }
        self.model.packages[index].rules.iter().any(|rule| {
            let Effect::Provides(given) = rule.effect else {
                return false;
            };
            given.zip(versions).is_none_or(|(a, b)| a.0 <= b.1 && b.0 <= a.1) && self.applies(index, rule)
        })
    }

    /// Adds all direct and indirect dependencies to the bit set `start`.
    fn closure(&self, start: u8) -> u8 {
        let step = |set: u8| {
            (0..=VIRTUAL)
                .filter(|at| set >> at & 1 == 1)
                .fold(set, |set, at| set | self.edges[at])
        };
        (0..=VIRTUAL).fold(start, |set, _| step(set))
    }

    fn meets(&self, target: usize, constraint: &ModelConstraint) -> bool {
        let Some((index, state)) = self.package_or_provider(target) else {
            return false;
        };
        let granted = constraint
            .variant
            .is_none_or(|variant| state.allows(&self.model.packages[index], variant));
        granted && self.version_fits(target, constraint.versions)
    }

    fn is_propagated(&self, target: usize, constraint: &ModelConstraint) -> bool {
        let Some(variant) = constraint.variant.filter(|_| constraint.propagate) else {
            return true;
        };
        let closure = self.closure(1 << target);
        let states = (0..PACKAGES)
            .filter(|at| closure >> at & 1 == 1)
            .filter_map(|at| self.graph.states[at]);
        states
            .filter(|state| state.values[variant.0].is_some())
            .all(|state| state.has(variant))
    }
}

/// Returns the edges of `graph` if it is valid.
pub fn validate(model: &Model, graph: ModelGraph) -> Option<[u8; PACKAGES + 1]> {
    let mut evaluation = Evaluation {
        model,
        graph,
        edges: [0; PACKAGES + 1],
    };
    let mut constraints: Vec<(usize, &ModelConstraint)> = model
        .roots
        .iter()
        .chain(&model.constraints)
        .map(|(at, constraint)| (*at, constraint))
        .collect();
    for (index, package) in model.packages.iter().enumerate() {
        for rule in &package.rules {
            match &rule.effect {
                Effect::Conflict if evaluation.applies(index, rule) => return None,
                Effect::Depends(target, constraint) if evaluation.applies(index, rule) => {
                    evaluation.edges[index] |= 1 << target;
                    constraints.push((*target, constraint));
                }
                _ => {}
            }
        }
    }
    evaluation.edges[VIRTUAL] = graph.provider.map_or(0, |provider| 1 << provider);
    let present = |at: usize| {
        if at == VIRTUAL {
            graph.provider.is_some()
        } else {
            graph.states[at].is_some()
        }
    };
    let reached = || evaluation.closure(model.roots.iter().fold(0, |set, (root, _)| set | 1 << root));
    let named = |at: usize| {
        constraints
            .iter()
            .any(|(target, constraint)| *target == at && constraint.versions == Some((BRANCH, BRANCH)))
    };
    let valid = constraints
        .iter()
        .all(|(target, constraint)| evaluation.meets(*target, constraint))
        && (0..PACKAGES).all(|at| graph.states[at].is_none_or(|state| state.version != BRANCH || named(at)))
        && reached() == (0..=VIRTUAL).filter(|at| present(*at)).fold(0, |set, at| set | 1 << at)
        && (0..=VIRTUAL).all(|at| evaluation.closure(evaluation.edges[at]) >> at & 1 == 0)
        && constraints
            .iter()
            .all(|(target, constraint)| evaluation.is_propagated(*target, constraint));
    valid.then_some(evaluation.edges)
}

pub fn is_possible(model: &Model, graph: &ModelGraph) -> bool {
    (0..PACKAGES).all(|at| graph.states[at].is_none_or(|state| states(&model.packages[at]).contains(&state)))
}

/// Returns every valid graph.
pub fn solutions(model: &Model) -> Vec<ModelGraph> {
    let mut graphs: Vec<ModelGraph> = (0..PACKAGES)
        .map(Some)
        .chain([None])
        .map(|provider| ModelGraph {
            provider,
            ..ModelGraph::default()
        })
        .collect();
    for (index, package) in model.packages.iter().enumerate() {
        let choices: Vec<Option<PackageState>> = states(package).into_iter().map(Some).chain([None]).collect();
        let with = |mut graph: ModelGraph, state: Option<PackageState>| {
            graph.states[index] = state;
            is_promising(model, &graph, index).then_some(graph)
        };
        graphs = graphs
            .iter()
            .flat_map(|graph| choices.iter().filter_map(|state| with(*graph, *state)))
            .collect();
    }
    graphs.retain(|graph| validate(model, *graph).is_some());
    graphs
}

/// Prunes the search, which only saves time. Returns false if the package `index` clearly violates a requirement, or
/// if nothing can depend on it.
fn is_promising(model: &Model, graph: &ModelGraph, index: usize) -> bool {
    let state = graph.states[index];
    let fits = |constraint: &ModelConstraint| {
        let allows = |state: PackageState| {
            constraint
                .variant
                .is_none_or(|each| state.allows(&model.packages[index], each))
        };
        state.is_some_and(|state| state.within(constraint.versions) && allows(state))
    };
    let (mut wanted, mut named) = (graph.provider == Some(index), false);
    let mut consider = |constraint: &ModelConstraint, certain: bool| {
        wanted = true;
        named |= constraint.versions == Some((BRANCH, BRANCH));
        !certain || fits(constraint)
    };
    let mut promising = model
        .roots
        .iter()
        .chain(&model.constraints)
        .all(|(at, constraint)| *at != index || consider(constraint, true));
    for (at, package) in model.packages.iter().enumerate() {
        for rule in &package.rules {
            let passes = graph.states[at].is_some_and(|own| own.passes(&rule.own));
            let certain = passes && rule.dependency.is_none();
            promising &= match &rule.effect {
                Effect::Depends(target, constraint) if *target == index && (passes || at > index) => {
                    consider(constraint, certain)
                }
                Effect::Depends(VIRTUAL, _) if certain => graph.provider.is_some(),
                Effect::Conflict => !certain,
                _ => true,
            };
        }
    }
    let provides = model.packages[index]
        .rules
        .iter()
        .any(|rule| matches!(rule.effect, Effect::Provides(_)));
    promising
        && (graph.provider != Some(index) || provides && state.is_some())
        && state.is_none_or(|state| wanted && (named || state.version != BRANCH))
}

/// Whether `other` has every preferred version and default that `graph` has, and at least one more.
pub fn is_better(model: &Model, other: &ModelGraph, graph: &ModelGraph) -> bool {
    let mut gains = false;
    let is_asked = model
        .roots
        .iter()
        .chain(&model.constraints)
        .any(|(_, constraint)| matches!(constraint.variant, Some((MANY, _))));
    for (index, package) in model.packages.iter().enumerate() {
        let Some(new) = other.states[index] else { continue };
        let old = graph.states[index];
        let age = |state: PackageState| {
            if state.version == BRANCH {
                BRANCH
            } else {
                package.newest - state.version
            }
        };
        if age(new) > old.map_or(0, age) {
            return false;
        }
        gains |= age(new) < old.map_or(0, age);
        for (which, value) in new.values.into_iter().enumerate() {
            let (Some(value), Some((default, _))) = (value, &package.variants[which]) else {
                continue;
            };
            let before = old.and_then(|old| old.values[which]).unwrap_or(*default);
            let closer = match which {
                // The request replaces this default, so the recipe's says nothing.
                MANY if is_asked => false,
                MANY => (value ^ default) & !(before ^ default) == 0,
                _ => value == *default,
            };
            if value != before && !closer {
                return false;
            }
            gains |= value != before;
        }
    }
    gains && other.provider.zip(graph.provider).is_none_or(|(a, b)| a == b)
}

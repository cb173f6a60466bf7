//! Judges answers by trying every possible one. It uses nothing of the resolver, of specs or of recipes.

use super::model::{BRANCH, Effect, MANY, Model, ONE, PACKAGES, Package, Rule, VIRTUAL, Wish};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub version: u8,
    pub values: [Option<u8>; 4],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct World {
    pub states: [Option<State>; PACKAGES],
    pub provider: Option<usize>,
}

impl State {
    fn has(&self, (which, wanted): (usize, u8)) -> bool {
        self.values[which].is_some_and(|value| if which == MANY { value & wanted == wanted } else { value == wanted })
    }

    fn within(&self, versions: Option<(u8, u8)>) -> bool {
        versions.is_none_or(|(start, end)| (start..=end).contains(&self.version))
    }

    fn passes(&self, test: &Wish) -> bool {
        self.within(test.versions) && test.variant.is_none_or(|variant| self.has(variant))
    }

    /// As `has`, but a switch that does not exist here is off.
    fn grants(&self, package: &Package, (which, wanted): (usize, u8)) -> bool {
        let absent = package.variants[which].is_some() && self.values[which].is_none();
        self.has((which, wanted)) || absent && which < ONE && wanted == 0
    }
}

fn states(package: &Package) -> Vec<State> {
    let mut all: Vec<State> =
        (1..=package.newest).chain([BRANCH]).map(|version| State { version, values: [None; 4] }).collect();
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

/// A world with its model, and for each package and the virtual a bit for each that it depends on.
struct Trial<'a> {
    model: &'a Model,
    world: World,
    edges: [u8; PACKAGES + 1],
}

impl Trial<'_> {
    fn applies(&self, index: usize, rule: &Rule) -> bool {
        let Some(state) = self.world.states[index].filter(|state| state.passes(&rule.own)) else { return false };
        let Some((tested, test)) = &rule.dependency else { return true };
        self.model.packages[index].rules.iter().any(|other| {
            let Effect::Depends(target, _) = other.effect else { return false };
            let direct = target == *tested || target == VIRTUAL && self.world.provider == Some(*tested);
            other.dependency.is_none() && state.passes(&other.own) && direct && self.passes(*tested, test)
        })
    }

    fn passes(&self, target: usize, test: &Wish) -> bool {
        self.version_fits(target, test.versions)
            && self.stand_in(target).is_some_and(|(_, state)| test.variant.is_none_or(|variant| state.has(variant)))
    }

    /// The package itself, or the virtual's provider.
    fn stand_in(&self, target: usize) -> Option<(usize, State)> {
        let index = if target == VIRTUAL { self.world.provider? } else { target };
        Some((index, self.world.states[index]?))
    }

    fn version_fits(&self, target: usize, versions: Option<(u8, u8)>) -> bool {
        let Some((index, state)) = self.stand_in(target) else { return false };
        if target != VIRTUAL {
            return state.within(versions);
        }
        self.model.packages[index].rules.iter().any(|rule| {
            let Effect::Provides(given) = rule.effect else { return false };
            given.zip(versions).is_none_or(|(a, b)| a.0 <= b.1 && b.0 <= a.1) && self.applies(index, rule)
        })
    }

    fn below(&self, start: u8) -> u8 {
        let step = |set: u8| (0..=VIRTUAL).filter(|at| set >> at & 1 == 1).fold(set, |set, at| set | self.edges[at]);
        (0..=VIRTUAL).fold(start, |set, _| step(set))
    }

    fn meets(&self, target: usize, wish: &Wish) -> bool {
        let Some((index, state)) = self.stand_in(target) else { return false };
        let granted = wish.variant.is_none_or(|variant| state.grants(&self.model.packages[index], variant));
        granted && self.version_fits(target, wish.versions)
    }

    fn is_passed_down(&self, target: usize, wish: &Wish) -> bool {
        let Some(variant) = wish.variant.filter(|_| wish.propagate) else { return true };
        let below = self.below(1 << target);
        let states = (0..PACKAGES).filter(|at| below >> at & 1 == 1).filter_map(|at| self.world.states[at]);
        states.filter(|state| state.values[variant.0].is_some()).all(|state| state.has(variant))
    }
}

/// If `world` is a valid answer, its edges.
pub fn judge(model: &Model, world: World) -> Option<[u8; PACKAGES + 1]> {
    let mut trial = Trial { model, world, edges: [0; PACKAGES + 1] };
    let mut wishes: Vec<(usize, &Wish)> =
        model.roots.iter().chain(&model.constraints).map(|(at, wish)| (*at, wish)).collect();
    for (index, package) in model.packages.iter().enumerate() {
        for rule in &package.rules {
            match &rule.effect {
                Effect::Conflict if trial.applies(index, rule) => return None,
                Effect::Depends(target, wish) if trial.applies(index, rule) => {
                    trial.edges[index] |= 1 << target;
                    wishes.push((*target, wish));
                }
                _ => {}
            }
        }
    }
    trial.edges[VIRTUAL] = world.provider.map_or(0, |provider| 1 << provider);
    let present = |at: usize| if at == VIRTUAL { world.provider.is_some() } else { world.states[at].is_some() };
    let reached = || trial.below(model.roots.iter().fold(0, |set, (root, _)| set | 1 << root));
    let named =
        |at: usize| wishes.iter().any(|(target, wish)| *target == at && wish.versions == Some((BRANCH, BRANCH)));
    let valid = wishes.iter().all(|(target, wish)| trial.meets(*target, wish))
        && (0..PACKAGES).all(|at| world.states[at].is_none_or(|state| state.version != BRANCH || named(at)))
        && reached() == (0..=VIRTUAL).filter(|at| present(*at)).fold(0, |set, at| set | 1 << at)
        && (0..=VIRTUAL).all(|at| trial.below(trial.edges[at]) >> at & 1 == 0)
        && wishes.iter().all(|(target, wish)| trial.is_passed_down(*target, wish));
    valid.then_some(trial.edges)
}

pub fn is_possible(model: &Model, world: &World) -> bool {
    (0..PACKAGES).all(|at| world.states[at].is_none_or(|state| states(&model.packages[at]).contains(&state)))
}

/// Every valid answer.
pub fn answers(model: &Model) -> Vec<World> {
    let mut worlds: Vec<World> =
        (0..PACKAGES).map(Some).chain([None]).map(|provider| World { provider, ..World::default() }).collect();
    for (index, package) in model.packages.iter().enumerate() {
        let choices: Vec<Option<State>> = states(package).into_iter().map(Some).chain([None]).collect();
        let with = |mut world: World, state: Option<State>| {
            world.states[index] = state;
            is_promising(model, &world, index).then_some(world)
        };
        worlds = worlds.iter().flat_map(|world| choices.iter().filter_map(|state| with(*world, *state))).collect();
    }
    worlds.retain(|world| judge(model, *world).is_some());
    worlds
}

/// Only saves time: it drops a world in which the package just placed plainly fails a demand, or nothing can ask for it.
fn is_promising(model: &Model, world: &World, index: usize) -> bool {
    let state = world.states[index];
    let fits = |wish: &Wish| {
        let grants = |state: State| wish.variant.is_none_or(|each| state.grants(&model.packages[index], each));
        state.is_some_and(|state| state.within(wish.versions) && grants(state))
    };
    let (mut wanted, mut named) = (world.provider == Some(index), false);
    let mut consider = |wish: &Wish, certain: bool| {
        wanted = true;
        named |= wish.versions == Some((BRANCH, BRANCH));
        !certain || fits(wish)
    };
    let mut promising =
        model.roots.iter().chain(&model.constraints).all(|(at, wish)| *at != index || consider(wish, true));
    for (at, package) in model.packages.iter().enumerate() {
        for rule in &package.rules {
            let passes = world.states[at].is_some_and(|own| own.passes(&rule.own));
            let certain = passes && rule.dependency.is_none();
            promising &= match &rule.effect {
                Effect::Depends(target, wish) if *target == index && (passes || at > index) => consider(wish, certain),
                Effect::Depends(VIRTUAL, _) if certain => world.provider.is_some(),
                Effect::Conflict => !certain,
                _ => true,
            };
        }
    }
    let provides = model.packages[index].rules.iter().any(|rule| matches!(rule.effect, Effect::Provides(_)));
    promising
        && (world.provider != Some(index) || provides && state.is_some())
        && state.is_none_or(|state| wanted && (named || state.version != BRANCH))
}

/// Whether `other` keeps all that `world` keeps, and a newer version or a default besides.
pub fn is_better(model: &Model, other: &World, world: &World) -> bool {
    let mut gains = false;
    let is_asked =
        model.roots.iter().chain(&model.constraints).any(|(_, wish)| matches!(wish.variant, Some((MANY, _))));
    for (index, package) in model.packages.iter().enumerate() {
        let Some(new) = other.states[index] else { continue };
        let old = world.states[index];
        let age = |state: State| if state.version == BRANCH { BRANCH } else { package.newest - state.version };
        if age(new) > old.map_or(0, age) {
            return false;
        }
        gains |= age(new) < old.map_or(0, age);
        for (which, value) in new.values.into_iter().enumerate() {
            let (Some(value), Some((default, _))) = (value, &package.variants[which]) else { continue };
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
    gains && other.provider.zip(world.provider).is_none_or(|(a, b)| a == b)
}

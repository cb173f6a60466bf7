//! Small random catalogs and requests as plain numbers, and as the text that people would write for them.

use proptest::{collection::vec, option::weighted, prelude::*};

pub const PACKAGES: usize = 4;
/// The index that stands for the one virtual.
pub const VIRTUAL: usize = PACKAGES;
/// The version that stands for the branch `main`.
pub const BRANCH: u8 = 9;
/// Variants 0 and 1 are switches, with values 0 and 1. This one has one of three values.
pub const ONE: usize = 2;
/// Has many values, as two bits.
pub const MANY: usize = 3;
pub const NAMES: [&str; 5] = ["k", "m", "j", "l", "virtual"];
pub const VARIANTS: [&str; 4] = ["s", "r", "one", "many"];
pub const WORDS: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Debug, Default)]
pub struct ModelConstraint {
    /// Inclusive. `(BRANCH, BRANCH)` names the branch, and another that ends there is open.
    pub versions: Option<(u8, u8)>,
    pub variant: Option<(usize, u8)>,
    pub propagate: bool,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Depends(usize, ModelConstraint),
    Provides(Option<(u8, u8)>),
    Conflict,
}

#[derive(Clone, Debug)]
pub struct ModelRule {
    pub own: ModelConstraint,
    pub dependency: Option<(usize, ModelConstraint)>,
    pub effect: Effect,
}

#[derive(Clone, Debug)]
pub struct ModelPackage {
    /// Its releases are 1 up to this.
    pub newest: u8,
    /// Each variant's default, and where it exists.
    pub variants: [Option<(u8, ModelConstraint)>; 4],
    pub rules: Vec<ModelRule>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub packages: Vec<ModelPackage>,
    pub roots: Vec<(usize, ModelConstraint)>,
    pub constraints: Vec<(usize, ModelConstraint)>,
}

fn range() -> impl Strategy<Value = (u8, u8)> + Clone {
    proptest::sample::select(vec![(1, 1), (1, 1), (1, 2), (1, 2), (2, 2), (2, BRANCH), (2, BRANCH), (BRANCH, BRANCH)])
}

fn value(variant: usize, number: u8) -> u8 {
    match variant {
        ONE => number % 3,
        MANY => number % 3 + 1,
        _ => number % 2,
    }
}

fn constraint(versions: f64, variant: f64) -> impl Strategy<Value = ModelConstraint> + Clone {
    let variant = weighted(variant, (0..4_usize, 0..6_u8).prop_map(|(which, number)| (which, value(which, number))));
    (weighted(versions, range()), variant, proptest::bool::weighted(0.2))
        .prop_map(|(versions, variant, propagate)| ModelConstraint { versions, variant, propagate })
}

fn package() -> impl Strategy<Value = ModelPackage> {
    let effect = prop_oneof![
        6 => (0..=VIRTUAL, constraint(0.25, 0.8)).prop_map(|(target, constraint)| Effect::Depends(target, constraint)),
        2 => weighted(0.5, range()).prop_map(Effect::Provides),
        1 => Just(Effect::Conflict),
    ];
    let rule = (constraint(0.3, 0.9), weighted(0.2, (0..=VIRTUAL, constraint(0.4, 0.8))), effect)
        .prop_map(|(own, dependency, effect)| ModelRule { own, dependency, effect });
    let variant = |share: f64| weighted(share, (0..6_u8, constraint(0.2, 0.5)));
    (1..=2_u8, (variant(0.8), variant(0.5), variant(0.25), variant(0.25)), vec(rule, 0..5))
        .prop_map(|(newest, variants, rules)| ModelPackage { newest, variants: variants.into(), rules })
}

pub fn model() -> impl Strategy<Value = Model> {
    let specs = |count| vec((0..=VIRTUAL, constraint(0.15, 0.5)), count);
    (vec(package(), PACKAGES), specs(1..3), prop_oneof![2 => specs(0..1), 1 => specs(1..3)])
        .prop_map(|(packages, roots, constraints)| Model { packages, roots, constraints }.well_formed())
}

impl Model {
    /// Takes out what would be a mistake in writing: a variant that is not there, or a virtual that nothing provides.
    fn well_formed(mut self) -> Self {
        let provides =
            |package: &ModelPackage| package.rules.iter().any(|rule| matches!(rule.effect, Effect::Provides(_)));
        if !self.packages.iter().any(provides) {
            self.packages[0].rules.push(ModelRule {
                own: ModelConstraint::default(),
                dependency: None,
                effect: Effect::Provides(None),
            });
        }
        let mut has: Vec<[bool; 4]> =
            self.packages.iter().map(|each| each.variants.each_ref().map(Option::is_some)).collect();
        has.push(
            [0, 1, 2, 3].map(|which| self.packages.iter().any(|each| provides(each) && each.variants[which].is_some())),
        );
        let fit = |target: usize, constraint: &mut ModelConstraint, is_test: bool| {
            constraint.variant = constraint.variant.filter(|(which, _)| has[target][*which]);
            constraint.propagate &= !is_test && constraint.variant.is_some() && target != VIRTUAL;
        };
        for (index, package) in self.packages.iter_mut().enumerate() {
            for (which, variant) in package.variants.iter_mut().enumerate() {
                let Some((default, condition)) = variant else { continue };
                *default = value(which, *default);
                condition.variant = condition.variant.filter(|(tested, _)| *tested < which);
                fit(index, condition, true);
            }
            // With two, each could be the only reason for the other.
            let mut may_test_dependency = true;
            for rule in &mut package.rules {
                fit(index, &mut rule.own, true);
                rule.dependency = rule.dependency.take().filter(|_| std::mem::take(&mut may_test_dependency));
                // Whether it provides the virtual would turn on whether it provides the virtual.
                rule.dependency.take_if(|(target, _)| *target == VIRTUAL && matches!(rule.effect, Effect::Provides(_)));
                rule.dependency.iter_mut().for_each(|(target, constraint)| fit(*target, constraint, true));
                if let Effect::Depends(target, constraint) = &mut rule.effect {
                    // Most dependencies point one way, or nearly every graph would be a cycle.
                    if *target <= index && (rule.own.variant.is_none() || *target == index) {
                        *target = index + 1;
                    }
                    fit(*target, constraint, false);
                }
            }
        }
        self.roots
            .iter_mut()
            .chain(&mut self.constraints)
            .for_each(|(target, constraint)| fit(*target, constraint, false));
        self
    }

    pub fn arguments(&self) -> Vec<String> {
        let roots = self.roots.iter().map(|(target, constraint)| format!("{}{constraint}", NAMES[*target]));
        roots
            .chain(self.constraints.iter().map(|(target, constraint)| format!("^{}{constraint}", NAMES[*target])))
            .collect()
    }
}

fn words(variant: usize, value: u8) -> Vec<&'static str> {
    let is_in = |index: &usize| if variant == MANY { value >> index & 1 == 1 } else { usize::from(value) == *index };
    (0..3).filter(is_in).map(|index| WORDS[index]).collect()
}

impl std::fmt::Display for ModelConstraint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.versions {
            Some((BRANCH, _)) => write!(f, "@main")?,
            Some((start, BRANCH)) => write!(f, "@{start}:")?,
            Some((start, end)) => write!(f, "@{start}:{end}")?,
            None => {}
        }
        let times = 1 + usize::from(self.propagate);
        match self.variant {
            Some((which @ (ONE | MANY), value)) => {
                write!(f, " {}{}{}", VARIANTS[which], "=".repeat(times), words(which, value).join(","))
            }
            Some((which, value)) => write!(f, " {}{}", ["~", "+"][usize::from(value)].repeat(times), VARIANTS[which]),
            None => Ok(()),
        }
    }
}

impl ModelPackage {
    pub fn text(&self) -> String {
        let versions: Vec<String> = (1..=self.newest).map(|version| version.to_string()).collect();
        let mut text = format!(
            "build = 'make'\n[source]\ngit = 'unused'\ntag = 'one'\nversions = {versions:?}\nbranches = ['main']\n[variants]\n"
        );
        for (which, (default, condition)) in
            self.variants.iter().enumerate().filter_map(|(at, each)| Some((at, each.as_ref()?)))
        {
            let default = match which {
                ONE => format!("{:?}, values = {WORDS:?}", WORDS[usize::from(*default)]),
                MANY => format!("{:?}, values = {:?}", words(MANY, *default), &WORDS[..2]),
                _ => (*default == 1).to_string(),
            };
            text += &format!("{} = {{ default = {default}, if = '{condition}' }}\n", VARIANTS[which]);
        }
        for ModelRule { own, dependency, effect } in &self.rules {
            let dependency =
                dependency.as_ref().map(|(target, constraint)| format!(" ^{}{constraint}", NAMES[*target]));
            let effect = match effect {
                Effect::Depends(target, constraint) => format!("depends = ['{}{constraint}']", NAMES[*target]),
                Effect::Provides(versions) => {
                    format!(
                        "provides = ['virtual{}']",
                        ModelConstraint { versions: *versions, ..ModelConstraint::default() }
                    )
                }
                Effect::Conflict => "conflict = 'no'".to_owned(),
            };
            text += &format!("[[when]]\nif = '{own}{}'\n{effect}\n", dependency.unwrap_or_default());
        }
        text
    }
}

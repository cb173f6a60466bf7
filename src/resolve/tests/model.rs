//! Generates small random catalogs and requests. The oracle reads them as numbers, and the resolver as text.

use proptest::{collection::vec, option::weighted, prelude::*};

pub const PACKAGES: usize = 4;
/// The index that stands for the one virtual.
pub const VIRTUAL: usize = PACKAGES;
/// The version that stands for the branch `main`.
pub const BRANCH: u8 = 9;
/// Variants 0 and 1 are switches, with values 0 and 1. The variant with this index has one of three values.
pub const ONE: usize = 2;
/// The variant with this index is many-valued. Its value is a set of two bits.
pub const MANY: usize = 3;
pub const NAMES: [&str; 5] = ["k", "m", "j", "l", "virtual"];
pub const VARIANTS: [&str; 4] = ["s", "r", "one", "many"];
pub const WORDS: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Debug, Default)]
pub struct ModelConstraint {
    /// An inclusive range. `(BRANCH, BRANCH)` names the branch. Any other range that ends with `BRANCH` has no end.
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
    /// The releases are numbered from 1 to this.
    pub newest: u8,
    /// Each variant's default, and the condition under which it exists.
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
    proptest::sample::select(vec![
        (1, 1),
        (1, 1),
        (1, 2),
        (1, 2),
        (2, 2),
        (2, BRANCH),
        (2, BRANCH),
        (BRANCH, BRANCH),
    ])
}

fn value(variant: usize, number: u8) -> u8 {
    match variant {
        ONE => number % 3,
        MANY => number % 3 + 1,
        _ => number % 2,
    }
}

fn constraint(versions: f64, variant: f64) -> impl Strategy<Value = ModelConstraint> + Clone {
    let variant = weighted(
        variant,
        (0..4_usize, 0..6_u8).prop_map(|(which, number)| (which, value(which, number))),
    );
    (weighted(versions, range()), variant, proptest::bool::weighted(0.2)).prop_map(|(versions, variant, propagate)| {
        ModelConstraint {
            versions,
            variant,
            propagate,
        }
    })
}

fn package() -> impl Strategy<Value = ModelPackage> {
    let effect = prop_oneof![
        6 => (0..=VIRTUAL, constraint(0.25, 0.8)).prop_map(|(target, constraint)| Effect::Depends(target, constraint)),
        2 => weighted(0.5, range()).prop_map(Effect::Provides),
        1 => Just(Effect::Conflict),
    ];
    let rule = (
        constraint(0.3, 0.9),
        weighted(0.2, (0..=VIRTUAL, constraint(0.4, 0.8))),
        effect,
    )
        .prop_map(|(own, dependency, effect)| ModelRule {
            own,
            dependency,
            effect,
        });
    let variant = |share: f64| weighted(share, (0..6_u8, constraint(0.2, 0.5)));
    (
        1..=2_u8,
        (variant(0.8), variant(0.5), variant(0.25), variant(0.25)),
        vec(rule, 0..5),
    )
        .prop_map(|(newest, variants, rules)| ModelPackage {
            newest,
            variants: variants.into(),
            rules,
        })
}

pub fn model() -> impl Strategy<Value = Model> {
    let specs = |count| vec((0..=VIRTUAL, constraint(0.15, 0.5)), count);
    (
        vec(package(), PACKAGES),
        specs(1..3),
        prop_oneof![2 => specs(0..1), 1 => specs(1..3)],
    )
        .prop_map(|(packages, roots, constraints)| {
            Model {
                packages,
                roots,
                constraints,
            }
            .well_formed()
        })
}

impl Model {
    /// Removes what the resolver would reject as a mistake: an unknown variant, or a virtual that nothing provides.
    fn well_formed(mut self) -> Self {
        let provides = |package: &ModelPackage| {
            package
                .rules
                .iter()
                .any(|rule| matches!(rule.effect, Effect::Provides(_)))
        };
        if !self.packages.iter().any(provides) {
            self.packages[0].rules.push(ModelRule {
                own: ModelConstraint::default(),
                dependency: None,
                effect: Effect::Provides(None),
            });
        }
        let mut has: Vec<[bool; 4]> = self
            .packages
            .iter()
            .map(|each| each.variants.each_ref().map(Option::is_some))
            .collect();
        has.push([0, 1, 2, 3].map(|which| {
            self.packages
                .iter()
                .any(|each| provides(each) && each.variants[which].is_some())
        }));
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
            // Only one rule may test a dependency. With two, each could be the only reason why the other applies.
            let mut may_test_dependency = true;
            for rule in &mut package.rules {
                fit(index, &mut rule.own, true);
                if !may_test_dependency {
                    rule.dependency = None;
                }
                may_test_dependency &= rule.dependency.is_none();
                // A rule that provides the virtual and also tests it would be its own condition.
                if matches!(
                    (&rule.dependency, &rule.effect),
                    (Some((VIRTUAL, _)), Effect::Provides(_))
                ) {
                    rule.dependency = None;
                }
                if let Some((target, constraint)) = &mut rule.dependency {
                    fit(*target, constraint, true);
                }
                if let Effect::Depends(target, constraint) = &mut rule.effect {
                    // Most dependencies point one way, or nearly every graph would be a cycle.
                    if *target <= index && (rule.own.variant.is_none() || *target == index) {
                        *target = index + 1;
                    }
                    fit(*target, constraint, false);
                }
            }
        }
        for (target, constraint) in self.roots.iter_mut().chain(&mut self.constraints) {
            fit(*target, constraint, false);
        }
        self
    }

    pub fn arguments(&self) -> Vec<String> {
        let roots = self
            .roots
            .iter()
            .map(|(target, constraint)| format!("{}{constraint}", NAMES[*target]));
        roots
            .chain(
                self.constraints
                    .iter()
                    .map(|(target, constraint)| format!("^{}{constraint}", NAMES[*target])),
            )
            .collect()
    }
}

fn words(variant: usize, value: u8) -> Vec<&'static str> {
    let is_in = |index: &usize| {
        if variant == MANY {
            value >> index & 1 == 1
        } else {
            usize::from(value) == *index
        }
    };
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
                write!(
                    f,
                    " {}{}{}",
                    VARIANTS[which],
                    "=".repeat(times),
                    words(which, value).join(",")
                )
            }
            Some((which, value)) => write!(
                f,
                " {}{}",
                ["~", "+"][usize::from(value)].repeat(times),
                VARIANTS[which]
            ),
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
        for (which, (default, condition)) in self
            .variants
            .iter()
            .enumerate()
            .filter_map(|(at, each)| Some((at, each.as_ref()?)))
        {
            let default = match which {
                ONE => format!("{:?}, values = {WORDS:?}", WORDS[usize::from(*default)]),
                MANY => format!("{:?}, values = {:?}", words(MANY, *default), &WORDS[..2]),
                _ => (*default == 1).to_string(),
            };
            text += &format!("{} = {{ default = {default}, if = '{condition}' }}\n", VARIANTS[which]);
        }
        for ModelRule {
            own,
            dependency,
            effect,
        } in &self.rules
        {
            let dependency = dependency
                .as_ref()
                .map(|(target, constraint)| format!(" ^{}{constraint}", NAMES[*target]));
            let effect = match effect {
                Effect::Depends(target, constraint) => format!("depends = ['{}{constraint}']", NAMES[*target]),
                Effect::Provides(versions) => {
                    format!(
                        "provides = ['virtual{}']",
                        ModelConstraint {
                            versions: *versions,
                            ..ModelConstraint::default()
                        }
                    )
                }
                Effect::Conflict => "conflict = 'no'".to_owned(),
            };
            text += &format!("[[when]]\nif = '{own}{}'\n{effect}\n", dependency.unwrap_or_default());
        }
        text
    }
}

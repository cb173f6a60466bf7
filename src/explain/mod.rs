//! Why builds differ: the inputs that are the root causes, and the packages that only follow from them.

use std::collections::HashSet;

use crate::{
    base::digest::Digest,
    install::{DryRun, InstallAction},
    plan::{InputChange, Package, Plan, causes, changes},
    store::{Entry, Input, InputKind, Key},
};

/// One side of a comparison. The build may exist or only be planned.
#[derive(Clone)]
pub struct ComparedBuild {
    pub key: Key,
    pub inputs: Vec<Input>,
}

/// How one package differs from an earlier build of it.
pub struct Difference {
    pub old: Key,
    pub new: Key,
    /// Its own inputs that changed.
    pub causes: Vec<InputChange>,
    /// The dependencies that changed, each of which has a difference of its own.
    pub follows: Vec<Key>,
}

#[derive(Default)]
pub struct Explanation {
    /// Each comes after those of its dependencies.
    pub differences: Vec<Difference>,
    /// The packages that have no build to be compared with, and the reason for each.
    pub remarks: Vec<(Key, String)>,
}

pub struct Explainer<'a> {
    /// Finds a build by its hash.
    find: &'a dyn Fn(&Digest) -> Option<ComparedBuild>,
    /// Whether to keep the inputs that only follow from others of the same package.
    all_inputs: bool,
    explained: HashSet<Digest>,
    explanation: Explanation,
}

impl From<&Entry> for ComparedBuild {
    fn from(entry: &Entry) -> Self {
        // A download has no inputs, so its conda packages are compared.
        let files = entry.downloaded.iter().flat_map(|download| &download.files);
        let packages = files.map(|file| {
            let value = format!("{} {}", file.conda_version(), file.sha256);
            Input::new(InputKind::Download(file.name().to_owned()), value)
        });
        Self {
            key: entry.key.clone(),
            inputs: entry.inputs.iter().cloned().chain(packages).collect(),
        }
    }
}

impl From<&Package> for ComparedBuild {
    fn from(package: &Package) -> Self {
        Self {
            key: package.key.clone(),
            inputs: package.inputs(),
        }
    }
}

impl<'a> Explainer<'a> {
    pub fn new(find: &'a dyn Fn(&Digest) -> Option<ComparedBuild>, all_inputs: bool) -> Self {
        Self {
            find,
            all_inputs,
            explained: HashSet::new(),
            explanation: Explanation::default(),
        }
    }

    /// Explains why each package that an install would build is not in a cache.
    pub fn rebuilds(mut self, dry_run: &DryRun) -> Explanation {
        for planned in dry_run
            .actions
            .iter()
            .filter(|planned| planned.action == InstallAction::Build)
        {
            let key = &planned.package.key;
            match (&planned.why_unusable, &planned.nearest) {
                (Some(obstacle), _) => self.remark(key, obstacle),
                (None, Some(nearest)) => self.compare(&nearest.into(), &ComparedBuild::from(&*planned.package)),
                (None, None) => self.remark(key, "no earlier build is known"),
            }
        }
        self.explanation
    }

    pub fn builds(mut self, old: &ComparedBuild, new: &ComparedBuild) -> Explanation {
        self.compare(old, new);
        self.explanation
    }

    /// `names` are what the two plans are called.
    pub fn plans(mut self, plans: [&Plan; 2], names: [&str; 2]) -> Explanation {
        for (index, (plan, name)) in plans.iter().zip(names).enumerate() {
            for package in &plan.packages {
                match plans[1 - index]
                    .packages
                    .iter()
                    .find(|other| other.key.name == package.key.name)
                {
                    None => self.remark(&package.key, &format!("only in {name}")),
                    // These have no input in common.
                    Some(other) if other.prebuilt().is_some() != package.prebuilt().is_some() => {
                        if package.prebuilt().is_some() {
                            self.remark(&package.key, &format!("prebuilt only in {name}"));
                        }
                    }
                    // An external's inputs are repeated in the packages that use it, and are compared there.
                    Some(_)
                        if package.external().is_some() && plan.roots.iter().all(|root| root.key != package.key) => {}
                    Some(old) if index == 1 => {
                        self.compare(&ComparedBuild::from(&**old), &ComparedBuild::from(&**package))
                    }
                    Some(_) => {}
                }
            }
        }
        self.explanation
    }

    fn remark(&mut self, key: &Key, remark: &str) {
        self.explanation.remarks.push((key.clone(), remark.to_owned()));
    }

    /// A dependency that changed is a cause only if the change cannot be followed into it.
    fn compare(&mut self, old: &ComparedBuild, new: &ComparedBuild) {
        if old.key == new.key || !self.explained.insert(new.key.hash.clone()) {
            return;
        }
        let all = changes(&old.inputs, &new.inputs);
        let (mut own, mut follows) = (Vec::new(), Vec::new());
        for change in if self.all_inputs { all } else { causes(all) } {
            match self.follow(&change) {
                Some(key) => follows.push(key),
                None => own.push(change),
            }
        }
        let difference = Difference {
            old: old.key.clone(),
            new: new.key.clone(),
            causes: own,
            follows,
        };
        self.explanation.differences.push(difference);
    }

    fn follow(&mut self, change: &InputChange) -> Option<Key> {
        let [old, new] = change.dependency_hashes()?;
        let new = (self.find)(&new)?;
        if !self.explained.contains(&new.key.hash) {
            self.compare(&(self.find)(&old)?, &new);
        }
        Some(new.key)
    }
}

impl Explanation {
    pub fn is_empty(&self) -> bool {
        self.differences.is_empty() && self.remarks.is_empty()
    }

    /// Each cause once, with the packages in which it is a cause.
    pub fn root_causes(&self) -> Vec<(&InputChange, Vec<&Key>)> {
        let mut grouped: Vec<(&InputChange, Vec<&Key>)> = Vec::new();
        for Difference { new, causes, .. } in &self.differences {
            for cause in causes {
                match grouped.iter_mut().find(|(known, _)| *known == cause) {
                    Some((_, packages)) => packages.push(new),
                    None => grouped.push((cause, vec![new])),
                }
            }
        }
        grouped
    }

    /// The packages with no cause of their own.
    pub fn followers(&self) -> impl Iterator<Item = &Difference> {
        self.differences
            .iter()
            .filter(|difference| difference.causes.is_empty())
    }
}

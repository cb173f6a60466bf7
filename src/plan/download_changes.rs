//! Puts changes of downloads into plain words. One such change alters many inputs, which only follow from it.

use super::InputChange;
use crate::store::{ExternalPart, Input, InputKind};

// The values of [`InputKind::Prebuilt`] for a dependency that is not prebuilt.
const BUILT: &str = "built from source";
const EXTERNAL: &str = "an external";

/// One change for each dependency among `changes` that is prebuilt on either side.
pub(super) fn of_prebuilt_dependencies(old: &[Input], new: &[Input], changes: &[InputChange]) -> Vec<InputChange> {
    let in_both = changes.iter().filter(|change| !change.is_added_or_removed());
    let of_dependency = |name: &str| {
        let (old, new) = (origin(old, name), origin(new, name));
        (old != new && (is_prebuilt(&old) || is_prebuilt(&new))).then(|| InputChange {
            kind: InputKind::Prebuilt(name.to_owned()),
            old: Some(old),
            new: Some(new),
        })
    };
    in_both
        .filter_map(|change| of_dependency(change.kind.dependency()?))
        .collect()
}

/// Where a dependency comes from. A prebuilt one is given as a download is, by its version and its hash.
fn origin(inputs: &[Input], dependency: &str) -> String {
    let part = |part| {
        let kind = InputKind::External(dependency.to_owned(), part);
        inputs.iter().find(|input| input.kind == kind).map(|input| &input.value)
    };
    let of_machine = [
        ExternalPart::Prefix,
        ExternalPart::PythonAbi,
        ExternalPart::PythonModule,
    ];
    let is_of_machine = of_machine.into_iter().any(|own| part(own).is_some());
    match (part(ExternalPart::Version), part(ExternalPart::Files)) {
        _ if is_of_machine => EXTERNAL.to_owned(),
        (Some(version), Some(files)) => format!("{version} {files}"),
        _ => BUILT.to_owned(),
    }
}

fn is_prebuilt(origin: &str) -> bool {
    ![BUILT, EXTERNAL].contains(&origin)
}

/// The version in the value of a download.
fn version(value: &str) -> &str {
    value.split(' ').next().unwrap_or_default()
}

impl InputChange {
    fn versions(&self) -> [Option<&str>; 2] {
        [&self.old, &self.new].map(|value| value.as_deref().map(version))
    }

    fn switches_portable(&self) -> bool {
        self.kind == InputKind::Glibc && self.is_added_or_removed()
    }

    /// Whether one of `changes` is about a download, and this input changes with it.
    pub(super) fn follows_from_download(&self, changes: &[Self]) -> bool {
        use InputKind::*;
        let any = |is_wanted: &dyn Fn(&Self) -> bool| changes.iter().any(is_wanted);
        let has_switched = any(&Self::switches_portable);
        let is_download_new_or_gone = any(&|other| matches!(other.kind, Download(_)) && other.is_added_or_removed());
        match &self.kind {
            OsRelease | Libc => has_switched,
            Compiler => {
                let family = self.new.as_deref().and_then(|label| label.split('@').next());
                let is_own = |other: &Self| matches!(&other.kind, Download(name) if Some(name.as_str()) == family);
                has_switched || any(&|other| is_own(other) && !other.is_added_or_removed())
            }
            Download(_) => {
                let [old, new] = self.versions();
                has_switched || old == new && any(&|other| other.kind == Glibc)
            }
            CompilerPart(..) | Tool(_) | FilesOf(_) => is_download_new_or_gone && self.is_added_or_removed(),
            Dependency(name) | BuildDependency(name) | External(name, _) => {
                any(&|other| matches!(&other.kind, Prebuilt(prebuilt) if prebuilt == name))
            }
            // These have the paths of compilers and of externals.
            Args | Prepare | Steps | Env(_) | InheritedEnv(_) | InheritedCmake(_) => {
                let changes_origin = |other: &Self| {
                    matches!(other.kind, Prebuilt(_))
                        && [&other.old, &other.new]
                            .into_iter()
                            .flatten()
                            .any(|value| !is_prebuilt(value))
                };
                has_switched || any(&changes_origin)
            }
            _ => false,
        }
    }

    /// The text of the change, if it is about a download.
    pub(super) fn about_download(&self) -> Option<String> {
        if self.switches_portable() {
            let text = match self.new {
                Some(_) => "this build is portable, and the other one used its machine's system",
                None => "this build uses the machine's system, and the other one was portable",
            };
            return Some(text.to_owned());
        }
        let (InputKind::Download(name) | InputKind::Prebuilt(name)) = &self.kind else {
            return None;
        };
        Some(match (self.old.as_deref(), self.new.as_deref(), self.versions()) {
            (Some(old), ..) if !is_prebuilt(old) => format!("{name} is prebuilt now, and was {old}"),
            (_, Some(new), _) if !is_prebuilt(new) => format!("{name} is {new} now, and was prebuilt"),
            (.., [Some(old), Some(new)]) if old == new => {
                format!("{name} {new} changed: it is another build of that version, or comes with other packages")
            }
            (.., [Some(old), Some(new)]) => format!("{name} changed: {old} → {new}"),
            (.., [None, Some(new)]) => format!("{name} {new} is downloaded now"),
            (.., [old, None]) => format!("{name} {} is no longer downloaded", old.unwrap_or_default()),
        })
    }
}

//! Finds the Python environment that a wheel is built for, and recognises a wheel in the store.

use super::Dependency;
use crate::{
    recipe::{BuildSystemName, PythonPart},
    store::{Entry, InputKind},
    toolchain::Python,
};

/// The environment of the Python interpreter among `dependencies`.
pub fn interpreter(dependencies: &[Dependency]) -> Option<&Python> {
    let mut parts = dependencies
        .iter()
        .filter_map(|dependency| dependency.package.external()?.python.as_ref());
    parts
        .find(|found| found.part == PythonPart::Interpreter)
        .map(|found| &*found.environment)
}

pub fn is_wheel(entry: &Entry) -> bool {
    // Release 1 wrote more words after the name.
    entry
        .input(&InputKind::BuildSystem)
        .is_some_and(|system| system.split(' ').next() == Some(BuildSystemName::Pip.name()))
}

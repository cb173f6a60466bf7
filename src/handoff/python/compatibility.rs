//! Checks that a Python environment has what a wheel was compiled against, according to the inputs of its hash.

use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::Catalog,
    spec::Name,
    store::{Entry, ExternalPart, InputKind},
    toolchain::{Machine, Python},
};

/// The environment must have the same ABI and the same build of each framework. Python's patch release may differ.
pub fn check_compatible(entry: &Entry, python: &Python, machine: &Machine, catalog: &Catalog) -> Result<()> {
    let another = format!(
        "`stack link {}` takes the build that fits, and makes it if necessary",
        entry.key.name
    );
    let refuse = |built_for: String, here: String| {
        let (label, environment) = (entry.key.label(), python.prefix.display());
        Error::new(
            ErrorKind::NoSolution,
            format!("{label} was built for {built_for}, and {environment} has {here}"),
        )
        .help(&another)
    };
    for input in &entry.inputs {
        if matches!(input.kind, InputKind::External(_, ExternalPart::PythonAbi)) && input.value != python.abi {
            return Err(refuse(format!("the Python ABI {}", input.value), python.abi.clone()));
        }
    }
    for input in &entry.inputs {
        let InputKind::External(name, ExternalPart::PythonModule) = &input.kind else {
            continue;
        };
        if entry.input(&InputKind::Dependency(name.clone())).is_none() {
            continue;
        }
        let [version, files] = [ExternalPart::Version, ExternalPart::Files].map(|part| {
            entry
                .input(&InputKind::External(name.clone(), part))
                .unwrap_or_default()
        });
        let name: Name = name.parse()?;
        let recipe = catalog.find(&name)?.ok_or_else(|| catalog.unknown(&name))?;
        let found = machine
            .external(&recipe, Some(&python.executable), |_| Ok(()))
            .map_err(|error| error.context(format_args!("{} was built for {name}@{version}", entry.key.label())))?;
        if let Some(other) = found.version.as_ref().filter(|other| other.as_str() != version) {
            return Err(refuse(format!("{name}@{version}"), format!("{name}@{other}")));
        }
        if machine.digest_of(&found)?.as_str() != files {
            return Err(refuse(
                format!("{name}@{version}"),
                "another build of that version".to_owned(),
            ));
        }
    }
    Ok(())
}

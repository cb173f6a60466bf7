//! Checks that a Python environment has what a wheel was compiled against, according to the inputs of its hash.

use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::Catalog,
    spec::Name,
    store::Entry,
    toolchain::{Machine, Python},
};

/// The environment must have the same ABI and the same build of each framework. Python's patch release may differ.
pub fn check_fit(entry: &Entry, python: &Python, machine: &Machine, catalog: &Catalog) -> Result<()> {
    let recorded = |label: String| entry.inputs.iter().find(|input| input.label == label).map(|input| &input.value);
    let another = format!("`stack link {}` takes the build that fits, and makes it if need be", entry.key.name);
    let refuse = |built_for: String, here: String| {
        let (label, environment) = (entry.key.label(), python.prefix.display());
        Error::new(ErrorKind::NoSolution, format!("{label} was built for {built_for}, and {environment} has {here}"))
            .help(&another)
    };
    let parts = entry.inputs.iter().filter_map(|input| {
        let (name, part) = input.label.strip_prefix("external ")?.split_once(' ')?;
        Some((name, part, &input.value))
    });
    if let Some((.., abi)) = parts.clone().find(|(_, part, abi)| *part == "ABI" && **abi != python.abi) {
        return Err(refuse(format!("the Python ABI {abi}"), python.abi.clone()));
    }
    let is_needed = |name: &str| recorded(format!("dependency {name}")).is_some();
    for (name, ..) in parts.filter(|(name, part, _)| *part == "module" && is_needed(name)) {
        let name: Name = name.parse()?;
        let recipe = catalog.find(&name)?.ok_or_else(|| catalog.unknown(&name))?;
        let [version, files] =
            ["version", "files"].map(|part| recorded(format!("external {name} {part}")).cloned().unwrap_or_default());
        let found = machine
            .external(&recipe, Some(&python.executable), |_| Ok(()))
            .map_err(|error| error.context(format_args!("{} was built for {name}@{version}", entry.key.label())))?;
        if let Some(other) = found.version.as_ref().filter(|other| other.as_str() != version) {
            return Err(refuse(format!("{name}@{version}"), format!("{name}@{other}")));
        }
        if machine.digest_of(&found)?.as_str() != files {
            return Err(refuse(format!("{name}@{version}"), "another build of that version".to_owned()));
        }
    }
    Ok(())
}

//! Asks a compiler wrapper such as `mpicc` which compiler it runs.

use std::{collections::BTreeMap, path::Path};

use super::{Machine, probe, tools::first_version};
use crate::recipe::Language;

impl Machine {
    /// The first word of the command that `wrapper` prints for `flag`, apart from a launcher such as ccache.
    pub fn wrapped_compiler(&self, wrapper: &Path, flag: &str, variables: &BTreeMap<String, String>) -> Option<String> {
        let command = self
            .probe_cache
            .recall(("wrapped", wrapper, flag, variables), |watched| {
                watched.push(wrapper.to_owned());
                Ok(probe::output_with(wrapper, [flag], variables.clone()).unwrap_or_default())
            });
        let command = command.ok()?;
        command
            .split_whitespace()
            .find(|word| !self.families.is_launcher(word))
            .map(str::to_owned)
    }

    /// A label such as `gcc@12.2.0` for the compiler with this name or path. It is `None` if there is none that works.
    pub fn compiler_label(&self, name: &str, language: Language) -> Option<String> {
        let invocation = self.invocation(self.find_compiler(name)?, Vec::new(), language);
        let description = self.macros(&invocation, language).ok()?;
        let Some(family) = self.family_of(&invocation, language) else {
            return Some("of no known family".to_owned());
        };
        let version = match language {
            Language::Fortran => first_version(&description),
            _ => self.version_in(&description, family),
        };
        Some(format!("{}@{}", family.name, version?))
    }
}

//! Hands an installed graph to what uses it: CMake, shells and CI steps.

mod cmake;
pub mod merge;
mod modules;
pub mod pipeline;
mod presets;
pub mod python;
mod sbom;
mod shell;
mod variables;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub use cmake::{include_file, is_plain};
pub use modules::Module;
pub use presets::write_presets;
pub use sbom::bill_of_materials;
use variables::Change;

use crate::{
    base::{
        environ::Environ,
        error::{Error, Result},
        files,
    },
    plan::{Plan, SearchPaths},
    project::Lane,
    recipe::{Context, Language},
    spec::{BuildSetting, Name},
};

/// All that a user of a graph is told, in no format yet.
#[derive(Default)]
pub struct Handoff {
    /// The prefix of each package that is not external.
    built: BTreeMap<Name, String>,
    prefixes: Vec<String>,
    library_dirs: Vec<String>,
    /// Directories of a toolkit's stand-ins for its driver.
    stubs: Vec<String>,
    /// What to add to each of CMake's variables of flags.
    flags: BTreeMap<String, String>,
    cmake: BTreeMap<String, String>,
    /// Those of `cmake` that the project itself sets.
    project_names: BTreeSet<String>,
    env: BTreeMap<String, Change>,
}

impl Handoff {
    /// The plan must be installed.
    pub fn new(plan: &Plan) -> Result<Self> {
        let used = plan.used();
        let paths = SearchPaths::for_users(&used);
        let built = used.iter().filter(|package| package.external().is_none());
        let mut handoff = Self {
            built: built.map(|package| (package.key.name.clone(), shown(&package.prefix))).collect(),
            prefixes: listable(&paths.prefixes)?,
            library_dirs: listable(&paths.lib)?,
            stubs: listable(&paths.stubs)?,
            ..Self::default()
        };
        handoff.add_compilers(plan, &listable(&paths.stub_links)?);
        handoff.lead_the_runpath();
        handoff.add_search_paths(&paths)?;
        let exports = plan.exports()?;
        handoff.cmake.extend(exports.cmake);
        exports.env.into_iter().for_each(|(name, value)| handoff.set_variable(name, &value));
        Ok(handoff)
    }

    /// Adds a lane's `[cmake]` and `[env]`, which win over what the recipes export.
    pub fn with_lane(mut self, lane: &Lane, context: &Context, environ: &Environ) -> Result<Self> {
        let variables: BTreeMap<&str, &str> = environ.variables().collect();
        for (name, template) in &lane.cmake {
            self.cmake.insert(name.clone(), template.render(&context.clone().with("environ", &variables))?);
            self.project_names.insert(name.clone());
        }
        for (name, template) in &lane.env {
            let mut variables = variables.clone();
            if variables::extends(template.as_str(), name) {
                variables.insert(name, variables::OLD_VALUE);
            }
            let value = template.render(&context.clone().with("environ", variables))?;
            if variables::appends(name, &value) {
                return Err(Error::usage(format!("directories can go only in front of what {name} has"))
                    .at(&template.span)
                    .help(format!("write them before `{{{{ environ.{name} }}}}`")));
            }
            self.set_variable(name.clone(), &value);
        }
        Ok(self)
    }

    /// The same for packages that are somewhere else. `moved` changes the paths in a text.
    fn with_paths(mut self, moved: &dyn Fn(&str) -> String) -> Self {
        let move_all = |directories: &mut Vec<String>| {
            let mut seen = BTreeSet::new();
            *directories = directories
                .iter()
                .map(|directory| moved(directory))
                .filter(|directory| seen.insert(directory.clone()))
                .collect();
        };
        move_all(&mut self.prefixes);
        move_all(&mut self.library_dirs);
        let texts = self.built.values_mut().chain(self.flags.values_mut()).chain(self.cmake.values_mut());
        texts.for_each(|text| *text = moved(text));
        for change in self.env.values_mut() {
            match change {
                Change::Set(value) => *value = moved(value),
                Change::Prepend(directories) => move_all(directories),
                Change::Around(before, after) => (*before, *after) = (moved(before), moved(after)),
            }
        }
        self
    }

    fn add_search_paths(&mut self, paths: &SearchPaths) -> Result<()> {
        let lists = [
            ("PATH", listable(&[&paths.bin[..], &paths.external_bin].concat())?),
            ("PKG_CONFIG_PATH", listable(&paths.pkg_config)?),
            ("PYTHONPATH", listable(&paths.python)?),
            ("CMAKE_PREFIX_PATH", listable(&paths.prefixes)?),
        ];
        for (name, directories) in lists.into_iter().filter(|(_, directories)| !directories.is_empty()) {
            self.env.insert(name.to_owned(), Change::Prepend(directories));
        }
        Ok(())
    }

    fn set_variable(&mut self, name: String, value: &str) {
        let change = Change::new(&name, value).after(self.env.remove(&name));
        self.env.insert(name, change);
    }

    /// FindMPI links with `-rpath` to an external's directory, which may hold other copies of the graph's libraries, as
    /// a conda environment does. CMake puts that before the RUNPATH that it makes itself, and only these flags come earlier.
    fn lead_the_runpath(&mut self) {
        let is_built = |directory: &&String| self.built.values().any(|prefix| Path::new(directory).starts_with(prefix));
        let own: Vec<&String> = self.library_dirs.iter().filter(is_built).collect();
        if own.len() == self.library_dirs.len() {
            return;
        }
        for (_, flags) in self.flags.iter_mut().filter(|(name, _)| name.ends_with("_LINKER_FLAGS")) {
            let words = own.iter().map(|directory| format!("-Wl,-rpath,{directory}"));
            *flags = words.chain((!flags.is_empty()).then(|| flags.clone())).collect::<Vec<_>>().join(" ");
        }
    }

    fn add_compilers(&mut self, plan: &Plan, stub_links: &[String]) {
        let given = |setting| plan.settings.get(setting).unwrap_or_default();
        let join = |parts: &[&str]| parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ");
        for (language, invocation) in plan.toolchain.iter().flat_map(|toolchain| &toolchain.programs) {
            let (name, flags) = match language {
                Language::C => ("C", [given(BuildSetting::Cppflags), given(BuildSetting::Cflags)]),
                Language::Cxx => ("CXX", [given(BuildSetting::Cppflags), given(BuildSetting::Cxxflags)]),
                // Most projects have no use for one, and the machine's may be any.
                Language::Fortran if !plan.languages().contains(language) => continue,
                Language::Fortran => ("Fortran", ["", given(BuildSetting::Fflags)]),
            };
            let (program, own_flags) = (shown(&invocation.program), invocation.flags.join(" "));
            self.env.insert(language.variable().to_owned(), Change::Set(join(&[&program, &own_flags])));
            self.cmake.insert(format!("CMAKE_{name}_COMPILER"), program);
            self.flags.insert(format!("CMAKE_{name}_FLAGS"), join(&[&own_flags, flags[0], flags[1]]));
        }
        // A library that needs the driver can then be linked without one, and no RUNPATH names a stub.
        let stubs =
            stub_links.iter().map(|directory| format!("-Wl,-rpath-link,{directory}")).collect::<Vec<_>>().join(" ");
        for kind in ["EXE", "MODULE", "SHARED"] {
            self.flags.insert(format!("CMAKE_{kind}_LINKER_FLAGS"), join(&[given(BuildSetting::Ldflags), &stubs]));
        }
        if !stubs.is_empty() {
            self.env.insert("LDFLAGS".to_owned(), Change::Around(String::new(), format!(" {stubs}")));
        }
    }
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Directories for lists that `:` or `;` separates.
fn listable(directories: &[PathBuf]) -> Result<Vec<String>> {
    let check = |directory: String| match directory.chars().find(|letter| ":;\n".contains(*letter)) {
        Some(letter) => {
            Err(Error::usage(format!("the directory {directory:?} has {letter:?}, which search paths cannot carry"))
                .help("rename it, or name a link to it"))
        }
        None => Ok(directory),
    };
    directories.iter().map(|directory| check(shown(directory))).collect()
}

/// Says whether it wrote. A file that stays as it is keeps its time, so that CMake does not configure again.
pub fn write_if_changed(path: &Path, content: &str) -> Result<bool> {
    if std::fs::read(path).is_ok_and(|old| old == content.as_bytes()) {
        return Ok(false);
    }
    files::write_whole(path, content).map(|()| true)
}

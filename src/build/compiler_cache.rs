//! Compiles through ccache, so that a commit which changes few files compiles few.
//!
//! Each build has its own prefix and build directory. ccache makes paths below the build directory relative, and finds
//! an object by the preprocessed text alone: so a file that names the prefix is compiled anew, and so is one whose
//! header is now found elsewhere, which ccache's direct mode would miss. `configure` and CMake's probes see the plain
//! compiler, so that no installed file names ccache.

use std::{collections::BTreeMap, io::Write, path::Path};

use walkdir::WalkDir;

use super::{Builder, environment::Environment, step::Step, workspace::Workspace};
use crate::{
    base::{digest::Digest, error::Result, shell::shell_word},
    plan::{Build, Package},
    recipe::{BuildSystem, Language},
    source::{Pin, Reference},
};

/// Of one package's folder.
const LARGEST: &str = "2G";

pub struct CompilerCache {
    program: String,
    system: BuildSystem,
    /// The variable of each compiler that goes through it, its CMake language, and its command.
    compilers: Vec<(&'static str, &'static str, String)>,
}

impl CompilerCache {
    /// None where ccache is missing or turned off, or would only cost time.
    pub fn open(
        builder: &Builder<'_>,
        package: &Package,
        build: &Build,
        workspace: &mut Workspace,
        environment: &mut Environment,
    ) -> Result<Option<Self>> {
        // A release is compiled once, and a miss preprocesses each file twice.
        let is_release = matches!(build.pin, Pin::Archive { .. } | Pin::Commit { reference: Reference::Tag(_), .. });
        let is_wanted = build.ccache.unwrap_or(!is_release)
            && matches!(build.system, BuildSystem::Cmake | BuildSystem::Autotools | BuildSystem::Make)
            && !builder.machine.environ.is_on("CCACHE_DISABLE");
        let compilers: Vec<_> = [(Language::C, "C"), (Language::Cxx, "CXX")]
            .into_iter()
            .filter(|(language, _)| build.compilers.iter().any(|compiler| compiler.language == *language))
            .map(|(language, name)| (language.variable(), name, environment.get(language.variable()).to_owned()))
            // A compiler that a recipe puts in its place has no fingerprint.
            .filter(|(variable, ..)| !build.env.contains_key(*variable) && !build.inherited.env.contains_key(*variable))
            .collect();
        // It goes into makefiles as it is.
        let is_plain = |path: &Path| path.to_str().is_some_and(|text| shell_word(text) == text);
        let Some(ccache) =
            builder.machine.tool("ccache").filter(|path| is_wanted && !compilers.is_empty() && is_plain(path))
        else {
            return Ok(None);
        };
        let folder = builder.store.compiler_cache(&package.key.name);
        fs_err::create_dir_all(&folder)?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let fingerprints: Vec<_> = build.compilers.iter().map(|compiler| &compiler.parts).collect();
        let settings = BTreeMap::from([
            ("DIR", text(&folder)),
            ("MAXSIZE", LARGEST.to_owned()),
            ("BASEDIR", text(&workspace.top)),
            ("TEMPDIR", text(workspace.temporary.path())),
            ("NODIRECT", "1".to_owned()),
            // The machine's own settings could allow sloppiness.
            ("CONFIGPATH", "/dev/null".to_owned()),
            ("NAMESPACE", Digest::of(serde_json::json!(fingerprints).to_string()).to_string()),
        ]);
        environment.variables.extend(settings.into_iter().map(|(name, value)| (format!("CCACHE_{name}"), value)));
        let cache = Self { program: text(&ccache), system: build.system, compilers };
        if build.system == BuildSystem::Make {
            // Hand-written makefiles may take `CC` for a single word.
            for (variable, _, command) in &cache.compilers {
                let launcher = workspace.add_launcher(&cache.program, command)?;
                environment.variables.insert((*variable).to_owned(), text(&launcher));
            }
        }
        Ok(Some(cache))
    }

    /// Has `run` run a step of the build system, and brings ccache in where that is the configure step.
    pub fn run(&self, mut step: Step, run: impl FnOnce(&Step) -> Result<()>) -> Result<()> {
        match (self.system, step.phase) {
            (BuildSystem::Cmake, "configure") => {
                let launcher = |(_, language, _): &_| format!("-DCMAKE_{language}_COMPILER_LAUNCHER={}", self.program);
                // First, so that the recipe's own arguments win.
                step.argv.splice(1..1, self.compilers.iter().map(launcher));
                run(&step)
            }
            (BuildSystem::Autotools, "configure") => run(&step).and_then(|()| self.enter_makefiles(&step.directory)),
            _ => run(&step),
        }
    }

    /// Puts ccache before the compilers in the makefiles that `configure` wrote. `make CC=…` would also replace another
    /// compiler that one of them chose.
    fn enter_makefiles(&self, tree: &Path) -> Result<()> {
        for entry in WalkDir::new(tree) {
            let entry = entry?;
            if entry.file_name() != "Makefile" || !entry.file_type().is_file() {
                continue;
            }
            let Ok(original) = std::fs::read_to_string(entry.path()) else { continue };
            let launched = self.compilers.iter().fold(original.clone(), |text, (variable, _, command)| {
                let line = |launcher: &str| format!("\n{variable} = {launcher}{command}");
                text.replace(&line(""), &line(&format!("{} ", self.program)))
            });
            if launched != original {
                let modified = entry.metadata()?.modified()?;
                let mut makefile = fs_err::File::create(entry.path())?;
                makefile.write_all(launched.as_bytes())?;
                makefile.set_modified(modified)?;
            }
        }
        Ok(())
    }
}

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
    source::Pin,
    spec::Reference,
};

/// Of one package's directory.
const LARGEST: &str = "2G";

pub struct CompilerCache {
    program: String,
    system: BuildSystem,
    compilers: Vec<Cached>,
}

/// A compiler that goes through ccache.
struct Cached {
    variable: &'static str,
    cmake_language: &'static str,
    command: String,
    /// Runs it through ccache, and is a single word, as many makefiles take `$(CC)` to be.
    launcher: String,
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
        let Some(program) = is_wanted.then(|| builder.machine.tool("ccache")).flatten() else { return Ok(None) };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (program, mut compilers) = (text(&program), Vec::new());
        for (language, cmake_language) in [(Language::C, "C"), (Language::Cxx, "CXX")] {
            let variable = language.variable();
            if has_fingerprint(build, language, cmake_language) {
                let command = environment.get(variable).to_owned();
                let launcher = text(&workspace.add_launcher(&shell_word(&program), &command)?);
                if build.system == BuildSystem::Make {
                    environment.variables.insert(variable.to_owned(), launcher.clone());
                }
                compilers.push(Cached { variable, cmake_language, command, launcher });
            }
        }
        if compilers.is_empty() {
            return Ok(None);
        }
        let directory = builder.store.compiler_cache(&package.key.name);
        fs_err::create_dir_all(&directory)?;
        let fingerprints: Vec<_> = build.compilers.iter().map(|compiler| &compiler.parts).collect();
        let settings = BTreeMap::from([
            ("DIR", text(&directory)),
            ("MAXSIZE", LARGEST.to_owned()),
            ("BASEDIR", text(&workspace.top)),
            ("TEMPDIR", text(workspace.temporary.path())),
            ("NODIRECT", "1".to_owned()),
            // The machine's own settings could allow sloppiness.
            ("CONFIGPATH", "/dev/null".to_owned()),
            ("NAMESPACE", Digest::of(serde_json::json!(fingerprints).to_string()).to_string()),
        ]);
        environment.variables.extend(settings.into_iter().map(|(name, value)| (format!("CCACHE_{name}"), value)));
        Ok(Some(Self { program, system: build.system, compilers }))
    }

    /// Has `run` run a step of the build system, and brings ccache in where that is the configure step.
    pub fn run(&self, mut step: Step, run: impl FnOnce(&Step) -> Result<()>) -> Result<()> {
        match (self.system, step.phase) {
            (BuildSystem::Cmake, "configure") => {
                let launcher =
                    |cached: &Cached| format!("-DCMAKE_{}_COMPILER_LAUNCHER={}", cached.cmake_language, self.program);
                // First, so that the recipe's own arguments win.
                step.argv.splice(1..1, self.compilers.iter().map(launcher));
                run(&step)
            }
            (BuildSystem::Autotools, "configure") => run(&step).and_then(|()| self.enter_makefiles(&step.directory)),
            _ => run(&step),
        }
    }

    /// Puts the launchers in place of the compilers in the makefiles that `configure` wrote. `make CC=…` would also replace another
    /// compiler that one of them chose.
    fn enter_makefiles(&self, tree: &Path) -> Result<()> {
        for entry in WalkDir::new(tree) {
            let entry = entry?;
            if entry.file_name() != "Makefile" || !entry.file_type().is_file() {
                continue;
            }
            let Ok(original) = std::fs::read_to_string(entry.path()) else { continue };
            let launched = self.compilers.iter().fold(original.clone(), |text, cached| {
                let line = |value: &str, end: char| format!("\n{} = {value}{end}", cached.variable);
                [' ', '\n']
                    .into_iter()
                    .fold(text, |text, end| text.replace(&line(&cached.command, end), &line(&cached.launcher, end)))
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

/// A compiler that a recipe or a dependency puts in place of the toolchain's has none.
fn has_fingerprint(build: &Build, language: Language, cmake_language: &str) -> bool {
    let (variable, cmake_variable) = (language.variable(), format!("CMAKE_{cmake_language}_COMPILER"));
    let sets_it = |word: &String| {
        let name = word.trim_start_matches("-D").split(['=', ':']).next();
        name == Some(variable) || name == Some(&cmake_variable)
    };
    let names = [&build.env, &build.inherited.env, &build.inherited.cmake].into_iter().flat_map(BTreeMap::keys);
    build.compilers.iter().any(|compiler| compiler.language == language) && !names.chain(&build.args).any(sets_it)
}

//! A temporary machine for one test: a home, a cache, recipes, and a git mirror that stands in for every URL.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Repo, Run, run};

pub const STACK: &str = env!("CARGO_BIN_EXE_stack");
/// The developer's own directories are left out, so that nothing installed there changes a test.
pub const PATH: &str = "/usr/bin:/bin";

pub struct Site {
    _directory: tempfile::TempDir,
    pub top: PathBuf,
    pub cache: PathBuf,
    pub mirror: PathBuf,
    pub recipes: PathBuf,
    /// Where commands run.
    pub work: PathBuf,
    /// Changes to the environment of every command. `None` removes a variable.
    env: BTreeMap<&'static str, Option<OsString>>,
}

/// Writes a file and creates its directories. A script that starts with `#!` becomes executable.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(&path, &content).unwrap();
    if content.as_ref().starts_with(b"#!") {
        // Another process makes the final copy. A child that another thread forks could inherit this process's open file,
        // and running the script would then fail with "Text file busy".
        run(Command::new("sh")
            .args(["-c", r#"cp "$0" "$0.new" && chmod 755 "$0.new" && mv "$0.new" "$0""#])
            .arg(path.as_ref()))
        .ok();
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()))
}

/// The `[source]` of a test package, which has the releases 1.0 and the branch `main`.
pub fn source(name: &str) -> String {
    format!(
        "[source]\ngit = \"https://stack.invalid/{name}.git\"\ntag = \"v{{{{ version }}}}\"\nversions = [\"1.0\"]\nbranches = [\"main\"]\n"
    )
}

impl Site {
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("site").tempdir_in("/tmp").unwrap();
        let top = directory.path().canonicalize().unwrap();
        let [mirror, recipes, work] = ["mirror", "recipes", "work"].map(|name| top.join(name));
        for path in [&mirror, &recipes, &work, &top.join("home")] {
            fs::create_dir(path).unwrap();
        }
        Self {
            _directory: directory,
            cache: top.join("cache"),
            top,
            mirror,
            recipes,
            work,
            env: BTreeMap::new(),
        }
    }

    /// Sets a variable for all later commands.
    pub fn set_env(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.env.insert(name, Some(value.into()));
    }

    /// Removes a variable for all later commands.
    pub fn unset_env(&mut self, name: &'static str) {
        self.env.insert(name, None);
    }

    /// The absolute path of `name`. Here and in the next methods, `name` is relative to the site's top directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.top.join(name)
    }

    pub fn path_text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        write(self.path(name), content);
    }

    pub fn read(&self, name: &str) -> String {
        read(self.path(name))
    }

    /// Replaces `old` with `new` in a file, and asserts that `old` was there.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let content = self.read(name);
        assert!(content.contains(old), "no {old:?} in {name}");
        self.write(name, content.replace(old, new));
    }

    /// Removes a file or a directory, even if it is read-only.
    #[track_caller]
    pub fn remove(&self, name: &str) {
        run(Command::new("sh")
            .args(["-c", r#"chmod -R u+w "$0" && rm -r "$0""#])
            .arg(self.path(name)))
        .ok();
    }

    /// A command for any program. It has only this site's variables.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&self.work)
            .env("PATH", PATH)
            .env("HOME", self.top.join("home"));
        command
            .env("STACK_CACHE_DIR", &self.cache)
            .env("STACK_RECIPES", &self.recipes)
            .env("STACK_GIT_MIRROR", &self.mirror)
            // A test of downloads unsets this. The channel does not exist until such a test makes it.
            .env("STACK_NO_DOWNLOAD", "1")
            .env("STACK_CHANNEL", self.top.join("channel"));
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// `stack` with these arguments, split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(STACK);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn stack(&self, arguments: &str) -> Run {
        run(&mut self.command(arguments))
    }

    /// Runs `stack` with no git mirror. Every source that it fetches must be a local path.
    pub fn stack_without_mirror(&self, arguments: &str) -> Run {
        run(self.command(arguments).env_remove("STACK_GIT_MIRROR"))
    }

    /// Runs `install --json`, and asserts that it succeeds.
    #[track_caller]
    pub fn install(&self, arguments: &str) -> Run {
        self.stack(&format!("install --json {arguments}")).ok()
    }

    /// Runs `resolve --json`, and asserts that it succeeds.
    #[track_caller]
    pub fn resolve(&self, arguments: &str) -> Run {
        self.stack(&format!("resolve --json {arguments}")).ok()
    }

    pub fn recipe(&self, name: &str, text: &str) {
        write(self.recipes.join(format!("{name}.toml")), text);
    }

    /// The repository of `name` in the git mirror. It is created if it is missing.
    pub fn repo(&self, name: &str) -> Repo {
        Repo::at(self.mirror.join(format!("{name}.git")))
    }

    /// A package with `files` at the tag v1.0. `keys` is the start of its recipe, and may include tables.
    pub fn package(&self, name: &str, keys: &str, files: &[(&str, &str)]) -> Repo {
        self.recipe(name, &format!("{keys}\n{}", source(name)));
        let repo = self.repo(name);
        repo.commit(files);
        repo.git(&["tag", "-f", "v1.0"]);
        repo
    }

    /// A package that needs no compiler. Its build is the shell script `script`, which gets the prefix in `$PREFIX`.
    pub fn script(&self, name: &str, keys: &str, script: &str) -> Repo {
        let keys = format!("build = \"script\"\nlanguages = []\nsteps = [[\"sh\", \"-e\", \"build.sh\"]]\n{keys}");
        self.package(name, &keys, &[("build.sh", script), ("data", "one\n")])
    }

    /// A package that installs its file `data`.
    pub fn plain(&self, name: &str, keys: &str) -> Repo {
        self.script(name, keys, "cp data \"$PREFIX\"\n")
    }

    /// A CMake package with a shared library, a config file, a `.pc` file and the program `NAME-tool`. `int NAME(void)`
    /// returns `value` plus what the functions of `dependencies` return, and the program prints that.
    pub fn cmake_library(&self, name: &str, value: i32, dependencies: &[&str]) -> Repo {
        let each = |pattern: &str| {
            dependencies
                .iter()
                .map(|dependency| pattern.replace('@', dependency))
                .collect::<String>()
        };
        let lists = format!(
            "cmake_minimum_required(VERSION 3.16)\nproject({name} C)\n{}add_library({name} SHARED {name}.c)\n\
             target_include_directories({name} PUBLIC $<INSTALL_INTERFACE:include>)\n{}\
             add_executable({name}-tool tool.c)\ntarget_link_libraries({name}-tool {name})\n\
             install(TARGETS {name} EXPORT config)\ninstall(TARGETS {name}-tool)\ninstall(FILES {name}.h DESTINATION include)\n\
             install(EXPORT config FILE {name}-config.cmake NAMESPACE {name}:: DESTINATION lib/cmake/{name})\n\
             configure_file({name}.pc.in {name}.pc @ONLY)\ninstall(FILES ${{CMAKE_BINARY_DIR}}/{name}.pc DESTINATION lib/pkgconfig)\n",
            each("find_package(@ CONFIG REQUIRED)\n"),
            each(&format!("target_link_libraries({name} PRIVATE @::@)\n")),
        );
        let pc = format!(
            "prefix=@CMAKE_INSTALL_PREFIX@\nName: {name}\nDescription: {name}\nVersion: 1.0\nLibs: -L${{prefix}}/lib -l{name}\nCflags: -I${{prefix}}/include\n"
        );
        let files = [
            ("CMakeLists.txt".to_owned(), lists),
            (format!("{name}.h"), format!("int {name}(void);\n")),
            (
                format!("{name}.c"),
                format!(
                    "{}int {name}(void) {{ return {value}{}; }}\n",
                    each("#include <@.h>\n"),
                    each(" + @()")
                ),
            ),
            (format!("{name}.pc.in"), pc),
            (
                "tool.c".to_owned(),
                format!(
                    "#include <stdio.h>\n#include \"{name}.h\"\nint main(void) {{ printf(\"%d\\n\", {name}()); }}\n"
                ),
            ),
        ];
        let keys = format!(
            "build = \"cmake\"\nlanguages = [\"c\"]\ndepends = {dependencies:?}\ninstalls = [\"lib/lib{name}.so\"]"
        );
        self.package(
            name,
            &keys,
            &files
                .each_ref()
                .map(|(path, content)| (path.as_str(), content.as_str())),
        )
    }
}

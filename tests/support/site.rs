//! A temporary machine for one test: a home, a cache, recipes, and a git mirror that stands in for every URL.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Run, run};

pub const STACK: &str = env!("CARGO_BIN_EXE_stack");
/// Without the developer's own directories, so that nothing installed there changes a test.
pub const PATH: &str = "/usr/bin:/bin";

pub struct Site {
    _directory: tempfile::TempDir,
    pub top: PathBuf,
    pub cache: PathBuf,
    pub mirror: PathBuf,
    pub recipes: PathBuf,
    /// Where commands run.
    pub work: PathBuf,
}

/// A package's upstream: a repository in the mirror, with a working tree.
pub struct Repo {
    pub path: PathBuf,
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(&path, &content).unwrap();
    if content.as_ref().starts_with(b"#!") {
        // Set by another process, so that no thread of this one still has the file open for writing when it is run.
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
        Self { _directory: directory, cache: top.join("cache"), top, mirror, recipes, work }
    }

    /// Any program, with only this site's variables.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.work).env("PATH", PATH).env("HOME", self.top.join("home"));
        command
            .env("STACK_CACHE_DIR", &self.cache)
            .env("STACK_RECIPES", &self.recipes)
            .env("STACK_GIT_MIRROR", &self.mirror);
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

    /// A successful `install --json`.
    #[track_caller]
    pub fn install(&self, arguments: &str) -> Run {
        self.stack(&format!("install --json {arguments}")).ok()
    }

    /// A successful `resolve --json`.
    #[track_caller]
    pub fn resolve(&self, arguments: &str) -> Run {
        self.stack(&format!("resolve --json {arguments}")).ok()
    }

    pub fn recipe(&self, name: &str, text: &str) {
        write(self.recipes.join(format!("{name}.toml")), text);
    }

    /// The upstream of `name`, made if it is not there.
    pub fn repo(&self, name: &str) -> Repo {
        Repo::at(self.mirror.join(format!("{name}.git")))
    }

    /// A package with `files` at the tag v1.0. `keys` stand at the top of its recipe, and may go on with tables.
    pub fn package(&self, name: &str, keys: &str, files: &[(&str, &str)]) -> Repo {
        self.recipe(name, &format!("{keys}\n{}", source(name)));
        let repo = self.repo(name);
        repo.commit(files);
        repo.git(&["tag", "-f", "v1.0"]);
        repo
    }

    /// The quickest package: no compiler, and `script` as its build, with the prefix in `$PREFIX`.
    pub fn script(&self, name: &str, keys: &str, script: &str) -> Repo {
        let keys = format!("build = \"script\"\nlanguages = []\nsteps = [[\"sh\", \"-e\", \"build.sh\"]]\n{keys}");
        self.package(name, &keys, &[("build.sh", script), ("data", "one\n")])
    }

    /// A package that installs its file `data`.
    pub fn plain(&self, name: &str, keys: &str) -> Repo {
        self.script(name, keys, "cp data \"$PREFIX\"\n")
    }

    /// A CMake package with a shared library, a config file, a `.pc` file and the program `NAME-tool`. `int NAME(void)`
    /// returns `value` plus what the functions of `depends` return, and the program prints that.
    pub fn cmake_library(&self, name: &str, value: i32, depends: &[&str]) -> Repo {
        let each = |pattern: &str| depends.iter().map(|below| pattern.replace('@', below)).collect::<String>();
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
                format!("{}int {name}(void) {{ return {value}{}; }}\n", each("#include <@.h>\n"), each(" + @()")),
            ),
            (format!("{name}.pc.in"), pc),
            (
                "tool.c".to_owned(),
                format!(
                    "#include <stdio.h>\n#include \"{name}.h\"\nint main(void) {{ printf(\"%d\\n\", {name}()); }}\n"
                ),
            ),
        ];
        let keys =
            format!("build = \"cmake\"\nlanguages = [\"c\"]\ndepends = {depends:?}\ninstalls = [\"lib/lib{name}.so\"]");
        self.package(name, &keys, &files.each_ref().map(|(path, content)| (path.as_str(), content.as_str())))
    }
}

impl Repo {
    pub fn at(path: PathBuf) -> Self {
        let repo = Self { path };
        if !repo.path.exists() {
            fs::create_dir_all(&repo.path).unwrap();
            repo.git(&["init", "-q", "-b", "main"]);
        }
        repo
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", PATH).current_dir(&self.path);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@stack.invalid", "-c", "protocol.file.allow=always"]);
        run(git.args(arguments)).ok().stdout.trim().to_owned()
    }

    /// Commits these files on the current branch, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| write(self.path.join(path), content));
        self.git(&["add", "-A", "-f"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

//! A project, `app`, and three small C libraries in a git mirror: `mesh`, which needs `units`, and `timer`.
//!
//! Each has the release 1.0 and the branch `main`. Its function NAME() and its program NAME give its number, which is 1 at
//! first; `mesh` gives ten times that of `units` more.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::{Run, STACK, Site, read, run, write};

const MAKEFILE: &str = r#"NUMBER = $(shell cat number)
all:
	echo 'int below(void); int NAME(void) { return $(NUMBER) + $(or $(BONUS),0) BELOW; }' | sed s/below/units/g > lib.c
	$(CC) -shared -fPIC lib.c -o libNAME.so $(LDFLAGS) LIBS
install:
	mkdir -p $(PREFIX)/bin $(PREFIX)/include $(PREFIX)/lib/cmake/NAME $(PREFIX)/lib/pkgconfig
	cp libNAME.so $(PREFIX)/lib
	echo 'int NAME(void);' > $(PREFIX)/include/NAME.h
	printf '#!/bin/sh\necho $(NUMBER)\n' > $(PREFIX)/bin/NAME && chmod +x $(PREFIX)/bin/NAME
	sed 's|@PREFIX@|$(PREFIX)|' config.in > $(PREFIX)/lib/cmake/NAME/NAME-config.cmake
	sed 's|@PREFIX@|$(PREFIX)|' pc.in > $(PREFIX)/lib/pkgconfig/NAME.pc
"#;
const CONFIG: &str = "add_library(NAME::NAME SHARED IMPORTED)
set_target_properties(NAME::NAME PROPERTIES IMPORTED_LOCATION @PREFIX@/lib/libNAME.so)\n";
const PC: &str = "libdir=@PREFIX@/lib\nName: NAME\nDescription: NAME\nVersion: 1\nLibs: -L${libdir} -lNAME\n";

pub struct Team(Site);

impl Run {
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) {
        words.iter().fold(self.exits(code), |run, word| run.says(word));
    }
}

impl Team {
    pub fn new(manifest: &str) -> Self {
        let team = Self(Site::new());
        for name in ["units", "mesh", "timer"] {
            team.0.repo(name);
            let (below, libs, depends) =
                if name == "mesh" { ("+ 10 * below()", "-lunits", "'units'") } else { ("", "", "") };
            for (file, content) in
                [("Makefile", MAKEFILE), ("config.in", CONFIG), ("pc.in", PC), (".gitignore", "*.log")]
            {
                let content = content.replace("NAME", name).replace("BELOW", below).replace("LIBS", libs);
                team.write(&format!("mirror/{name}.git/{file}"), &content);
            }
            team.commit(name, 1);
            team.git(name, "tag v1.0");
            let source = format!(
                "git = 'https://git.invalid/{name}.git'\ntag = 'v{{{{ version }}}}'\nversions = ['1.0']\nbranches = ['main']"
            );
            let variants = "[variants]\nfast = { default = false }";
            let recipe =
                format!("build = 'make'\nlanguages = ['c']\ndepends = [{depends}]\n[source]\n{source}\n{variants}\n");
            team.write(&format!("recipes/{name}.toml"), &recipe);
        }
        team.write("app/stack.toml", manifest);
        team
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.top.join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: &str) {
        write(self.path(name), content);
    }

    pub fn read(&self, name: &str) -> String {
        read(self.path(name))
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old));
        self.write(name, &self.read(name).replace(old, new));
    }

    pub fn remove(&self, name: &str) {
        run(Command::new("sh").args(["-c", "chmod -R u+w \"$0\" && rm -r \"$0\""]).arg(self.path(name))).ok();
    }

    /// A program in the project's directory, with this team's environment alone.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.0.program(program.as_ref());
        command.current_dir(self.path("app")).env("STACK_EXECUTABLE", STACK);
        command
    }

    pub fn stack(&self, arguments: &str) -> Run {
        run(self.command(STACK).args(shlex::split(arguments).unwrap()))
    }

    /// With no mirror, for a project whose every source is a path on this machine.
    pub fn unmirrored(&self, arguments: &str) -> Run {
        run(self.command(STACK).env_remove("STACK_GIT_MIRROR").args(shlex::split(arguments).unwrap()))
    }

    /// Runs `install`, and gives the names of what it built.
    pub fn built(&self, arguments: &str) -> Vec<String> {
        self.stack(&format!("install --json {arguments}")).ok().with_status("built")
    }

    /// One field of a package in the project's graph.
    pub fn resolved(&self, arguments: &str, name: &str, field: &str) -> String {
        self.stack(&format!("resolve --json {arguments}")).ok().field(name, field)
    }

    pub fn git(&self, name: &str, arguments: &str) -> String {
        self.0.repo(name).git(&arguments.split(' ').collect::<Vec<_>>())
    }

    pub fn commit(&self, name: &str, number: u32) -> String {
        self.write(&format!("mirror/{name}.git/number"), &number.to_string());
        self.git(name, "add -A");
        self.git(name, "commit -qm change");
        self.git(name, "rev-parse HEAD")
    }
}

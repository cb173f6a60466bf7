//! A site with a project and three small C libraries: `units`, `timer`, and `mesh`, which depends on `units`.
//!
//! Each library has the release 1.0, the branch `main` and a number, which is 1 at first. Its program `NAME` prints the number,
//! and its function `NAME()` returns it. `mesh()` adds ten times the result of `units()`.

use super::{STACK, Site, source};

const MAKEFILE: &str = r#"NUMBER = $(shell cat number)
all:
	echo 'int units(void); int NAME(void) { return $(NUMBER) + $(or $(BONUS),0) ADDEND; }' > lib.c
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

impl Site {
    /// Creates the three libraries, and writes `manifest` to `work/stack.toml`.
    pub fn with_libraries(manifest: &str) -> Self {
        let mut site = Self::new();
        site.set_env("STACK_EXECUTABLE", STACK);
        for name in ["units", "mesh", "timer"] {
            let repo = site.repo(name);
            let (addend, libs, dependencies) = if name == "mesh" {
                ("+ 10 * units()", "-lunits", "'units'")
            } else {
                ("", "", "")
            };
            for (file, content) in [
                ("Makefile", MAKEFILE),
                ("config.in", CONFIG),
                ("pc.in", PC),
                (".gitignore", "*.log"),
            ] {
                repo.write(
                    file,
                    content
                        .replace("NAME", name)
                        .replace("ADDEND", addend)
                        .replace("LIBS", libs),
                );
            }
            site.commit_number(name, 1);
            repo.git(&["tag", "v1.0"]);
            let keys = format!("build = 'make'\nlanguages = ['c']\ndepends = [{dependencies}]");
            site.recipe(
                name,
                &format!("{keys}\n{}[variants]\nfast = {{ default = false }}\n", source(name)),
            );
        }
        site.write("work/stack.toml", manifest);
        site
    }

    /// Gives a library a new number on its current branch, and returns the commit.
    pub fn commit_number(&self, name: &str, number: u32) -> String {
        self.repo(name).commit(&[("number", &number.to_string())])
    }
}

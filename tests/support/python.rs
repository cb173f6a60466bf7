//! Python environments, and a tiny wheel that is compiled against a framework in one.

use std::path::PathBuf;

use super::{Run, Site, conda, run, write};

const SETUP: &str = r#"
import os, frame
from setuptools import Extension, setup
home = os.path.dirname(frame.__file__)
core = Extension("adder.core", ["core.c"], include_dirs=[home], runtime_library_dirs=[home])
setup(name="adder", version="1.0", packages=["adder"], ext_modules=[core], install_requires=["frame"],
      entry_points={"console_scripts": ["adder-run = adder:main"]})
"#;

const CORE: &str = r#"
#include <Python.h>
#include <frame.h>
static PyObject *value(PyObject *self, PyObject *none) { return PyLong_FromLong(FRAME + 2); }
static PyMethodDef methods[] = {{"value", value, METH_NOARGS}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "core", NULL, -1, methods};
PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&module); }
"#;

/// With arguments, `adder-run` starts them, as a launcher would.
const MODULE: &str = r#"
import subprocess, sys, frame
from .core import value
def main():
    return subprocess.call(sys.argv[1:]) if sys.argv[1:] else print(value())
"#;

pub struct Environment {
    pub prefix: PathBuf,
    pub site: PathBuf,
}

impl Site {
    /// A venv of the system's Python, which takes pip and setuptools from the system.
    pub fn venv(&self, name: &str) -> Environment {
        let prefix = self.top.join(name);
        run(self
            .program("python3")
            .args(["-m", "venv", "--without-pip", "--system-site-packages"])
            .arg(&prefix))
        .ok();
        Environment::at(self, prefix)
    }

    /// A conda environment with another version of Python. It is a copy made of links, so a test may change it.
    pub fn conda_python(&self) -> Environment {
        let (original, prefix) = (conda("python"), self.top.join("conda"));
        let script = r#"cp -rs "$0" "$1" && cp --remove-destination "$0/bin/python3" "$1/bin/python3""#;
        run(self.program("sh").args(["-c", script]).arg(original).arg(&prefix)).ok();
        Environment::at(self, prefix)
    }

    /// The wheel `adder`, whose `value()` is 2 more than the `FRAME` that it was compiled against.
    pub fn adder(&self, also_depends: &[&str]) {
        let version = r#"{ file = "frame/__init__.py", match = "version = '(.*)'" }"#;
        self.recipe(
            "frame",
            &format!("[detect]\npython-module = \"frame\"\nversion = {version}\n"),
        );
        let depends = [&["python", "frame"], also_depends].concat();
        let keys = format!(
            "build = \"pip\"\nlanguages = [\"c\"]\ndepends = {depends:?}\ninstalls = [\"lib/*/site-packages/adder/core.*.so\"]"
        );
        self.package(
            "adder",
            &keys,
            &[("setup.py", SETUP), ("core.c", CORE), ("adder/__init__.py", MODULE)],
        );
    }
}

impl Environment {
    fn at(site: &Site, prefix: PathBuf) -> Self {
        let question = "import sysconfig; print(sysconfig.get_path('purelib'))";
        let site = run(site.program(prefix.join("bin/python3")).args(["-c", question]))
            .ok()
            .stdout
            .trim()
            .into();
        Self { prefix, site }
    }

    /// Installs the framework `frame`. Two builds of one version differ in `value`.
    pub fn with_frame(self, version: &str, value: i32) -> Self {
        write(self.site.join("frame/__init__.py"), format!("version = '{version}'\n"));
        write(self.site.join("frame/frame.h"), format!("#define FRAME {value}\n"));
        write(
            self.site.join("frame-1.dist-info/METADATA"),
            "Metadata-Version: 2.1\nName: frame\nVersion: 1\n",
        );
        self
    }

    /// Runs `stack` with this environment active.
    pub fn stack(&self, site: &Site, arguments: &str) -> Run {
        run(site
            .command(arguments)
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.prefix.display())))
    }

    /// Runs one of the environment's programs, with no variable set.
    pub fn bare(&self, program: &str, arguments: &[&str]) -> Run {
        let mut command = std::process::Command::new(self.prefix.join("bin").join(program));
        run(command.env_clear().current_dir("/").args(arguments))
    }
}

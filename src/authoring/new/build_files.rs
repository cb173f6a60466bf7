//! Detects a source's build system, languages and tools from its build files.

use std::collections::BTreeSet;

use super::tree::{SourceTree, first_groups, regex};
use crate::{
    recipe::{BuildSystemName, Language},
    toolchain::Python,
};

/// Where a project keeps `CMakeLists.txt` if CMake is only one of its build systems.
const CMAKE_DIRECTORIES: [&str; 5] = ["cmake", "build/cmake", "src", "cpp", "c"];
/// Matches the options for parts that a library's users do not need. Tests often download a framework, too. Only the
/// end of a name is matched, because the start is the project's name, which may itself be "benchmark".
const UNNEEDED_OPTION: &str = concat!(
    r"(?i)(^|_)((unit)?tests?|testing|examples?|samples?|demos?|docs?|documentation|benchmarks?|fuzz(ers?|ing)?|werror)",
    r"(_build|_enabled?)?$"
);

pub struct DetectedBuild {
    pub system: BuildSystemName,
    pub subdir: Option<&'static str>,
    pub languages: BTreeSet<Language>,
    pub tools: Vec<&'static str>,
    pub depends: Vec<&'static str>,
    pub args: Vec<String>,
    /// The packages that the build searches for. Some may be needed only with an option.
    pub searched_packages: Vec<String>,
}

pub fn read(tree: &SourceTree<'_>) -> Option<DetectedBuild> {
    let has_any = |files: &[&str]| files.iter().any(|file| tree.has(file));
    let cmake_installs = || {
        let install = regex(r"(?i)\binstall\s*\(");
        tree.matching(r"(^|/)CMakeLists\.txt$|\.cmake$")
            .any(|file| install.is_match(&tree.code(file)))
    };
    let nested = CMAKE_DIRECTORIES
        .into_iter()
        .find(|directory| regex(r"(?i)\bproject\s*\(").is_match(&tree.code(&format!("{directory}/CMakeLists.txt"))));
    let mut build = if tree.has("CMakeLists.txt") && cmake_installs() {
        cmake(tree, None)
    } else if has_any(&["configure", "configure.ac", "configure.in"]) {
        autotools(tree)
    } else if tree.has("meson.build") {
        meson(tree)
    } else if nested.is_some() {
        cmake(tree, nested)
    } else if tree.has("setup.py") || tree.read("pyproject.toml").contains("[build-system]") {
        DetectedBuild {
            depends: vec![Python::PACKAGE],
            ..DetectedBuild::new(BuildSystemName::Pip)
        }
    } else if tree.has("CMakeLists.txt") {
        cmake(tree, None)
    } else if has_any(&["Makefile", "makefile", "GNUmakefile"]) {
        DetectedBuild::new(BuildSystemName::Make)
    } else {
        return None;
    };
    // A compiler that is used and not declared would be missing from the hash.
    let is_extra = regex(r"(?i)(^|/)(tests?|examples?|docs?|bench\w*|fuzz\w*)/");
    for (language, pattern) in [(Language::C, r"\.c$"), (Language::Cxx, r"\.(cc|cpp|cxx)$")] {
        if tree.matching(pattern).any(|file| !is_extra.is_match(file)) {
            build.languages.insert(language);
        }
    }
    build.searched_packages.sort();
    build.searched_packages.dedup();
    Some(build)
}

impl DetectedBuild {
    fn new(system: BuildSystemName) -> Self {
        Self {
            system,
            subdir: None,
            languages: BTreeSet::new(),
            tools: Vec::new(),
            depends: Vec::new(),
            args: Vec::new(),
            searched_packages: Vec::new(),
        }
    }
}

fn languages_among(words: &[String]) -> BTreeSet<Language> {
    let language = |word: &String| match word.to_lowercase().as_str() {
        "c" | "cc" => Some(Language::C),
        "cxx" | "cpp" => Some(Language::Cxx),
        "fortran" | "fc" | "f77" => Some(Language::Fortran),
        _ => None,
    };
    words.iter().filter_map(language).collect()
}

fn cmake(tree: &SourceTree<'_>, subdir: Option<&'static str>) -> DetectedBuild {
    let code = tree.code(&format!(
        "{}CMakeLists.txt",
        subdir.map(|directory| format!("{directory}/")).unwrap_or_default()
    ));
    let unquoted = regex(r#""[^"]*""#).replace_all(&code, "_");
    let project = first_groups(r"(?i)\bproject\s*\(\s*[^\s)]+([^)]*)", &unquoted).join(" ");
    let words: Vec<String> = project.split_whitespace().map(str::to_owned).collect();
    let mut languages = languages_among(&words);
    if languages.is_empty() && !words.iter().any(|word| word == "NONE") {
        languages.extend([Language::C, Language::Cxx]);
    }
    // Fortran is skipped here: it is usually enabled by an option, and most users do not need a Fortran compiler.
    languages.extend(languages_among(&first_groups(
        r"(?i)\benable_language\s*\(\s*(C|CXX)\b",
        &code,
    )));
    let mut args = BTreeSet::new();
    if regex(r"(?i)\binclude\s*\(\s*CTest\b|\bBUILD_TESTING\b").is_match(&code) {
        args.insert("-DBUILD_TESTING=OFF".to_owned());
    }
    let (unneeded, negated) = (regex(UNNEEDED_OPTION), regex(r"(?i)(^|_)(disable|no|skip|without)_"));
    for option in regex(r"(?i)\boption\s*\(\s*(\w+)\s+_\s*([^\s)]*)").captures_iter(&unquoted) {
        let (name, default) = (&option[1], option[2].to_uppercase());
        let is_off = matches!(default.as_str(), "" | "OFF" | "FALSE" | "NO" | "0");
        if unneeded.is_match(name) && is_off == negated.is_match(name) {
            args.insert(format!("-D{name}={}", if is_off { "ON" } else { "OFF" }));
        }
    }
    let mut searched_packages = first_groups(r"(?i)\bfind_package\s*\(\s*([\w+-]+)", &code);
    let mut tools = Vec::new();
    if searched_packages.iter().any(|name| name == "PkgConfig") {
        tools.push("pkg-config");
    }
    searched_packages.retain(|name| !["Threads", "PkgConfig", "Git", "Doxygen"].contains(&name.as_str()));
    DetectedBuild {
        subdir,
        languages,
        tools,
        args: args.into_iter().collect(),
        searched_packages,
        ..DetectedBuild::new(BuildSystemName::Cmake)
    }
}

fn autotools(tree: &SourceTree<'_>) -> DetectedBuild {
    let code = tree.code("configure.ac") + &tree.code("configure.in");
    let mut languages = languages_among(&first_groups(r"(?m)^AC_PROG_(CXX|FC|F77)\b", &code));
    languages.insert(Language::C);
    let is_generated = !tree.has("configure");
    let tools = [
        ("autoreconf", is_generated),
        ("automake", is_generated && code.contains("AM_INIT_AUTOMAKE")),
        (
            "libtoolize",
            is_generated && (code.contains("LT_INIT") || code.contains("_PROG_LIBTOOL")),
        ),
        ("autopoint", is_generated && code.contains("AM_GNU_GETTEXT")),
        ("pkg-config", code.contains("PKG_")),
    ];
    DetectedBuild {
        languages,
        tools: tools
            .into_iter()
            .filter(|(_, is_needed)| *is_needed)
            .map(|(tool, _)| tool)
            .collect(),
        searched_packages: first_groups(r"PKG_CHECK_MODULES\([^,]*,[\s\[]*([\w.+-]+)", &code),
        ..DetectedBuild::new(BuildSystemName::Autotools)
    }
}

fn meson(tree: &SourceTree<'_>) -> DetectedBuild {
    let code = tree.code("meson.build");
    // The languages follow the name, and end where the first keyword starts.
    let project = first_groups(r"\bproject\s*\(\s*'[^']*'([^:)]*)", &code).join(" ");
    let mut searched_packages = first_groups(r"\bdependency\s*\(\s*'([\w.+-]+)'", &code);
    searched_packages.retain(|name| name != "threads");
    DetectedBuild {
        languages: languages_among(&first_groups(r"'(\w+)'", &project)),
        searched_packages,
        ..DetectedBuild::new(BuildSystemName::Meson)
    }
}

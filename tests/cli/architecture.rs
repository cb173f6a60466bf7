//! Imports follow the flow of data that `docs/contributing/architecture.md` draws.

use std::path::PathBuf;

use regex_lite::Regex;

use crate::support::{read, real::in_repository};

fn files_of(module: &str) -> Vec<PathBuf> {
    let pattern = in_repository(&format!("src/{module}/**/*.rs"));
    let files: Vec<_> = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect();
    assert!(!files.is_empty(), "src/{module} has no file");
    files
}

/// The top-level modules that `code` names in a path from `crate`.
fn imported_modules(code: &str) -> Vec<String> {
    let import = Regex::new(r"(?s)crate::(?:(\w+)|\{(.*?)\};)").unwrap();
    let inner_group = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut modules = Vec::new();
    for found in import.captures_iter(code) {
        let mut paths = found.get(1).or(found.get(2)).unwrap().as_str().to_owned();
        while inner_group.is_match(&paths) {
            paths = inner_group.replace_all(&paths, "").into_owned();
        }
        let names = paths.split(',').filter_map(|path| path.trim().split("::").next());
        modules.extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
    }
    modules
}

#[test]
fn a_stage_imports_only_those_before_it() {
    let page = read(in_repository("docs/contributing/architecture.md"));
    let drawn = page
        .split("```")
        .nth(1)
        .unwrap()
        .split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    let order: Vec<&str> = ["base", "process"]
        .into_iter()
        .chain(drawn.filter(|word| !word.is_empty()))
        .collect();
    let mut seen = 0;
    for file in files_of("*") {
        let own = file.strip_prefix(in_repository("src")).unwrap().iter().next().unwrap();
        let rank = order
            .iter()
            .position(|stage| own == *stage)
            .unwrap_or_else(|| panic!("{own:?} is not drawn"));
        for module in imported_modules(&read(&file)) {
            assert!(
                order[..=rank].contains(&module.as_str()),
                "{} imports {module}",
                file.display()
            );
            seen += 1;
        }
    }
    assert!(seen > 300, "only {seen} imports were found");
}

#[test]
fn the_builder_sees_no_machine_recipe_or_package() {
    let allowed = ["base", "process", "source", "store", "build_spec"];
    let forbidden_type = Regex::new(r"\b(Machine|Recipe|Package|Environ)\b").unwrap();
    for file in files_of("build") {
        let code = read(&file);
        for module in imported_modules(&code) {
            assert!(
                allowed.contains(&module.as_str()),
                "{} imports {module}",
                file.display()
            );
        }
        assert!(
            !forbidden_type.is_match(&code),
            "{} names a type that is not hashed",
            file.display()
        );
    }
    // These would otherwise reach the builder through `build_spec`.
    let forbidden_type = Regex::new(r"(^|[^:\w]|toolchain::|recipe::)(Machine|Recipe|Package)\b").unwrap();
    for file in files_of("build_spec") {
        assert!(!forbidden_type.is_match(&read(&file)), "{}", file.display());
    }
}

/// A command file that cannot reach the resolver, the store or the network cannot contain an operation's logic.
#[test]
fn a_command_only_calls_an_operation_and_shows_its_result() {
    for file in files_of("cli") {
        let mut allowed = vec!["base", "spec", "ops", "ui"];
        // These two start the supervisor, and stop all children at Ctrl-C.
        if file.ends_with("cli/mod.rs") || file.ends_with("cli/interrupt.rs") {
            allowed.extend(["process", "slurm"]);
        }
        for module in imported_modules(&read(&file)) {
            assert!(
                allowed.contains(&module.as_str()),
                "{} imports {module}",
                file.display()
            );
        }
    }
    for file in [files_of("ops"), files_of("ui")].concat() {
        let code = read(&file);
        assert!(
            !code.contains("clap::") && !code.contains("json!"),
            "{}",
            file.display()
        );
    }
}

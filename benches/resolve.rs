//! Times `stack resolve` on generated catalogs: `cargo bench --bench resolve`. `docs/performance.md` has the figures.

#![allow(clippy::print_stdout)]

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

const RUNS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Plain,
    /// In every tenth package a conflict overrides a default.
    Conflicts,
    /// In every tenth package a conflict in a dependency overrides a default.
    Backtracking,
    /// The root depends on a virtual, whose providers must be found.
    Virtual,
}

/// Writes one recipe. The first `reached` packages form a binary tree, and all of them also depend on its last leaf.
/// Each has an optional dependency outside that tree.
fn recipe(index: usize, catalog: usize, reached: usize, shape: Shape, source: &str) -> String {
    let last = reached - 1;
    let mut depends: Vec<String> = [2 * index + 1, 2 * index + 2, last]
        .iter()
        .filter(|below| (index + 1..reached).contains(below))
        .map(|below| format!("p{below}@1:"))
        .collect();
    if shape == Shape::Virtual && index == 0 {
        depends.push("mpi".to_owned());
    }
    let provides = if index == last { "provides = ['mpi']" } else { "" };
    let mut text = format!("build = 'make'\ndepends = {depends:?}\n{provides}\n{source}");
    text += "[variants]\nshared = { default = true }\nfast = { default = true }\nextra = { default = false }\n";
    text += "[[when]]\nif = '+extra @:1'\nconflict = 'too old'\n";
    text += &format!(
        "[[when]]\nif = '+extra'\ndepends = ['p{}']\n",
        (index + reached) % catalog
    );
    if index % 10 == 1 && index < last {
        text += &match shape {
            Shape::Conflicts => "[[when]]\nif = '+fast'\nconflict = 'broken'\n".to_owned(),
            Shape::Backtracking => format!("[[when]]\nif = '+fast'\ndepends = ['p{}@1 +extra']\n", index + 1),
            Shape::Plain | Shape::Virtual => String::new(),
        };
    }
    text
}

/// Creates a repository with one commit. Returns a `[source]` table that lists this commit as three versions.
fn source(directory: &Path) -> String {
    let repository = git2::Repository::init(directory.join("source")).unwrap();
    let tree = repository
        .find_tree(repository.index().unwrap().write_tree().unwrap())
        .unwrap();
    let author = git2::Signature::now("stack", "stack@example.org").unwrap();
    let commit = repository
        .commit(Some("HEAD"), &author, &author, "Start", &tree, &[])
        .unwrap();
    let versions = ["3.0", "2.0", "1.0"].map(|version| format!("{{ version = '{version}', commit = '{commit}' }}"));
    format!(
        "[source]\ngit = {:?}\nversions = [{}]\n",
        directory.join("source"),
        versions.join(", ")
    )
}

/// Returns the fastest of several runs. The first run only warms the caches.
fn measure(catalog: usize, reached: usize, shape: Shape) -> Duration {
    let directory = tempfile::tempdir().unwrap();
    let (recipes, source) = (directory.path().join("recipes"), source(directory.path()));
    fs::create_dir(&recipes).unwrap();
    for index in 0..catalog {
        fs::write(
            recipes.join(format!("p{index}.toml")),
            recipe(index, catalog, reached, shape, &source),
        )
        .unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_stack"));
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", directory.path())
        .current_dir(directory.path());
    command
        .args(["resolve", "p0", "--json", "--offline", "--recipes"])
        .arg(&recipes);
    let mut times = Vec::new();
    for _ in 0..=RUNS {
        let start = Instant::now();
        let output = command.output().unwrap();
        times.push(start.elapsed());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let printed: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(printed["packages"].as_array().unwrap().len(), reached);
    }
    times.into_iter().skip(1).min().unwrap()
}

fn main() {
    let rows = [
        (100, 100, Shape::Plain),
        (1_000, 100, Shape::Plain),
        (10_000, 100, Shape::Plain),
        (10_000, 1, Shape::Plain),
        (10_000, 20, Shape::Plain),
        (10_000, 1_000, Shape::Plain),
        (10_000, 10_000, Shape::Plain),
        (10_000, 100, Shape::Conflicts),
        (10_000, 1_000, Shape::Conflicts),
        (10_000, 100, Shape::Backtracking),
        (10_000, 1_000, Shape::Backtracking),
        (100, 100, Shape::Virtual),
        (10_000, 100, Shape::Virtual),
    ];
    println!("| Shape | Recipes | Reached | Time | Ratio |\n|---|--:|--:|--:|--:|");
    let mut first = None;
    for (catalog, reached, shape) in rows {
        let took = measure(catalog, reached, shape).as_secs_f64();
        let ratio = took / *first.get_or_insert(took);
        println!(
            "| {shape:?} | {catalog} | {reached} | {:.1} ms | {ratio:.1} |",
            took * 1e3
        );
    }
}

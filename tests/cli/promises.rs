//! `docs/promises.md` names only tests that exist.

use std::path::Path;

use crate::support::read;

#[test]
fn every_promise_names_tests_that_exist() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = read(top.join("docs/promises.md"));
    let rows: Vec<&str> = page
        .lines()
        .filter(|line| line.starts_with("| ") && !line.starts_with("| Promise"))
        .collect();
    assert!(!rows.is_empty());
    for row in rows {
        let tests: Vec<_> = row
            .split('`')
            .skip(1)
            .step_by(2)
            .filter_map(|name| name.split_once("::"))
            .collect();
        assert!(!tests.is_empty(), "no test in: {row}");
        for (file, name) in tests {
            let (suite, module) = file.split_once('/').unwrap_or(("cli", file));
            let suite = top.join("tests").join(suite);
            assert!(
                read(suite.join("main.rs")).contains(&format!("mod {module};")),
                "{file} is not compiled"
            );
            let code = read(suite.join(format!("{module}.rs")));
            assert!(
                code.contains(&format!("]\nfn {name}()")),
                "there is no test {file}::{name}"
            );
        }
    }
}

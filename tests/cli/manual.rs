//! The manual's commands work and print what it shows. Its links and the messages that it quotes exist.

mod commands;
mod samples;
mod stand_ins;

use std::{collections::BTreeSet, path::Path};

use regex_lite::Regex;
use serde_json::json;

use crate::support::{
    Site, expected_output,
    manual::{Page, Role, WITH_REAL_LIBRARIES},
    read,
    real::in_repository,
};

/// Its examples come from `--help`. They do not form a sequence, so they are checked and not run.
const GENERATED: &str = "docs/reference.md";
const OUTPUT_LANGUAGES: [&str; 4] = ["", "console", "json", "text"];

#[track_caller]
fn assert_no_faults(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<String> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_page_can_be_followed_and_prints_what_it_shows() {
    let pages = Page::all()
        .into_iter()
        .filter(|page| page.path != GENERATED && !WITH_REAL_LIBRARIES.contains(&&*page.path));
    let mut scripts: Vec<_> = pages.filter_map(|page| Some((page.script()?, page))).collect();
    assert!(scripts.len() >= 10, "only {} pages have commands", scripts.len());
    #[expect(clippy::disallowed_methods, reason = "a writer asks for one page")]
    if let Ok(wanted) = std::env::var("STACK_TEST_PAGE") {
        scripts.retain(|(_, page)| page.path == wanted);
        assert!(!scripts.is_empty(), "the quick tests run no page named {wanted}");
    }
    assert_no_faults(
        scripts
            .iter()
            .flat_map(|(script, page)| page.differences(&stand_ins::follow(script))),
    );
}

#[test]
fn each_page_with_commands_shows_what_one_of_them_prints() {
    let has = |page: &Page, role: Role| page.blocks.iter().any(|block| block.role == role);
    let has_sample = |page: &Page| samples::SAMPLES.iter().any(|sample| sample.page == page.path);
    let pages = Page::all().into_iter().filter(|page| page.path != GENERATED);
    let silent = pages.filter(|page| has(page, Role::Run) && !has(page, Role::Output) && !has_sample(page));
    assert_no_faults(silent.map(|page| format!("{}: add a block under `<!-- output -->`", page.path)));
}

#[test]
fn each_prepared_sample_shows_what_its_command_prints() {
    assert_no_faults(
        samples::SAMPLES
            .iter()
            .filter_map(|sample| sample.difference(&Page::read(sample.page))),
    );
}

#[test]
fn each_block_of_output_is_compared_unless_it_gives_a_reason() {
    let mut faults = Vec::new();
    for page in Page::all().into_iter().filter(|page| page.path != GENERATED) {
        for block in page
            .blocks
            .iter()
            .filter(|block| OUTPUT_LANGUAGES.contains(&&*block.language) && block.role == Role::Shown)
        {
            if !samples::SAMPLES.iter().any(|sample| sample.is_for(&page, block)) {
                faults.push(format!(
                    "{}: mark this block as output, or add it to tests/cli/manual/samples.rs:\n{}",
                    page.path, block.text
                ));
            }
        }
    }
    assert_no_faults(faults);
}

#[test]
fn an_output_block_must_come_from_the_block_before_it() {
    let commands = "```sh\necho early\n```\n```sh\necho one; echo two; echo warning >&2\n```\n";
    for (shown, is_printed) in [
        ("one\ntwo", true),
        ("warning", true),
        ("early", false),
        ("two\none", false),
        ("on", false),
    ] {
        let page = Page::parse(
            "page.md",
            &format!("{commands}<!-- output -->\n```text\n{shown}\n```\n"),
        );
        let differences = page.differences(&Site::new().follow(&page.script().unwrap()));
        assert_eq!(differences.is_empty(), is_printed, "{shown}: {differences:?}");
    }
}

#[test]
fn only_hashes_durations_and_ellipses_are_wildcards() {
    let sample = "ucx 3f9a01c2 (2 commits) 4m 02s\n…\nin /…/store\n";
    let printed = "ucx 0123abcd (2 commits) 0.4s\none\ntwo\nin /a/b/store\n";
    assert!(expected_output::matches(sample, printed));
    for (old, new) in [
        ("ucx", "ucc"),
        ("abcd", "abcde"),
        ("abcd", "main"),
        ("(2", "(3"),
        ("0.4s", "soon"),
        ("store", "store/x"),
    ] {
        assert!(!expected_output::matches(sample, &printed.replace(old, new)), "{new}");
    }
    let sample = json!({"packages": [{"name": "a"}]});
    assert!(expected_output::has_shape_of(
        &sample,
        &json!({"packages": [{"name": "b", "more": 1}]})
    ));
    for packages in [json!([]), json!([{"title": "a"}]), json!([{"name": 1}])] {
        assert!(
            !expected_output::has_shape_of(&sample, &json!({"packages": packages})),
            "{packages}"
        );
    }
}

#[test]
fn each_command_fits_the_command_line_and_the_recipes() {
    let mut checker = commands::Checker::new();
    let mut faults = Vec::new();
    for page in Page::all() {
        // A page that writes a recipe names a package that is not built in. Running it is the check.
        let blocks = page
            .blocks
            .iter()
            .filter(|block| block.role != Role::Run || !block.text.contains("cJSON") || page.path == GENERATED);
        let in_blocks = blocks.flat_map(|block| commands::in_text(&block.text));
        for words in in_blocks.chain(commands::in_prose(&page.prose)) {
            faults.extend(
                checker
                    .fault(&words)
                    .map(|fault| format!("{}: stack {}\n{fault}", page.path, words.join(" "))),
            );
        }
    }
    assert!(checker.checked() > 60, "only {} commands were found", checker.checked());
    assert_no_faults(faults);
}

#[test]
fn a_mistake_in_a_command_is_found() {
    let mut checker = commands::Checker::new();
    for (line, fault) in [
        ("stack instal ucx", "instal"),
        ("srun stack install --slrum", "--slrum"),
        ("stack graph --format png | dot", "png"),
        ("ls \"$(stack prefix uxc)/lib\"", "no recipe named `uxc`"),
        ("$ stack run -j 2 ucx +cdua -- true", "no variant `cdua`"),
        ("- run: stack cache warm --remote s3://a/b ucx ^", "ucx ^"),
        ("stack add \\\n  --source 'kokos=https://example.org/k.git#a'", "kokos"),
        ("true && stack update glue # a comment", "glue"),
    ] {
        let found = checker.fault(&commands::in_text(line)[0]).unwrap_or_default();
        assert!(found.contains(fault), "{line}: {found}");
    }
}

#[test]
fn a_block_is_run_unless_it_gives_a_reason() {
    let text = "<!-- not run: a reason -->\n```sh\nexit 3\n```\n<!-- not run -->\n```bash\nsh -c 'exit 4'\ntrue\n```\n";
    Site::new()
        .follow(&Page::parse("page.md", text).script().unwrap())
        .exits(4);
}

/// The anchors that GitHub gives a page's headings.
fn anchors(file: &Path) -> BTreeSet<String> {
    let prose = Page::parse("", &read(file)).prose;
    let headings = prose
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(|line| line.trim_start_matches('#').trim());
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    headings
        .map(|text| {
            text.to_lowercase()
                .chars()
                .filter(is_kept)
                .collect::<String>()
                .replace(' ', "-")
        })
        .collect()
}

#[test]
fn each_relative_link_leads_somewhere_and_an_index_to_each_page() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let (readme, contributing) = (Page::read("README.md"), Page::read("CONTRIBUTING.md"));
    let examples = glob::glob(in_repository("examples/*/README.md").to_str().unwrap()).unwrap();
    let examples = examples.map(|path| Page::read(path.unwrap().to_str().unwrap()));
    let mut faults = Vec::new();
    for page in Page::all().into_iter().chain(examples) {
        let is_for_contributors = page.path.starts_with("docs/contributing/");
        let index = if is_for_contributors { &contributing } else { &readme };
        if page.path.starts_with("docs/") && !index.prose.contains(&format!("]({})", page.path)) {
            faults.push(format!("{} does not lead to {}", index.path, page.path));
        }
        let file = in_repository(&page.path);
        for found in link.captures_iter(&page.prose) {
            let target = if found[1].is_empty() {
                file.clone()
            } else {
                file.with_file_name(&found[1])
            };
            if !target.exists()
                || found
                    .get(2)
                    .is_some_and(|anchor| !anchors(&target).contains(anchor.as_str()))
            {
                faults.push(format!("{}: {} leads nowhere", page.path, &found[0][1..]));
            }
        }
    }
    assert_no_faults(faults);
}

#[test]
fn troubleshooting_quotes_messages_that_exist() {
    let files = walkdir::WalkDir::new(in_repository("src")).into_iter();
    let code: String = files
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| read(entry.path()))
        .collect();
    let page = Page::read("docs/troubleshooting.md").prose;
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| It says"))
        .skip(2)
        .take_while(|line| !line.is_empty());
    let pieces: Vec<&str> = rows
        .flat_map(|row| row.split('|').nth(1).unwrap().split('…'))
        .map(str::trim)
        .collect();
    assert!(pieces.iter().filter(|piece| !piece.is_empty()).count() > 10);
    assert_no_faults(
        pieces
            .into_iter()
            .filter(|piece| !code.contains(piece))
            .map(|piece| format!("nothing says {piece:?}")),
    );
}

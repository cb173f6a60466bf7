//! `docs/reference.md`, from the help of every command.

use crate::support::{Site, help::all_helps};

const COMMON: &str = "Common options:";

pub fn page(site: &Site) -> String {
    let mut page =
        "# Reference\n\nEvery command and flag, as `-h` prints it. `scripts/write-pages` writes this page.\n"
            .to_owned();
    for (command, help) in all_helps(site) {
        let (rest, examples) = help.split_once("\nExample:\n").expect("every help has an example");
        let (about, rest) = rest.split_once("\n\n").expect("a help has paragraphs");
        let is_own = |part: &&str| command == "stack" || !part.starts_with(COMMON);
        let parts = rest
            .trim_end()
            .split("\n\n")
            .filter(is_own)
            .flat_map(|part| part.lines().chain([""]));
        let lines: Vec<_> = parts
            .filter(|line| !line.trim_start().starts_with("-h, --help"))
            .collect();
        let usage = (lines.join("\n") + "\n").replace("Options:\n\n", "");
        let examples: String = examples.lines().map(|line| format!("{}\n", line.trim())).collect();
        page += &format!(
            "\n## {command}\n\n{}.\n\n```text\n{}\n```\n\n",
            about.trim_end_matches('.'),
            usage.trim_end()
        );
        page += &format!("```sh\n{examples}```\n");
    }
    page
}

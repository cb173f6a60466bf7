//! Quotes text for YAML, so that no part of it is read as syntax.

use std::fmt::Write;

/// A double-quoted scalar on one line.
pub fn yaml(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        let _ = match letter {
            '"' | '\\' => write!(quoted, "\\{letter}"),
            _ if is_unprintable(letter) => write!(quoted, "\\u{:04x}", u32::from(letter)),
            _ => write!(quoted, "{letter}"),
        };
    }
    quoted + "\""
}

pub fn yaml_list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    format!(
        "[{}]",
        items
            .into_iter()
            .map(|item| yaml(item.as_ref()))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// Lines of text as a literal block at `indent`, or in quotes if a block cannot represent them.
pub fn yaml_block(text: &str, indent: &str) -> String {
    if text.starts_with(char::is_whitespace) || text.chars().any(|letter| letter != '\n' && is_unprintable(letter)) {
        return yaml(text);
    }
    text.lines()
        .fold("|".to_owned(), |block, line| format!("{block}\n{indent}{line}"))
}

/// YAML forbids these characters, or reads them as line breaks.
fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

//! Limits the size of the values inside a template.
//!
//! The engine limits only the number of steps. That is not enough: forty steps can double a string forty times.

use std::{fmt::Write, ops::Range, sync::LazyLock};

use minijinja::{Environment, ErrorKind, Value, value::Rest};
use regex_lite::Regex;

use crate::base::limits;

/// The engine's filters whose result is checked.
const CHECKED: [&str; 10] = [
    "capitalize",
    "join",
    "lines",
    "list",
    "lower",
    "replace",
    "split",
    "string",
    "title",
    "upper",
];
/// The engine's filters that can make a huge value in one step, or that only HTML needs.
const REMOVED: [&str; 9] = [
    "batch", "chain", "e", "escape", "format", "indent", "pprint", "slice", "zip",
];

static STANDARD: LazyLock<Environment<'static>> = LazyLock::new(Environment::new);

pub fn bound_filters(engine: &mut Environment<'static>) {
    for name in REMOVED {
        engine.remove_filter(name);
    }
    for name in CHECKED {
        engine.add_filter(name, move |arguments: Rest<Value>| {
            let sizes = arguments.iter().map(size_of).collect::<Result<Vec<_>, _>>()?;
            // These two filters can multiply the size, so they are checked before they run.
            let added = match (name, arguments.as_slice()) {
                ("join", [items, _, ..]) => items.try_iter()?.count() * sizes[1],
                ("replace", [text, old, _, ..]) => text.to_string().matches(&old.to_string()).count() * sizes[2],
                _ => 0,
            };
            if added > limits::TEMPLATE_BYTES {
                return Err(ErrorKind::WriteFailure.into());
            }
            let result = STANDARD.empty_state().apply_filter(name, &arguments)?;
            size_of(&result)?;
            Ok(result)
        });
    }
}

/// Returns the length of a value as text. It fails if that exceeds the limit.
pub fn size_of(value: &Value) -> Result<usize, minijinja::Error> {
    struct Counter(usize);
    impl Write for Counter {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0 += text.len();
            if self.0 > limits::TEMPLATE_BYTES {
                Err(std::fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    let mut counter = Counter(0);
    write!(counter, "{value}")
        .map(|()| counter.0)
        .map_err(|_| ErrorKind::WriteFailure.into())
}

/// Finds the first construct that could make a value grow without bounds. Returns a message and its position.
pub fn find_forbidden(template: &str) -> Option<(String, Range<usize>)> {
    const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw";
        Regex::new(&format!(r"(?s){raw}|\{{[{{%][-+]?((?:{STRING}|.)*?)[-+]?[}}%]\}}")).expect("it is valid")
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            r"(?s){STRING}|^\s*(?:set|with|filter)\b|\brecursive\s*$|[*~+]"
        ))
        .expect("it is valid")
    });
    // Most templates only insert a value, so the regular expressions need not be compiled.
    if template.len() <= limits::TEMPLATE_TAG_BYTES && !template.contains(['%', '*', '~', '+']) {
        return None;
    }
    let mut joins = 0;
    for tag in TAG.captures_iter(template).filter_map(|found| found.get(1)) {
        if tag.len() > limits::TEMPLATE_TAG_BYTES {
            let message = format!(
                "this expression is longer than the limit of {} bytes",
                limits::TEMPLATE_TAG_BYTES
            );
            return Some((message, tag.start()..tag.start()));
        }
        for word in WORD.find_iter(tag.as_str()) {
            let message = match word.as_str().trim() {
                text if text.starts_with(['"', '\'']) => continue,
                "~" | "+" if joins < limits::TEMPLATE_JOINS => {
                    joins += 1;
                    continue;
                }
                "~" | "+" => format!("this template has more `~` and `+` than the limit of {joins}"),
                word => format!("a template cannot use `{word}`, which could grow a value past every limit"),
            };
            return Some((message, tag.start() + word.start()..tag.start() + word.end()));
        }
    }
    None
}

//! Compares what a command printed with a sample in the manual.
//!
//! A sample shows realistic values, and some of them differ from run to run:
//!
//! | In the sample | Matches |
//! |---|---|
//! | 8 or more hexadecimal digits | As many hexadecimal digits |
//! | A duration, such as `0.4s` or `4m 02s` | Any duration |
//! | `…`, as in `/…/store` or `9be01d42…` | Any text within the line |
//! | A line that has only `…` | Any number of lines |

use regex_lite::Regex;
use serde_json::Value;

const DURATION: &str = r"(?:\d+ms|\d+h \d\dm|\d+m \d\ds|\d+\.\ds)";

/// Whether `printed` is the sample, and nothing more.
pub fn matches(sample: &str, printed: &str) -> bool {
    Regex::new(&format!(r"\A{}\z", pattern(sample)))
        .unwrap()
        .is_match(printed)
}

/// Whether some consecutive lines of `printed` are the sample.
pub fn is_within(sample: &str, printed: &str) -> bool {
    matches(&format!("…\n{sample}…\n"), printed)
}

fn pattern(sample: &str) -> String {
    let wildcard = Regex::new(&format!(
        r"(?m)(?<lines>^ *…\n)|(?<text>…)|\b(?<hash>[0-9a-f]{{8,}})\b|\b{DURATION}"
    ))
    .unwrap();
    let (mut pattern, mut done) = (String::new(), 0);
    for found in wildcard.captures_iter(sample) {
        let whole = found.get(0).unwrap();
        pattern += &regex_lite::escape(&sample[done..whole.start()]);
        if found.name("lines").is_some() {
            pattern += r"(?:.*\n)*";
        } else if found.name("text").is_some() {
            pattern += ".*";
        } else if found.name("hash").is_some() {
            pattern += &format!("[0-9a-f]{{{}}}", whole.len());
        } else {
            pattern += DURATION;
        }
        done = whole.end();
    }
    pattern + &regex_lite::escape(&sample[done..])
}

/// Whether `printed` has every key of a JSON sample, with a value of the same type. Samples describe their values in words, so
/// the values are not compared. Each item of a sample's list must match one printed item.
pub fn has_shape_of(sample: &Value, printed: &Value) -> bool {
    match (sample, printed) {
        (Value::Object(sample), Value::Object(printed)) => sample
            .iter()
            .all(|(key, value)| printed.get(key).is_some_and(|printed| has_shape_of(value, printed))),
        (Value::Array(sample), Value::Array(printed)) => sample
            .iter()
            .all(|item| printed.iter().any(|printed| has_shape_of(item, printed))),
        _ => std::mem::discriminant(sample) == std::mem::discriminant(printed),
    }
}

//! Follows what a command prints, in bounded memory: into the log, for a percentage, and for the first real error.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, BufWriter, Read, Write},
};

use aho_corasick::AhoCorasick;

use crate::base::error::Result;

const LONGEST_LINE: u64 = 4096;
const BEFORE: usize = 3;
const AFTER: usize = 8;
const TAIL: usize = 15;
const TRACEBACK: &str = "Traceback (most recent call last)";

/// What tools print at the cause of a failure. make's own `*** [target] Error 1` only follows from it.
const ERRORS: [&str; 12] = [
    "error:",
    "Error:",
    "ERROR:",
    "CMake Error",
    "undefined reference to",
    "ld: cannot find",
    "No rule to make target",
    "hunk FAILED",
    " FAILED at ",
    TRACEBACK,
    "No space left on device",
    "): error ",
];

/// Signs in the output of a cause that lies outside the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Killed,
    DiskFull,
    Denied,
}

const SIGNS: [(&str, Sign); 10] = [
    ("Killed signal terminated program", Sign::Killed),
    ("internal compiler error: Killed", Sign::Killed),
    ("unable to execute command: Killed", Sign::Killed),
    ("terminated with signal 9", Sign::Killed),
    ("] Killed", Sign::Killed),
    ("] Error 137", Sign::Killed),
    ("virtual memory exhausted", Sign::Killed),
    ("No space left on device", Sign::DiskFull),
    ("Disk quota exceeded", Sign::DiskFull),
    ("Permission denied", Sign::Denied),
];

#[derive(Default)]
pub struct Seen {
    /// The first error with the lines around it, or else the last lines.
    pub excerpt: Vec<String>,
    pub signs: Vec<Sign>,
}

pub fn follow(output: impl Read, log: impl Write, mut on_percent: impl FnMut(u8)) -> Result<Seen> {
    let markers = AhoCorasick::new(ERRORS.into_iter().chain(SIGNS.map(|(text, _)| text))).expect("the markers are few");
    let (mut output, mut log) = (BufReader::with_capacity(1 << 16, output), BufWriter::with_capacity(1 << 16, log));
    let (mut seen, mut tail, mut line) = (Seen::default(), VecDeque::<Vec<u8>>::new(), Vec::new());
    let (mut first_error, mut wanted) = (Vec::new(), 0);
    let mut traceback_indent = None;
    while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        log.write_all(&line)?;
        if output.buffer().is_empty() {
            log.flush()?;
        }
        if let Some(percent) = percentage(&line) {
            on_percent(percent);
        }
        for marker in markers.find_overlapping_iter(&line).map(|found| found.pattern().as_usize()) {
            match marker.checked_sub(ERRORS.len()).map(|index| SIGNS[index].1) {
                Some(sign) if !seen.signs.contains(&sign) => seen.signs.push(sign),
                None if first_error.is_empty() && wanted == 0 && !line.starts_with(b"checking ") => {
                    first_error.extend(tail.iter().skip(tail.len().saturating_sub(BEFORE)).cloned());
                    wanted = 1 + AFTER;
                    traceback_indent = (ERRORS[marker] == TRACEBACK).then(|| indent(&line));
                }
                _ => {}
            }
        }
        if wanted > 0 {
            first_error.push(line.clone());
            wanted -= 1;
            // Python names the cause last, so a traceback is followed to its end, and loses its outermost frames.
            if wanted == 0 && traceback_indent.is_some_and(|outer| indent(&line) > outer) {
                first_error.remove(first_error.len() - AFTER);
                wanted = 1;
            }
        }
        let spare = if tail.len() == TAIL { tail.pop_front() } else { None };
        tail.push_back(std::mem::replace(&mut line, spare.unwrap_or_default()));
        line.clear();
    }
    log.flush()?;
    let lines = if first_error.is_empty() { tail.into() } else { first_error };
    seen.excerpt = lines.iter().map(|line| String::from_utf8_lossy(line).trim_end().to_owned()).collect();
    Ok(seen)
}

fn indent(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// make's `[ 42%]` under CMake, or Ninja's `[21/50]`.
fn percentage(line: &[u8]) -> Option<u8> {
    let inside = line.strip_prefix(b"[")?.split(|byte| *byte == b']').next()?;
    let inside = std::str::from_utf8(inside).ok()?.trim();
    let percent = match inside.split_once('/') {
        Some((done, all)) => (u64::from(done.parse::<u32>().ok()?) * 100).checked_div(all.parse().ok()?)?,
        None => inside.strip_suffix('%')?.parse().ok()?,
    };
    u8::try_from(percent).ok().filter(|percent| *percent <= 100)
}

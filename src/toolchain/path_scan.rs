//! Finds what could be a path in a flag, a script or another text file.
//!
//! It understands no language and does not ask whether a file exists, so it finds too much. That is safe: a path that
//! names no file is dropped later, and a file that is hashed without need only costs a rebuild.

use std::path::PathBuf;

/// A path may contain a character that usually ends one. This many such characters are tried.
const MOST_SEPARATORS_IN_PATH: usize = 8;
/// After `#`, these start a line of the C preprocessor and no comment.
const DIRECTIVES: [&str; 6] = ["include", "define", "if", "elif", "import", "embed"];

/// Each piece of `text` that could be an absolute path, such as the three in `-I/a @/b -Wl,-T,/c`.
pub fn absolute_paths(text: &str) -> Vec<PathBuf> {
    if !text.contains('/') {
        return Vec::new();
    }
    let unescaped = shlex::split(text).filter(|_| text.contains('\\')).unwrap_or_default();
    let mut paths = Vec::new();
    for line in text.lines().chain(unescaped.iter().map(String::as_str)) {
        for (start, _) in line.match_indices('/') {
            if !may_start_path(&line[..start]) {
                continue;
            }
            let rest = &line[start..];
            let separators = rest.match_indices(|letter| is_path_separator(letter) || ")}>".contains(letter));
            let ends = separators.map(|(end, _)| end).chain([rest.len()]);
            paths.extend(
                ends.take(MOST_SEPARATORS_IN_PATH + 1)
                    .map(|end| PathBuf::from(&rest[..end])),
            );
        }
    }
    paths
}

/// Whether a slash after `before` starts a path. It does after a separator, and after a flag such as `-include`.
fn may_start_path(before: &str) -> bool {
    let word = before.rsplit(is_path_separator).next().unwrap_or_default();
    word.is_empty() || word.starts_with('-') && word.chars().all(|letter| letter == '-' || letter.is_ascii_alphabetic())
}

fn is_path_separator(letter: char) -> bool {
    letter.is_whitespace() || "=,:;@\"'`(<|&".contains(letter)
}

/// The words of a line, without the punctuation of shells and CMake.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    let is_separator = |letter: char| letter.is_whitespace() || "\"'`;()<>=|&{}@".contains(letter);
    line.split(is_separator).filter(|word| !word.is_empty())
}

/// The paths in `line` that could start at the directory of its own file.
pub fn relative_paths(line: &str, is_script: bool) -> Vec<&str> {
    // A word of plain prose names no file. One in `#include "x.h"`, `INCLUDE x.ld` or `@x.rsp` may.
    let may_include = !is_script && (line.contains(['"', '@']) || line.to_ascii_lowercase().contains("include"));
    let mut paths = Vec::new();
    for word in words(line) {
        match word.split_once('/') {
            // In `$here/inner` and `$(dirname "$0")/inner`, the part before the slash stands for that directory.
            Some((first, rest)) if first.is_empty() || first.starts_with('$') => paths.push(rest),
            Some(_) => paths.push(word),
            None if may_include => paths.push(word),
            None => {}
        }
    }
    paths
}

/// The directories that `-B` flags in `text` tell a compiler to take its programs from.
pub fn program_directories(text: &str) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for (start, _) in text.match_indices("-B") {
        let rest = text[start + 2..].trim_start_matches([' ', '"', '\'']);
        if rest.starts_with('/') && text[..start].chars().next_back().is_none_or(is_path_separator) {
            let paths = absolute_paths(rest).into_iter();
            directories.extend(paths.filter(|path| rest.starts_with(&*path.to_string_lossy())));
        }
    }
    directories
}

/// The names of the linkers that `-fuse-ld` flags in `text` choose, such as `ld.gold`.
pub fn linker_names(text: &str) -> Vec<String> {
    let names = text
        .split("-fuse-ld=")
        .skip(1)
        .filter_map(|rest| rest.split(is_path_separator).next());
    names
        .filter(|name| !name.contains('/'))
        .map(|name| format!("ld.{name}"))
        .collect()
}

/// The words of `line` that may ask for this machine's processor, each in the form `NAME=native` or as it is.
pub fn native_flags(line: &str) -> Vec<String> {
    let line = line.to_ascii_lowercase();
    if !line.contains("native") && !line.contains("-xhost") {
        return Vec::new();
    }
    // CMake writes an assignment as `set(NAME VALUE)`.
    if let Some(assignment) = line.strip_prefix("set(") {
        return vec![assignment.replace('"', "").trim_start().replacen(' ', "=", 1)];
    }
    let is_flag = |word: &&str| word.contains("-xhost") || word.contains("native") && word.contains('=');
    line.split_whitespace().filter(is_flag).map(str::to_owned).collect()
}

/// The lines of a file without its comments. In a script, messages and files that are only written are cut too.
pub fn lines_that_are_read(text: &str, is_script: bool) -> Vec<&str> {
    let mut lines = Vec::new();
    for line in text.lines().map(str::trim_start) {
        if let Some(interpreter) = line.strip_prefix("#!") {
            lines.push(interpreter);
        } else if let Some(rest) = line.strip_prefix('#').map(str::trim_start) {
            let is_directive = DIRECTIVES.iter().any(|directive| rest.starts_with(directive));
            if is_directive && (!is_script || rest.contains('"')) {
                lines.push(rest);
            }
        } else if is_script {
            lines.extend(without_output(line, text));
        } else if !["// ", "/* ", "/** ", "* "]
            .iter()
            .any(|comment| line.starts_with(comment))
        {
            lines.extend(line.split(" // ").next());
        }
    }
    lines
}

/// What is left of a script's line without `> FILE`, `tee FILE`, `NAME=FILE` where `$NAME` is written, and messages.
fn without_output<'a>(line: &'a str, script: &str) -> Vec<&'a str> {
    let is_output = |command: &str| {
        let assigned = command
            .trim_start_matches("export ")
            .split_once('=')
            .map(|(name, _)| name);
        let is_message = command.starts_with("echo ") && !command.contains(['/', '`', '(']);
        is_message || command.starts_with("tee ") || assigned.is_some_and(|name| is_output_variable(name, script))
    };
    let mut parts = Vec::new();
    for command in line.split([';', '|', '&']).map(str::trim_start) {
        if is_output(command) {
            continue;
        }
        let mut pieces = command.split('>');
        parts.extend(pieces.next());
        parts.extend(pieces.filter_map(|piece| Some(piece.trim_start().split_once(char::is_whitespace)?.1)));
    }
    parts
}

fn is_output_variable(name: &str, script: &str) -> bool {
    let mut targets = script
        .split('>')
        .skip(1)
        .filter_map(|after| after.split_whitespace().next());
    targets.any(|target| target.trim_end_matches(';').trim_matches(['"', '$', '{', '}']) == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_it_is_joined_to_a_flag() {
        for (text, path) in [
            ("-include /a/b.h -O2", "/a/b.h"),
            ("-include/a/b.h", "/a/b.h"),
            ("@/home/me@example.org/flags", "/home/me@example.org/flags"),
            ("-Wl,-T,/a,b/link.ld,--gc-sections", "/a,b/link.ld"),
            ("-DFILES=/a/one;/a/two", "/a/two"),
            ("-DCMAKE_C_FLAGS=-specs=/my dir/specs -g", "/my dir/specs"),
            (r"-include /my\ dir/b.h", "/my dir/b.h"),
            ("include(/a/b.cmake)", "/a/b.cmake"),
        ] {
            assert!(absolute_paths(text).contains(&PathBuf::from(path)), "{text}");
        }
    }

    #[test]
    fn the_rest_of_a_relative_path_is_no_absolute_path() {
        for text in [
            "src/etc/passwd",
            "$PREFIX/etc/passwd",
            "${PREFIX}/etc/passwd",
            "⟨zlib prefix⟩/etc/passwd",
        ] {
            assert_eq!(absolute_paths(text), Vec::<PathBuf>::new(), "{text}");
        }
    }

    #[test]
    fn a_file_that_a_script_only_writes_is_cut() {
        let script = "LOG=/log/one\necho \"$@\" >>\"$LOG\"\necho x >> /log/two /in/one; date | tee -a /log/three\n\
                      cc @/in/two 2>/log/four\n";
        let read = lines_that_are_read(script, true).join(" ");
        assert!(
            !read.contains("/log/") && read.contains("/in/one") && read.contains("/in/two"),
            "{read}"
        );
    }
}

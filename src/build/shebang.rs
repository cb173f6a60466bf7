//! Rewrites `#!` lines that are too long for old kernels.
//!
//! Such a script starts with `#!/bin/sh`, and the shell runs the real interpreter on the same file. The lines for the shell
//! mean nothing to that interpreter, so the script keeps its name, its directory and its first statement.

use std::path::{Path, PathBuf};

use super::fix_up::regular_files;
use crate::base::{error::Result, files, shell::shell_word};

const SHELLS: [&str; 6] = ["sh", "ash", "bash", "dash", "ksh", "zsh"];

enum ScriptLanguage {
    Python,
    Shell,
    Perl,
}

/// Makes each script whose `#!` line is longer than `limit` start through `/bin/sh`.
pub fn shorten_all(prefix: &Path, limit: usize) -> Result<()> {
    for path in regular_files(prefix)? {
        if !files::is_executable(&fs_err::metadata(&path)?) || !files::is_script(&path)? {
            continue;
        }
        // A script may be in any encoding.
        let script = fs_err::read(&path)?;
        let (first_line, body) = split_line(&script);
        if let Ok(first_line) = std::str::from_utf8(first_line)
            && first_line.len() > limit
        {
            shorten(&path, first_line, body)?;
        }
    }
    Ok(())
}

fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(b'\n', text) {
        Some(end) => (&text[..end], &text[end + 1..]),
        None => (text, &[]),
    }
}

fn shorten(path: &Path, first_line: &str, body: &[u8]) -> Result<()> {
    // The kernel reads the interpreter, and then all the rest as one argument.
    let words: Vec<&str> = first_line[2..].trim().splitn(2, [' ', '\t']).map(str::trim).collect();
    let command = words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    let header = match language_of(words[0]) {
        // A form feed is white space to Python, so the line is a comment. The shell takes it for the name of a command.
        Some(ScriptLanguage::Python) => {
            format!(
                "#!/bin/sh\n\x0c# 2>/dev/null; exec {command} \"$0\" \"$@\"{}\n",
                encoding_comment(body)
            )
        }
        // The two options tell the first shell from the real one, and from one that reads the file with `.`.
        Some(ScriptLanguage::Shell) => {
            format!("#!/bin/sh -Cf\ncase $- in *C*f* | *f*C*) set +Cf; exec {command} \"$0\" \"$@\" ;; esac\n")
        }
        // With `-x`, Perl starts at the second line.
        Some(ScriptLanguage::Perl) => {
            let run = shell_word(&format!("exec {command} -x \"$0\" \"$@\""));
            format!("#!/bin/sh\n#!perl\neval {run}\n  if 0;\n")
        }
        // Nothing can be added to a script in another language, so it moves to a hidden file.
        None => {
            let moved = path.with_file_name(format!(".{}.script", path.file_name().unwrap_or_default().display()));
            files::write_atomically(&moved, [first_line.as_bytes(), b"\n", body].concat())?;
            let moved = shell_word(&moved.to_string_lossy());
            return files::rewrite(path, format!("#!/bin/sh\nexec {command} {moved} \"$@\"\n"));
        }
    };
    files::rewrite(path, [header.as_bytes(), body].concat())
}

/// The interpreter's own name decides, or else the name of the file that it links to.
fn language_of(interpreter: &str) -> Option<ScriptLanguage> {
    let paths = [PathBuf::from(interpreter)]
        .into_iter()
        .chain(Path::new(interpreter).canonicalize());
    paths.into_iter().find_map(|path| match path.file_name()?.to_str()? {
        name if name.starts_with("python") || name.starts_with("pypy") => Some(ScriptLanguage::Python),
        name if name.starts_with("perl") => Some(ScriptLanguage::Perl),
        name if SHELLS.contains(&name) => Some(ScriptLanguage::Shell),
        _ => None,
    })
}

/// Python reads a file's encoding from its first two lines only. So the script's own second line is repeated, if it has one.
fn encoding_comment(body: &[u8]) -> String {
    let line = String::from_utf8_lossy(split_line(body).0);
    let line = line.trim();
    if line.starts_with('#') && (line.contains("coding:") || line.contains("coding=")) {
        return format!(" {line}");
    }
    String::new()
}

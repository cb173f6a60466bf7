//! Sees what stands behind a compiler that is a script.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use super::probe;
use crate::base::{environ::is_program, limits};

/// The text of a script; none for any other file.
fn script(path: &Path) -> Option<String> {
    let (mut file, mut bytes) = (std::fs::File::open(path).ok()?, vec![0; 2]);
    file.read_exact(&mut bytes).ok().filter(|()| bytes == b"#!")?;
    file.take(limits::FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn is_script(path: &Path) -> bool {
    script(path).is_some()
}

/// The other scripts that `program` names and the files that it reads, however deep. A change in any of them can put
/// another compiler behind it. The programs at the end of the chain are found by asking the compiler.
pub(super) fn files_behind(program: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = Vec::new();
    let mut pending: Vec<(PathBuf, String)> =
        script(program).map(|text| (program.to_owned(), text)).into_iter().collect();
    while let Some((path, text)) = pending.pop() {
        let directory = super::real(&path).parent().map(Path::to_owned).unwrap_or_default();
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let reads = line.split([' ', '\t', '(', '`']).any(|word| matches!(word, "." | "source" | "cat" | "read"));
            let before_output = line.split('>').next().filter(|_| reads).unwrap_or(line);
            for word in before_output.split(|letter: char| letter.is_whitespace() || "\"'`;()<=|&{}".contains(letter)) {
                // `$here/inner` and `$(dirname "$0")/inner` are taken to start at the script's directory.
                let relative = word.split_once('/').map(|(_, rest)| directory.join(rest));
                let named = [
                    Some(PathBuf::from(word)).filter(|path| path.is_absolute()),
                    relative,
                    probe::beside(program, word),
                ];
                for file in named.into_iter().flatten().filter(|file| file.is_file() && file != program) {
                    let inner = script(&file).filter(|_| is_program(&file));
                    let inner =
                        inner.or_else(|| std::fs::read_to_string(&file).ok().filter(|_| reads && !is_program(&file)));
                    if let Some(inner) = inner.filter(|_| !found.contains(&file)) {
                        found.push(file.clone());
                        pending.push((file, inner));
                    }
                }
            }
        }
    }
    found.sort();
    found
}

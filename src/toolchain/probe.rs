//! Asks a program about itself, in an environment that is as empty as a build's.
//!
//! A recipe can choose the program and its arguments, and merely looking at a stranger's project must change nothing. So
//! only a compiler and a driver's tool, which no recipe chooses, may write outside its temporary directory.

use std::{
    collections::BTreeMap,
    ffi::CStr,
    io::Read,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use goblin::{
    container::Ctx,
    elf::{Elf, ProgramHeader, program_header::PT_INTERP},
};

use super::LIBRARY_PATH;
use crate::{
    base::{
        environ::{SYSTEM_PATH, is_program},
        error::{Error, Result},
        shell::shell_word,
    },
    process::{ExitStatus, ProcessSpec},
};

type Variables = BTreeMap<String, String>;

/// How many probes were killed, or could not be run for a reason that is not their program's.
static ABORTED: AtomicU64 = AtomicU64::new(0);

/// Many callers take a failure for an answer. If this count has grown meanwhile, that answer must not be remembered.
pub(super) fn aborted_count() -> u64 {
    ABORTED.load(Ordering::SeqCst)
}

fn count_abort() {
    ABORTED.fetch_add(1, Ordering::SeqCst);
}

#[derive(PartialEq)]
enum Writes {
    Confined,
    Anywhere,
}

/// The `PATH` for `program`. The system comes first, so that a wrapper that is named `gcc` and runs `gcc` does not
/// find itself.
fn path_for(program: &Path) -> Vec<PathBuf> {
    SYSTEM_PATH
        .iter()
        .map(Path::new)
        .chain(program.parent())
        .map(Path::to_owned)
        .collect()
}

/// Finds the command `name` as `program` would find it.
pub(super) fn find_program(program: &Path, name: &str) -> Option<PathBuf> {
    path_for(program)
        .into_iter()
        .map(|directory| directory.join(name))
        .find(|path| is_program(path))
}

/// Runs the program, and returns its standard output followed by its standard error.
pub(super) fn output<S: AsRef<str>>(program: &Path, arguments: impl IntoIterator<Item = S>) -> Result<String> {
    output_with(program, arguments, Variables::new())
}

/// As [`output`], with more variables.
pub(super) fn output_with<S: AsRef<str>>(
    program: &Path,
    arguments: impl IntoIterator<Item = S>,
    variables: Variables,
) -> Result<String> {
    run(program, command_line(program, arguments), variables, Writes::Confined)
}

/// As [`output_with`], outside the sandbox.
pub(super) fn unconfined_output<S: AsRef<str>>(
    program: &Path,
    arguments: impl IntoIterator<Item = S>,
    variables: Variables,
) -> Result<String> {
    run(program, command_line(program, arguments), variables, Writes::Anywhere)
}

fn command_line<S: AsRef<str>>(program: &Path, arguments: impl IntoIterator<Item = S>) -> Vec<String> {
    let arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned());
    [program.to_string_lossy().into_owned()]
        .into_iter()
        .chain(arguments)
        .collect()
}

/// The variable that makes the loader search `directories`, if there are any.
pub(super) fn with_library_path(directories: impl IntoIterator<Item = impl AsRef<Path>>) -> Variables {
    let text = |directory: &Path| directory.to_string_lossy().into_owned();
    let directories: Vec<String> = directories
        .into_iter()
        .map(|directory| text(directory.as_ref()))
        .collect();
    let variable = (!directories.is_empty()).then(|| (LIBRARY_PATH.to_owned(), directories.join(":")));
    variable.into_iter().collect()
}

/// Runs the program once for each of `questions`, which is its last argument. Returns the first line of each answer, or
/// `None` where it failed. One shell asks them all, since starting a supervisor takes longer than one answer.
pub(super) fn first_lines(
    program: &Path,
    flags: &[String],
    questions: &[String],
    variables: Variables,
) -> Vec<Option<String>> {
    let start: Vec<String> = [&*program.to_string_lossy()]
        .into_iter()
        .chain(flags.iter().map(String::as_str))
        .map(shell_word)
        .collect();
    let script = format!(
        r#"for question; do {} "$question" 2>/dev/null; printf '\0%s\0' $?; done"#,
        start.join(" ")
    );
    let argv = ["/bin/sh", "-c", &script, "sh"]
        .map(str::to_owned)
        .into_iter()
        .chain(questions.iter().cloned());
    let output = run(program, argv.collect(), variables, Writes::Anywhere).unwrap_or_default();
    let mut parts = output.split('\0');
    let mut next_answer = || {
        let (answer, status) = (parts.next()?, parts.next()?);
        answer.lines().next().filter(|_| status == "0").map(str::to_owned)
    };
    questions.iter().map(|_| next_answer()).collect()
}

/// Runs `argv` with the `PATH` for `program`.
fn run(program: &Path, argv: Vec<String>, mut variables: Variables, writes: Writes) -> Result<String> {
    let path = path_for(program)
        .iter()
        .map(|directory| directory.to_string_lossy())
        .collect::<Vec<_>>()
        .join(":");
    let home = tempfile::tempdir().inspect_err(|_| count_abort())?;
    let env = [
        ("PATH", path),
        ("LC_ALL", "C".to_owned()),
        ("HOME", home.path().to_string_lossy().into_owned()),
    ];
    variables.extend(env.map(|(name, value)| (name.to_owned(), value)));
    let writable = (writes == Writes::Confined).then(|| {
        variables.insert("TMPDIR".to_owned(), home.path().to_string_lossy().into_owned());
        vec![home.path().to_owned(), "/dev/null".into()]
    });
    let output = ProcessSpec {
        writable,
        argv: argv.clone(),
        directory: home.path().to_owned(),
        env: variables,
        ..ProcessSpec::default()
    }
    .output()
    .inspect_err(|_| count_abort())?;
    if matches!(
        output.status,
        ExitStatus::Stopped | ExitStatus::Signalled(nix::libc::SIGKILL)
    ) {
        count_abort();
    }
    if output.status.is_success() {
        return Ok(output.stdout + &output.stderr);
    }
    let error = Error::other(format!("`{}` {}", argv.join(" "), output.status));
    Err(output.stderr.lines().take(5).fold(error, Error::note))
}

/// The dynamic loader that an ELF program names. The list of segments is at the start of the file.
fn loader_of(program: &Path) -> Option<PathBuf> {
    const START_BYTES: u64 = 1 << 16;
    let mut file = std::fs::File::open(program).ok()?;
    let mut start = Vec::new();
    (&mut file).take(START_BYTES).read_to_end(&mut start).ok()?;
    let header = Elf::parse_header(&start).ok()?;
    let context = Ctx::new(header.container().ok()?, header.endianness().ok()?);
    let segments = ProgramHeader::parse(&start, header.e_phoff as usize, header.e_phnum.into(), context).ok()?;
    let segment = segments.iter().find(|segment| segment.p_type == PT_INTERP)?;
    let mut name = vec![0; segment.p_filesz.min(START_BYTES) as usize];
    file.read_exact_at(&mut name, segment.p_offset).ok()?;
    Some(CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?.into())
}

pub(super) fn loaded_libraries(program: &Path) -> Vec<PathBuf> {
    listed_libraries(&library_listing(program, &[]))
}

/// What the loader says about the libraries of `program`, also if it fails. `ldd` is a script around the loader that
/// takes five times as long.
pub(super) fn library_listing(program: &Path, library_path: &[PathBuf]) -> String {
    let Some(loader) = loader_of(program) else {
        return String::new();
    };
    let arguments = ["--list", &program.to_string_lossy()];
    output_with(&loader, arguments, with_library_path(library_path)).unwrap_or_else(|failure| failure.notes.join("\n"))
}

pub(super) fn listed_libraries(listing: &str) -> Vec<PathBuf> {
    // Only a library's line ends in its address. The others are the loader's complaints.
    listing
        .lines()
        .filter(|line| line.contains("(0x"))
        .flat_map(str::split_whitespace)
        .filter(|word| word.starts_with('/'))
        .map(PathBuf::from)
        .collect()
}

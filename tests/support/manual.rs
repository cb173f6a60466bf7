//! The manual's pages and their fenced blocks. `docs/contributing/manual.md` describes the comments that mark a block.

use std::{fs, path::Path};

use super::{PATH, Run, STACK, Site, expected_output, read, real::in_repository, run, write};

/// The slow suite runs these pages with the real libraries. The quick suite runs all others.
pub const WITH_REAL_LIBRARIES: [&str; 3] = ["README.md", "docs/getting-started.md", "docs/portable.md"];

/// The script of a page prints this line after each block, so that the output of one block can be cut out.
const END_OF_BLOCK: &str = "=== end of block ===";

pub struct Page {
    pub path: String,
    /// The text outside the blocks.
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub text: String,
    pub role: Role,
}

#[derive(Debug, PartialEq)]
pub enum Role {
    Run,
    /// The block is written to this path.
    File(String),
    /// The last block that was run must have printed these lines.
    Output,
    /// The page gives a reason why the block is not run, or not compared.
    NotRun,
    /// The block is no shell code, and has no comment.
    Shown,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let top = in_repository("");
        let docs = glob::glob(in_repository("docs/**/*.md").to_str().unwrap()).unwrap();
        let docs = docs.map(|path| path.unwrap().strip_prefix(&top).unwrap().display().to_string());
        ["README.md".into(), "CONTRIBUTING.md".into()]
            .into_iter()
            .chain(docs)
            .map(|path| Self::read(&path))
            .collect()
    }

    pub fn read(path: &str) -> Self {
        Self::parse(path, &read(in_repository(path)))
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let (mut lines, mut prose, mut blocks) = (text.lines(), String::new(), Vec::new());
        while let Some(line) = lines.next() {
            let Some(language) = line.trim().strip_prefix("```") else {
                prose += &format!("{line}\n");
                continue;
            };
            let comment = prose
                .lines()
                .last()
                .and_then(|line| line.trim().strip_prefix("<!-- ")?.strip_suffix(" -->"));
            let role = match comment.and_then(|comment| comment.split_once(": ")) {
                Some(("not run" | "not compared", _reason)) => Role::NotRun,
                Some(("file", path)) => Role::File(path.into()),
                _ if comment == Some("output") => Role::Output,
                _ if ["sh", "bash", "zsh", "shell"].contains(&language) => Role::Run,
                _ => Role::Shown,
            };
            let inside = lines.by_ref().take_while(|line| line.trim() != "```");
            let text = inside
                .map(|inner| format!("{}\n", inner.trim_start_matches(indent(line))))
                .collect();
            blocks.push(Block {
                language: language.to_owned(),
                text,
                role,
            });
            prose.push('\n');
        }
        Self {
            path: path.into(),
            prose,
            blocks,
        }
    }

    /// The page as one script, or `None` if it has nothing to run.
    pub fn script(&self) -> Option<String> {
        let parts = self.blocks.iter().map(|Block { text, role, .. }| match role {
            Role::Run => {
                let line = text.lines().find(|line| leaves_the_site(line));
                assert!(
                    line.is_none(),
                    "{}: put `<!-- not run: REASON -->` above the block of {line:?}",
                    self.path
                );
                format!("{text}echo '{END_OF_BLOCK}'\n")
            }
            Role::File(path) => format!("mkdir -p \"$(dirname {path})\"\ncat >{path} <<'END'\n{text}END\n"),
            Role::Output | Role::NotRun | Role::Shown => String::new(),
        });
        self.blocks
            .iter()
            .any(|block| block.role == Role::Run)
            .then(|| parts.collect())
    }

    /// Describes each way in which a run of [`Self::script`] differs from what the page says.
    pub fn differences(&self, run: &Run) -> Vec<String> {
        if run.code != Some(0) {
            return vec![format!("{} ends with {:?}:\n{}", self.path, run.code, run.stderr)];
        }
        // `sh -v` copies each line of the script to stderr, so both streams have the separator.
        let (stdout_end, stderr_end) = (format!("{END_OF_BLOCK}\n"), format!("echo '{END_OF_BLOCK}'\n"));
        let mut outputs = run.stdout.split(&stdout_end).zip(run.stderr.split(&stderr_end));
        let (mut stdout, mut stderr) = ("", "");
        let mut differences = Vec::new();
        for Block { text, role, .. } in &self.blocks {
            if *role == Role::Run {
                (stdout, stderr) = outputs.next().expect("each block prints a separator");
            }
            let is_printed = || {
                [stdout, stderr]
                    .iter()
                    .any(|printed| expected_output::is_within(text, printed))
            };
            if *role == Role::Output && !is_printed() {
                differences.push(format!(
                    "{} shows\n{text}but the commands print\n{stdout}{stderr}",
                    self.path
                ));
            }
        }
        differences
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Whether a line may reach a server, a cluster or the machine's own directories. A source's URL is allowed,
/// because the git mirror replaces it.
fn leaves_the_site(line: &str) -> bool {
    let words = shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    words.iter().enumerate().any(|(index, word)| {
        let follows = |flags: &[&str]| index > 0 && flags.contains(&&*words[index - 1]);
        let is_absolute = word.rsplit(['=', '>']).next().unwrap().starts_with('/');
        ["--slurm", "srun", "sudo", "cargo", "curl", "wget", "pip", "gh"].contains(&&**word)
            || word.contains("://") && !follows(&["--source", "new", "add"])
            || is_absolute && !follows(&["--at"])
    })
}

impl Site {
    /// Runs a script as a reader would, with `stack` on `PATH`. The first command that fails ends it.
    pub fn follow(&self, script: &str) -> Run {
        let (bin, file) = (self.top.join("bin"), self.top.join("page.sh"));
        fs::create_dir_all(&bin).unwrap();
        std::os::unix::fs::symlink(Path::new(STACK), bin.join("stack")).unwrap();
        write(&file, script);
        run(self
            .program("sh")
            .arg("-ev")
            .arg(file)
            .env("PATH", format!("{}:{PATH}", bin.display())))
    }
}

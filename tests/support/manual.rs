//! The manual's pages and their fenced blocks. CONTRIBUTING.md describes the comments that mark a block.

use std::{fs, path::Path};

use super::{PATH, Run, STACK, Site, read, real::in_repository, run, write};

/// The slow suite runs these with the real libraries, and the quick suite all others.
pub const WITH_REAL_LIBRARIES: [&str; 2] = ["README.md", "docs/getting-started.md"];

pub struct Page {
    pub path: String,
    /// All that is outside the blocks.
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub text: String,
    pub role: Role,
}

#[derive(Debug, PartialEq)]
pub enum Role {
    Run,
    File(String),
    Shown,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let names = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let docs = names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md"));
        ["README.md".into(), "CONTRIBUTING.md".into()].into_iter().chain(docs).map(|path| Self::read(&path)).collect()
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
            let comment = prose.lines().last().and_then(|line| line.trim().strip_prefix("<!-- ")?.strip_suffix(" -->"));
            let role = match comment.and_then(|comment| comment.split_once(": ")) {
                Some(("not run", _reason)) => Role::Shown,
                Some(("file", path)) => Role::File(path.into()),
                _ if ["sh", "bash", "zsh", "shell"].contains(&language) => Role::Run,
                _ => Role::Shown,
            };
            let inside = lines.by_ref().take_while(|line| line.trim() != "```");
            let text = inside.map(|inner| format!("{}\n", inner.trim_start_matches(indent(line)))).collect();
            blocks.push(Block { text, role });
            prose.push('\n');
        }
        Self { path: path.into(), prose, blocks }
    }

    /// The page as one script, or None if it has nothing to run.
    pub fn script(&self) -> Option<String> {
        let parts = self.blocks.iter().map(|Block { text, role }| match role {
            Role::Run => {
                let line = text.lines().find(|line| leaves_the_site(line));
                assert!(line.is_none(), "{}: put `<!-- not run: REASON -->` above the block of {line:?}", self.path);
                text.clone()
            }
            Role::File(path) => format!("mkdir -p \"$(dirname {path})\"\ncat >{path} <<'END'\n{text}END\n"),
            Role::Shown => String::new(),
        });
        self.blocks.iter().any(|block| block.role == Role::Run).then(|| parts.collect())
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Whether a line may reach a server, a cluster or the machine's own directories. The git mirror stands in for a
/// source's URL.
fn leaves_the_site(line: &str) -> bool {
    let words = shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    words.iter().enumerate().any(|(index, word)| {
        let follows = |flags: &[&str]| index > 0 && flags.contains(&&*words[index - 1]);
        let is_absolute = word.rsplit(['=', '>']).next().unwrap().starts_with('/');
        ["--slurm", "srun", "sudo", "cargo", "curl", "wget", "pip", "gh"].contains(&&**word)
            || word.contains("://") && !follows(&["--source", "new"])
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
        run(self.program("sh").arg("-ev").arg(file).env("PATH", format!("{}:{PATH}", bin.display())))
    }
}

//! Turns the paths of the cache into those of the merged tree.
//!
//! In text, a prefix simply becomes the tree's path. In a binary file every offset and every string's length must stay,
//! so the path is filled up with slashes, which name the same directory.

use std::path::{Component, Path, PathBuf};

use crate::{
    base::error::{Error, Result},
    plan::Plan,
    store::{Key, Root, Store},
};

/// Where the tree will be used: an absolute path that fits wherever the cache's root stood.
pub struct Home(String);

pub struct Rewriter {
    home: String,
    root: String,
    /// Of each prefix: what follows the root in its path, and its package's label if that is not in the tree.
    prefixes: Vec<(String, Option<String>)>,
    /// The prefixes as users see them.
    links: Vec<String>,
}

impl Home {
    pub fn new(path: &Path) -> Result<Self> {
        let refuse = |why: String| {
            Error::usage(format!("the path {path:?} {why}"))
                .help("name another; if the tree is only to be written there, `--at PATH` says where it will be used")
        };
        let plain = without_dots(path);
        let text = plain.to_str().ok_or_else(|| refuse("is not UTF-8".to_owned()))?;
        if let Some(letter) = Root::unfit_letter(text) {
            return Err(refuse(format!("has the character {letter:?}, which RUNPATHs or .pc files cannot carry")));
        }
        if text.len() > Root::LENGTH {
            return Err(refuse(format!("is {} bytes long, and the limit is {}", text.len(), Root::LENGTH)));
        }
        if text == "/" {
            return Err(refuse("is the top of the file system".to_owned()));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Rewriter {
    pub fn new(store: &Store, plan: &Plan, home: &Home) -> Self {
        let (used, root) = (plan.used(), store.root.as_str());
        let built = || plan.packages.iter().filter(|package| package.build().is_some());
        let prefixes = built().map(|package| {
            let is_left_out = used.iter().all(|other| other.key != package.key);
            (package.padded_prefix.to_string_lossy()[root.len()..].to_owned(), is_left_out.then(|| package.key.label()))
        });
        let links = built().map(|package| package.prefix.to_string_lossy().into_owned()).collect();
        Self { home: home.0.clone(), root: root.to_owned(), prefixes: prefixes.collect(), links }
    }

    /// `content` has the root at each of `roots`. Also gives the packages that it names and the tree lacks.
    pub fn file(&self, content: &[u8], roots: &[u64]) -> (Vec<u8>, Vec<String>) {
        let is_binary = memchr::memchr(0, content).is_some();
        let (mut rewritten, mut left_out, mut done) = (Vec::with_capacity(content.len()), Vec::new(), 0);
        for start in roots.iter().map(|root| *root as usize) {
            // A build directory is no prefix, and only the root gives way in its path.
            let after = &content[start + Root::LENGTH..];
            let prefix = self.prefixes.iter().find(|(rest, _)| after.starts_with(rest.as_bytes()));
            left_out.extend(prefix.and_then(|(_, label)| label.clone()));
            rewritten.extend_from_slice(&content[done..start]);
            rewritten.extend_from_slice(self.home.as_bytes());
            done = start + Root::LENGTH + prefix.map_or(0, |(rest, _)| rest.len());
            if is_binary {
                rewritten.resize(done, b'/');
            }
        }
        rewritten.extend_from_slice(&content[done..]);
        (rewritten, left_out)
    }

    /// The target of the link `path` of the package `key`. One that leads into a prefix becomes relative.
    pub fn link(&self, key: &Key, path: &str, parts: &[String]) -> (PathBuf, Vec<String>) {
        let written = PathBuf::from(parts.join(&self.root));
        let directory = Path::new(path).parent().unwrap_or(Path::new(""));
        let stays_inside =
            |target: &Path| without_dots(&Path::new("top").join(directory).join(target)).starts_with("top");
        if stays_inside(&written) {
            return (written, Vec::new());
        }
        let target =
            without_dots(&Path::new(&self.root).join("opt").join(key.directory_name()).join(directory).join(&written));
        let within = |(rest, label): &(String, Option<String>)| {
            Some((target.strip_prefix(self.root.clone() + rest).ok()?, label.clone()))
        };
        match self.prefixes.iter().find_map(within) {
            Some((rest, label)) => {
                let up: PathBuf = directory.components().map(|_| Component::ParentDir).collect();
                let relative: PathBuf = up.components().chain(rest.components()).collect();
                (if relative.as_os_str().is_empty() { ".".into() } else { relative }, label.into_iter().collect())
            }
            None => (target.to_string_lossy().replace(&self.root, &self.home).into(), Vec::new()),
        }
    }

    /// For a value that users are given.
    pub fn for_users(&self, text: &str) -> String {
        self.links.iter().chain([&self.root]).fold(text.to_owned(), |text, old| text.replace(old, &self.home))
    }
}

/// With each `..` taken as text.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(component),
        }
    }
    plain
}

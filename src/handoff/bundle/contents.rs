//! Decides which files a bundle has.

use std::{collections::BTreeMap, path::Path};

use walkdir::WalkDir;

use crate::{
    base::{error::Result, pattern::PathPattern},
    plan::Plan,
    recipe::BundleRules,
    store::{Key, LICENSE_DIR},
};

/// What only a build or a reader needs, in any package.
const NOT_RUN: [&str; 7] = [
    "include",
    "**/*.{h,hh,hpp,hxx,cuh,ipp,tcc}",
    "**/*.{a,la,o,cmake,pc}",
    "lib*/**/*.mod",
    "{lib*,targets}/**/stubs",
    "bin/*-config",
    "share/{aclocal,doc,gtk-doc,info,man}",
];

/// In the user's own tree, a header or an object outside these places may be data, such as the source of a kernel.
const OWN_NOT_RUN: [&str; 3] = ["include", "lib*/**/*.{a,la,mod,cmake,pc}", "share/**/*.{cmake,pc}"];

pub struct Contents<'a> {
    /// It is empty for an SDK.
    not_run: Vec<PathPattern>,
    own_not_run: Vec<PathPattern>,
    /// The rules for each prefix. A download has those of all its packages.
    rules: BTreeMap<&'a Key, Vec<&'a BundleRules>>,
    compiler_runtime: Option<&'a Key>,
}

impl<'a> Contents<'a> {
    pub fn new(plan: &'a Plan, is_sdk: bool) -> Self {
        let mut contents = Self {
            not_run: Vec::new(),
            own_not_run: Vec::new(),
            rules: BTreeMap::new(),
            compiler_runtime: plan.downloads.compiler.as_ref().map(|compiler| &compiler.runtime.key),
        };
        if is_sdk {
            return contents;
        }
        let parse = |glob| PathPattern::new(glob).expect("it is a glob");
        (contents.not_run, contents.own_not_run) = (NOT_RUN.map(parse).into(), OWN_NOT_RUN.map(parse).into());
        for package in plan.runtime_packages() {
            let key = package.stored_key();
            contents.rules.entry(key).or_default().push(&package.recipe.bundle);
        }
        contents
    }

    /// The libraries of the compiler's runtime are added later, where a file needs them.
    pub fn has(&self, key: &Key, path: &Path) -> bool {
        let rules = || self.rules.get(key).into_iter().flatten();
        let is_kept = || rules().flat_map(|rules| &rules.keep).any(|glob| glob.matches(path));
        let omitted = rules().flat_map(|rules| &rules.omit).chain(&self.not_run);
        let is_omitted = || omitted.into_iter().any(|glob| glob.matches(path));
        path.starts_with(LICENSE_DIR) || Some(key) != self.compiler_runtime && (is_kept() || !is_omitted())
    }

    /// As [`Self::has`], for a file of the user's own tree.
    pub fn has_own(&self, path: &Path) -> bool {
        path.starts_with(LICENSE_DIR) || !self.own_not_run.iter().any(|glob| glob.matches(path))
    }
}

/// Removes the links to what was left out, and the directories that are empty.
pub fn remove_leftovers(top: &Path) -> Result<()> {
    // A link may lead to a directory that the first round has removed.
    for _ in 0..2 {
        for entry in WalkDir::new(top).min_depth(1).contents_first(true) {
            let entry = entry?;
            let path = entry.path();
            if entry.file_type().is_dir() && fs_err::read_dir(path)?.next().is_none() {
                fs_err::remove_dir(path)?;
            } else if entry.file_type().is_symlink() && !path.exists() && fs_err::read_link(path)?.is_relative() {
                fs_err::remove_file(path)?;
            }
        }
    }
    Ok(())
}

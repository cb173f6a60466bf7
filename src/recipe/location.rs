//! Where a catalog finds the text of a recipe.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use include_dir::{Dir, File, include_dir};

use super::Directory;
use crate::base::{error::Result, limits, text::Text};

pub static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

#[derive(Clone)]
pub enum RecipeLocation {
    /// A file of `recipes/`, which is compiled into the program.
    BuiltIn(&'static File<'static>),
    /// The path of a file in one of the user's recipe directories.
    Directory(PathBuf),
    /// A text that has no file of its own.
    #[cfg(test)]
    Inline(Arc<Text>),
}

impl RecipeLocation {
    pub fn read(&self) -> Result<Arc<Text>> {
        match self {
            Self::BuiltIn(file) => {
                let content = file.contents_utf8().expect("the built-in recipes are UTF-8");
                Ok(Text::new(format!("<built-in>/{}", file.path().display()), content))
            }
            Self::Directory(path) => Text::read(path, limits::FILE_BYTES),
            #[cfg(test)]
            Self::Inline(text) => Ok(Arc::clone(text)),
        }
    }

    /// Where the recipe's patches are.
    pub fn directory(&self) -> Directory {
        match self {
            Self::BuiltIn(_) => Directory::BuiltIn(&BUILT_IN),
            Self::Directory(path) => Directory::Disk(path.parent().map(Path::to_owned).unwrap_or_default()),
            #[cfg(test)]
            Self::Inline(_) => Directory::Disk(PathBuf::new()),
        }
    }
}

//! Finds the recipes that may provide a virtual, without parsing every recipe.
//!
//! Parsing a whole catalog takes longer than most commands do. The index therefore rules out recipes by their text,
//! and only where TOML's grammar proves that it can: a key or a string is either written out literally, or written
//! with an escape. So the index may name too many recipes, but never too few. The parsed recipe decides.

use std::{collections::BTreeMap, sync::Arc};

use super::repository::RecipeLocation;
use crate::{base::text::Text, spec::Name};

/// The recipes that may have the key `provides`, in the order of their names.
pub struct ProviderIndex(Vec<(Name, Arc<Text>)>);

/// How a text may contain a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mention {
    Literal,
    /// The word is not written out, but the text has escapes that could spell it.
    MaybeEscaped,
}

impl ProviderIndex {
    /// Reads each recipe's text once. A file that cannot be read provides nothing.
    pub fn new(locations: &BTreeMap<Name, RecipeLocation>) -> Self {
        let mut recipes = Vec::new();
        for (name, location) in locations {
            // A key cannot span lines, so only a character code can hide it.
            if let Ok(text) = location.read()
                && (text.content.contains("provides") || has_character_code(&text.content))
            {
                recipes.push((name.clone(), text));
            }
        }
        Self(recipes)
    }

    /// The recipes that may provide `virtual_name`.
    pub fn candidates<'a>(&'a self, virtual_name: &'a Name) -> impl Iterator<Item = (&'a Name, Mention)> {
        self.0.iter().filter_map(|(name, text)| {
            let content = &text.content;
            if content.contains("provides") && content.to_ascii_lowercase().contains(virtual_name.as_str()) {
                Some((name, Mention::Literal))
            } else if has_character_code(content) || has_continued_line(content) {
                Some((name, Mention::MaybeEscaped))
            } else {
                None
            }
        })
    }
}

/// Whether `content` may have `\xHH`, `\uHHHH` or `\UHHHHHHHH`, the only escapes that can stand for a letter.
fn has_character_code(content: &str) -> bool {
    content
        .split('\\')
        .skip(1)
        .any(|rest| rest.starts_with(['x', 'u', 'U']))
}

/// Whether a line ends with a backslash, which joins the two parts of a word in a multi-line string.
fn has_continued_line(content: &str) -> bool {
    content.lines().any(|line| line.trim_end().ends_with('\\'))
}

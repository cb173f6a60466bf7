//! A part: variants and keys that several recipes share, in a file `parts/NAME.toml`.

use super::{FORMAT, Recipe, RecipeDirectory, RecipeFile, repository::BUILT_IN};
use crate::{
    base::{
        error::{Error, Result},
        limits,
        text::{Span, Text},
        toml,
    },
    spec::Name,
};

const DIRECTORY: &str = "parts";

/// Reads the part beside the recipe, or else the built-in one, so that a copy of a built-in recipe works anywhere.
/// Only the variants and the rules of the result count.
pub(super) fn read_part(name: &Name, named_at: &Span, beside: &RecipeDirectory) -> Result<Recipe> {
    let path = format!("{DIRECTORY}/{name}.toml");
    let (text, directory) = match (beside, BUILT_IN.get_file(&path)) {
        (RecipeDirectory::Disk(directory), _) if directory.join(&path).exists() => {
            (Text::read(&directory.join(&path), limits::FILE_BYTES)?, beside.clone())
        }
        (_, Some(file)) => {
            let content = file.contents_utf8().expect("the built-in parts are UTF-8");
            let text = Text::new(format!("<built-in>/{path}"), content);
            (text, RecipeDirectory::BuiltIn(&BUILT_IN))
        }
        (_, None) => return Err(unknown(name).at(named_at)),
    };
    let (file, top): (RecipeFile, _) = (toml::parse(&text, FORMAT)?, text.span(0..0));
    let refusal = |key: &str| {
        Error::usage(format!("the part `{name}` has `{key}`, which only a recipe can have"))
            .at(&top)
            .help("move it into each recipe that uses this part")
    };
    let keys_of_recipes = [
        ("parts", !file.parts.is_empty()),
        ("known-as", !file.known_as.is_empty()),
        ("preferred", file.preferred),
        ("fallback", file.fallback),
        ("goes-with", !file.goes_with.is_empty()),
        ("long-build", file.long_build),
        ("source", file.source.is_some()),
        ("detect", file.detect.is_some()),
        ("prebuilt", file.prebuilt.is_some()),
        ("test", file.test.is_some()),
        ("bundle", file.bundle.is_some()),
        ("cpe", file.cpe.is_some()),
        ("license", file.license.is_some()),
        ("description", file.description.is_some()),
        ("homepage", file.homepage.is_some()),
    ];
    if let Some((key, _)) = keys_of_recipes.iter().find(|(_, is_there)| *is_there) {
        return Err(refusal(key));
    }
    let (part, _) = Recipe::of_table(name.clone(), file, &top, &directory)?;
    if let Some(setting) = part.settings.values.keys().next() {
        return Err(refusal(setting.key()));
    }
    // Providers are found by the text of their own files.
    if part.rules.iter().any(|rule| !rule.provides.is_empty()) {
        return Err(refusal("provides"));
    }
    Ok(part)
}

fn unknown(name: &Name) -> Error {
    let files = BUILT_IN.get_dir(DIRECTORY).into_iter().flat_map(|parts| parts.files());
    let built_in: Vec<&str> = files.filter_map(|file| file.path().file_stem()?.to_str()).collect();
    Error::usage(format!("there is no part named `{name}`"))
        .suggest(name.as_str(), &built_in)
        .help(format!("write {DIRECTORY}/{name}.toml beside the recipe"))
        .help(format!("the built-in parts are {}", built_in.join(", ")))
}

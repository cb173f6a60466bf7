//! Reads TOML into types, with a marked place for each error and a suggestion for each unknown key.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Range, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de};

use super::{
    error::{Error, Result},
    text::{Span, Text},
};

/// Reads a file whose `format` key, if it has one, may be at most `format`.
pub fn parse<T: de::DeserializeOwned>(text: &Arc<Text>, format: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<Spanned<u32>>,
    }
    let table = toml::de::DeTable::parse(&text.content).map_err(|cause| explain::<T>(text, &cause))?;
    if table.get_ref().contains_key("format") {
        let header =
            Header::deserialize(toml::Deserializer::from(table.clone())).map_err(|cause| explain::<T>(text, &cause))?;
        if let Some(found) = header.format.filter(|found| found.value > format) {
            return Err(Error::newer_format("this file", found.value, format).at(&found.span(text)));
        }
    }
    T::deserialize(toml::Deserializer::from(table)).map_err(|cause| explain::<T>(text, &cause))
}

fn explain<T: de::DeserializeOwned>(text: &Arc<Text>, cause: &toml::de::Error) -> Error {
    let message = cause.message();
    // serde words these as "unknown field `x`, expected one of `a`, `b`".
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let unknown = |what: &str, typed: &str, known: &[&str]| {
        Error::usage(format!("unknown {what} `{typed}`"))
            .suggest(typed, known)
            .help(format!("the {what}s here are {}", known.join(", ")))
    };
    let error = match quoted.split_first() {
        Some((typed, _)) if message.starts_with("unknown field") && is_top_key::<T>(typed) => {
            Error::usage(format!("unknown key `{typed}` in this table"))
                .help("it belongs at the top of the file, above the first line in brackets")
        }
        Some((typed, known)) if message.starts_with("unknown field") => unknown("key", typed, known),
        Some((typed, known)) if message.starts_with("unknown variant") => unknown("value", typed, known),
        Some((key, _)) if message.starts_with("missing field") => Error::usage(format!("the key `{key}` is missing")),
        _ => Error::usage(message.replace("a sequence", "a list, such as [\"…\"]")),
    };
    error.at(&text.span(cause.span().unwrap_or_default()))
}

/// A line that is added at the end of a file lands in its last table.
fn is_top_key<T: de::DeserializeOwned>(key: &str) -> bool {
    let table = toml::Table::from_iter([(key.to_owned(), toml::Value::Boolean(false))]);
    table.try_into::<T>().err().is_none_or(|cause| !cause.message().starts_with("unknown field"))
}

/// Reads a word of a fixed list, or a list of them, as people write it: `CMake`, `C++`.
pub fn in_any_case<'de, D: Deserializer<'de>, T: de::DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    fn lowered(value: toml::Value) -> toml::Value {
        match value {
            toml::Value::String(word) => word.trim().to_lowercase().into(),
            toml::Value::Array(words) => toml::Value::Array(words.into_iter().map(lowered).collect()),
            other => other,
        }
    }
    lowered(toml::Value::deserialize(deserializer)?).try_into().map_err(|cause| de::Error::custom(cause.message()))
}

/// A value and where it is written. It compares by value.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub range: Range<usize>,
}

pub type SpannedString = Spanned<String>;

impl<T> Spanned<T> {
    pub fn span(&self, text: &Arc<Text>) -> Span {
        text.span(self.range.clone())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { range: spanned.span(), value: spanned.into_inner() })
    }
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Spanned<T> {}

impl<T: Ord> PartialOrd for Spanned<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Spanned<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.value.cmp(&other.value)
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A string, or a table that says more. Unlike an untagged enum, it keeps the table's places and errors.
#[derive(Debug, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum StringOr<T> {
    String(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for StringOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = StringOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string in quotes, or a table")
            }

            fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
                Ok(StringOr::String(value.to_owned()))
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Self::Value, M::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(map)).map(StringOr::Table)
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

//! Strings with `{{ … }}` in them. One string gives one string, and no shell reads it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{Arc, LazyLock},
};

use minijinja::{Environment, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig, value::ValueKind};

use super::growth;
use crate::base::{
    error::{Error, Result},
    limits,
    text::{Span, Text},
    toml::Spanned,
};

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    // `{#` is common in shell text (`${#list}`), and TOML has comments of its own.
    let syntax = SyntaxConfig::builder().comment_delimiters("{\0", "\0}").keep_trailing_newline(true).build();
    engine.set_syntax(syntax.expect("the delimiters are distinct"));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(limits::TEMPLATE_STEPS));
    engine.set_debug(true);
    growth::bound_filters(&mut engine);
    engine.set_formatter(|output, _, value| {
        growth::size_of(value)?;
        match value.kind() {
            ValueKind::Bool => write!(output, "{}", value.is_true()),
            ValueKind::Seq => {
                write!(output, "{}", value.try_iter()?.map(|item| item.to_string()).collect::<Vec<_>>().join(","))
            }
            ValueKind::None => return Err(minijinja::Error::new(ErrorKind::InvalidOperation, "this value is not set")),
            _ => write!(output, "{value}"),
        }
        .map_err(Into::into)
    });
    engine
});

/// The names that a template sees.
#[derive(Clone, Debug, Default)]
pub struct Context(BTreeMap<&'static str, minijinja::Value>);

impl Context {
    pub fn with(mut self, name: &'static str, value: impl serde::Serialize) -> Self {
        self.0.insert(name, minijinja::value::Serde(value).into());
        self
    }

    /// The first part of a dotted path that is not defined, and the names that are defined in its place.
    fn undefined(&self, path: &str) -> Option<(String, Vec<String>)> {
        let mut value = minijinja::Value::from(self.0.clone());
        for part in path.split('.') {
            let next = value.get_attr(part).ok()?;
            if next.is_undefined() {
                let known = value.try_iter().ok()?.map(|key| key.to_string());
                return Some((part.to_owned(), known.collect()));
            }
            value = next;
        }
        None
    }
}

#[derive(Clone, Debug)]
pub struct Template {
    text: String,
    pub span: Span,
}

impl Template {
    pub fn new(text: &str, span: Span) -> Result<Self> {
        let template = Self { text: text.to_owned(), span };
        if text.contains('\0') {
            return Err(Error::usage("a NUL character cannot be passed to a program").at(&template.span));
        }
        if !template.is_plain() {
            if let Some((message, range)) = growth::refusal(text) {
                return Err(Error::usage(message)
                    .at(&template.span.inside(text, range))
                    .help("write the parts one after another, as in `{{ a }}-{{ b }}`, or compute it in a script"));
            }
            ENGINE.template_from_str(text).map_err(|cause| template.broken(&cause))?;
        }
        Ok(template)
    }

    /// A string of a TOML file.
    pub fn written(word: &Spanned<String>, text: &Arc<Text>) -> Result<Self> {
        Self::new(&word.value, word.span(text))
    }

    /// A table of variables, whose names a shell and CMake must both take as they are.
    pub fn variables(
        table: &BTreeMap<Spanned<String>, Spanned<String>>,
        text: &Arc<Text>,
    ) -> Result<BTreeMap<String, Self>> {
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '-';
        let variables = table.iter().map(|(name, value)| {
            if !name.value.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                || !name.value.chars().all(is_part)
            {
                return Err(Error::usage(format!("{:?} cannot be a variable's name", name.value))
                    .at(&name.span(text))
                    .help("use letters, digits and `_`"));
            }
            Ok((name.value.clone(), Self::written(value, text)?))
        });
        variables.collect()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn is_plain(&self) -> bool {
        !self.text.contains("{{") && !self.text.contains("{%")
    }

    pub fn render(&self, context: &Context) -> Result<String> {
        if self.is_plain() {
            return Ok(self.text.clone());
        }
        let compiled = ENGINE.template_from_str(&self.text).map_err(|cause| self.broken(&cause))?;
        let mut output = Bounded(Vec::new());
        match compiled.render_captured_to(minijinja::Value::from(context.0.clone()), &mut output) {
            Ok(_) => Ok(String::from_utf8_lossy(&output.0).into_owned()),
            Err(cause) if cause.kind() == ErrorKind::UndefinedError => {
                let mut paths: Vec<String> = compiled.undeclared_variables(true).into_iter().collect();
                // Of several undefined names, the one nearest to where rendering stopped is the cause.
                let stop = cause.range().map_or(0, |range| range.start);
                paths.sort_by_cached_key(|path| {
                    (self.text.match_indices(path).map(|(at, _)| at.abs_diff(stop)).min(), path.clone())
                });
                let found = paths.iter().find_map(|path| Some((path, context.undefined(path)?)));
                Err(found
                    .map_or_else(|| self.broken(&cause), |(path, (part, known))| self.undefined(path, &part, &known)))
            }
            Err(cause) => Err(self.broken(&cause)),
        }
    }

    /// The dotted names that it takes from its context, in any of its branches.
    pub fn names(&self) -> BTreeSet<String> {
        let compiled = (!self.is_plain()).then(|| ENGINE.template_from_str(&self.text).ok()).flatten();
        let names = compiled.into_iter().flat_map(|compiled| compiled.undeclared_variables(true));
        names.filter(|name| ENGINE.globals().all(|(function, _)| function != name)).collect()
    }

    /// An error for each of its names that `context` lacks.
    pub fn never_defined(&self, context: &Context) -> Vec<Error> {
        let error = |path: &String| context.undefined(path).map(|(part, known)| self.undefined(path, &part, &known));
        self.names().iter().filter_map(error).collect()
    }

    /// None if the template names a variable of `environ` that is not set.
    pub fn render_if_set(&self, context: &Context) -> Result<Option<String>> {
        self.render(context).map(Some).or_else(|error| {
            let unset = error.span.as_ref().is_some_and(|span| span.as_str().contains("environ"));
            if unset { Ok(None) } else { Err(error) }
        })
    }

    fn undefined(&self, path: &str, part: &str, known: &[String]) -> Error {
        let start = self.text.find(path).unwrap_or_default();
        let span = self.span.inside(&self.text, start..(start + path.len()).min(self.text.len()));
        if path.starts_with("environ.") && part != "environ" {
            return Error::usage(format!("the variable `{part}` is not set"))
                .at(&span)
                .help("set it, or change this line");
        }
        let error = Error::usage(format!("`{path}` is not defined here")).at(&span).suggest(part, known);
        match known {
            [] => error.help(format!("nothing is defined in place of `{part}`")),
            _ => error.help(format!("in place of `{part}` there is: {}", known.join(", "))),
        }
    }

    fn broken(&self, cause: &minijinja::Error) -> Error {
        let message = match cause.kind() {
            ErrorKind::OutOfFuel => {
                format!("this template takes more than the limit of {} steps", limits::TEMPLATE_STEPS)
            }
            ErrorKind::WriteFailure => {
                format!("this template expands past the limit of {} bytes", limits::TEMPLATE_BYTES)
            }
            kind => format!("broken template: {}", cause.detail().map_or_else(|| kind.to_string(), str::to_owned)),
        };
        let range = cause.range().filter(|range| self.text.get(range.clone()).is_some());
        Error::usage(message).at(&range.map_or_else(|| self.span.clone(), |range| self.span.inside(&self.text, range)))
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > limits::TEMPLATE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

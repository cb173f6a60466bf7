//! Parses the syntax of specs. What a text may contain depends on where it is used, and `request` checks that.

use std::ops::Range;

use winnow::{
    LocatingSlice, Parser,
    ascii::multispace0,
    combinator::{alt, delimited, opt, preceded, repeat},
    error::EmptyError,
    stream::Location,
    token::{any, none_of, take_till, take_while},
};

use super::{
    BuildSetting, BuildSettings, CompilerSpec, Constraint, GitRef, Name, Spec, VariantConstraint, VariantRequest,
    Version,
};
use crate::base::{
    error::{Error, Result},
    limits,
    text::Span,
};

type SpecInput<'a> = LocatingSlice<&'a str>;

/// Everything that one text contains.
#[derive(Default)]
pub(super) struct ParsedText {
    /// The constraint before the first name. A condition uses it for the package itself.
    pub leading: Constraint,
    pub roots: Vec<Spec>,
    /// The specs after `^`.
    pub constraints: Vec<Spec>,
    pub settings: BuildSettings,
    /// The hashes that follow another hash, as in `/3f9a /77c0`.
    pub extra_hashes: Vec<String>,
}

#[derive(Clone)]
enum Token<'a> {
    Package(&'a str),
    Dependency(&'a str),
    Compiler(&'a str, Option<&'a str>),
    Git(&'a str, Option<&'a str>),
    Versions(&'a str),
    Switch {
        name: &'a str,
        on: bool,
        propagate: bool,
    },
    Value {
        name: &'a str,
        value: String,
        propagate: bool,
    },
    Hash(&'a str),
}

fn word<'a>(input: &mut SpecInput<'a>) -> Result<&'a str, EmptyError> {
    take_while(1.., Name::is_part).parse_next(input)
}

/// Parses a version range, and stops before a `/` that starts a hash.
///
/// A branch's name can contain `/` too, as in `release/2`. So after a word, only eight or more hexadecimal digits
/// count as a hash. That is how many `stack list` shows.
fn versions<'a>(input: &mut SpecInput<'a>) -> Result<&'a str, EmptyError> {
    let end = input
        .find(|letter| !Version::is_part(letter) && !":,=".contains(letter))
        .unwrap_or(input.len());
    let hash = input[..end].rsplit_once('/').filter(|(before, last)| {
        last.bytes().all(|byte| byte.is_ascii_hexdigit())
            && (last.len() >= 8 || before.ends_with(|letter: char| letter.is_ascii_digit()))
    });
    winnow::token::take(hash.map_or(end, |(before, _)| before.len())).parse_next(input)
}

fn value(input: &mut SpecInput<'_>) -> Result<String, EmptyError> {
    let escaped = repeat(0.., alt((preceded('\\', any), none_of(['"', '\\']))));
    alt((
        delimited('"', escaped, '"'),
        delimited('\'', take_till(0.., '\''), '\'').map(str::to_owned),
        take_till(0.., char::is_whitespace).map(str::to_owned),
    ))
    .parse_next(input)
}

/// The inverse of [`value`].
pub(super) fn quote(value: &str) -> String {
    if value.contains(char::is_whitespace) || value.starts_with(['"', '\'', '=']) {
        return format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""));
    }
    value.to_owned()
}

fn token<'a>(input: &mut SpecInput<'a>) -> Result<Token<'a>, EmptyError> {
    let reference = take_till(0.., |letter: char| letter.is_whitespace() || letter == '=');
    let sign = alt((
        "++".value((true, true)),
        "+".value((true, false)),
        "~~".value((false, true)),
        alt(("~", "-")).value((false, false)),
    ));
    alt((
        preceded(('^', multispace0), word).map(Token::Dependency),
        preceded(('%', multispace0), (word, opt(preceded('@', versions)))).map(|(name, at)| Token::Compiler(name, at)),
        preceded("@git.", (reference, opt(preceded('=', versions)))).map(|(name, at)| Token::Git(name, at)),
        preceded('@', versions).map(Token::Versions),
        preceded('/', take_while(1.., |letter: char| letter.is_ascii_hexdigit())).map(Token::Hash),
        (sign, word).map(|((on, propagate), name)| Token::Switch { name, on, propagate }),
        (word, alt(("==".value(true), "=".value(false))), value).map(|(name, propagate, value)| Token::Value {
            name,
            value,
            propagate,
        }),
        word.map(Token::Package),
    ))
    .parse_next(input)
}

/// Parses `text`, which is written at `span`.
pub(super) fn parse_text(text: &str, span: &Span) -> Result<ParsedText> {
    if text.len() > limits::SPEC_BYTES {
        return Err(Error::usage(format!(
            "a spec is longer than the limit of {} bytes",
            limits::SPEC_BYTES
        ))
        .at(&span.inside(text, 0..0)));
    }
    let mut builder = TextBuilder::default();
    let mut input = LocatingSlice::new(text);
    loop {
        let _: Result<_, EmptyError> = take_while(0.., char::is_whitespace).parse_next(&mut input);
        let Some(next) = input.chars().next() else {
            return Ok(builder.output);
        };
        let start = input.current_token_start();
        let parsed: Result<(Token<'_>, Range<usize>), _> = token.with_span().parse_next(&mut input);
        let (token, range) =
            parsed.map_err(|_| unexpected(next).at(&span.inside(text, start..start + next.len_utf8())))?;
        let span = span.inside(text, range);
        builder.push(token, &span).map_err(|error| error.at(&span))?;
    }
}

fn unexpected(letter: char) -> Error {
    let missing = |what: &str, example: &str| {
        Error::usage(format!("{what} must follow `{letter}`")).help(format!("for example, `{example}`"))
    };
    match letter {
        '+' | '~' | '-' => missing("a variant's name", "ucx +cuda"),
        '^' => missing("a package's name", "ucc ^ucx@1.15"),
        '%' => missing("a compiler's name", "ucx %gcc@12"),
        '/' => missing("the start of a hash", "/3f9a"),
        '<' | '>' => Error::usage(format!("`{letter}` cannot stand in a spec"))
            .help("`@1.2:` is 1.2 or later; `@:1.4` is up to 1.4"),
        '=' => Error::usage("`=` must follow a variant's name, with no space").help("for example, `cuda_arch=80`"),
        _ => Error::usage(format!("`{}` cannot stand here in a spec", letter.escape_debug()))
            .help("a spec looks like `ucc@1.6 +cuda cuda_arch=80 ^ucx@1.15:`; spaces separate several"),
    }
}

#[derive(Default)]
struct TextBuilder {
    output: ParsedText,
    /// Whether the latest name had a `^`.
    in_constraint: bool,
}

impl TextBuilder {
    /// The constraint that the next version or variant belongs to.
    fn constraint(&mut self) -> &mut Constraint {
        let ParsedText {
            leading,
            roots,
            constraints,
            ..
        } = &mut self.output;
        let specs = if self.in_constraint { constraints } else { roots };
        specs.last_mut().map_or(leading, |spec| &mut spec.constraint)
    }

    fn push(&mut self, token: Token<'_>, span: &Span) -> Result<()> {
        let spec = |name: &str| {
            name.parse().map(|name| Spec {
                name,
                span: span.clone(),
                constraint: Constraint::default(),
            })
        };
        match token {
            Token::Package(name) => {
                self.in_constraint = false;
                self.output.roots.push(spec(name)?);
            }
            Token::Dependency(name) => {
                self.in_constraint = true;
                self.output.constraints.push(spec(name)?);
            }
            Token::Compiler(family, version) => {
                let version = version.map(str::parse).transpose()?;
                let compiler = Some(CompilerSpec {
                    family: family.parse()?,
                    version,
                    span: span.clone(),
                });
                self.output.settings.join(BuildSettings {
                    compiler,
                    ..BuildSettings::default()
                })?;
            }
            Token::Git("", _) => {
                return Err(
                    Error::usage("a branch, tag or commit must follow `@git.`").help("for example, `@git.main`")
                );
            }
            Token::Git(reference, counts_as) => {
                let counts_as = counts_as.map(str::parse).transpose()?;
                self.unversioned()?.git = Some(GitRef {
                    reference: reference.to_owned(),
                    counts_as,
                });
            }
            Token::Versions(versions) => self.unversioned()?.version = Some(versions.parse()?),
            Token::Hash(hash) if self.constraint().hash.is_some() => {
                self.output.extra_hashes.push(hash.to_ascii_lowercase())
            }
            Token::Hash(hash) => self.constraint().hash = Some(hash.to_ascii_lowercase()),
            Token::Switch { name, on, propagate } => {
                self.add_variant(name.parse()?, VariantRequest::Switch(on), propagate, span)?
            }
            Token::Value { name, value, propagate } => {
                let name: Name = name.parse()?;
                if value.starts_with(['"', '\'']) && span.as_str().ends_with(&format!("={value}")) {
                    return Err(Error::usage("this quote is never closed"));
                }
                match BuildSetting::named(name.as_str()) {
                    Some(setting) => {
                        let values = [(setting, (setting.normalize(&value)?, span.clone()))].into();
                        self.output.settings.join(BuildSettings { compiler: None, values })?;
                    }
                    None => self.add_variant(name.clone(), words(&name, &value)?, propagate, span)?,
                }
            }
        }
        Ok(())
    }

    /// Like [`Self::constraint`], but fails if that already has a version.
    fn unversioned(&mut self) -> Result<&mut Constraint> {
        let constraint = self.constraint();
        if constraint.version.is_some() || constraint.git.is_some() {
            return Err(Error::usage("this package already has a version").help("a union is written `@1.2,1.4`"));
        }
        Ok(constraint)
    }

    fn add_variant(&mut self, name: Name, wanted: VariantRequest, propagate: bool, span: &Span) -> Result<()> {
        let mut new = VariantConstraint {
            wanted,
            propagate,
            span: span.clone(),
        };
        let variants = &mut self.constraint().variants;
        if let Some(old) = variants.get(&name) {
            let same_switch = old.wanted.as_switch().is_some() && old.wanted.as_switch() == new.wanted.as_switch();
            if old.wanted != new.wanted && !same_switch {
                return Err(
                    Error::usage(format!("`{}` contradicts `{}`", new.show(&name), old.show(&name)))
                        .help("keep one; several values are written `name=a,b`"),
                );
            }
            new.propagate |= old.propagate;
        }
        variants.insert(name, new);
        Ok(())
    }
}

fn words(name: &Name, value: &str) -> Result<VariantRequest> {
    let mut words: Vec<String> = value.split(',').map(|word| word.trim().to_owned()).collect();
    if words.iter().any(String::is_empty) {
        return Err(
            Error::usage(format!("a value of `{name}` is missing")).help(format!("write `{name}=a` or `{name}=a,b`"))
        );
    }
    if let Some(word) = words.iter().find(|word| word.contains(char::is_control)) {
        return Err(Error::usage(format!("the value {word:?} has a control character")));
    }
    words.sort();
    words.dedup();
    Ok(VariantRequest::Words(words))
}

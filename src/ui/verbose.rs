//! `-v` and `-vv`: prints this crate's `tracing` events on stderr.
//!
//! | Flag | Level | What other modules report at it |
//! |---|---|---|
//! | `-v` | `info` | Each command that is run, and each request that is made |
//! | `-vv` | `debug` | Details, such as retries and planned hashes |
//!
//! The events of libraries are never shown, because an HTTP client reports headers. Callers should leave secrets out of
//! their events. As a second protection, every line is redacted here.

use std::{
    fmt::{self, Write},
    sync::Arc,
};

use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};

use super::Ui;
use crate::base::{display::one_line, environ::Environ, url::redact_all};

/// A variable is a secret if one of these is a word of its name, as in `AWS_SECRET_ACCESS_KEY`.
const SECRET_WORDS: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "KEY", "CREDENTIALS", "AUTH"];
/// A shorter value, such as `1` or `true`, is a switch. Hiding it would also hide parts of paths and hashes.
const SHORTEST_SECRET: usize = 6;

struct Logger {
    ui: Arc<Ui>,
    max_level: Level,
    /// The longest comes first, because one secret can contain another.
    secrets: Vec<String>,
}

/// `verbosity` is the number of `-v` flags. With none, no subscriber is set and an event costs one comparison.
pub fn enable(ui: &Arc<Ui>, environ: &Environ, verbosity: u8) {
    let max_level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let mut secrets = Vec::new();
    for (name, value) in environ.variables() {
        let is_secret = name.to_uppercase().split('_').any(|word| SECRET_WORDS.contains(&word));
        // A variable such as `AWS_WEB_IDENTITY_TOKEN_FILE` or `SSH_AUTH_SOCK` only names a file.
        let names_file = ["_FILE", "_SOCK", "_DIR", "_PATH"]
            .iter()
            .any(|ending| name.ends_with(ending));
        if is_secret && !names_file && value.trim().len() >= SHORTEST_SECRET {
            secrets.push(value.trim().to_owned());
        }
    }
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    tracing::subscriber::set_global_default(Logger {
        ui: Arc::clone(ui),
        max_level,
        secrets,
    })
    .expect("the subscriber is set only once");
}

impl Subscriber for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.max_level && metadata.target().starts_with("stack::")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.max_level.into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Line::default();
        event.record(&mut line);
        let mut text = line.message + &line.fields;
        for secret in &self.secrets {
            text = text.replace(secret, "***");
        }
        let label = if *event.metadata().level() == Level::DEBUG {
            "debug"
        } else {
            "info"
        };
        let (on, off) = if self.ui.colour {
            ("\x1b[2m", "\x1b[0m")
        } else {
            ("", "")
        };
        self.ui.print_stderr(&format!(
            "{on}{label:>12}{off} {}",
            one_line(redact_all(&text).trim_start())
        ));
    }

    // `enabled` refuses every span, so the methods below have nothing to do.

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

/// The text of one event: its message, and then ` NAME=VALUE` for each other field.
#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // Writing to a `String` cannot fail.
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}

//! Logs child processes for `-v` and `-vv`, without secrets.
//!
//! The environment is never logged. In a command line, credentials in URLs and the values of secret options are hidden.

use std::{fmt::Display, path::Path, time::Instant};

use crate::base::{shell::shell_word, url};

/// An option or a variable is secret if one of the words of its name is in this list.
const SECRET_WORDS: [&str; 12] = [
    "apikey",
    "auth",
    "authorization",
    "cookie",
    "credentials",
    "extraheader",
    "key",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];
const HIDDEN: &str = "***";

/// The log of one child process.
pub struct ProcessLog {
    /// The program and its directory.
    description: String,
    started: Instant,
}

impl ProcessLog {
    /// Logs the command line. Call it just before the process starts.
    pub fn start(argv: &[String], directory: &Path) -> Self {
        tracing::info!("run {}", redacted_command_line(argv));
        let program = shell_word(argv.first().map_or("", String::as_str));
        Self {
            description: format!("{program} in {}", directory.display()),
            started: Instant::now(),
        }
    }

    /// Logs how the process ended, as in "exited with code 1", and how long it ran.
    pub fn finish(&self, status: &dyn Display) {
        tracing::debug!(
            "{} {status} after {:.3}s",
            self.description,
            self.started.elapsed().as_secs_f64()
        );
    }
}

fn redacted_command_line(argv: &[String]) -> String {
    let mut words = Vec::new();
    let mut follows_secret_option = false;
    for argument in argv {
        if follows_secret_option && !argument.starts_with('-') {
            words.push(shell_word(HIDDEN));
        } else {
            words.push(shell_word(&redact_argument(argument)));
        }
        follows_secret_option = argument.starts_with("--") && !argument.contains('=') && is_secret(argument);
    }
    words.join(" ")
}

/// Hides all that follows a secret name and its `=` or `:`. An argument can be a header or a whole shell script, so the
/// end of the value is not known.
fn redact_argument(argument: &str) -> String {
    let argument = url::redact_all(argument);
    for (position, separator) in argument.match_indices(['=', ':']) {
        let (before, value) = (&argument[..position], &argument[position + 1..]);
        // A colon without a space belongs to a URL or to a list of paths.
        let is_assignment = separator == "=" || value.starts_with(' ');
        let name = before.rsplit([' ', '\t', '\n', '/', '=']).next().unwrap_or(before);
        if is_assignment && !value.is_empty() && is_secret(name) {
            return format!("{before}{separator}{HIDDEN}");
        }
    }
    argument
}

fn is_secret(name: &str) -> bool {
    let name = name.strip_prefix("-D").unwrap_or(name).to_ascii_lowercase();
    name.split(|letter: char| !letter.is_ascii_alphanumeric())
        .any(|word| SECRET_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_is_kept() {
        for (typed, logged) in [
            (
                "git fetch https://me:word@host/a.git v1",
                "git fetch https://host/a.git v1",
            ),
            (
                "git -c 'http.extraHeader=Authorization: Bearer word'",
                "git -c 'http.extraHeader=***'",
            ),
            ("curl -H 'Authorization: Bearer word'", "curl -H 'Authorization:***'"),
            ("tool --api-key word --jobs 2", "tool --api-key '***' --jobs 2"),
            (
                "cmake -DTOKEN:STRING=word -DKEYBOARD=ON",
                "cmake '-DTOKEN:STRING=***' -DKEYBOARD=ON",
            ),
            ("sh -c 'A=1 MY_PASSWORD=word make'", "sh -c 'A=1 MY_PASSWORD=***'"),
            (
                "configure --with-auth --prefix=/opt/key:/usr",
                "configure --with-auth --prefix=/opt/key:/usr",
            ),
        ] {
            assert_eq!(redacted_command_line(&shlex::split(typed).unwrap()), logged);
        }
    }
}

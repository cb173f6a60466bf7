//! Settles which remotes a command uses, and whose signatures it believes.

use std::sync::Arc;

use clap::Args;

use super::Session;
use crate::{
    base::{environ::Environ, error::Result, event::Reporter},
    project::{Config, Directory, ProjectManifest},
    remote::{Accepted, Address, Options, PublicKey, Remotes, SigningKey, Trust},
    store::Store,
    ui::Ui,
};

#[derive(Args, Clone)]
pub struct RemoteFlags {
    /// A shared binary cache; several are tried in order, and the first is written to [env: STACK_REMOTE]
    #[arg(long, global = true, value_name = "URL|DIR")]
    pub remote: Vec<String>,
    /// With no trusted key, restore from network remotes all the same
    #[arg(long, global = true)]
    pub allow_unsigned: bool,
    /// Trust the project's `trusted-keys` for this run, without the question
    #[arg(long, global = true)]
    accept_keys: bool,
    /// Restore, and never build
    #[arg(long, global = true)]
    pub cache_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Restore,
    Warm { allow_undeclared: bool },
    Push { allow_undeclared: bool },
    Collect,
}

/// All that is needed to open the remotes later, since a command with nothing missing never does.
pub struct Opener {
    flags: RemoteFlags,
    offline: bool,
    environ: Environ,
    config: Config,
    store: Store,
    ui: Arc<Ui>,
}

impl Opener {
    pub fn new(session: &Session) -> Self {
        Self {
            flags: session.options.remotes.clone(),
            offline: session.options.offline,
            environ: session.environ.clone(),
            config: session.config.clone(),
            store: session.store.clone(),
            ui: Arc::clone(&session.ui),
        }
    }

    pub fn open(&self, purpose: Purpose) -> Result<Remotes> {
        let Self { flags, environ, .. } = self;
        let project = Directory::find(&environ.working_dir)
            .map(|directory| ProjectManifest::load(directory, environ))
            .transpose()?;
        let of_environment = environ.get("STACK_REMOTE").unwrap_or_default().split([',', '\n']);
        let of_environment = of_environment.filter(|name| !name.trim().is_empty()).map(str::to_owned).collect();
        let of_project = project.as_ref().map(|project| project.remotes.clone()).unwrap_or_default();
        let lists = [&flags.remote, &of_environment, &of_project, &self.config.remotes];
        let names = lists.into_iter().find(|names| !names.is_empty()).into_iter().flatten();
        let addresses =
            names.map(|name| Address::parse(name, &environ.working_dir, environ)).collect::<Result<Vec<_>>>()?;

        let mut options = Options { addresses, offline: self.offline, ..Options::default() };
        if !options.addresses.is_empty() && purpose != Purpose::Collect {
            options.trust = self.trust(project.as_ref(), purpose)?;
        }
        if let Purpose::Warm { allow_undeclared } | Purpose::Push { allow_undeclared } = purpose {
            options.signing_key = SigningKey::from_variable(environ, "STACK_SIGNING_KEY")?;
            options.trust.own = options.signing_key.as_ref().map(SigningKey::public);
            options.allow_undeclared = allow_undeclared;
        }
        let remotes = Remotes::new(options, &self.store, environ, &(Arc::clone(&self.ui) as _))?;
        if purpose != Purpose::Restore {
            remotes.target()?;
        }
        Ok(remotes)
    }

    fn trust(&self, project: Option<&ProjectManifest>, purpose: Purpose) -> Result<Trust> {
        let keys = PublicKey::from_variable(&self.environ, "STACK_TRUSTED_KEYS")?;
        let mut trust = Trust { keys, allow_unsigned: self.flags.allow_unsigned, ..Trust::default() };
        if !trust.keys.is_empty() {
            return Ok(trust);
        }
        trust.keys = parse_keys(&self.config.trusted_keys, "config.toml")?;
        let Some(project) = project else { return Ok(trust) };
        let file = project.directory.manifest();
        let accepted = Accepted::of(project.directory.path(), &self.environ)?;
        let (known, new): (Vec<_>, Vec<_>) = parse_keys(&project.trusted_keys, file.display())?
            .into_iter()
            .partition(|key| self.flags.accept_keys || accepted.has(key) || trust.keys.contains(key));
        trust.keys.extend(known);
        let listed: String = new.iter().map(|key| format!("  {key}\n")).collect();
        let input = format!(
            "{} asks to trust binaries that are signed by\n{listed}They go into the cache that all your projects share. Accept?",
            file.display()
        );
        trust.has_unaccepted = !new.is_empty() && (matches!(purpose, Purpose::Push { .. }) || !self.ui.confirm(&input));
        if !new.is_empty() && !trust.has_unaccepted {
            accepted.add(&new).unwrap_or_else(|error| self.ui.warn(error.context("the answer cannot be remembered")));
            trust.keys.extend(new);
        }
        Ok(trust)
    }
}

fn parse_keys(texts: &[String], file: impl std::fmt::Display) -> Result<Vec<PublicKey>> {
    let parse = |(index, text): (usize, &String)| {
        PublicKey::parse(text)
            .map_err(|error| error.context(format_args!("entry {} of `trusted-keys` in {file}", index + 1)))
    };
    texts.iter().enumerate().map(parse).collect()
}

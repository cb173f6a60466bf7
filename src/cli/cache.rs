//! The arguments of `cache`.

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use clap::{Args, Subcommand};

use super::{
    App,
    options::{SlurmFlag, Specs},
};
use crate::{
    base::error::Result,
    ops::cache::{self, GcOptions, WarmOptions},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the cache directory
    #[command(after_help = "Example:\n  du -sh \"$(stack cache dir)\"")]
    Dir,
    /// Print a key for a CI system's own cache; it changes when a hash changes
    #[command(after_help = "Example:\n  stack cache key --all-lanes")]
    Key(Specs),
    /// Push an installed graph to the first remote, and replace damaged copies there
    #[command(after_help = "Example:\n  stack cache push gloo +mpi --remote /nfs/stack-cache")]
    Push(PushArguments),
    /// Build what the first remote is missing, and push each prefix as soon as it is built
    #[command(after_help = "Example:\n  stack cache warm --all-lanes --remote s3://builds/stack")]
    Warm {
        #[command(flatten)]
        push: PushArguments,
        /// Warm only this package and its dependencies; with a hash, or the start of one, fail if its hash differs
        #[arg(long, value_name = "NAME[/HASH]")]
        only: Option<String>,
        #[command(flatten)]
        slurm: SlurmFlag,
    },
    /// Restore prefixes and their run-time dependencies from a remote by hash, with no recipe and no source
    #[command(after_help = "Example:\n  stack cache restore 3f9a61c07be24d58 --remote /nfs/stack-cache")]
    Restore {
        /// A hash that any release pushed: 16 digits or more if the remote can list its files, or else all 64
        #[arg(value_name = "HASH", required = true)]
        hashes: Vec<String>,
    },
    /// Try each remote as a warm step would use it, and name any permission that is missing
    #[command(after_help = "Example:\n  stack cache check --remote s3://builds/stack")]
    Check,
    /// Make a key pair for signing pushed prefixes
    #[command(after_help = "Example:\n  stack cache keygen ci.key")]
    Keygen {
        /// Write the secret key to this new file and print only the public one [default: print both]
        file: Option<PathBuf>,
    },
    /// Check installed prefixes against their manifests
    #[command(after_help = "Example:\n  stack cache verify --repair")]
    Verify {
        #[command(flatten)]
        specs: Specs,
        /// Restore each damaged prefix from a remote, or else remove it for the next install to build; skip those in use
        #[arg(long, visible_alias = "mend")]
        repair: bool,
    },
    /// Shrink the local cache, or with --remote a directory or S3 remote
    #[command(after_help = "Example:\n  stack cache gc --max-size 20GB --dry-run")]
    Gc {
        /// Remove the least recently used items until the rest fits this size, such as 20GB
        #[arg(long, value_name = "SIZE")]
        max_size: Option<ByteSize>,
        /// Remove what was not used for this long, such as 2weeks [default: 30d, unless a size is given]
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        max_age: Option<Duration>,
        /// Only show what would be removed
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub struct PushArguments {
    #[command(flatten)]
    specs: Specs,
    /// Also push prefixes that use something which their hash does not describe, such as a host library
    #[arg(long)]
    allow_undeclared: bool,
}

pub(super) fn run(app: &App, command: Command) -> Result<()> {
    let session = &app.session;
    match command {
        Command::Dir => app.show(cache::dir(session)),
        Command::Key(arguments) => app.show(cache::key(session, &arguments.specs)?),
        Command::Push(push) => app.show_with_status(cache::push(session, &push.specs.specs, push.allow_undeclared)?),
        Command::Warm { push, only, slurm } => {
            let options = WarmOptions {
                allow_undeclared: push.allow_undeclared,
                only,
                build_on: slurm.build_on(),
            };
            app.show_with_status(cache::warm(session, &push.specs.specs, &options)?)
        }
        Command::Restore { hashes } => app.show_with_status(cache::restore(session, &hashes)?),
        Command::Check => app.show_with_status(cache::check(session)?),
        Command::Keygen { file } => app.show(cache::keygen(session, file.as_deref())?),
        Command::Verify { specs, repair } => app.show_with_status(cache::verify(session, &specs.specs, repair)?),
        Command::Gc {
            max_size,
            max_age,
            dry_run,
        } => app.show(cache::gc(
            session,
            &GcOptions {
                max_bytes: max_size.map(|size| size.0),
                max_age,
                dry_run,
            },
        )?),
    }
}

//! The arguments of `bisect`.

use clap::Args;

use super::App;
use crate::{
    base::error::Result,
    ops::{self, bisect::BisectOptions},
};

#[derive(Args)]
pub struct Arguments {
    /// The package to bisect. Outside a project, give a spec, and after it the specs of its dependents
    #[arg(value_name = "NAME", required = true)]
    specs: Vec<String>,
    /// A branch, tag or commit at which the command passes, also as `REF~N` [default: the locked commit]
    #[arg(long, value_name = "REF")]
    good: Option<String>,
    /// A branch, tag or commit at which it fails [default: the head of the branch]
    #[arg(long, value_name = "REF")]
    bad: Option<String>,
    /// Count a commit that does not build as bad, instead of skipping it [default: if there is no command]
    #[arg(long)]
    build_failure: bool,
    /// The test. It exits with 0 for good, 125 for skip, and up to 127 for bad; a higher code ends the search
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub(super) fn run(
    app: &App,
    Arguments {
        specs,
        good,
        bad,
        build_failure,
        command,
    }: Arguments,
) -> Result<()> {
    let options = BisectOptions {
        good,
        bad,
        build_failure_is_bad: build_failure,
        command,
    };
    app.show_with_status(ops::bisect::bisect(&app.session, &specs, &options)?)
}

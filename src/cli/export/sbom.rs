//! `export sbom`.

use clap::Args;

use super::{Output, Session};
use crate::{
    base::error::Result,
    cli::{Specs, selection},
    handoff,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    specs: Specs,
    #[command(flatten)]
    output: Output,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let selection = selection::select(session, &arguments.specs.specs)?;
    selection.save_lock(session)?;
    arguments.output.write_json(session, &handoff::bill_of_materials(&selection.title(), &selection.plans()))
}

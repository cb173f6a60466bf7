//! `man`: writes one man page for each command. It describes the command line itself, so it has no function in `ops`.

use std::path::{Path, PathBuf};

use clap::{Args, Command};
use clap_mangen::Man;

use super::commands;
use crate::{
    base::{display::counted, environ::Environ, error::Result, event::Reporter, files},
    ui::Ui,
};

#[derive(Args)]
pub struct Arguments {
    /// The directory to write to, such as a `man1` under MANPATH
    dir: PathBuf,
}

pub fn write(arguments: &Arguments, environ: &Environ, ui: &Ui) -> Result<()> {
    let (program, directory) = (&environ.program, environ.absolute(&arguments.dir));
    let mut top = commands::command_line(program)
        .bin_name(program)
        .display_name(program)
        .disable_help_subcommand(true);
    top.build();
    let count = write_pages(&top, &directory)?;
    ui.status(
        "Wrote",
        format!("{} to {}", counted(count, "man page"), directory.display()),
    );
    Ok(())
}

fn write_pages(command: &Command, directory: &Path) -> Result<usize> {
    let page = Man::new(command.clone()).source(concat!("stack ", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    page.render(&mut roff)?;
    // The generator formats the example as a paragraph, which would join its lines.
    let roff = String::from_utf8_lossy(&roff).replace(".SH EXTRA\nExample:\n", ".SH EXAMPLE\n.nf\n");
    files::write_atomically(&directory.join(page.get_filename()), roff)?;
    let mut count = 1;
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        count += write_pages(subcommand, directory)?;
    }
    Ok(count)
}

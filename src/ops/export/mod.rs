//! `export`: a graph in the formats of other tools.

mod bundle;
mod image;
mod modules;
mod pipeline;
mod prefix;

pub use bundle::{ExportedBundle, bundle};
pub use image::{ExportedImage, ImageOptions, image};
pub use modules::{ModuleFiles, ModuleFormat, module_text, write_modules};
pub use pipeline::{PipelineOptions, github_stages, github_workflow, gitlab, matrix};
pub use prefix::{ExportedPrefix, PrefixOptions, prefix};

pub use crate::handoff::bundle::BundleOptions;

use super::{Session, selection::Selection};
use crate::{
    base::{
        display::counted,
        error::{Error, Result},
    },
    handoff,
};

/// Returns a CycloneDX bill of materials.
pub fn sbom(session: &Session, specs: &[String]) -> Result<String> {
    let selection = Selection::new(session, specs)?;
    selection.save_lock(session)?;
    Ok(format!(
        "{:#}\n",
        handoff::bill_of_materials(&selection.title(), &selection.plans())
    ))
}

/// Shows the warnings about a tree and what the machine must bring, and returns the numbers for the last line.
fn report_tree(session: &Session, warnings: &[Error], needs: &[String], [files, packages]: [usize; 2]) -> String {
    for warning in warnings {
        session.progress.warn(warning.clone());
    }
    for need in needs {
        session.progress.status("Still needs", need.clone());
    }
    format!("{} of {}", counted(files, "file"), counted(packages, "package"))
}

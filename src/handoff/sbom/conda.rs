//! The conda packages in a bill of materials: those of the prebuilt packages, the compiler, its runtime and the tools.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{add_license, percent_encoded};
use crate::{
    channel::{CHANNEL_NAME, PackageFile},
    plan::{Package, Plan},
    spec::Name,
    store::Download,
};

/// Each file once, with what it is used for.
pub(super) struct CondaPackages<'a>(BTreeMap<&'a PackageFile, Uses<'a>>);

#[derive(Default)]
struct Uses<'a> {
    at_run_time: bool,
    /// The compilers and tools that have it.
    build_tools: BTreeSet<&'a Name>,
    /// Whether it has the programs of one of those, and is not only needed by them.
    has_programs: bool,
}

impl<'a> CondaPackages<'a> {
    pub fn new(plans: &[&'a Plan]) -> Self {
        let mut files: BTreeMap<_, Uses<'_>> = BTreeMap::new();
        for plan in plans {
            let needed = plan.runtime_downloads();
            for download in plan.downloads.all() {
                let at_run_time = needed.iter().any(|other| other.key == download.key);
                let is_build_tool = !download.setup.exposed.is_empty();
                for file in &download.files {
                    let uses = files.entry(file).or_default();
                    uses.at_run_time |= at_run_time;
                    uses.has_programs |= is_exposed(download, file);
                    uses.build_tools.extend(is_build_tool.then_some(&download.key.name));
                }
            }
        }
        Self(files)
    }

    pub fn components(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|(file, uses)| component(file, uses))
    }
}

/// The `bom-ref` of each conda package that a package consists of, loads, or was built with.
pub(super) fn references_of(package: &Package) -> BTreeSet<String> {
    let mut files: Vec<&PackageFile> = Vec::new();
    files.extend(package.prebuilt().iter().flat_map(|prebuilt| &prebuilt.download.files));
    for tool in package.build().iter().flat_map(|build| &build.spec.downloads) {
        files.extend(tool.files.iter().filter(|file| is_exposed(tool, file)));
        files.extend(tool.runtime.iter().flat_map(|runtime| &runtime.files));
    }
    files.into_iter().map(package_url).collect()
}

fn is_exposed(download: &Download, file: &PackageFile) -> bool {
    download.setup.exposed.iter().any(|name| name == file.name())
}

fn component(file: &PackageFile, uses: &Uses<'_>) -> Value {
    let mut component = json!({
        "type": if uses.has_programs && !uses.at_run_time { "application" } else { "library" },
        "bom-ref": package_url(file),
        "name": file.name(),
        "version": file.conda_version(),
        "scope": if uses.at_run_time { "required" } else { "excluded" },
        "hashes": [{ "alg": "SHA-256", "content": file.sha256 }],
        "purl": package_url(file),
    });
    add_license(&mut component, file.license.as_deref());
    if !uses.build_tools.is_empty() {
        let property = |name| json!({ "name": "stack:build-tool", "value": name });
        component["properties"] = uses.build_tools.iter().map(property).collect();
    }
    component
}

/// It names the channel and no address, since every mirror has the same files.
fn package_url(file: &PackageFile) -> String {
    let [name, version, build] =
        [file.name(), file.conda_version(), file.build()].map(|part| percent_encoded(part, ""));
    let kind = if file.path().ends_with(".conda") {
        "conda"
    } else {
        "tar.bz2"
    };
    format!(
        "pkg:conda/{name}@{version}?build={build}&channel={CHANNEL_NAME}&subdir={}&type={kind}",
        file.subdir()
    )
}

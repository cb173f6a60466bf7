//! Which conda-forge packages stand for a compiler, a toolkit or a tool. The files in `toolchains/` have the data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    recipe::Language,
    spec::{Name, Version},
};

/// `[host.download]` of a compiler family. Its texts may contain `{platform}` and `{triplet}`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompilerDownload {
    /// The series that is taken if nothing rules it out.
    pub default: Version,
    /// The first package gives the version. In the others, `{versions}` stands for the versions that it may have.
    pub packages: Vec<String>,
    /// The packages with the libraries that compiled programs load.
    pub runtime: Vec<String>,
    /// These replace the family's own `programs`.
    #[serde(default)]
    pub programs: BTreeMap<Language, String>,
    /// More names for its programs.
    #[serde(default)]
    pub aliases: BTreeMap<String, String>,
    #[serde(default)]
    pub edits: Vec<TextEdit>,
}

/// `download` of a device compiler's family. The toolkit's recipe names its packages.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ToolkitDownload {
    pub default: Version,
    /// The package whose version tells other packages which toolkit they must fit.
    pub version_package: String,
    /// The virtual package that stands for the driver.
    pub driver: String,
}

/// A replacement in the text files of a download. `from` and `to` may contain `{prefix}` and `{runtime}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextEdit {
    /// A glob.
    pub files: String,
    pub from: String,
    pub to: String,
}

/// `toolchains/data/downloads.toml`, which describes each key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DownloadData {
    pub glibc: Version,
    pub groups: BTreeMap<Name, ToolGroup>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ToolGroup {
    pub packages: Vec<ToolPackage>,
    pub with: Vec<String>,
    pub aliases: BTreeMap<String, String>,
    pub edits: Vec<TextEdit>,
    pub always: bool,
    pub for_project: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolPackage {
    pub name: String,
    pub default: Option<Version>,
    #[serde(default)]
    programs: Vec<String>,
}

impl DownloadData {
    /// The group and the package that contain a program, if the data lists it.
    pub fn find(&self, program: &str) -> Option<(&Name, &ToolPackage)> {
        self.groups.iter().find_map(|(name, group)| {
            let mut packages = group.packages.iter();
            let package = packages
                .find(|package| package.name == program || package.programs.iter().any(|own| own == program))?;
            Some((name, package))
        })
    }

    /// The name of the group that contains a program. An unlisted program has a group of its own name.
    pub fn group_of(&self, program: &str) -> Option<Name> {
        self.find(program)
            .map(|(group, _)| group.clone())
            .or_else(|| program.parse().ok())
    }
}

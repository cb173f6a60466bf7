//! Compiler families, which are data: `toolchains/NAME.toml`, built in or the user's.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use include_dir::{Dir, include_dir};
use regex_lite::Regex;
use serde::Deserialize;

use super::{
    downloads::{CompilerDownload, DownloadData, ToolkitDownload},
    suites::SuiteData,
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        limits, pattern,
        text::Text,
        toml::{self, Spanned},
    },
    recipe::{Language, Template},
    spec::{CompilerSpec, Name, Version, VersionReq},
};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/toolchains");
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FamilyFile {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(rename = "description")]
    _description: Option<String>,
    host: Option<HostFamily>,
    device: Option<DeviceFamily>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct HostFamily {
    #[serde(skip)]
    pub name: String,
    /// If neither `%` nor `CC` chooses a compiler, the installed family with the lowest rank is used.
    pub rank: Option<u32>,
    pub programs: BTreeMap<Language, String>,
    /// More names under which a machine may have those programs.
    #[serde(default)]
    other_names: BTreeMap<Language, Vec<String>>,
    /// Each pattern must match the compiler's predefined macros. Their groups are the parts of its version.
    version: Vec<Pattern>,
    unless: Option<Pattern>,
    /// Programs behind the driver, as `-print-prog-name` knows them.
    #[serde(default)]
    pub back_ends: BTreeMap<Language, Vec<String>>,
    /// A shared library belongs to the compiler if its name starts with one of these.
    #[serde(default)]
    pub own_libraries: Vec<String>,
    /// The libraries that it links into programs, apart from the usual ones.
    #[serde(default)]
    pub runtime: Vec<String>,
    /// Its name in archspec's table of CPU flags.
    pub archspec: Option<String>,
    pub b2_toolset: Option<String>,
    pub download: Option<CompilerDownload>,
}

impl HostFamily {
    /// The version of a compiler of this family that predefines `macros`.
    pub(super) fn recognize(&self, macros: &str) -> Option<Version> {
        if self.unless.as_ref().is_some_and(|unless| unless.0.is_match(macros)) {
            return None;
        }
        let parts = self
            .version
            .iter()
            .map(|part| Some(part.0.captures(macros)?.get(1)?.as_str()));
        parts.collect::<Option<Vec<_>>>()?.join(".").parse().ok()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DeviceFamily {
    #[serde(skip)]
    pub name: String,
    /// The external that contains the compiler. The family applies to each package that depends on it directly.
    pub package: Name,
    pub program: String,
    /// The variant that lists the architectures.
    pub variant: Name,
    pub(super) architecture: Pattern,
    pub(super) example: String,
    pub(super) native: NativeProbe,
    pub download: Option<ToolkitDownload>,
    #[serde(default, rename = "env")]
    written_env: BTreeMap<Spanned<String>, Spanned<String>>,
    #[serde(skip)]
    pub env: BTreeMap<String, Template>,
    #[serde(default)]
    pub(super) hosts: BTreeMap<String, Vec<(VersionReq, VersionReq)>>,
    #[serde(default)]
    pub(super) architectures: BTreeMap<String, VersionReq>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NativeProbe {
    pub run: Vec<String>,
    /// The groups of each match are joined to give the name of one architecture.
    pub r#match: Pattern,
}

#[derive(Deserialize)]
pub(super) struct ToolData {
    pub launchers: Vec<String>,
    pub standard: BTreeSet<String>,
    pub packages: BTreeMap<String, (String, String)>,
}

pub struct Families {
    /// The user's families come first, since such a compiler often has the macros of a built-in family too.
    pub hosts: Vec<Arc<HostFamily>>,
    own_devices: Vec<DeviceFamily>,
    built_in_devices: OnceLock<Vec<DeviceFamily>>,
    pub(super) tools: ToolData,
    downloads: OnceLock<DownloadData>,
    suites: OnceLock<SuiteData>,
}

impl Families {
    /// Whether `program`, which is a name or a path, only runs the compiler that follows it, as ccache does.
    pub(super) fn is_launcher(&self, program: impl AsRef<Path>) -> bool {
        let name = super::file_name(program.as_ref());
        self.tools.launchers.iter().any(|launcher| launcher == name)
    }

    pub(super) fn load(directories: &[PathBuf]) -> Result<Self> {
        let tools = built_in_data("data/tools.toml");
        let mut families = Self {
            hosts: Vec::new(),
            own_devices: Vec::new(),
            built_in_devices: OnceLock::new(),
            tools,
            downloads: OnceLock::new(),
            suites: OnceLock::new(),
        };
        for directory in directories {
            fs_err::read_dir(directory).map_err(|cause| Error::from(cause).with_kind(ErrorKind::Usage))?;
            for path in pattern::find(directory, "[!.]*.toml")? {
                families.add(&path, &Text::read(&path, limits::FILE_BYTES)?)?;
            }
        }
        for file in BUILT_IN.files().filter(|file| !is_of_device(file)) {
            families.add(file.path(), &built_in(file))?;
        }
        Ok(families)
    }

    /// The tools that can be downloaded. The file is parsed on first use, since most commands never need it.
    pub fn downloads(&self) -> &DownloadData {
        self.downloads.get_or_init(|| built_in_data("data/downloads.toml"))
    }

    /// The programs that belong together. The file is parsed on first use.
    pub fn suites(&self) -> &SuiteData {
        self.suites.get_or_init(|| built_in_data("data/suites.toml"))
    }

    /// The language of each program in `directories` that is named like a compiler.
    pub fn compilers_in(&self, directories: &[PathBuf]) -> BTreeMap<String, Language> {
        let entries = directories.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let with_language = |name: String| self.language_of(&name).map(|language| (name, language));
        names.filter_map(with_language).collect()
    }

    /// The name may have a version after it, and this machine's triplet before it.
    fn language_of(&self, name: &str) -> Option<Language> {
        let is_native = name.starts_with(std::env::consts::ARCH);
        let triplet_end = ["-linux-gnu-", "-linux-"]
            .into_iter()
            .find_map(|end| name.split_once(end));
        let name = triplet_end.filter(|_| is_native).map_or(name, |(_, rest)| rest);
        let is_named = |plain: &str| name == plain || super::without_version(name) == plain;
        Language::ALL.into_iter().find(|language| {
            let of_families = self.hosts.iter().flat_map(|family| {
                let more = family.other_names.get(language).into_iter().flatten();
                family.programs.get(language).into_iter().chain(more)
            });
            let usual = super::usual_names(*language).iter().copied();
            usual.chain(of_families.map(String::as_str)).any(is_named)
        })
    }

    /// The family of a compiler that a spec names.
    pub fn named_by(&self, spec: &CompilerSpec) -> Result<&Arc<HostFamily>> {
        let names = || self.hosts.iter().map(|family| family.name.as_str());
        let found = self.hosts.iter().find(|family| family.name == spec.family.as_str());
        found.ok_or_else(|| {
            Error::usage(format!("there is no compiler family named `{}`", spec.family))
                .at(&spec.span)
                .suggest(spec.family.as_str(), names())
                .help(format!("the families are {}", names().collect::<Vec<_>>().join(", ")))
                .help(format!("`%` names only a compiler; a dependency is `^{}`", spec.family))
        })
    }

    /// The family that is downloaded if no spec names one.
    pub fn default_download(&self) -> Result<&Arc<HostFamily>> {
        let downloadable = self.hosts.iter().filter(|family| family.download.is_some());
        downloadable
            .min_by_key(|family| family.rank.unwrap_or(u32::MAX))
            .ok_or_else(|| {
                Error::new(ErrorKind::NoSolution, "no compiler family can be downloaded")
                    .help("add `[host.download]` to one of your families, as in the built-in gcc.toml")
            })
    }

    /// The family of the device compiler that `package` contains, if it is a toolkit.
    pub fn in_toolkit(&self, package: &Name) -> Option<&DeviceFamily> {
        self.devices().find(|family| family.package == *package)
    }

    /// The built-in ones are parsed on first use. Their tables are long, and most graphs use no GPU.
    pub fn devices(&self) -> impl Iterator<Item = &DeviceFamily> {
        let parse = || {
            let files = BUILT_IN
                .files()
                .filter(|file| is_of_device(file) && !self.has(&family_name(file.path())));
            let families =
                files.map(|file| Family::parse(file.path(), &built_in(file)).expect("the built-in families are valid"));
            let device = |family| match family {
                Family::Device(device) => Some(*device),
                Family::Host(_) => None,
            };
            families.filter_map(device).collect()
        };
        self.own_devices.iter().chain(self.built_in_devices.get_or_init(parse))
    }

    fn has(&self, name: &str) -> bool {
        self.hosts.iter().any(|known| known.name == name) || self.own_devices.iter().any(|known| known.name == name)
    }

    fn add(&mut self, path: &Path, text: &Arc<Text>) -> Result<()> {
        if !self.has(&family_name(path)) {
            match Family::parse(path, text)? {
                Family::Host(host) => self.hosts.push(host),
                Family::Device(device) => self.own_devices.push(*device),
            }
        }
        Ok(())
    }
}

enum Family {
    Host(Arc<HostFamily>),
    Device(Box<DeviceFamily>),
}

impl Family {
    fn parse(path: &Path, text: &Arc<Text>) -> Result<Self> {
        let (name, file): (_, FamilyFile) = (family_name(path), toml::parse(text, FORMAT)?);
        match (file.host, file.device) {
            (Some(host), None) => Ok(Self::Host(Arc::new(HostFamily { name, ..host }))),
            (None, Some(device)) => Ok(Self::Device(Box::new(DeviceFamily {
                name,
                env: Template::variables(&device.written_env, text)?,
                ..device
            }))),
            _ => Err(Error::usage("a compiler family has either `[host]` or `[device]`").at(&text.span(0..0))),
        }
    }
}

fn family_name(path: &Path) -> String {
    super::file_name(path).trim_end_matches(".toml").to_ascii_lowercase()
}

fn is_of_device(file: &include_dir::File<'_>) -> bool {
    file.contents_utf8().is_some_and(|text| text.contains("\n[device]"))
}

fn built_in(file: &include_dir::File<'_>) -> Arc<Text> {
    Text::new(
        format!("<built-in>/{}", file.path().display()),
        file.contents_utf8().unwrap_or_default(),
    )
}

fn built_in_data<T: serde::de::DeserializeOwned>(path: &str) -> T {
    let text = built_in(BUILT_IN.get_file(path).expect("it is embedded"));
    toml::parse(&text, FORMAT).expect("the built-in data is valid")
}

//! The groups that must be downloaded for a graph, before their versions are chosen.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Bound, Demands,
    request::{GroupRequest, PackageRequest},
};
use crate::{
    base::error::{Error, ErrorKind, Result},
    recipe::Catalog,
    resolve::{BY_THE_REQUEST, Graph, Node},
    spec::{CompilerSpec, Name, PrebuiltSpec, ToolSpec, Version, VersionReq},
    toolchain::{DeviceFamily, Families, HostFamily},
};

/// The one group of all libraries in `prebuilt`. They are solved together, so that they fit each other.
const PREBUILT_GROUP: &str = "prebuilt";

/// `[toolchain]` and `prebuilt`, after the flags, the project and the user's settings were compared.
#[derive(Clone, Debug, Default)]
pub struct ToolchainOptions {
    pub portable: bool,
    pub glibc: Option<Version>,
    pub tools: Vec<ToolSpec>,
    pub prebuilt: BTreeSet<Name>,
    /// The packages that the user takes from the machine. They are never downloaded.
    pub externals: BTreeSet<Name>,
}

pub struct Needs<'a> {
    pub(super) families: &'a Families,
    pub(super) glibc: Version,
    pub(super) compiler: Option<(Arc<HostFamily>, GroupRequest)>,
    pub(super) toolkits: Vec<(&'a DeviceFamily, GroupRequest)>,
    pub(super) tools: BTreeMap<Name, GroupRequest>,
    /// The bounds on each package of a tool, for the groups that are added later.
    tool_bounds: BTreeMap<String, Vec<Bound>>,
    pub(super) libraries: BTreeMap<Name, GroupRequest>,
    /// The family and the version of the machine's compiler, if that one is used.
    pub host_compiler: Option<(String, Version)>,
    /// The toolkits of the graph that these needs do not download, each with its version if that is known.
    pub other_toolkits: BTreeMap<Name, Option<Version>>,
    /// The group of each package of the graph that is downloaded.
    pub groups_of_packages: BTreeMap<Name, Name>,
}

/// The group with the libraries that programs from a compiler load.
pub fn runtime_group(family: &HostFamily) -> Result<Name> {
    format!("{}-runtime", family.name).parse()
}

/// The packages that `prebuilt` names. A virtual stands for the first of its providers that can be downloaded.
pub fn prebuilt_packages(
    specs: &[PrebuiltSpec],
    catalog: &Catalog,
    provider_order: &BTreeMap<Name, Vec<Name>>,
) -> Result<BTreeSet<Name>> {
    let mut names = BTreeSet::new();
    for PrebuiltSpec { spec, .. } in specs {
        let mut candidates = match catalog.find(&spec.name)? {
            Some(recipe) => vec![recipe],
            None => catalog.providers(&spec.name)?,
        };
        let as_conda_package = format!("for conda-forge's package of that name, write `conda:{}`", spec.name);
        if candidates.is_empty() {
            return Err(catalog.unknown(&spec.name).at(&spec.span).help(as_conda_package));
        }
        let order = provider_order.get(&spec.name).map_or(&[][..], Vec::as_slice);
        candidates.sort_by_key(|recipe| order.iter().position(|name| *name == recipe.name).unwrap_or(usize::MAX));
        let recipe = candidates
            .iter()
            .find(|recipe| recipe.prebuilt.is_some())
            .ok_or_else(|| {
                Error::usage(format!(
                    "no recipe says which conda-forge packages stand for `{}`",
                    spec.name
                ))
                .at(&spec.span)
                .help(as_conda_package)
                .help("or add `[prebuilt]` to the recipe")
            })?;
        names.insert(recipe.name.clone());
    }
    Ok(names)
}

impl ToolchainOptions {
    /// Whether a package of the graph is downloaded on every machine.
    pub fn always_downloads(&self, node: &Node) -> bool {
        let has_no_other_way = self.portable || node.recipe.detect.is_none();
        self.prebuilt.contains(node.name()) || has_no_other_way && self.may_download(node)
    }

    /// Whether a package that the machine lacks can be downloaded in its place.
    pub fn may_download(&self, node: &Node) -> bool {
        node.recipe.can_be_downloaded_unasked() && !self.externals.contains(node.name())
    }

    /// Whether anything of the graph is downloaded on every machine, and so belongs in a lock.
    pub fn has_downloads(&self, graph: &Graph) -> bool {
        self.portable || graph.nodes.iter().any(|node| self.always_downloads(node))
    }
}

impl<'a> Needs<'a> {
    pub fn none(families: &'a Families, glibc: Version) -> Self {
        Self {
            families,
            glibc,
            compiler: None,
            toolkits: Vec::new(),
            tools: BTreeMap::new(),
            tool_bounds: BTreeMap::new(),
            libraries: BTreeMap::new(),
            host_compiler: None,
            other_toolkits: BTreeMap::new(),
            groups_of_packages: BTreeMap::new(),
        }
    }

    /// What is downloaded on every machine. `compiler` is the request's `%`.
    pub fn of_every_machine(
        graph: &Graph,
        demands: &Demands,
        compiler: Option<&CompilerSpec>,
        options: &ToolchainOptions,
        families: &'a Families,
    ) -> Result<Self> {
        let data = families.downloads();
        let mut needs = Self::none(families, options.glibc.clone().unwrap_or_else(|| data.glibc.clone()));
        for node in &graph.nodes {
            if options.always_downloads(node) {
                needs.add_package(node, demands, options.prebuilt.contains(node.name()))?;
            } else if node.version().is_none() && families.in_toolkit(node.name()).is_some() {
                // The machine's version must not get into a lock, so the one that the graph names stands for it.
                let required = demands
                    .package_bounds(node.name())
                    .iter()
                    .filter(|bound| !bound.excludes);
                let named = required.filter_map(|bound| bound.versions.as_series());
                needs.other_toolkits.insert(node.name().clone(), named.max().cloned());
            }
        }
        if !options.portable {
            return Ok(needs);
        }
        let family = match compiler {
            Some(spec) => families.named_by(spec)?,
            None => families.default_download()?,
        };
        needs.add_compiler(
            family,
            compiler.and_then(|spec| spec.version.as_ref()),
            demands,
            Vec::new(),
        )?;
        for (name, _) in data
            .groups
            .iter()
            .filter(|(_, group)| group.always || group.for_project)
        {
            needs.tool_group(name);
        }
        for (tool, package) in &demands.tools {
            needs.add_tool(tool, package.as_str())?;
        }
        for tool in &options.tools {
            needs.add_tool(tool, "`tools` under `[toolchain]`")?;
        }
        Ok(needs)
    }

    /// The family of the compiler that is downloaded, if one is.
    pub fn compiler_family(&self) -> Option<&Arc<HostFamily>> {
        self.compiler.as_ref().map(|(family, _)| family)
    }

    pub fn tool_groups(&self) -> impl Iterator<Item = &Name> {
        self.tools.keys()
    }

    /// `versions` are those of the request's `%`.
    pub fn add_compiler(
        &mut self,
        family: &Arc<HostFamily>,
        versions: Option<&VersionReq>,
        demands: &Demands,
        mut bounds: Vec<Bound>,
    ) -> Result<()> {
        let download = family.download.as_ref().ok_or_else(|| {
            let downloadable = self.families.hosts.iter().filter(|family| family.download.is_some());
            let choices: Vec<String> = downloadable.map(|family| format!("%{}", family.name)).collect();
            Error::new(
                ErrorKind::NoSolution,
                format!("`%{}` cannot be downloaded", family.name),
            )
            .help(format!(
                "use the machine's with `--no-portable`, or one that can be: {}",
                choices.join(", ")
            ))
        })?;
        bounds.extend(versions.map(|range| Bound::requiring(range.clone(), BY_THE_REQUEST)));
        bounds.extend_from_slice(demands.compiler_bounds(&family.name));
        let mut packages: Vec<_> = download
            .packages
            .iter()
            .map(|spec| PackageRequest::any_version(spec))
            .collect();
        let first = packages.first_mut().ok_or_else(|| {
            Error::usage(format!(
                "`[host.download]` of the family `{}` names no package",
                family.name
            ))
        })?;
        (first.label, first.default, first.bounds) = (family.name.clone(), Some(download.default.clone()), bounds);
        // The sysroot is the newest one that is not newer than the oldest system.
        packages.push(PackageRequest::any_version(&format!(
            "sysroot_{{platform}} <={}",
            self.glibc
        )));
        let name = family.name.parse()?;
        self.compiler = Some((Arc::clone(family), GroupRequest { name, packages }));
        Ok(())
    }

    /// Adds a package of the graph whose recipe has `[prebuilt]`. A toolkit, and a package that the user did not name
    /// in `prebuilt`, has a group of its own, so that adding it changes no other hash.
    pub fn add_package(&mut self, node: &Node, demands: &Demands, is_named: bool) -> Result<()> {
        let prebuilt = node.recipe.prebuilt.as_ref().expect("the caller has checked this");
        let mut packages: Vec<_> = prebuilt
            .packages_for(&node.variants)
            .map(|name| PackageRequest::any_version(name))
            .collect();
        packages[0].label = node.name().to_string();
        packages[0].bounds = demands.package_bounds(node.name()).to_vec();
        let device = self.families.in_toolkit(node.name());
        let name = if is_named && device.is_none() {
            PREBUILT_GROUP.parse()?
        } else {
            node.name().clone()
        };
        self.groups_of_packages.insert(node.name().clone(), name.clone());
        if let Some(device) = device {
            packages[0].default = device.download.as_ref().map(|download| download.default.clone());
            self.toolkits.push((device, GroupRequest { name, packages }));
            return Ok(());
        }
        let empty = GroupRequest {
            name: name.clone(),
            packages: Vec::new(),
        };
        self.libraries
            .entry(name)
            .or_insert(empty)
            .packages
            .append(&mut packages);
        Ok(())
    }

    /// `by` names who needs the tool.
    pub fn add_tool(&mut self, tool: &ToolSpec, by: &str) -> Result<()> {
        let data = self.families.downloads();
        let name = data.group_of(&tool.name).ok_or_else(|| {
            Error::new(
                ErrorKind::NoSolution,
                format!("{by} needs the program {}, which cannot be downloaded", tool.name),
            )
            .help("name the tool without a path, or use the machine's tools with `--no-portable`")
        })?;
        let package = data
            .find(&tool.name)
            .map_or(name.as_str(), |(_, package)| &package.name)
            .to_owned();
        let packages = &mut self.tool_group(&name).packages;
        match packages.iter_mut().find(|request| request.spec == package) {
            Some(request) => drop(request.tool_of.get_or_insert_with(|| by.to_owned())),
            // The name of a group stands for all its tools.
            None if tool.versions.is_none() => {}
            None => {
                let names: Vec<&str> = packages.iter().map(|request| request.spec.as_str()).collect();
                return Err(Error::usage(format!(
                    "{by} needs `{tool}`, and `{name}` is several tools with their own versions"
                ))
                .help(format!("ask for a version of one of them: {}", names.join(", "))));
            }
        }
        let Some(versions) = &tool.versions else { return Ok(()) };
        // Several groups may put the package on `PATH`, and each of them must have a version that fits.
        let bound = Bound::requiring(versions.clone(), by);
        let requests = self.tools.values_mut().flat_map(|group| &mut group.packages);
        for request in requests.filter(|request| request.spec == package) {
            request.bounds.push(bound.clone());
        }
        self.tool_bounds.entry(package).or_default().push(bound);
        Ok(())
    }

    fn tool_group(&mut self, name: &Name) -> &mut GroupRequest {
        let listed = self.families.downloads().groups.get(name);
        self.tools.entry(name.clone()).or_insert_with(|| {
            let mut packages = Vec::new();
            match listed {
                Some(group) => {
                    packages.extend(group.packages.iter().map(|package| PackageRequest {
                        default: package.default.clone(),
                        ..PackageRequest::any_version(&package.name)
                    }));
                    packages.extend(group.with.iter().map(|name| PackageRequest::any_version(name)));
                }
                None => packages.push(PackageRequest::any_version(name.as_str())),
            }
            for package in &mut packages {
                package.bounds = self.tool_bounds.get(&package.spec).cloned().unwrap_or_default();
            }
            GroupRequest {
                name: name.clone(),
                packages,
            }
        })
    }
}

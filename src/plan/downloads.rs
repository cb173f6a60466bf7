//! Turns solved groups into the prefixes that they are installed as.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use crate::{
    base::error::Result,
    build_spec::Arg,
    channel::{Groups, Platform},
    provision::{Needs, runtime_group},
    recipe::Recipe,
    resolve::Graph,
    spec::{Name, Version},
    store::{Download, PROGRAMS_DIR, Setup},
    toolchain::{Families, HostFamily, Invocation, TextEdit, Toolchain},
};

/// Everything of a plan that comes from the channel.
#[derive(Clone, Default)]
pub struct Downloads {
    pub compiler: Option<DownloadedCompiler>,
    /// The groups of the build tools. Without `portable` there are none, since those are chosen when a build starts.
    pub tools: BTreeMap<Name, Arc<Download>>,
    pub packages: BTreeMap<Name, DownloadedPackage>,
}

#[derive(Clone)]
pub struct DownloadedCompiler {
    pub family: Arc<HostFamily>,
    pub download: Arc<Download>,
    pub runtime: Arc<Download>,
    /// Its C library and kernel headers, below its prefix.
    pub sysroot: String,
}

/// A prebuilt package of the graph. Several may be in one download.
#[derive(Clone)]
pub struct DownloadedPackage {
    pub download: Arc<Download>,
    pub version: Version,
}

impl Downloads {
    /// Adds `groups`, which are the solution of `needs`.
    pub fn add(&mut self, needs: &Needs<'_>, groups: &Groups, graph: &Graph, families: &Families) -> Result<()> {
        if let Some(family) = needs.compiler_family() {
            self.compiler = Some(DownloadedCompiler::new(family, groups)?);
        }
        for name in needs.tool_groups() {
            let group = &groups[name];
            let listed = families.downloads().groups.get(name);
            let setup = Setup {
                exposed: group.packages.clone(),
                aliases: listed.map(|listed| listed.aliases.clone()).unwrap_or_default(),
                edits: listed.map(|listed| listed.edits.clone()).unwrap_or_default(),
                ..Setup::default()
            };
            self.tools
                .insert(name.clone(), Arc::new(Download::new(name.clone(), group, setup, None)));
        }
        let mut members: BTreeMap<&Name, Vec<&Recipe>> = BTreeMap::new();
        for node in &graph.nodes {
            if let Some(group) = needs.groups_of_packages.get(node.name()) {
                members.entry(group).or_default().push(&node.recipe);
            }
        }
        for (name, recipes) in members {
            self.add_packages(name, &recipes, groups);
        }
        Ok(())
    }

    fn add_packages(&mut self, group_name: &Name, recipes: &[&Recipe], groups: &Groups) {
        let group = &groups[group_name];
        let prebuilt = || {
            recipes
                .iter()
                .filter_map(|recipe| Some((&recipe.name, recipe.prebuilt.as_ref()?)))
        };
        let (name, members) = match recipes {
            [only] => (&only.name, Vec::new()),
            _ => (group_name, group.packages.clone()),
        };
        let setup = Setup {
            members,
            ..Setup::default()
        };
        let download = Arc::new(Download {
            license_urls: prebuilt()
                .filter_map(|(_, prebuilt)| prebuilt.license_url.clone())
                .collect(),
            ..Download::new(name.clone(), group, setup, None)
        });
        for (name, prebuilt) in prebuilt() {
            let file = group
                .file_of(&prebuilt.packages[0])
                .expect("the solver has checked the group");
            let package = DownloadedPackage {
                download: Arc::clone(&download),
                version: file.version(),
            };
            self.packages.insert(name.clone(), package);
        }
    }

    /// The compiler's runtime, the compiler and the tools.
    pub fn toolchain(&self) -> impl Iterator<Item = &Arc<Download>> {
        let compiler = self
            .compiler
            .iter()
            .flat_map(|compiler| compiler.download.with_runtime());
        compiler.chain(self.tools.values())
    }

    /// A download that several packages share is listed for each of them.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Download>> {
        self.toolchain()
            .chain(self.packages.values().map(|package| &package.download))
    }
}

impl DownloadedCompiler {
    fn new(family: &Arc<HostFamily>, groups: &Groups) -> Result<Self> {
        let platform = Platform::of_this_machine()?;
        let listed = family.download.as_ref().expect("only such a family is downloaded");
        let (name, runtime_name): (Name, Name) = (family.name.parse()?, runtime_group(family)?);
        let runtime = Arc::new(Download::new(
            runtime_name.clone(),
            &groups[&runtime_name],
            Setup::default(),
            None,
        ));
        let for_platform = |edit: &TextEdit| TextEdit {
            files: platform.fill(&edit.files),
            from: platform.fill(&edit.from),
            to: platform.fill(&edit.to),
        };
        let group = &groups[&name];
        let setup = Setup {
            exposed: group.packages.clone(),
            aliases: listed.aliases.clone(),
            edits: listed.edits.iter().map(for_platform).collect(),
            ..Setup::default()
        };
        Ok(Self {
            family: Arc::clone(family),
            download: Arc::new(Download::new(name, group, setup, Some(Arc::clone(&runtime)))),
            runtime,
            sysroot: format!("{}/sysroot", platform.triplet()),
        })
    }

    /// What stands for its prefix in a build.
    pub(super) fn prefix(&self) -> Arg {
        Arg::Download(self.download.key.name.clone())
    }

    /// The toolchain whose programs are below `prefix`, which is a path or a placeholder.
    pub(super) fn toolchain(&self, prefix: impl Into<PathBuf>) -> Toolchain {
        let directory = prefix.into().join(PROGRAMS_DIR);
        let own = self.family.download.iter().flat_map(|download| &download.programs);
        let programs = self.family.programs.iter().chain(own);
        Toolchain {
            family: Arc::clone(&self.family),
            version: self.download.key.version.clone(),
            programs: programs
                .map(|(language, name)| (*language, Invocation::without_flags(directory.join(name))))
                .collect(),
            chosen_by: Vec::new(),
        }
    }
}

//! The recipes that one attempt looks at, in the order in which they are decided.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use petgraph::{
    graph::DiGraph,
    visit::{DfsPostOrder, Walker},
};

use super::ResolverInput;
use crate::{
    base::error::Result,
    recipe::{Catalog, Recipe, Rule},
    spec::{Name, Spec},
};

/// A place in [`PackageSet::entries`].
pub type PackageId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoadMode {
    /// What defaults and demands lead to. This is enough unless a default gives way.
    Likely,
    /// What any rule leads to.
    Possible,
}

pub struct PackageEntry {
    pub name: Name,
    /// None for a virtual.
    pub recipe: Option<Arc<Recipe>>,
    pub external: bool,
    /// Of a virtual, the most wanted first.
    pub providers: Vec<Name>,
}

impl PackageEntry {
    pub fn load(spec: &Spec, input: &ResolverInput, catalog: &Catalog) -> Result<Self> {
        let name = &spec.name;
        if let Some(recipe) = catalog.find(name)? {
            return Ok(Self::package(recipe, input));
        }
        let mut providers: Vec<Name> = catalog.providers(name)?.iter().map(|recipe| recipe.name.clone()).collect();
        if providers.is_empty() {
            return Err(catalog.unknown(name).at(&spec.span));
        }
        let order = input.provider_order.get(name).map_or(&[][..], Vec::as_slice);
        providers.sort_by_key(|provider| {
            (
                !input.request.specs().any(|spec| spec.name == *provider),
                !input.externals.contains(provider),
                input.locked_providers.get(name) != Some(provider),
                order.iter().position(|listed| listed == provider).unwrap_or(order.len()),
            )
        });
        Ok(Self { name: name.clone(), recipe: None, external: false, providers })
    }

    fn package(recipe: Arc<Recipe>, input: &ResolverInput) -> Self {
        let external = recipe.source.is_none() || input.externals.contains(&recipe.name);
        Self { name: recipe.name.clone(), recipe: Some(recipe), external, providers: Vec::new() }
    }

    pub fn rules(&self) -> &[Rule] {
        self.recipe.as_ref().map_or(&[], |recipe| &recipe.rules)
    }

    /// Each dependency with its rule's number, and whether it is only for the build. An external has none.
    pub fn dependencies(&self) -> impl Iterator<Item = (usize, &Spec, bool)> {
        self.rules().iter().enumerate().filter(|_| !self.external).flat_map(|(number, rule)| {
            let built = rule.build_depends.iter().map(move |spec| (number, spec, true));
            rule.depends.iter().map(move |spec| (number, spec, false)).chain(built)
        })
    }
}

pub struct PackageSet {
    /// Dependents first, as far as cycles allow.
    pub entries: Vec<PackageEntry>,
    ids: HashMap<Name, PackageId>,
}

impl PackageSet {
    /// A recipe that cannot be read is left out, so that it is an error only if the graph needs it.
    pub fn explore(input: &ResolverInput, catalog: &Catalog, load_mode: LoadMode) -> Result<Self> {
        let mut walk =
            PackageLoader { input, catalog, found: BTreeMap::new(), demanded: HashSet::new(), queue: Vec::new() };
        for spec in input.specs() {
            walk.follow(spec)?;
        }
        let mut followed = HashSet::new();
        while let Some(entry) = walk.queue.pop() {
            for (index, (rule, spec, _)) in entry.dependencies().enumerate() {
                if (load_mode == LoadMode::Possible || walk.is_likely(&entry, &entry.rules()[rule]))
                    && followed.insert((entry.name.clone(), index))
                {
                    walk.follow(spec).ok();
                }
            }
        }
        Ok(Self::ordered(walk.found.into_values().filter_map(Arc::into_inner).collect(), input))
    }

    pub fn id(&self, name: &Name) -> Option<PackageId> {
        self.ids.get(name).copied()
    }

    /// The providers of `id`; none if it is a package.
    pub fn providers(&self, id: PackageId) -> impl Iterator<Item = PackageId> {
        self.entries[id].providers.iter().map(|name| self.ids[name])
    }

    fn new(entries: Vec<PackageEntry>) -> Self {
        Self { ids: entries.iter().enumerate().map(|(id, entry)| (entry.name.clone(), id)).collect(), entries }
    }

    fn ordered(by_name: Vec<PackageEntry>, input: &ResolverInput) -> Self {
        let scope = Self::new(by_name);
        let top = scope.entries.len();
        let mut provided = vec![Vec::new(); top];
        let mut edges = BTreeSet::new();
        for id in 0..top {
            for provider in scope.providers(id) {
                provided[provider].push(id);
                edges.insert((id, provider));
            }
        }
        for (id, entry) in scope.entries.iter().enumerate() {
            for target in entry.dependencies().filter_map(|(_, spec, _)| scope.id(&spec.name)) {
                edges.insert((id, target));
                // A virtual waits for whatever may bring in one of its providers.
                let waiting = provided[target].iter().filter(|virtual_id| !provided[id].contains(virtual_id));
                edges.extend(waiting.map(|virtual_id| (id, *virtual_id)));
            }
        }
        edges.extend(input.request.specs().filter_map(|spec| Some((top, scope.id(&spec.name)?))));
        let mut graph = DiGraph::<(), (), usize>::default();
        let start = (0..=top).map(|_| graph.add_node(())).last().unwrap_or_default();
        graph.extend_with_edges(edges.into_iter().rev());
        let order: Vec<_> = DfsPostOrder::new(&graph, start).iter(&graph).collect();
        let mut entries: Vec<_> = scope.entries.into_iter().map(Some).collect();
        Self::new(order.iter().rev().filter_map(|node| entries.get_mut(node.index())?.take()).collect())
    }
}

struct PackageLoader<'a> {
    input: &'a ResolverInput,
    catalog: &'a Catalog,
    found: BTreeMap<Name, Arc<PackageEntry>>,
    /// Variants that something demands: of one package, or of all.
    demanded: HashSet<(Option<Name>, Name)>,
    queue: Vec<Arc<PackageEntry>>,
}

impl PackageLoader<'_> {
    fn follow(&mut self, spec: &Spec) -> Result<()> {
        if !self.found.contains_key(&spec.name) {
            let entry = PackageEntry::load(spec, self.input, self.catalog)?;
            for provider in &entry.providers {
                self.add(PackageEntry::package(self.catalog.get(provider, &spec.span)?, self.input));
            }
            self.add(entry);
        }
        for (variant, constraint) in &spec.constraint.variants {
            let entry = &self.found[&spec.name];
            let of = (!constraint.propagate && entry.recipe.is_some()).then(|| spec.name.clone());
            if self.demanded.insert((of.clone(), variant.clone())) {
                match of {
                    Some(_) => self.queue.push(Arc::clone(entry)),
                    None => self.queue.extend(self.found.values().cloned()),
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: PackageEntry) {
        self.found.entry(entry.name.clone()).or_insert_with(|| {
            let entry = Arc::new(entry);
            self.queue.push(Arc::clone(&entry));
            entry
        });
    }

    fn is_likely(&self, entry: &PackageEntry, rule: &Rule) -> bool {
        rule.condition.own.variants.iter().all(|(name, test)| {
            entry.recipe.as_ref().is_some_and(|recipe| recipe.variants[name].default.satisfies(&test.wanted))
                || [None, Some(entry.name.clone())].into_iter().any(|of| self.demanded.contains(&(of, name.clone())))
        })
    }
}

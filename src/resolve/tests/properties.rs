//! Compares the resolver with the oracle on random problems.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestCaseResult, TestError, TestRunner},
};

use super::{
    Repositories,
    model::{BRANCH, Model, NAMES, PACKAGES, VARIANTS, VIRTUAL, WORDS, model},
    oracle::{self, ModelGraph, PackageState},
    scenarios::show,
};
use crate::{
    base::error::{ErrorKind, Result},
    recipe::{Catalog, ConcretePackage, Recipe, VariantValue, Variants, condition_holds},
    resolve::{Graph, Node, ResolverInput, resolve},
    spec::{Name, Request, Version},
};

fn solve(model: &Model) -> Result<Graph> {
    let recipes = model
        .packages
        .iter()
        .zip(NAMES)
        .map(|(package, name)| (name.parse().unwrap(), package.text()));
    let input = ResolverInput {
        request: Request::from_arguments(&model.arguments())?,
        ..ResolverInput::default()
    };
    resolve(&input, &Catalog::of_texts(recipes), &Repositories::default())
}

fn index(name: &Name) -> usize {
    NAMES.iter().position(|known| *known == name.as_str()).unwrap()
}

fn model_graph(graph: &Graph) -> ModelGraph {
    let word = |word: &String| WORDS.iter().position(|known| known == word).unwrap() as u8;
    let number = |value: &VariantValue| match value {
        VariantValue::Switch(on) => u8::from(*on),
        VariantValue::One(one) => word(one),
        VariantValue::Many(many) => many.iter().map(|one| 1 << word(one)).sum(),
    };
    let mut model_graph = ModelGraph {
        provider: graph.providers.values().next().map(index),
        ..ModelGraph::default()
    };
    for node in &graph.nodes {
        let version = node.version().unwrap().as_str().parse().unwrap_or(BRANCH);
        let values = VARIANTS.map(|name| node.variants.get(name).map(number));
        model_graph.states[index(node.name())] = Some(PackageState { version, values });
    }
    model_graph
}

/// Checks that the graph is valid, that it is sorted, and that no valid graph is strictly better.
fn check_graph(model: &Model, graph: &Graph, solutions: &[ModelGraph]) -> TestCaseResult {
    let model_graph = model_graph(graph);
    let edges = oracle::validate(model, model_graph).filter(|_| oracle::is_possible(model, &model_graph));
    let edges = edges.ok_or_else(|| TestCaseError::fail("the graph is not valid"))?;
    prop_assert!(solutions.contains(&model_graph), "the oracle missed a valid graph");
    let mut placed = 0;
    for node in &graph.nodes {
        let expected = edges[index(node.name())];
        let provider = if expected >> VIRTUAL == 1 { edges[VIRTUAL] } else { 0 };
        let found: u8 = node.dependencies.iter().map(|edge| 1 << index(&edge.name)).sum();
        prop_assert_eq!(
            found,
            (expected % (1 << PACKAGES)) | provider,
            "the edges of {}",
            node.name()
        );
        prop_assert_eq!(found & !placed, 0, "{} stands before a dependency", node.name());
        placed |= 1 << index(node.name());
    }
    let better = solutions
        .iter()
        .find(|other| oracle::is_better(model, other, &model_graph));
    prop_assert!(better.is_none(), "a default was given up needlessly: {better:?}");
    Ok(())
}

/// A node of a graph together with its dependencies, which is how conditions see it.
struct LinkedNode {
    node: Node,
    dependencies: Vec<Rc<LinkedNode>>,
}

impl ConcretePackage for LinkedNode {
    fn recipe(&self) -> &Recipe {
        &self.node.recipe
    }

    fn version(&self) -> Option<&Version> {
        self.node.version()
    }

    fn variants(&self) -> &Variants {
        &self.node.variants
    }

    fn dependencies(&self) -> Vec<&dyn ConcretePackage> {
        self.dependencies
            .iter()
            .map(|dependency| &**dependency as &dyn ConcretePackage)
            .collect()
    }
}

/// Later stages evaluate conditions with [`condition_holds`]. It must apply the same rules that the resolver did.
fn check_conditions(graph: &Graph) -> TestCaseResult {
    let mut linked: BTreeMap<&Name, Rc<LinkedNode>> = BTreeMap::new();
    for node in &graph.nodes {
        let dependencies = node
            .dependencies
            .iter()
            .map(|edge| Rc::clone(&linked[&edge.name]))
            .collect();
        let package = LinkedNode {
            node: node.clone(),
            dependencies,
        };
        if !tests_virtual_but_names_provider(&node.recipe, graph) {
            let mut expected = BTreeSet::new();
            for rule in node
                .recipe
                .rules
                .iter()
                .filter(|rule| condition_holds(&rule.condition, &package, &graph.providers))
            {
                prop_assert!(rule.conflict.is_none(), "a conflict of {} holds", node.name());
                expected.extend(
                    rule.depends
                        .iter()
                        .map(|spec| graph.providers.get(&spec.name).unwrap_or(&spec.name)),
                );
            }
            let found: BTreeSet<&Name> = node.dependencies.iter().map(|edge| &edge.name).collect();
            prop_assert_eq!(found, expected, "the dependencies of {}", node.name());
        }
        linked.insert(node.name(), Rc::new(package));
    }
    Ok(())
}

/// The one case in which the two differ; [`condition_holds`] describes it.
fn tests_virtual_but_names_provider(recipe: &Recipe, graph: &Graph) -> bool {
    let tested = recipe.rules.iter().flat_map(|rule| &rule.condition.dependencies);
    let mut providers = tested.filter_map(|spec| graph.providers.get(&spec.name));
    providers.any(|provider| {
        recipe
            .rules
            .iter()
            .flat_map(|rule| &rule.depends)
            .any(|spec| spec.name == *provider)
    })
}

fn check(model: &Model, solved: &Cell<u32>) -> TestCaseResult {
    let (result, solutions) = (solve(model), oracle::solutions(model));
    let shown = show(&result);
    match &result {
        Ok(graph) => {
            check_graph(model, graph, &solutions)?;
            check_conditions(graph)?;
        }
        Err(error) => {
            prop_assert_eq!(error.kind, ErrorKind::NoSolution);
            prop_assert!(
                solutions.is_empty(),
                "refused, though this is valid: {:?}",
                solutions[0]
            );
            prop_assert!(shown.lines().count() <= 10 && error.helps.len() == 1 && error.span.is_none());
            prop_assert!(!error.message.starts_with("these demands"), "the report names no cause");
        }
    }
    solved.set(solved.get() + u32::from(result.is_ok()));
    let mut reversed = model.clone();
    reversed.roots.reverse();
    reversed.constraints.reverse();
    prop_assert_eq!(show(&solve(&reversed)), shown, "the order of the arguments matters");
    Ok(())
}

fn agrees(cases: u32, seed: u64) {
    let config = Config {
        max_shrink_iters: 400,
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let solved = Cell::new(0);
    match TestRunner::new(config).run(&model(), |model| check(&model, &solved)) {
        Ok(()) => assert!(
            (cases / 4..cases * 3 / 4).contains(&solved.get()),
            "{solved:?} of {cases} have an answer"
        ),
        Err(TestError::Abort(reason)) => panic!("{reason}"),
        Err(TestError::Fail(reason, model)) => {
            let recipes = model
                .packages
                .iter()
                .zip(NAMES)
                .map(|(package, name)| format!("# {name}\n{}", package.text()));
            let (recipes, request) = (recipes.collect::<String>(), model.arguments().join(" "));
            panic!("{reason}\n{recipes}\nrequest: {request}\n{}", show(&solve(&model)));
        }
    }
}

#[test]
fn the_oracle_agrees() {
    agrees(300, 1);
}

#[test]
#[ignore = "slow"]
fn the_oracle_agrees_on_ten_thousand_cases() {
    agrees(10_000, 2);
}

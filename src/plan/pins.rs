//! Which source each package of a graph means.

use std::{collections::BTreeMap, sync::Mutex, thread};

use crate::{
    base::error::{Error, Result},
    recipe::ReleaseOrigin,
    resolve::{Choice, Graph, Node},
    source::{Origin, Reference},
    spec::Name,
};

/// Enough to hide the network's delay, and few enough for a server's limit on connections.
const AT_ONCE: usize = 8;

/// The origin of each package that is not external. `replaced` holds those that the user named.
pub fn origins(graph: &Graph, replaced: &BTreeMap<Name, Origin>) -> Result<BTreeMap<Name, Origin>> {
    let built = graph.nodes.iter().filter(|node| node.version().is_some());
    built.map(|node| Ok((node.name().clone(), origin(node, replaced.get(node.name()))?))).collect()
}

fn origin(node: &Node, replaced: Option<&Origin>) -> Result<Origin> {
    let source = node.recipe.source.as_ref().expect("a package that is not external has a source");
    let reference = match (&node.choice, replaced) {
        (Choice::Ref { reference, .. }, Some(Origin::Git { url, .. })) => {
            return Ok(Origin::Git { url: url.clone(), reference: Reference::Any(reference.clone()) });
        }
        (_, Some(replaced)) => return Ok(replaced.clone()),
        (Choice::Ref { reference, .. }, None) => Reference::Any(reference.clone()),
        (Choice::Version(version), None) => match source.releases.iter().find(|release| release.version == *version) {
            Some(release) => match release.origin.clone() {
                ReleaseOrigin::Tag(tag) => Reference::Tag(tag),
                ReleaseOrigin::Commit(commit) => Reference::Commit(commit),
                ReleaseOrigin::Archive { url, sha256 } => return Ok(Origin::Archive { url, sha256 }),
            },
            None => match source.branches.iter().find(|branch| *branch == version) {
                Some(branch) => Reference::Branch(branch.to_string()),
                None => Reference::Tag(source.tag_of(version)?),
            },
        },
        (Choice::External(_), None) => unreachable!("an external has no origin"),
    };
    let url = source.git.clone().ok_or_else(|| {
        let name = node.name();
        Error::usage(format!("the recipe of `{name}` names no git repository"))
            .help(format!("name one with `--source {name}=URL#REF`"))
    })?;
    Ok(Origin::Git { url, reference })
}

/// `work` on each of `items`, a few at a time, since it may wait for a server. The first failure in their order is returned.
pub fn in_parallel<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let items: Vec<I> = items.into_iter().collect();
    let helpers = items.len().min(AT_ONCE).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().expect("taking an item does not panic").next();
    let drain = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(drain)).collect();
        let mut results = drain();
        results.extend(
            helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

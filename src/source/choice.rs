//! Chooses the origin of each package in a graph, from its recipe and its version.

use std::collections::BTreeMap;

use super::Origin;
use crate::{
    base::error::{Error, Result},
    recipe::ReleaseOrigin,
    resolve::{Graph, Node, VersionChoice},
    spec::{Name, Reference},
};

/// The origin of each package that is not external. `replaced` has the origins that the user named, which
/// override the recipe's.
pub fn origins(graph: &Graph, replaced: &BTreeMap<Name, Origin>) -> Result<BTreeMap<Name, Origin>> {
    let built = graph.nodes.iter().filter(|node| node.version().is_some());
    built
        .map(|node| Ok((node.name().clone(), origin(node, replaced.get(node.name()))?)))
        .collect()
}

fn origin(node: &Node, replaced: Option<&Origin>) -> Result<Origin> {
    let source = node
        .recipe
        .source
        .as_ref()
        .expect("a package that is not external has a source");
    let reference = match (&node.choice, replaced) {
        (VersionChoice::Ref { reference, .. }, Some(Origin::Git { url, .. })) => {
            return Ok(Origin::Git {
                url: url.clone(),
                reference: Reference::Any(reference.clone()),
            });
        }
        (_, Some(replaced)) => return Ok(replaced.clone()),
        (VersionChoice::Ref { reference, .. }, None) => Reference::Any(reference.clone()),
        (VersionChoice::Version(version), None) => {
            match source.releases.iter().find(|release| release.version == *version) {
                Some(release) => match release.origin.clone() {
                    ReleaseOrigin::Tag(tag) => Reference::Tag(tag),
                    ReleaseOrigin::Commit(commit) => Reference::Commit(commit),
                    ReleaseOrigin::Archive { url, sha256 } => return Ok(Origin::Archive { url, sha256 }),
                },
                None => match source.branches.iter().find(|branch| *branch == version) {
                    Some(branch) => Reference::Branch(branch.to_string()),
                    None => Reference::Tag(source.tag_of(version)?),
                },
            }
        }
        (VersionChoice::External(_), None) => unreachable!("an external has no origin"),
    };
    let url = source.git.clone().ok_or_else(|| {
        let name = node.name();
        Error::usage(format!("the recipe of `{name}` names no git repository"))
            .help(format!("name one with `--source {name}=URL#REF`"))
    })?;
    Ok(Origin::Git { url, reference })
}

//! Puts the facts of a failure into words.

use super::{
    encode::Encoding,
    fact::{Fact, Link},
};
use crate::base::error::{Error, Kind};

pub fn explain(encoding: &Encoding<'_>, facts: Vec<Fact>, _cycles: &[Vec<Link>]) -> Error {
    let notes = facts.iter().filter_map(|fact| match fact {
        Fact::Asked(ask, _) | Fact::Unmet(ask, _) | Fact::Needed(ask) => {
            let ask = &encoding.asks.all[*ask];
            Some(format!("{} needs {}", ask.by.show(encoding.scope), ask.spec))
        }
        Fact::Conflict(id, rule) => encoding.scope.entries[*id].rules()[*rule].conflict.clone(),
        _ => None,
    });
    notes.take(9).fold(Error::new(Kind::NoSolution, "these demands cannot all be met"), Error::note)
}

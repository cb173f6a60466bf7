//! A graph with its sources pinned: all that a plan is made from but the machine.

use std::{collections::BTreeMap, path::PathBuf};

use super::Session;
use crate::{
    base::error::Result,
    plan::{HostInfo, Plan},
    recipe::Instructions,
    resolve::Graph,
    source::Pin,
    spec::{Name, Request},
};

pub struct PinnedGraph {
    pub request: Request,
    pub graph: Graph,
    pub externals: BTreeMap<Name, Option<PathBuf>>,
    pub pins: BTreeMap<Name, Pin>,
    pub additions: BTreeMap<Name, Vec<Instructions>>,
}

impl PinnedGraph {
    /// The plan in which one package has another source, and all else stays.
    pub fn plan_with(&self, session: &Session, name: &Name, pin: Pin) -> Result<Plan> {
        let survey = HostInfo::new(&session.machine, &self.graph, &self.request.settings, &self.externals)?;
        let mut pins = self.pins.clone();
        pins.insert(name.clone(), pin);
        Plan::new(&self.graph, survey, &pins, &self.additions, &session.store)
    }
}

//! In a Slurm job, prints events on stdout for the command that submitted the job.

use std::sync::Arc;

use super::Ui;
use crate::{
    base::event::{Event, Reporter},
    install::SlurmJobEvent,
};

pub struct Relay(Arc<Ui>);

impl Relay {
    /// Tells the submitting command that the job now runs on `node`.
    pub fn start(ui: Arc<Ui>, node: &str) -> Self {
        let relay = Self(ui);
        relay.send(&SlurmJobEvent::Started { node: node.to_owned() });
        relay
    }

    fn send(&self, message: &SlurmJobEvent) {
        // A lost message does no harm, because the submitting command looks for the prefix in the store.
        let _ = self.0.print(message.to_line());
    }
}

impl Reporter for Relay {
    fn report(&self, event: Event) {
        if let Some(message) = SlurmJobEvent::of(event) {
            self.send(&message);
        }
    }
}

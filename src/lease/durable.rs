//! What outlasts a host's reboot: its freeze, and a lease that is kept.

use super::{Hold, Host, Stage};
use crate::fleet::Node;
use crate::helper::PassesFreeze;
use crate::model::{Freeze, Keep, Lease, Terms};

impl Host {
    pub fn freeze(&self) -> Option<&Freeze> {
        self.reply()?.freeze.as_ref()
    }

    /// The freeze, if it keeps this call off the host. A run that already has the host may finish.
    pub fn barring_freeze(&self) -> Option<&Freeze> {
        let has_host = matches!(self.hold, Hold::Held(_) | Hold::Gone(_) | Hold::Lost(_))
            || self.stage != Stage::Running
            || self.lease.as_ref().is_some_and(Lease::is_related);
        self.freeze().filter(|_| !has_host && !self.ignores_freeze())
    }

    pub fn ignores_freeze(&self) -> bool {
        self.call.terms.ignores_freeze
    }

    pub(super) fn passes_freeze(&self) -> Option<PassesFreeze> {
        match self.hold {
            Hold::Gone(_) => Some(PassesFreeze::Resuming),
            _ => self.ignores_freeze().then_some(PassesFreeze::Flag),
        }
    }

    /// A lease that has vanished is taken again as it was.
    pub(super) fn wanted_keep(&self) -> Option<Keep> {
        match &self.hold {
            Hold::Gone(lease) if lease.keep == Some(Keep::Always) => lease.keep,
            _ => wanted_keep(self.nodes(), &self.call.terms),
        }
    }
}

fn wanted_keep<'a>(mut nodes: impl Iterator<Item = &'a Node>, terms: &Terms) -> Option<Keep> {
    match nodes.any(|node| node.policy.keep_on_reboot) {
        true => Some(Keep::Always),
        false => terms.keep,
    }
}

/// Whether it is worth becoming root just to write the host's durable directory.
pub(super) fn needs_durable_dir(nodes: &[Node], terms: &Terms) -> bool {
    terms.changes_freeze || wanted_keep(nodes.iter(), terms).is_some()
}

//! Leaving out the hosts that are off or excluded, and telling deploy-rs which nodes remain.

use super::engine::Engine;
use super::{Context, Update};
use crate::fleet::{ExplicitTarget, Node, SharedEvaluations, Unresolved};
use crate::lease::Host;

/// Why a call has no nodes to go on with.
#[derive(Clone, Copy)]
pub enum NoTargets {
    AllLeftOut,
    /// A flake did not evaluate, so its other nodes cannot be named in an excluded one's place.
    CannotExclude,
}

impl Context {
    /// The targets that select `nodes` but for those on `skipped` hosts, unless the user's own do.
    pub fn targets_without(
        &self,
        nodes: &[Node],
        unresolved: &[Unresolved],
        skipped: &[Host],
    ) -> Result<Option<Vec<ExplicitTarget>>, NoTargets> {
        let selection = &self.selection;
        if selection.excluded.is_empty() && skipped.is_empty() {
            return Ok(None);
        }
        let is_whole_flake = |target: &Unresolved| target.nodes.is_empty();
        if !selection.excluded.is_empty() && unresolved.iter().any(is_whole_flake) {
            return Err(NoTargets::CannotExclude);
        }
        let nodes: Vec<_> = nodes.iter().filter(|node| !is_on(skipped, node)).cloned().collect();
        let targets = selection.explicit_targets(&nodes, unresolved);
        if nodes.is_empty() && targets.is_empty() {
            return Err(NoTargets::AllLeftOut);
        }
        Ok(Some(targets))
    }
}

impl Engine<'_> {
    /// The targets for deploy-rs, where they are not the user's own.
    pub fn explicit_targets(&self) -> Option<&[String]> {
        (self.selection != self.context.selection).then_some(&self.selection.targets)
    }

    pub(super) fn is_skipped(&self, node: &Node) -> bool {
        is_on(&self.leases.skipped, node)
    }

    /// Sets aside the hosts that are off by now. Once the child runs, it is too late for that.
    pub(super) fn settle_targets(&mut self) -> Result<(), NoTargets> {
        let Some(nodes) = &self.planned else { return Ok(()) };
        self.context.report(Update::Skipping(self.leases.set_skipped_aside()));

        self.selection = self.context.selection.clone();
        let targets = self.context.targets_without(nodes, &self.unresolved, &self.leases.skipped);
        match targets {
            Ok(Some(targets)) if self.is_deploy() => {
                self.shared = SharedEvaluations::new(&targets);
                self.selection.targets = targets.into_iter().map(|target| target.text).collect();
            }
            Err(NoTargets::CannotExclude) if !self.is_deploy() => {}
            other => drop(other?),
        }
        Ok(())
    }

    pub(super) fn report_left_out(&self) {
        let (skipped, excluded) = (&self.leases.skipped[..], &self.context.selection.excluded[..]);
        if self.is_deploy() && !(skipped.is_empty() && excluded.is_empty()) {
            let results: Vec<_> = self.leases.hosts.iter().map(|host| self.result(host)).collect();
            self.context.report(Update::LeftOut { results: &results, skipped, excluded });
        }
    }
}

fn is_on(hosts: &[Host], node: &Node) -> bool {
    hosts.iter().flat_map(Host::nodes).any(|other| other.is_same(node))
}

//! Leaving out the hosts that are off or excluded, and telling deploy-rs which nodes remain.

use crate::deploy::rolling::group_by_host;
use crate::deploy::{Context, Engine, Launch, Update};
use crate::fleet::{ExplicitTarget, Node, SharedEvaluations, Unresolved};
use crate::lease::Host;

/// Why a call has no nodes to go on with.
#[derive(Clone, Copy)]
pub enum NoTargets {
    AllLeftOut,
    /// A flake did not evaluate, so its other nodes cannot be named in an excluded one's place.
    CannotExclude,
    /// A flake did not evaluate, and this deploy-rs has to be run once for each host.
    CannotRoll,
}

impl Context {
    /// The targets that select `nodes`, less those on `skipped` hosts. `None` if nothing is left
    /// out, so that the user's own targets will do.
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
    /// How deploy-rs is started, where it runs only once.
    pub fn launch(&self) -> Launch<'_> {
        match self.selection == self.context.selection {
            true => Launch::AsTyped,
            false => Launch::Targets(&self.selection.targets),
        }
    }

    pub(in crate::deploy) fn is_skipped(&self, node: &Node) -> bool {
        is_on(&self.leases.skipped, node)
    }

    /// Sets aside the hosts that are off by now. Once the child runs, it is too late for that.
    pub(super) fn settle_targets(&mut self) -> Result<(), NoTargets> {
        let Some(nodes) = &self.planned else { return Ok(()) };
        self.context.report(Update::Skipping(self.leases.set_skipped_aside()));

        self.selection = self.context.selection.clone();
        let targets = self.context.targets_without(nodes, &self.unresolved, &self.leases.skipped);
        let mut targets = match targets {
            Err(NoTargets::CannotExclude) if !self.is_deploy() => None,
            targets => targets?,
        };
        if self.is_rolling() {
            let all = || self.selection.explicit_targets(nodes, &self.unresolved);
            let targets = targets.get_or_insert_with(all);
            group_by_host(targets, &self.leases.hosts);
            self.rolling.targets.clone_from(targets);
        }
        if let Some(targets) = targets.filter(|targets| self.is_deploy() && !targets.is_empty()) {
            self.shared = SharedEvaluations::new(&targets);
            self.selection.targets = targets.into_iter().map(|target| target.text).collect();
        }
        Ok(())
    }

    pub(in crate::deploy) fn report_left_out(&self) {
        let (skipped, excluded) = (&self.leases.skipped[..], &self.context.selection.excluded[..]);
        if self.is_deploy() && !self.is_rolling() && !(skipped.is_empty() && excluded.is_empty()) {
            let results: Vec<_> = self.leases.hosts.iter().map(|host| self.result(host)).collect();
            self.context.report(Update::LeftOut { results: &results, skipped, excluded });
        }
    }
}

fn is_on(hosts: &[Host], node: &Node) -> bool {
    hosts.iter().flat_map(Host::nodes).any(|other| other.is_same(node))
}

//! Which hosts have passed their validation.

use crate::exit::Exit;
use crate::fleet::Node;
use crate::lease::{Host, HostSet, Leases};

/// What validation has found out about some hosts.
pub(in crate::deploy) struct Verdicts {
    pub hosts: HostSet,
    /// Of the hosts whose health is required, those that have passed and those that have not.
    pub(super) healthy: HostSet,
    pub(super) unhealthy: HostSet,
    /// Whether each node's `--release-if` passed.
    pub(super) scripts: Vec<(Node, bool)>,
    /// The status of the steps so far.
    pub exit: Exit,
}

impl Verdicts {
    pub(in crate::deploy) fn pending(hosts: &HostSet) -> Self {
        let (healthy, unhealthy) = Default::default();
        Self { hosts: hosts.clone(), healthy, unhealthy, scripts: Vec::new(), exit: Exit::OK }
    }

    /// The validations of several batches as one. A host's last one counts.
    pub fn united(batches: &[&Self], leases: &Leases) -> Self {
        let last_has = |set: fn(&Self) -> &HostSet| {
            leases.pick(|host| {
                let last = batches.iter().rfind(|batch| batch.hosts.contains(host));
                last.is_some_and(|batch| set(batch).contains(host))
            })
        };
        Self {
            hosts: last_has(|batch| &batch.hosts),
            healthy: last_has(|batch| &batch.healthy),
            unhealthy: last_has(|batch| &batch.unhealthy),
            scripts: batches.iter().rev().flat_map(|batch| batch.scripts.clone()).collect(),
            exit: Exit::worst(batches.iter().map(|batch| batch.exit)),
        }
    }

    /// `None` where nothing failed, but a node has no validation or did not get to run it.
    pub fn on(&self, host: &Host) -> Option<bool> {
        let has_passed = |node: &Node| match node.policy.release_if {
            Some(_) => self.script_of(node) == Some(true),
            None => self.healthy.contains(host),
        };
        if self.unhealthy.contains(host) || host.nodes().any(|n| self.script_of(n) == Some(false)) {
            Some(false)
        } else {
            host.nodes().all(has_passed).then_some(true)
        }
    }

    /// Health alone releases nothing: only `--release-if` says that the holder is done.
    pub(super) fn may_release(&self, host: &Host) -> bool {
        self.on(host) == Some(true) && host.nodes().all(|node| node.policy.release_if.is_some())
    }

    fn script_of(&self, node: &Node) -> Option<bool> {
        self.scripts.iter().find(|(done, _)| done.is_same(node)).map(|(_, passed)| *passed)
    }
}

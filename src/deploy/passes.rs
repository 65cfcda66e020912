//! Keeps each host's pass in step with what the child may activate there.
//!
//! A pass costs no round trip of its own: it goes with the next request to the host.

use super::engine::Engine;
use crate::checkpoint::ActivateCall;
use crate::lease::Pass;

impl Engine<'_> {
    /// Announced before the build, so that deploy-rs gets through even if the guard is then killed.
    pub(super) fn announce_evaluated(&mut self) {
        for host in &mut self.leases.hosts {
            let profiles = host.nodes().flat_map(|node| &node.profiles);
            let closures: Vec<_> = profiles.filter_map(|profile| profile.closure.clone()).collect();
            host.pass.name(closures.iter().map(|closure| &*closure.path));
        }
    }

    pub(super) fn announce_activation(&mut self, call: &ActivateCall) {
        for host in self.leases.hosts.iter_mut().filter(|host| host.is_at(&call.destination)) {
            host.pass.name([&*call.closure]);
        }
    }

    pub(super) fn announce_everywhere(&mut self, pass: Pass) {
        self.leases.hosts.iter_mut().for_each(|host| host.pass = pass.clone());
    }
}

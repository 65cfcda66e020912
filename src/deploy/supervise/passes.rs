//! Keeps each host's pass in step with what the child may activate there.
//!
//! A pass costs no round trip of its own: it goes with the next request to the host.

use crate::checkpoint::ActivateCall;
use crate::deploy::Engine;
use crate::fleet::Profile;
use crate::lease::{Host, Pass, Stage};

impl Engine<'_> {
    /// Announced before the build, so that deploy-rs gets through even if the guard is then killed.
    pub(super) fn announce_evaluated(&mut self) {
        for host in self.leases.hosts.iter_mut().filter(|host| host.stage == Stage::Running) {
            let profiles = host.nodes().flat_map(|node| &node.profiles);
            let closures: Vec<_> =
                profiles.filter_map(Profile::store_path).map(String::from).collect();
            host.pass.name(closures.iter().map(String::as_str));
        }
    }

    pub(super) fn announce_activation(&mut self, call: &ActivateCall) {
        let is_due =
            |host: &&mut Host| host.stage == Stage::Running && host.is_at(&call.destination);
        for host in self.leases.hosts.iter_mut().filter(is_due) {
            host.pass.name([&*call.closure]);
        }
    }

    /// If the pass may not have reached the host, has `call` carry its claims to the gate itself.
    pub(super) fn claim_if_unannounced(&mut self, call: &ActivateCall) {
        let host = self.leases.hosts.iter().find(|host| host.is_at(&call.destination));
        if let Some(host) = host.filter(|host| host.is_out_of_touch())
            && let Some(held) = self.held_call.take()
        {
            held.let_go_claiming([self.claims(), host.claims()].concat());
        }
    }

    /// What gets this call past the gate of any host: its runs, and its overrides.
    pub(super) fn claims(&self) -> Vec<String> {
        let settings = &self.context.settings;
        let overrides =
            [("no-lock", settings.no_lock), ("ignore-freeze", settings.terms.ignores_freeze)];
        let overrides =
            overrides.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag));
        self.context.call.runs().chain(overrides).map(String::from).collect()
    }

    pub(super) fn announce_everywhere(&mut self, pass: Pass) {
        self.leases.hosts.iter_mut().for_each(|host| host.pass = pass.clone());
    }
}

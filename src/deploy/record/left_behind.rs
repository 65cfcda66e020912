//! Tells whoever takes a host, or gives it up, of work there that they should know about.

use std::collections::HashMap;

use crate::checks::Warning;
use crate::deploy::{Context, Engine, Update};
use crate::inventory::{Inventory, ProfileState};
use crate::journal::{Change, Event};
use crate::lease::{Hold, Host, HostSet};
use crate::model::Outcome;

impl Context {
    /// Reports the unmerged or failed work on those of `hosts` whose lease has just been ended.
    pub async fn tell_what_is_left(&self, hosts: &[&Host]) {
        let is_ended = |host: &&Host| matches!(host.outcome(), Outcome::Released | Outcome::Forced);
        let ended: Vec<_> = hosts.iter().copied().filter(is_ended).collect();
        let inventories = Inventory::of_each(ended.iter().copied(), self.call.tell).await;
        self.report(Update::IsLeftOn(&ended, &inventories));
    }
}

impl Engine<'_> {
    /// For a call that starts nothing, and so records no drift.
    pub(in crate::deploy) async fn tell_of_hosts(&self, hosts: &HostSet) {
        for host in self.leases.among(hosts) {
            self.tell_drift(host, &Inventory::noted(host).drift());
        }
        self.tell_what_was_left(hosts).await;
    }

    /// Reports and journals each change outside the guard once. This is called again before each
    /// activation, since a build leaves time for a hot fix.
    pub(in crate::deploy) async fn record_drift(&mut self) {
        let mut due = HashMap::new();
        let is_at_stake = |host: &&Host| {
            !matches!(host.hold, Hold::Wanted) && !self.activations.has_touched(host)
        };
        for host in self.leases.hosts.iter().filter(is_at_stake) {
            let mut changes = Inventory::noted(host).drift();
            changes
                .retain(|change| self.drifts.insert((host.destination().clone(), change.clone())));
            self.tell_drift(host, &changes);
            if !changes.is_empty() {
                due.insert(host.destination().clone(), host.entries(&[Event::Drift { changes }]));
            }
        }
        let record =
            async |host: &mut Host| drop(host.record(due[host.destination()].clone()).await);
        self.leases.each(None, |host| due.contains_key(host.destination()), record).await;
    }

    /// Reports the unmerged or failed work that the last holders of `hosts` left there.
    pub(super) async fn tell_what_was_left(&self, hosts: &HostSet) {
        let hosts: Vec<_> = self.leases.among(hosts).collect();
        let mut inventories: Vec<_> = hosts.iter().map(|host| Inventory::noted(host)).collect();
        for (host, inventory) in hosts.iter().zip(&mut inventories) {
            inventory.profiles.retain(|profile| self.is_news(host, profile));
        }
        Inventory::add_trunk_status(&mut inventories, self.context.call.tell).await;
        self.context.report(Update::WasLeftOn(&hosts, &inventories));
    }

    fn tell_drift(&self, host: &Host, changes: &[Change]) {
        if !changes.is_empty() {
            self.context.report(Update::Drift(host, changes));
        }
    }

    /// A deploy over one's own work is routine, and the downgrade check names the work that goes.
    fn is_news(&self, host: &Host, profile: &ProfileState) -> bool {
        let is_own = profile.deployed.holder.as_ref() == Some(&host.holder.name);
        let is_named = self.checks.findings.warnings.iter().any(|(nodes, warning)| {
            matches!(warning, Warning::Drops(_)) && nodes.iter().any(|it| it.is_same(&profile.node))
        });
        host.outcome() != Outcome::Reacquired && !(self.is_deploy() && (is_own || is_named))
    }
}

//! Tells whoever takes a host, or gives it up, of work there that they should know about.

use super::engine::Engine;
use super::{Context, Update};
use crate::checks::Warning;
use crate::inventory::{Inventory, Running};
use crate::lease::{Host, HostSet};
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
    /// Reports drift on `hosts`, and the unmerged or failed work that their last holders left.
    pub(super) async fn tell_what_was_left(&self, hosts: &HostSet) {
        let hosts: Vec<_> = self.leases.among(hosts).collect();
        let mut inventories: Vec<_> = hosts.iter().map(|host| Inventory::noted(host)).collect();
        for (host, inventory) in hosts.iter().zip(&mut inventories) {
            let (changes, is_replaced) = (&inventory.drift(), self.is_deploy());
            if !changes.is_empty() {
                self.context.report(Update::Drift { host, changes, is_replaced });
            }
            inventory.profiles.retain(|profile| self.is_news(host, profile));
        }
        Inventory::add_standings(&mut inventories, self.context.call.tell).await;
        self.context.report(Update::WasLeftOn(&hosts, &inventories));
    }

    /// A deploy over one's own work is routine, and the downgrade check names the work that goes.
    fn is_news(&self, host: &Host, profile: &Running) -> bool {
        let is_own = profile.deployed.holder.as_ref() == Some(&host.holder.name);
        let is_named = self.checks.findings.warnings.iter().any(|(nodes, warning)| {
            matches!(warning, Warning::Drops(_)) && nodes.iter().any(|it| it.is_same(&profile.node))
        });
        host.outcome() != Outcome::Reacquired && !(self.is_deploy() && (is_own || is_named))
    }
}

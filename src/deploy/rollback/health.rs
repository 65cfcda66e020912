//! The health of the hosts that were rolled back.

use super::RollbackUpdate;
use crate::deploy::validate::health::{After, unhealthy_units};
use crate::deploy::{Engine, HostResult, Update};
use crate::lease::{Host, HostSet};

impl Engine<'_> {
    /// Judges those of `hosts` whose rollback worked. Returns the ones that are not healthy.
    pub(in crate::deploy) async fn check_health_after_rollback(
        &mut self,
        hosts: &HostSet,
    ) -> HostSet {
        let is_back =
            |host: &Host| hosts.contains(host) && self.result(host) == HostResult::RolledBack;
        let judged = self.leases.pick(|host| is_back(host) && host.units_before.is_some());
        // Only a signal fails this, and the caller checks for that itself.
        let Ok(healthy) = self.check_health(&judged, After::Rollback).await else {
            return HostSet::default();
        };
        // What was broken before the rollback does not show in a comparison with that time.
        let context = self.context;
        let is_still_broken = async |host: &mut Host| {
            let units = unhealthy_units(host).await;
            if !units.is_empty() {
                context.report(Update::Rollback(RollbackUpdate::StillUnhealthy(host, &units)));
            }
            (!units.is_empty()).then(|| host.destination().clone())
        };
        let broken = self.leases.each(None, |host| healthy.contains(host), is_still_broken).await;
        self.leases.pick(|host| {
            let is_broken = broken.iter().flatten().any(|destination| host.is_at(destination));
            judged.contains(host) && (is_broken || !healthy.contains(host))
        })
    }
}

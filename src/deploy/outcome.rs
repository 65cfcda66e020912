//! What became of each host, for the reports at the end of a call.

use super::checks::overrides;
use super::{Engine, HostResult, Update};
use crate::checks::Refusal;
use crate::fleet::Node;
use crate::lease::Host;
use crate::model::Outcome;

impl Engine<'_> {
    /// The outcome of asking for the lease. A denied call skips the hosts that it could have had.
    pub fn outcome(&self, host: &Host) -> Outcome {
        match self.leases.outcome(host) {
            outcome if !outcome.is_grant() => outcome,
            _ if self.denial.is_some() && !self.activations.has_touched(host) => Outcome::Skipped,
            // The force was never needed, as nothing came to be activated.
            Outcome::Forced if !self.context.settings.dry_run && !self.has_stolen(host) => {
                Outcome::Skipped
            }
            outcome => outcome,
        }
    }

    pub fn result(&self, host: &Host) -> HostResult {
        self.activations.result(host)
    }

    /// The result for a target whose hosts were never found.
    pub fn result_elsewhere(&self) -> HostResult {
        match self.activations.result_if_unseen() {
            HostResult::Deployed => HostResult::Unknown,
            result => result,
        }
    }

    /// The refusals that no override has lifted.
    pub fn refusals(&self) -> Vec<&(Node, Refusal)> {
        self.checks.findings.not_overridden(&overrides(&self.context.settings))
    }

    pub(super) fn report_kept(&self) {
        let kept = self.leases.hosts.iter().filter(|host| host.own_lease().is_some());
        let kept: Vec<_> = kept.map(|host| (host, self.result(host))).collect();
        let are_all = kept.len() == self.leases.hosts.len();
        self.context.report(Update::Kept { hosts: &kept, are_all });
        let is_at_risk = |(host, result): &&(&Host, HostResult)| {
            *result == HostResult::Deployed
                && (self.awaits_reboot()
                    || (self.is_due_for_reboot(host) && !self.has_rebooted(host)))
                && host.own_lease().is_some_and(|lease| lease.keep.is_none())
                && !host.nodes().any(|node| node.policy.keep_on_reboot)
        };
        let at_risk: Vec<_> = kept.iter().filter(is_at_risk).map(|(host, _)| *host).collect();
        self.context.report(Update::RebootEndsLeases(&at_risk));
    }

    fn has_stolen(&self, host: &Host) -> bool {
        let reply = host.reply().and_then(|reply| reply.lease.as_ref());
        reply.is_some_and(|lease| lease.is_related())
    }
}

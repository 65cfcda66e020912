//! Waiting for an activation to end: an earlier one, whose magic rollback would undo whatever came
//! after it, or this deploy's own, which goes on rolling back after deploy-rs has failed.

use std::time::{Duration, Instant};

use super::{Context, Decision, Engine, Halt, Job, Update};
use crate::helper::{Op, Records};
use crate::journal::{Event, Snapshot};
use crate::lease::{Hold, Host, HostSet, Run};
use crate::model::Outcome;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_ROLLBACK: Duration = Duration::from_secs(60);
/// Most rollbacks are over before they would be worth a line.
const QUIET_TIME: Duration = Duration::from_secs(2);
const ROLLBACK_POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Engine<'_> {
    /// Whether this call has to wait for an activation that it did not start.
    pub(super) fn must_await_activation(&self) -> bool {
        !self.passes_activations() && self.leases.hosts.iter().any(|host| self.is_busy(host))
    }

    /// Waits under the leases. What the hosts run may be different afterwards.
    pub(super) async fn await_activations(&mut self) -> Result<(), Halt> {
        let (context, busy) = (self.context, self.leases.pick(|host| self.is_busy(host)));
        let limit = context.settings.activation_wait;
        let deadline = Instant::now() + limit;
        let hosts: Vec<_> = self.leases.among(&busy).collect();
        context.report(Update::AwaitingActivation { hosts: &hosts, limit });
        self.require_guard(true);
        while self.must_await_activation() && !self.leases.has_lost() {
            if Instant::now() >= deadline {
                let hosts: Vec<_> =
                    self.leases.hosts.iter().filter(|it| self.is_busy(it)).collect();
                context.report(Update::StillActivating(&hosts));
                self.denial = Some(Decision::Blocked);
                return Err(Halt::Denied(Decision::Blocked));
            }
            context.unless_stopped(self.look_at_activations(&busy)).await?;
        }
        let is_due = |host: &Host| busy.contains(host) && host.outcome() != Outcome::Reacquired;
        self.leases.each(None, is_due, restart_origin).await;
        Ok(())
    }

    /// The entry for an activation that an override has passed. Also warns of it.
    pub(super) fn pass_activation(&self, host: &Host) -> Option<Event> {
        let first =
            host.facts.as_ref()?.activations.first().filter(|_| self.passes_activations())?;
        let flag = if self.context.settings.no_lock { "--no-lock" } else { "--force-lock" };
        self.context.report(Update::PassingActivation { host, flag });
        let detail = Some(format!("an earlier activation was still running: {first}"));
        Some(Event::Override { flag: flag.to_owned(), detail })
    }

    pub(super) async fn look_at_activations(&mut self, hosts: &HostSet) {
        self.leases.during(tokio::time::sleep(POLL_INTERVAL)).await;
        // A host that falls silent counts as busy still: the activation may be restarting its sshd.
        let ask =
            async |host: &mut Host| drop(host.ask(host.request_with_facts(Op::PREDICT_TAKE)).await);
        self.leases.each(None, |host| hosts.contains(host), ask).await;
    }

    fn is_busy(&self, host: &Host) -> bool {
        host.is_activating() && !self.activations.has_touched(host)
    }

    fn passes_activations(&self) -> bool {
        matches!(self.job, Job::Reserve) || self.context.settings.passes_leases()
    }
}

/// Stores a new rollback target, since the old one was read in the middle of an activation.
async fn restart_origin(host: &mut Host) {
    if let Some(facts) = host.facts.as_ref().filter(|_| host.own_lease().is_some()) {
        let origins = Snapshot::of(facts).targets.into_iter().collect();
        let _ = host.record(Records { origins, ..Records::default() }).await;
    }
}

/// deploy-rs exits as soon as an activation fails, while the host is still rolling back. This keeps
/// the lease alive and the facts fresh until that is over, the time is up, or a signal comes.
pub(super) async fn await_rollback(host: &mut Host, run: &Run, context: &Context) {
    let (began, mut has_told) = (Instant::now(), false);
    while is_still_activating(host, run).await {
        if began.elapsed() > LONGEST_ROLLBACK {
            return context.report(Update::StillRollingBack(host));
        }
        if began.elapsed() > QUIET_TIME && !std::mem::replace(&mut has_told, true) {
            context.report(Update::AwaitingRollback(host));
        }
        if context.unless_stopped(tokio::time::sleep(ROLLBACK_POLL_INTERVAL)).await.is_err() {
            return;
        }
    }
    // A host reads its profiles before its processes, and the rollback may have ended in between.
    let _ = host.read_facts().await;
}

/// A rollback may restart sshd, so a host that falls silent stays as it was last seen.
async fn is_still_activating(host: &mut Host, run: &Run) -> bool {
    if let Hold::Held(_) = host.hold {
        host.confirm_lease(run, true).await;
    } else {
        let _ = host.ask(host.request_with_facts(Op::PREDICT_TAKE)).await;
    }
    !host.is_lost() && host.is_activating()
}

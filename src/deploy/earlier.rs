//! An earlier activation must end first: its magic rollback would undo whatever came after it.

use std::time::{Duration, Instant};

use super::engine::{Engine, Halt, Job};
use super::{Decision, Update};
use crate::helper::{Intent, Op, Records};
use crate::journal::{Event, Snapshot};
use crate::lease::{Host, HostSet};
use crate::model::{Force, Outcome};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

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

    async fn look_at_activations(&mut self, hosts: &HostSet) {
        self.leases.during(tokio::time::sleep(POLL_INTERVAL)).await;
        let look = Op::Look { intent: Some(Intent::Take), force: Force::No, tidy: false };
        // A host that falls silent counts as busy still: the activation may be restarting its sshd.
        let ask =
            async |host: &mut Host| drop(host.ask(host.request_with_facts(look.clone())).await);
        self.leases.each(None, |host| hosts.contains(host), ask).await;
    }

    fn is_busy(&self, host: &Host) -> bool {
        let has_any = host.facts.as_ref().is_some_and(|facts| !facts.activations.is_empty());
        has_any && !self.activations.has_touched(host)
    }

    fn passes_activations(&self) -> bool {
        let settings = &self.context.settings;
        matches!(self.job, Job::Reserve) || settings.no_lock || settings.terms.force != Force::No
    }
}

/// What the host had in the middle of an activation is nothing to roll back to.
async fn restart_origin(host: &mut Host) {
    if let Some(facts) = host.facts.as_ref().filter(|_| host.own_lease().is_some()) {
        let origins = Snapshot::of(facts).targets.into_iter().collect();
        let _ = host.record(Records { origins, ..Records::default() }).await;
    }
}

//! Journalling the start of a deploy.

use std::collections::HashMap;

use super::overrides::override_event;
use super::{notes, profiles};
use crate::checkpoint::HeldCall;
use crate::deploy::{Engine, Halt, Job, Update};
use crate::fleet::Unresolved;
use crate::helper::Records;
use crate::journal::{Event, Snapshot, Start};
use crate::lease::{Hold, Host};
use crate::model::Phase;
use crate::notice::Notice;

impl Engine<'_> {
    /// The last step before the child may change the hosts that `which` picks.
    pub(in crate::deploy) async fn record_before_change(
        &mut self,
        which: impl Fn(&Host) -> bool,
    ) -> Result<(), Halt> {
        self.record_start(&which).await;
        self.context.unless_stopped(self.read_units_before(&which)).await?;
        self.leases.hosts.iter_mut().filter(|host| which(host)).for_each(Host::give_up_if_gone);
        if self.leases.has_lost() {
            return Err(Halt::Lost);
        }
        self.leases.run.iter_mut().for_each(|run| run.takes_late = true);
        Ok(())
    }

    /// Journals the start on each host that lacks it, but not on one that is yet to be stolen.
    /// Under `--rolling` each host starts in its turn, so only those that `is_next` picks.
    pub(in crate::deploy) async fn record_start(&mut self, is_next: impl Fn(&Host) -> bool) {
        self.record_drift().await;
        let is_due = |host: &Host| {
            let is_its_turn = !self.is_rolling() || is_next(host);
            is_its_turn && !matches!(host.hold, Hold::Wanted) && !self.started.contains(host)
        };
        let picked = self.leases.pick(is_due);
        let due: Vec<_> = self.leases.among(&picked).collect();
        let nodes: Vec<_> = due.iter().flat_map(|host| host.nodes()).collect();
        let is_first = self.started.is_empty();
        self.checks.read_workspace(&nodes).await;
        self.context.report(Update::Passed(&self.checks.findings));
        self.tell_what_was_left(&picked).await;

        let starts: HashMap<_, _> =
            due.iter().map(|host| (host.destination().clone(), self.start_records(host))).collect();
        for Unresolved { flake, nodes, .. } in self.unresolved.iter().filter(|_| is_first) {
            let mut events = vec![match self.context.settings.no_lock {
                true => Event::Bypassed { previous_holder: None },
                false => Event::Unguarded { cause: "the target was not resolved".to_owned() },
            }];
            events.extend(
                self.overrides_to_journal()
                    .into_iter()
                    .map(|flag| override_event(flag, None, &self.checks.findings)),
            );
            self.context.record_locally(Some(flake), &flake.identity(), &nodes.join(", "), &events);
        }
        due.iter().for_each(|host| self.started.insert(host));
        if !self.activations.have_begun() {
            // deploy-rs may build meanwhile: its next checkpoint is not handled until this is done.
            self.held_call.take().into_iter().for_each(HeldCall::let_go);
        }
        let (tell, run) = (self.context.call.tell, self.leases.run.clone());
        let is_due = |host: &Host| starts.contains_key(host.destination());
        self.leases
            .each(None, is_due, async |host| {
                let answer = host.record(starts[host.destination()].clone()).await;
                // The reply shows the lease, so a loss since the grant is noticed at no cost.
                let is_ours = host.lease.as_ref().is_some_and(|lease| lease.is_related());
                if let (Hold::Held(_), Some(run), false) = (&host.hold, &run, is_ours) {
                    host.confirm_lease(run, false).await;
                }
                // Any other deploy has already said that the host is out of reach.
                if let (Hold::Bypassed, Err(why), false) = (&host.hold, answer, host.was_reached) {
                    tell(Notice::NotJournalled { node: &host.name(), why: &why.to_string() });
                }
            })
            .await;
    }

    fn start_records(&self, host: &Host) -> Records {
        let mut events = self.override_events(host);
        let revision = host.nodes().next().and_then(|node| self.checks.revision_of(node));
        let (activation, command) = match &self.job {
            Job::Deploy { activation, .. } => (*activation, None),
            Job::Command { program } => (Default::default(), Some(program.clone())),
            Job::Reserve | Job::Rollback => Default::default(),
        };
        events.push(Event::DeployStarted(Start {
            activation,
            command,
            rolls_back_to: None,
            revision: revision.map(|revision| revision.commit.clone()),
            subject: revision
                .and_then(|revision| revision.subject.as_ref())
                .map(|it| format!("{it:.200}")),
            dirty: revision.map(|revision| revision.dirty),
            profiles: profiles(host, host.facts.as_ref()),
            state: host.facts.as_ref().map(Snapshot::of),
        }));
        let (notes, origins) = (notes::before(host, &self.checks), new_origins(host));
        Records { notes, origins, ..host.entries(&events) }
    }
}

/// The first deploy under a handed-over lease resets its origin: a rollback keeps the giver's work.
fn new_origins(host: &Host) -> Vec<(String, String)> {
    let is_first_use = host.found.as_ref().is_some_and(|lease| {
        lease.is_mine() && lease.id.was_handed_over() && lease.phase == Phase::Reserved
    });
    let facts = host.facts.iter().filter(|_| is_first_use);
    facts.flat_map(|facts| Snapshot::of(facts).targets).collect()
}

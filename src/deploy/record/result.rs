//! Recording what a deploy left on each host, and keeping its lease or putting it back.

use std::time::Duration;

use super::{notes, profiles};
use crate::deploy::activation_wait::await_rollback;
use crate::deploy::checks::Checks;
use crate::deploy::supervise::ChildEnd;
use crate::deploy::supervise::activations::Activations;
use crate::deploy::{Context, Engine, HostResult, Job, Update};
use crate::exit::Exit;
use crate::helper::Records;
use crate::journal::{Activation, Event, Finish, Snapshot};
use crate::lease::{Hold, Host, HostSet, Run, RunEnd, Stage};
use crate::model::{Facts, Phase};
use crate::ssh::Unreachable;

/// An activation may leave sshd restarting as deploy-rs exits.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(3);

impl Engine<'_> {
    /// Records what `hosts` run now, and restarts each lease's clock or puts the lease back.
    pub(in crate::deploy) async fn record_result(&mut self, hosts: &HostSet, end: &ChildEnd) {
        if !end.was_noop && self.started.is_empty() && self.has_checkpoints() {
            self.record_start(|_| true).await;
        }
        let goes_on = end.may_validate() && self.will_validate(hosts);
        for host in self.leases.among_mut(hosts) {
            host.stage = if goes_on { Stage::Validating } else { Stage::Over };
        }
        let going_back = self.leases.pick(|host| hosts.contains(host) && self.goes_back(host, end));
        let recorder = ResultRecorder {
            context: self.context,
            checks: &self.checks,
            activations: &self.activations,
            run: self.leases.current_run(),
            started: &self.started,
            going_back: &going_back,
            judged: self.to_judge(hosts, end),
            activation: match self.job {
                Job::Deploy { activation, .. } => Some(activation),
                _ => None,
            },
            end,
        };
        let is_due = |host: &Host| {
            hosts.contains(host) && (recorder.started.contains(host) || host.is_lost())
        };
        let record = async |host: &mut Host| recorder.record(host).await;
        self.leases.each(Some("recording the result"), is_due, record).await;
        self.give_back(&going_back, end).await;
    }

    fn goes_back(&self, host: &Host, end: &ChildEnd) -> bool {
        let is_wanted = self.is_rolling() || host.nodes().all(|node| node.policy.release_unchanged);
        // The child may have ended while a request for the lease was on its way.
        let is_unconfirmed = matches!(host.hold, Hold::Wanted);
        end.was_noop
            || is_unconfirmed
            || (is_wanted && end.exit() != Exit::OK && !self.activations.has_touched(host))
    }

    async fn give_back(&mut self, hosts: &HostSet, end: &ChildEnd) {
        let going: Vec<_> =
            self.leases.among(hosts).filter(|host| host.own_lease().is_some()).collect();
        if !going.is_empty() {
            self.context.report(match end.was_noop {
                true => Update::GivingBack,
                false => Update::GivingBackUnchanged(&going),
            });
        }
        self.leases.undo(|host| hosts.contains(host)).await;
    }
}

/// What the hosts of one [`Engine::record_result`] have in common.
struct ResultRecorder<'a> {
    context: &'a Context,
    checks: &'a Checks,
    activations: &'a Activations,
    run: Run,
    /// The hosts whose journals have this deploy's start.
    started: &'a HostSet,
    going_back: &'a HostSet,
    /// The hosts whose health is checked next.
    judged: HostSet,
    /// `None` for a command under `run`.
    activation: Option<Activation>,
    end: &'a ChildEnd,
}

impl ResultRecorder<'_> {
    async fn record(&self, host: &mut Host) {
        let (result, before) = (self.activations.result(host), host.facts.clone());
        let mut facts = self.read_facts(host).await;
        if facts.is_some() && result == HostResult::Failed && !host.is_lost() {
            await_rollback(host, &self.run, self.context).await;
            facts.clone_from(&host.facts);
        }
        let finish = Event::DeployFinished(Finish {
            exit: self.end.exit().code(),
            result: Some(result.name().to_owned()),
            profiles: profiles(host, facts.as_ref()),
            state: facts.as_ref().map(Snapshot::of),
        });
        let events = Vec::from_iter(self.started.contains(host).then_some(finish));
        let Some(facts) = facts else {
            return host.record_locally(host.entries_with_loss(events));
        };
        let run_end = RunEnd {
            phase: phase_after(host, result),
            interrupted: self.end.was_interrupted && result != HostResult::Unchanged,
            baseline: Some(Snapshot::of(&facts).encode()),
            stage: host.stage,
            may_undo: self.going_back.contains(host),
        };
        let notes = match self.activation {
            Some(how) => {
                notes::after_deploy(host, before.as_ref(), self.checks, how, self.activations)
            }
            None => notes::after_command(host, before.as_ref()),
        };
        let records = Records { notes, ..host.entries(&events) };
        if self.judged.contains(host) {
            host.prefetch_units();
        }
        host.finish_or_journal(&self.run, run_end, records, events).await;
    }

    /// Warns if a host that answered before does not now.
    async fn read_facts(&self, host: &mut Host) -> Option<Facts> {
        if !host.was_reached {
            return None;
        }
        let facts = host.read_facts_within(TIME_TO_COME_BACK).await;
        let warn = |why: &Unreachable| {
            self.context.report(Update::ResultNotRecorded { host, why: &why.to_string() })
        };
        facts.inspect_err(warn).ok()
    }
}

fn phase_after(host: &Host, result: HostResult) -> Phase {
    let earlier =
        host.found.as_ref().filter(|lease| lease.is_mine() && lease.heartbeat_ms.is_none());
    match result {
        HostResult::Deployed => Phase::Validating,
        HostResult::Unchanged => earlier.map_or(Phase::Reserved, |lease| lease.phase.clone()),
        _ => Phase::Failed,
    }
}

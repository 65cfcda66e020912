//! The journal's entries before and after a deploy, and the phase that the lease is left in.

use std::collections::HashMap;
use std::time::Duration;

use super::activation_wait::await_rollback;
use super::activations::Activations;
use super::checks::{Checks, overrides};
use super::engine::{Engine, Job};
use super::supervise::ChildEnd;
use super::{Context, HostResult, Update, notes};
use crate::checkpoint::HeldCall;
use crate::checks::{Findings, Override};
use crate::exit::{Exit, Stop};
use crate::fleet::Unresolved;
use crate::helper::Records;
use crate::journal::{Activation, DeployedProfile, Event, Finish, Snapshot, Start};
use crate::lease::{Hold, Host, HostSet, Run, RunEnd, Stage};
use crate::model::{Facts, Outcome, Phase};
use crate::notice::Notice;
use crate::ssh::Unreachable;

/// An activation may leave sshd restarting as deploy-rs exits.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(3);

impl Engine<'_> {
    /// The last step before the child may change the hosts that `which` picks.
    pub(super) async fn record_before_change(
        &mut self,
        which: impl Fn(&Host) -> bool,
    ) -> Result<(), Stop> {
        self.record_start().await;
        self.context.unless_stopped(self.read_units_before(which)).await?;
        self.leases.run.iter_mut().for_each(|run| run.takes_late = true);
        Ok(())
    }

    /// Journals the start on each host that lacks it, but not on one that is yet to be stolen.
    pub(super) async fn record_start(&mut self) {
        self.record_drift().await;
        let is_due =
            |host: &Host| !matches!(host.hold, Hold::Wanted) && !self.started.contains(host);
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
                self.overrides()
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

    /// Records what `hosts` run now, and restarts each lease's clock or puts the lease back.
    pub(super) async fn record_result(&mut self, hosts: &HostSet, end: &ChildEnd) {
        if !end.was_noop && self.started.is_empty() && self.has_checkpoints() {
            self.record_start().await;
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

    fn overrides(&self) -> Vec<Override> {
        let mut given = overrides(&self.context.settings);
        let is_rollback = matches!(self.job, Job::Rollback);
        given.retain(|flag| self.is_deploy() || (is_rollback && *flag == Override::AllowDowngrade));
        given
    }

    /// The entries for each rule that this call passes on `host`.
    pub(super) fn override_events(&self, host: &Host) -> Vec<Event> {
        let mut events = Vec::new();
        match &host.hold {
            Hold::Unguarded(cause) => events.push(Event::Unguarded { cause: cause.clone() }),
            Hold::Bypassed => {
                let is_blocking =
                    host.reply().is_some_and(|reply| reply.outcome == Some(Outcome::Held));
                let ignored = host.found.as_ref().filter(|lease| is_blocking && !lease.expired);
                let previous_holder = ignored.map(|lease| lease.holder.clone());
                events.push(Event::Bypassed { previous_holder });
            }
            _ => {}
        }
        events.extend(
            self.overrides()
                .into_iter()
                .map(|flag| override_event(flag, Some(host), &self.checks.findings)),
        );
        events.extend(self.pass_activation(host));
        events.extend(self.ignored_freeze(host));
        events
    }

    /// The helper has journalled `--ignore-freeze` where it granted a lease in spite of a freeze.
    fn ignored_freeze(&self, host: &Host) -> Option<Event> {
        let is_recorded = host.freeze().is_some() && host.own_lease().is_some();
        let detail = host.freeze().map(|freeze| format!("frozen by {}", freeze.holder));
        let is_due = self.context.settings.terms.ignores_freeze && !is_recorded;
        is_due.then(|| Event::Override { flag: "--ignore-freeze".to_owned(), detail })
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
            result: serde_json::json!(result).as_str().map(String::from),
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
            Some(how) => notes::after_deploy(host, before.as_ref(), self.checks, how, result),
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

/// The first deploy under a handed-over lease resets its origin: a rollback keeps the giver's work.
fn new_origins(host: &Host) -> Vec<(String, String)> {
    let is_first_use = host.found.as_ref().is_some_and(|lease| {
        lease.is_mine() && lease.id.was_handed_over() && lease.phase == Phase::Reserved
    });
    let facts = host.facts.iter().filter(|_| is_first_use);
    facts.flat_map(|facts| Snapshot::of(facts).targets).collect()
}

/// The entry for `flag`, with the refusals on `host` that it has lifted.
fn override_event(flag: Override, host: Option<&Host>, findings: &Findings) -> Event {
    let lifted = findings.refusals.iter().filter(|(node, refusal)| {
        refusal.lifted_by() == Some(flag)
            && host.is_some_and(|host| host.nodes().any(|own| own.is_same(node)))
    });
    let details: Vec<_> = lifted.map(|(_, refusal)| refusal.to_string()).collect();
    let detail = (!details.is_empty()).then(|| details.join("; "));
    Event::Override { flag: flag.flag().to_owned(), detail }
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

fn profiles(host: &Host, facts: Option<&Facts>) -> Vec<DeployedProfile> {
    let profiles = host.nodes().flat_map(|node| &node.profiles).map(|profile| {
        let path =
            facts.and_then(|facts| facts.paths.get(&profile.location)).cloned().unwrap_or_default();
        let link = facts.and_then(|facts| facts.links.get(&path));
        let target = link.map(|link| link.target.clone()).filter(|target| !target.is_empty());
        DeployedProfile { name: profile.name.clone(), path, target }
    });
    profiles.collect()
}

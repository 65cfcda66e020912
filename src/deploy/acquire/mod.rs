//! Getting every lease or none.

pub(super) mod decision;
mod source_watch;
pub(super) mod targets;

use std::time::{Duration, Instant};

use decision::{decide, is_frozen_out};

use super::{Consequence, Decision, Engine, Halt, Job, Update};
use crate::exit::Stop;
use crate::fleet::Unresolved;
use crate::lease::{Blocker, Hold, Host, HostSet};
use crate::model::Outcome;

/// Two callers can each win some hosts and give them back. After a random pause, one wins all.
const MOST_RACES: u32 = 5;

impl Engine<'_> {
    /// What [`Engine::run`] would do first, for the dry run.
    pub async fn predict(&mut self) -> Result<Decision, Stop> {
        let decision = match self.decide().await? {
            Decision::GoAhead if self.must_await_activation() => Decision::Wait,
            decision => decision,
        };
        match decision {
            Decision::Refuse => self.context.report(Update::Refused(&self.refusals())),
            Decision::Frozen => self.context.report(Update::Frozen(&self.leases)),
            _ => self.context.report(Update::Passed(&self.checks.findings)),
        }
        self.report_troubles(Consequence::None);
        if decision == Decision::GoAhead {
            self.tell_of_hosts(&self.leases.pick(|_| true)).await;
        }
        self.denial = Some(decision).filter(|it| ![Decision::GoAhead, Decision::Wait].contains(it));
        Ok(decision)
    }

    /// Takes the leases that this call still lacks, and sees that the checks hold under them.
    /// After a halt, the caller has to give back what was taken.
    pub(super) async fn acquire(&mut self) -> Result<(), Halt> {
        self.acquire_before(|_| false).await
    }

    /// As [`Engine::acquire`], where `is_next` picks the hosts that are about to be activated.
    pub(super) async fn acquire_before(
        &mut self,
        is_next: impl Fn(&Host) -> bool + Copy,
    ) -> Result<(), Halt> {
        let is_held = |host: &Host| matches!(host.hold, Hold::Held(_) | Hold::Gone(_));
        let mut reported = self.leases.pick(is_held);
        // `--force-lock` steals a host only in its turn: the build or another host may yet fail.
        let sees_turns = self.has_checkpoints() || self.is_rolling();
        let may_force = |host: &Host| !sees_turns || is_next(host);
        let (mut races, mut has_just_taken) = (0, false);
        loop {
            let decision = self.decide().await?;
            let has_lost_race = std::mem::take(&mut has_just_taken) && races < MOST_RACES;
            match decision {
                _ if self.leases.has_lost() => return Err(Halt::Lost),
                Decision::GoAhead if self.leases.untaken(may_force).is_empty() => {
                    match self.must_await_activation() {
                        true => self.await_activations().await?,
                        false => break,
                    }
                }
                Decision::GoAhead => {
                    self.leases.take(may_force).await;
                    has_just_taken = true;
                }
                Decision::Wait => {
                    self.give_way().await;
                    reported = self.leases.pick(is_held);
                    self.wait().await?;
                }
                Decision::Blocked if has_lost_race && reported.is_empty() => {
                    self.give_way().await;
                    races += 1;
                    let pause = Duration::from_millis(fastrand::u64(..=100 << races.min(3)));
                    self.context.unless_stopped(tokio::time::sleep(pause)).await?;
                    self.look_again().await?;
                }
                denial => return Err(self.deny(denial)),
            }
        }
        self.leases.leave_queue().await;
        self.require_guard(self.needs_guard());
        self.report_taken(&reported);
        self.defer_forces();
        self.tell_of_changed_sources().await;
        Ok(self.precheck_rollbacks().await?)
    }

    async fn decide(&mut self) -> Result<Decision, Stop> {
        self.context.call.signals.check().await?;
        if let Err(why) = self.settle_targets() {
            self.context.report(Update::NoTargets(why));
            return Ok(Decision::NoTargets);
        }
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        if is_frozen_out(&self.leases, self.deadline.map_or(self.context.settings.wait, left)) {
            return Ok(Decision::Frozen);
        }
        self.check().await?;
        self.check_reboots().await?;
        let settings = &self.context.settings;
        let may_wait = !settings.wait.is_zero() && !self.is_wait_over;
        let decision =
            decide(&self.leases, &self.unresolved, &self.checks.findings, settings, may_wait);
        let is_absent = self.unresolved.iter().any(|target| target.is_absent);
        Ok(match decision {
            _ if settings.requires_lock() && self.has_no_hosts() => Decision::LeaseRequired,
            // deploy-rs would run the flake's checks, and then fail with a page of Nix source.
            Decision::GoAhead if is_absent && self.has_checkpoints() => Decision::NoSuchTarget,
            decision => decision,
        })
    }

    /// A deploy may find more hosts at its checkpoints, unless its selection matches no node.
    fn has_no_hosts(&self) -> bool {
        let matches_none =
            self.is_selection_known() && self.planned.as_ref().is_some_and(Vec::is_empty);
        self.leases.hosts.is_empty() && (!self.is_deploy() || matches_none)
    }

    /// Gives back the untouched hosts' leases: holding some while waiting for others could deadlock.
    async fn give_way(&mut self) {
        let activations = &self.activations;
        self.leases.undo(|host| !activations.has_touched(host)).await;
    }

    async fn wait(&mut self) -> Result<(), Stop> {
        let context = self.context;
        let deadline = *self.deadline.get_or_insert(Instant::now() + context.settings.wait);
        self.require_guard(true);
        self.note_sources().await;
        let show = |blockers: &[&Blocker]| context.report(Update::Waiting { blockers, deadline });
        let waited = context.unless_stopped(self.leases.wait(deadline, show)).await;
        context.report(Update::WaitOver);
        waited?;
        self.is_wait_over = Instant::now() >= deadline;
        if self.leases.is_any_blocked() {
            return Ok(());
        }

        // The workspace has had time to change, and deploy-rs will read it as it is now.
        if self.evaluations.is_empty() {
            self.checks.forget_workspace();
        }
        if self.is_deploy() && self.evaluations.is_empty() {
            let fleet = context.fleet().await?;
            let nodes: Vec<_> = fleet.nodes.iter().filter(|node| !self.is_skipped(node)).collect();
            let is_same = nodes.len() == self.leases.nodes().count()
                && nodes.into_iter().all(|new| self.leases.nodes().any(|old| old == new));
            // If the flake no longer evaluates, the nodes from before the wait stay.
            if !is_same && fleet.unresolved.len() <= self.unresolved.len() {
                context.report(Update::FlakeChanged);
                self.select(fleet).await?;
            }
        }
        self.look_again().await
    }

    /// Surveys the hosts again, but for those that gave no answer:
    /// that would cost its timeout twice.
    async fn look_again(&mut self) -> Result<(), Stop> {
        let survey = self.leases.survey(self.survey_options(), |host| host.answer.is_ok());
        self.context.unless_stopped(survey).await
    }

    pub(super) fn deny(&mut self, denial: Decision) -> Halt {
        match denial {
            Decision::Refuse => self.context.report(Update::Refused(&self.refusals())),
            Decision::NoTargets | Decision::NoSuchTarget => self.report_troubles(Consequence::None),
            Decision::Frozen => self.context.report(Update::Frozen(&self.leases)),
            Decision::LeaseRequired => self.report_troubles(Consequence::LeaseRequired),
            _ => {
                self.context.report(Update::Blocked(&self.leases));
                self.report_troubles(Consequence::None);
            }
        }
        self.denial = Some(denial);
        Halt::Denied(denial)
    }

    fn report_taken(&self, known: &HostSet) {
        let (context, hosts) = (self.context, &self.leases.hosts);
        if context.settings.no_lock {
            return context.report(Update::Bypassing(&self.leases));
        }
        let is_new = |host: &&Host| !known.contains(host);
        let taken = hosts.iter().filter(|host| matches!(host.hold, Hold::Held(_))).filter(is_new);
        context.report(Update::Taken(&taken.collect::<Vec<_>>()));
        let is_unread = |target: &Unresolved| !target.did_evaluate();
        self.report_troubles(match self.job {
            Job::Reserve => Consequence::None,
            // It goes on only where a host has answered.
            Job::Rollback if hosts.iter().all(|host| host.outcome() != Outcome::CannotLock) => {
                Consequence::None
            }
            // deploy-rs will stop at such a target, so nothing goes on without a lease.
            Job::Deploy { .. } if self.unresolved.iter().any(|target| target.is_absent) => {
                Consequence::None
            }
            _ if self.has_checkpoints() && self.unresolved.iter().any(is_unread) => {
                Consequence::AwaitsEvaluation
            }
            _ => Consequence::GoesOnUnguarded,
        });
    }

    /// A host that is still wanted after all else was taken has to be forced.
    fn defer_forces(&mut self) {
        let due = self.leases.pick(|it| matches!(it.hold, Hold::Wanted) && !it.is_force_deferred);
        for host in self.leases.among_mut(&due) {
            host.is_force_deferred = true;
            if host.outcome() == Outcome::Forced {
                self.context.report(Update::WillSteal(host));
            }
        }
    }

    fn report_troubles(&self, consequence: Consequence) {
        let (unresolved, leases) = (&self.unresolved[..], &self.leases);
        self.context.report(Update::Troubles { unresolved, leases, consequence });
    }
}

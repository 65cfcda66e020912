//! Letting a call onto its hosts: the checks, the queue, and every lease or none.

mod check;
mod decision;
pub mod earlier_activation;
mod password;
mod source_watch;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::{Duration, Instant};

pub use decision::Decision;
use decision::Situation;
use source_watch::SourceWatch;
use tracing::debug;

use super::end::Halt;
use super::head_start::{self, Work};
use super::hosts::Hosts;
use super::targets::Targets;
use super::{Job, messages, reboots, record, trials, unchanged};
use crate::checks::{self, Finding, verification};
use crate::context::Context;
use crate::exit::Stop;
use crate::fleet::Node;
use crate::lease::{Blocker, Hold, Host, HostId, HostSet};
use crate::model::{LeaseId, Outcome};
use crate::rollback::on_fail;
use crate::ui;

/// Two callers can each win some hosts and give them back. After a random pause, one wins all.
const MOST_RACES: u32 = 5;

/// How far the call has come when it asks to go on.
#[derive(Debug)]
pub enum Moment {
    /// The child has not started.
    Planned,
    /// All targets are evaluated, by deploy-rs or ahead of it, and nothing is on a host yet.
    Evaluated,
    /// These hosts are about to be changed.
    Turn(HostSet),
}

pub struct Admission<'a> {
    context: &'a Context,
    job: &'a Job<'a>,
    /// When `--lock-wait` runs out, counted from the first wait.
    deadline: Option<Instant>,
    /// What `--no-lock` has passed: the lease on each host, and whether that was frozen.
    bypassed: HashSet<(HostId, Option<LeaseId>, bool)>,
    sources: Option<SourceWatch>,
}

impl<'a> Admission<'a> {
    pub fn new(context: &'a Context, job: &'a Job<'a>) -> Self {
        Self { context, job, deadline: None, bypassed: HashSet::new(), sources: None }
    }

    /// What [`Admission::admit`] would do first.
    pub async fn predict(
        &self,
        hosts: &mut Hosts,
        targets: &mut Targets<'_>,
    ) -> Result<Decision, Stop> {
        let mut decision = self.decide(hosts, targets, &Moment::Planned).await?;
        if decision == Decision::GoAhead
            && earlier_activation::blocks(self.context, self.job, hosts)
        {
            decision = Decision::Wait;
        }
        messages::predicted(self.context, hosts, decision);
        if decision == Decision::GoAhead {
            record::tell_of_hosts(self.job, hosts, &hosts.all()).await;
        }
        Ok(decision)
    }

    /// Takes the leases that the call still lacks, and sees that the checks hold under them.
    /// After a halt, the caller has to give back what was taken.
    pub async fn admit(
        &mut self,
        hosts: &mut Hosts,
        targets: &mut Targets<'_>,
        moment: &Moment,
    ) -> Result<(), Halt> {
        let (context, job) = (self.context, self.job);
        let is_held = |host: &Host| host.hold.is_taken();
        // `--force-lock` steals a host only in its turn: the build or another host may yet fail.
        let may_force = |host: &Host| {
            !job.takes_turns() || matches!(moment, Moment::Turn(turn) if turn.contains(host))
        };
        let mut reported = hosts.leases.pick(is_held);
        let (mut races, mut has_just_taken) = (0, false);
        loop {
            let decision = self.decide(hosts, targets, moment).await?;
            debug!(?moment, ?decision, "admitting");
            let has_lost_race = std::mem::take(&mut has_just_taken) && races < MOST_RACES;
            match decision {
                _ if hosts.leases.has_lost() => return Err(Halt::Lost),
                Decision::GoAhead if !hosts.leases.untaken(may_force).is_empty() => {
                    hosts.leases.take(may_force).await;
                    has_just_taken = true;
                }
                Decision::GoAhead if earlier_activation::blocks(context, job, hosts) => {
                    earlier_activation::wait(context, job, hosts).await?;
                }
                Decision::GoAhead => break,
                Decision::Wait => {
                    give_way(hosts).await;
                    reported = hosts.leases.pick(is_held);
                    if matches!(moment, Moment::Planned) {
                        self.watch_sources(hosts).await;
                    }
                    self.wait(hosts, targets, moment).await?;
                }
                Decision::Blocked if has_lost_race && reported.is_empty() => {
                    give_way(hosts).await;
                    races += 1;
                    let pause = Duration::from_millis(fastrand::u64(..=100 << races.min(3)));
                    hosts.leases.wait_for(tokio::time::sleep(pause)).await?;
                    self.look_again(hosts).await?;
                }
                denial => return Err(Halt::deny(context, hosts, denial)),
            }
        }
        hosts.leases.leave_queue().await;
        if context.settings.no_lock {
            reported = self.bypassed_before(hosts);
        }
        messages::taken(context, job, hosts, &reported);
        defer_forces(hosts);
        password::supply(context, job, hosts, moment).await?;
        Ok(self.note_way_back(hosts, moment).await?)
    }

    /// Waits under the leases for what is left of the head start. Its evaluation is admitted as soon
    /// as it is there, so a refusal waits for no build, and deploy-rs is not even started.
    pub async fn catch_up(
        &mut self,
        hosts: &mut Hosts,
        targets: &mut Targets<'_>,
    ) -> Result<(), Halt> {
        if targets.catch_up(hosts, Work::Evaluation).await?.is_some() {
            self.refuse_unverifiable(hosts).await?;
            return Err(Halt::NotBuilt(head_start::FAILED));
        }
        if targets.head_start.is_some() {
            targets.select_ahead(hosts).await?;
            self.admit(hosts, targets, &Moment::Evaluated).await?;
        }
        match targets.catch_up(hosts, Work::Build).await? {
            Some(_) => Err(Halt::NotBuilt(head_start::FAILED)),
            None if self.job.is_deploy() => self.refuse_edits(hosts, targets).await,
            None => Ok(()),
        }
    }

    /// Notes the files as they are now, unless that has been done.
    pub async fn watch_sources(&mut self, hosts: &mut Hosts) {
        if self.sources.is_none() && matches!(self.job, Job::Deploy(_) | Job::Run { .. }) {
            self.sources = Some(SourceWatch::begin(self.job, &mut hosts.leases).await);
        }
    }

    /// For a child that is yet to read the files.
    pub async fn refuse_edits(&self, hosts: &mut Hosts, targets: &Targets<'_>) -> Result<(), Halt> {
        let Some(sources) = self.sources.as_ref().filter(|_| targets.head_start.is_none()) else {
            return Ok(());
        };
        let findings = sources.findings(self.job, &mut hosts.leases).await;
        let overrides = checks::overrides(&self.context.settings);
        if findings.iter().any(|finding| finding.stops(&overrides)) {
            hosts.other_refusals.extend(findings);
            return Err(Halt::deny(self.context, hosts, Decision::Refuse));
        }
        checks::tell_passed(&Vec::from_iter(&findings));
        hosts.update(&hosts.all(), |host, progress| {
            let is_own = |it: &&Finding| host.nodes().any(|node| node.flake == it.node.flake);
            progress.passed_edits = findings.iter().filter(is_own).cloned().collect();
        });
        Ok(())
    }

    /// After deploy-rs's evaluation has failed, refuses the nodes that need a verification.
    pub async fn refuse_unverifiable(&self, hosts: &mut Hosts) -> Result<(), Halt> {
        let nodes: Vec<Node> = hosts.leases.nodes().cloned().collect();
        hosts.other_refusals =
            hosts.leases.wait_for(verification::lacking(&Vec::from_iter(&nodes))).await?;
        if hosts.refusals(self.context).is_empty() {
            Ok(())
        } else {
            Err(Halt::deny(self.context, hosts, Decision::Refuse))
        }
    }

    async fn decide(
        &self,
        hosts: &mut Hosts,
        targets: &mut Targets<'_>,
        moment: &Moment,
    ) -> Result<Decision, Stop> {
        let (context, job, is_planned) =
            (self.context, self.job, matches!(moment, Moment::Planned));
        context.call.signals.check().await?;
        if is_planned && let Err(why) = targets.settle(hosts) {
            why.tell();
            return Ok(why.decision());
        }
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let wait = self.deadline.map_or(context.settings.wait, left);
        reboots::want_as_asked(context, job, hosts);
        trials::forget_outdated(hosts);
        let is_frozen = is_frozen_out(hosts, wait);
        if context.settings.plans {
            // It has the evaluation, and shows what would still refuse once the host is free.
            check::bring_up_to_date(context, hosts, targets, &Moment::Evaluated).await?;
        } else if !is_frozen {
            check::bring_up_to_date(context, hosts, targets, moment).await?;
        }
        if is_frozen {
            return Ok(Decision::Frozen);
        }
        if job.is_deploy() {
            password::refuse_where_lacking(hosts);
        }
        // A deploy may find more hosts at its checkpoints, unless its selection matches no node.
        let finds_no_more = !job.is_deploy() || (is_planned && targets.matches_no_node());
        let situation = Situation {
            requires_missing_hosts: context.settings.requires_lock()
                && hosts.leases.hosts.is_empty()
                && finds_no_more,
            is_refused: !hosts.refusals(context).is_empty(),
            is_blocked: hosts.leases.is_any_blocked(),
            may_wait: !wait.is_zero(),
            lacks_required_lease: check::lacks_required_lease(context, hosts),
            // deploy-rs would run the flake's checks, and then fail with a page of Nix source.
            lacks_target: job.is_watched()
                && hosts.unresolved.iter().any(|target| target.is_absent),
        };
        Ok(situation.decide())
    }

    /// Queues, and goes on with the head start meanwhile. A turn that comes before that is done is
    /// taken all the same, so the order holds.
    async fn wait(
        &mut self,
        hosts: &mut Hosts,
        targets: &mut Targets<'_>,
        moment: &Moment,
    ) -> Result<(), Halt> {
        let deadline = *self.deadline.get_or_insert(Instant::now() + self.context.settings.wait);
        let nodes = hosts.leases.nodes().cloned().collect();
        let head_start = targets.head_start.as_mut().filter(|_| matches!(moment, Moment::Planned));
        // Whoever reads that the call is waiting may start to edit.
        let (is_read, untold) = (Cell::new(head_start.is_none()), RefCell::new(Vec::new()));
        let show = |blockers: &[&Blocker]| {
            if is_read.get() {
                ui::banner::waiting(blockers, deadline);
            } else {
                untold.replace(blockers.iter().copied().cloned().collect());
            }
        };
        let on_read = || {
            is_read.set(true);
            show(&Vec::from_iter(&untold.take()));
        };
        let work = async {
            match head_start {
                Some(head_start) => head_start.work_in_queue(nodes, on_read).await,
                None => std::future::pending().await,
            }
        };
        let first = async {
            tokio::select! {
                biased;
                Err(setback) = work => Some(setback),
                () = hosts.leases.wait(deadline, show) => None,
            }
        };
        let setback = self.context.unless_stopped(first).await;
        ui::clear_status();
        if setback?.and_then(|setback| targets.give_up_head_start(setback)).is_some() {
            return Err(Halt::NotBuilt(head_start::FAILED));
        }
        if hosts.leases.is_any_blocked() {
            return Ok(());
        }
        let Moment::Planned = moment else { return Ok(self.look_again(hosts).await?) };
        unchanged::bring_back(hosts);
        targets.read_again(hosts).await?;
        self.look_again(hosts).await?;
        self.refuse_edits(hosts, targets).await?;
        unchanged::set_aside(hosts, targets).await
    }

    /// Surveys the hosts again, but for those that gave no answer, which would cost its timeout
    /// twice, and those that this call has changed.
    async fn look_again(&self, hosts: &mut Hosts) -> Result<(), Stop> {
        let due = hosts.pick(|host, progress| host.answer.is_ok() && !progress.is_touched());
        self.context
            .unless_stopped(hosts.leases.survey(hosts.survey, |host| due.contains(host)))
            .await
    }

    /// Notes what the untouched hosts have, and says where `--rollback-on-fail` could not restore it.
    async fn note_way_back(&self, hosts: &mut Hosts, moment: &Moment) -> Result<(), Stop> {
        // The flake's `rollbackOnFail` also reaches the calls that validate nothing.
        if matches!(self.job, Job::Reserve | Job::Rollback) {
            return Ok(());
        }
        let untouched = hosts.pick(|host, progress| host.facts.is_some() && !progress.is_touched());
        hosts.update(&untouched, |host, progress| progress.before.facts.clone_from(&host.facts));
        // The evaluation will show what is about to be deployed.
        if self.job.is_watched() && matches!(moment, Moment::Planned) {
            return Ok(());
        }
        let due = hosts.pick(|host, it| {
            on_fail::is_wanted(host) && !it.is_touched() && !it.rollback.is_foreseen
        });
        let foresee = hosts.each(None, &due, async |host, progress| {
            on_fail::foresee(self.context, host).await;
            progress.rollback.is_foreseen = true;
        });
        self.context.unless_stopped(foresee).await.map(drop)
    }

    /// The hosts on which `--no-lock` finds only what it has passed at an earlier moment.
    fn bypassed_before(&mut self, hosts: &Hosts) -> HostSet {
        let is_known = |host: &&Host| {
            let lease = host.found.as_ref().map(|lease| lease.id.clone());
            !self.bypassed.insert((host.id, lease, host.freeze().is_some()))
        };
        hosts.leases.hosts.iter().filter(is_known).collect()
    }
}

/// Whether a freeze stops a call that may still wait for `wait`. With no lease, it cannot queue.
fn is_frozen_out(hosts: &Hosts, wait: Duration) -> bool {
    hosts.leases.hosts.iter().any(|host| {
        let cannot_wait = wait.is_zero() || !hosts.leases.is_blocked(host);
        host.barring_freeze().is_some_and(|freeze| cannot_wait || freeze.outlasts(wait))
    })
}

/// Gives back the untouched hosts' leases: holding some while waiting for others could deadlock.
async fn give_way(hosts: &mut Hosts) {
    let untouched = hosts.pick(|_, progress| !progress.is_touched());
    hosts.leases.undo(|host| untouched.contains(host)).await;
}

/// A host that is still wanted after all else was taken has to be forced.
fn defer_forces(hosts: &mut Hosts) {
    let is_due = |host: &&mut Host| matches!(host.hold, Hold::Wanted) && !host.is_force_deferred;
    for host in hosts.leases.hosts.iter_mut().filter(is_due) {
        host.is_force_deferred = true;
        if host.outcome() == Outcome::Forced {
            ui::leases::mention(host, "it is stolen once there is something to activate");
        }
    }
}

//! `--rolling`: each host is activated and validated before the next is touched.
//!
//! deploy-rs builds and copies everything before its first activation, and starts no timer until
//! ssh runs. So one deploy-rs serves all hosts, and waits at the next host's checkpoint.

mod ending;
mod separate_runs;
mod summary;

pub use summary::{Checked, RolledHost};

use super::supervise::ChildEnd;
use super::validate::health::soak_of;
use super::validate::verdicts::Verdicts;
use super::{Engine, Halt, HostResult, MakeCommand, Update};
use crate::checkpoint::{ActivateCall, ActivateStep, Checkpoint};
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::{ExplicitTarget, Node};
use crate::journal::{Note, Validation};
use crate::lease::{Host, HostSet, Pass, Stage};
use crate::model::{Facts, SYSTEM_PROFILE};

#[derive(Default)]
pub(super) struct Rolling {
    /// What deploy-rs is to deploy, in order.
    pub targets: Vec<ExplicitTarget>,
    /// The hosts that are being activated: one, unless a node spans several.
    batch: Option<HostSet>,
    /// Of each batch that got as far as its validation.
    verdicts: Vec<Verdicts>,
    /// The hosts that already ran what they were given, and had passed with it.
    passed_before: HostSet,
}

impl Rolling {
    pub fn has_passed_before(&self, host: &Host) -> bool {
        self.passed_before.contains(host)
    }
}

impl Engine<'_> {
    /// Runs deploy-rs to the last host or the first failure, and ends the run on every host.
    pub(super) async fn roll(&mut self, command: MakeCommand<'_>) -> Ending {
        let mut end = match self.prepare().await {
            Ok(()) if self.has_checkpoints() => self.run_child(command(self.launch())).await,
            Ok(()) => self.roll_in_separate_runs(command).await,
            Err(halt) => self.never_started(halt),
        };
        self.leases.leave_queue().await;
        if end.may_validate()
            && let Err(halt) = self.end_batch().await
        {
            end = ChildEnd::halted(halt);
        }
        let has_failed_to_activate = self.rolling.batch.is_some() && end.is_childs_failure();
        let rest = self.leases.pick(|host| host.stage == Stage::Running);
        if self.leases.among(&rest).next().is_some() {
            self.after_activation(&rest, &end).await;
        }
        let rollback_exit =
            self.end_batches(has_failed_to_activate || end.has_failed_validation()).await;
        let exit = if has_failed_to_activate { Exit::CHECK_FAILED } else { end.into_ending()? };
        Ok(Exit::worst([exit, rollback_exit]))
    }

    /// Whether deploy-rs is done with one host, and waits to begin the next.
    pub(super) fn ends_batch(&self, checkpoint: &Checkpoint) -> bool {
        let Checkpoint::Activating(call) = checkpoint else { return false };
        matches!(call.step, ActivateStep::Activate | ActivateStep::Wait)
            && self.is_outside_batch(call)
    }

    /// Whether deploy-rs, after a failure, is about to roll back a host that has passed.
    pub(super) fn revokes_passed_host(&self, call: &ActivateCall) -> bool {
        call.step == ActivateStep::Revoke && self.is_outside_batch(call)
    }

    /// Does nothing if a batch is under way, as for a host's second profile.
    pub(super) fn begin_batch(&mut self, which: impl Fn(&Host) -> bool) {
        if !self.is_rolling() || self.rolling.batch.is_some() {
            return;
        }
        let hosts = self.leases.pick(which);
        let done = self.leases.hosts.iter().filter(|host| self.activations.has_touched(host));
        let done = done.filter(|host| !hosts.contains(host)).count();
        let of = self.leases.hosts.len();
        let due = self.leases.among_mut(&hosts);
        for (number, host) in (done + 1..).zip(due) {
            self.context.report(Update::RollingTo { host, number, of });
            // deploy-rs may come back to a host, if a node's profiles are on several.
            if std::mem::replace(&mut host.stage, Stage::Running) != Stage::Running {
                self.started.remove(host);
            }
        }
        self.rolling.batch = Some(hosts);
    }

    /// Validates the hosts that deploy-rs has just activated. Fails unless the next may follow.
    pub(super) async fn end_batch(&mut self) -> Result<(), Halt> {
        let Some(hosts) = self.rolling.batch.take() else { return Ok(()) };
        self.activations.end(HostResult::Deployed, true);
        let mut before = Vec::new();
        for host in self.leases.among_mut(&hosts) {
            host.pass = Pass::Nothing;
            before.push(host.facts.clone());
        }
        self.record_result(&hosts, &ChildEnd::success()).await;
        if self.leases.has_lost() {
            return Err(Halt::Lost);
        }
        for (host, before) in self.leases.among(&hosts).zip(before) {
            if before.is_some_and(|before| is_as_it_passed(host, &before, self.reboots())) {
                self.context.report(Update::PassedBefore(host));
                self.rolling.passed_before.insert(host);
            }
        }
        let verdicts = self.validate(&hosts).await;
        // Its heartbeats go on, so that its lease outlasts the other batches.
        self.record_validation(&verdicts, |_| true).await;
        let exit = verdicts.exit;
        self.rolling.verdicts.push(verdicts);
        match exit {
            _ if self.leases.has_lost() => Err(Halt::Lost),
            Exit::OK => Ok(()),
            Exit::Signal(signal) => Err(Stop::Interrupted(signal).into()),
            exit => Err(Halt::NotValidated(exit)),
        }
    }

    /// Whether `host` passed its last validation, if it had one to the end.
    fn verdict_on(&self, host: &Host) -> Option<bool> {
        self.rolling.verdicts.iter().rfind(|batch| batch.hosts.contains(host))?.on(host)
    }

    fn in_rolling_order(&self) -> Vec<&Host> {
        let mut hosts: Vec<_> = self.leases.hosts.iter().collect();
        hosts
            .sort_by_cached_key(|host| self.rolling.targets.iter().position(|it| is_for(it, host)));
        hosts
    }

    fn is_outside_batch(&self, call: &ActivateCall) -> bool {
        let is_there = |host: &Host| host.is_at(&call.destination);
        self.rolling.batch.as_ref().is_some_and(|batch| !self.leases.among(batch).any(is_there))
    }
}

/// Brings the targets of each host together, at the place of its first.
pub(super) fn group_by_host(targets: &mut [ExplicitTarget], hosts: &[Host]) {
    let host_of = |target: &ExplicitTarget| hosts.iter().position(|host| is_for(target, host));
    let in_order: Vec<_> = targets.iter().map(|target| (target.clone(), host_of(target))).collect();
    targets.sort_by_cached_key(|target| {
        let host = host_of(target);
        in_order.iter().position(|(other, its)| other == target || (host.is_some() && *its == host))
    });
}

fn is_for(target: &ExplicitTarget, host: &Host) -> bool {
    host.nodes().any(|node| target.selects(node))
}

/// Whether the activation changed none of `host`'s profiles, and each was running and had passed a
/// soak as long as this one. With `needs_boot`, a system that a live switch started is not enough.
fn is_as_it_passed(host: &Host, before: &Facts, needs_boot: bool) -> bool {
    let has_passed = |location: &String| {
        let path = before.paths.get(location)?;
        let (old, new) = (before.links.get(path)?, host.facts.as_ref()?.links.get(path)?);
        let deployed = Note::entry_of(old)?;
        let was_running = path != SYSTEM_PROFILE
            || (before.running_system() == Some(&old.system) && (deployed.is_boot || !needs_boot));
        let has_passed =
            deployed.validation == Some(Validation::Passed) && deployed.soak >= Some(soak_of(host));
        Some(has_passed && was_running && old.target == new.target)
    };
    let mut profiles = host.nodes().flat_map(Node::with_profiles).peekable();
    profiles.peek().is_some() && profiles.all(|(_, it)| has_passed(&it.location) == Some(true))
}

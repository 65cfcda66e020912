//! One call that takes leases, from its plan to its end.

use std::collections::HashSet;
use std::process::Command;
use std::time::{Duration, Instant};

use super::activations::Activations;
use super::checks::Checks;
use super::reboot::Reboots;
use super::rollback::Rollbacks;
use super::rolling::Rolling;
use super::{Context, Decision, HostResult, Update};
use crate::checkpoint::{Checkpoints, HeldCall};
use crate::checks::Refusal;
use crate::child::DeployRsVersion;
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::{
    Destination, Evaluations, Fleet, Node, Selection, SharedEvaluations, Unresolved,
};
use crate::helper::Intent;
use crate::journal::{Activation, Change};
use crate::lease::{Host, HostSet, Leases, Run, RunLock, Stage, Survey};
use crate::model::Outcome;
use crate::source::Content;

/// How long a call that may wait gives a silent host: another's activation may be restarting sshd.
const RESTART_TIME: Duration = Duration::from_secs(7);

pub enum Job {
    /// `acquire`.
    Reserve,
    /// `rollback`.
    Rollback,
    /// `run`.
    Command { program: String },
    Deploy {
        activation: Activation,
        version: DeployRsVersion,
        /// Otherwise each host is known only when deploy-rs is about to activate it.
        is_selection_known: bool,
    },
}

/// What deploy-rs is started for, with the targets that replace the user's.
#[derive(Clone, Copy)]
pub enum Launch<'a> {
    AsTyped,
    Targets(&'a [String]),
    /// Only to build and copy.
    DryActivation(&'a [String]),
    /// Some of those, with the flake's checks already done.
    Part(&'a [String]),
}

pub type MakeCommand<'a> = &'a dyn Fn(Launch) -> Result<Command, Stop>;

/// Why the guard ends a call before its time.
pub(super) enum Halt {
    Denied(Decision),
    Lost,
    /// deploy-rs was about to roll a host back after mere dry activations.
    DryRevocation,
    /// A host of a rolling deploy did not pass.
    NotValidated(Exit),
    Stopped(Stop),
}

pub struct Engine<'a> {
    pub leases: Leases,
    pub unresolved: Vec<Unresolved>,
    /// Set where the call was not allowed to go ahead.
    pub denial: Option<Decision>,
    pub(super) context: &'a Context,
    pub(super) job: Job,
    /// The selected nodes, until the child starts and so no more of them can be left out.
    pub(super) planned: Option<Vec<Node>>,
    /// The selection as deploy-rs is given it.
    pub(super) selection: Selection,
    pub(super) shared: SharedEvaluations,
    pub(super) checks: Checks,
    pub(super) evaluations: Evaluations,
    pub(super) activations: Activations,
    pub(super) rolling: Rolling,
    pub(super) rollbacks: Rollbacks,
    pub(super) reboots: Reboots,
    /// `None` where there is no deploy-rs to stop at them, and once it has ended.
    pub(super) checkpoints: Option<Checkpoints>,
    /// The call of `nix` or `ssh` that waits at a checkpoint.
    pub(super) held_call: Option<HeldCall>,
    /// The hosts whose journals have this deploy's start.
    pub(super) started: HostSet,
    /// The changes outside the guard that have been journalled.
    pub(super) drifts: HashSet<(Destination, Change)>,
    /// When `--lock-wait` runs out, counted from the first wait.
    pub(super) deadline: Option<Instant>,
    pub(super) is_wait_over: bool,
    /// The sources as they were when the wait began.
    pub(super) sources: Option<Vec<Content>>,
}

impl<'a> Engine<'a> {
    /// Finds the hosts, and looks at them.
    pub async fn plan(context: &'a Context, job: Job) -> Result<Self, Stop> {
        Self::plan_for(context, job, context.fleet().await?).await
    }

    /// Looks at the hosts of `fleet`.
    pub async fn plan_for(context: &'a Context, job: Job, fleet: Fleet) -> Result<Self, Stop> {
        let mut engine = Self {
            leases: Leases::new(context.call.clone(), context.settings.no_lock),
            unresolved: Vec::new(),
            denial: None,
            planned: Some(Vec::new()),
            selection: context.selection.clone(),
            shared: SharedEvaluations::default(),
            checks: Checks::default(),
            evaluations: Evaluations::default(),
            activations: Activations::default(),
            rollbacks: Rollbacks::default(),
            reboots: Reboots::default(),
            rolling: Rolling::default(),
            checkpoints: None,
            held_call: None,
            started: HostSet::default(),
            drifts: HashSet::new(),
            deadline: None,
            is_wait_over: false,
            sources: None,
            context,
            job,
        };
        engine.select(fleet).await?;
        context.tell_losses(&mut engine.leases, !context.settings.dry_run).await?;
        Ok(engine)
    }

    /// `acquire`: takes every lease, or none.
    pub async fn reserve(&mut self) -> Result<(), Stop> {
        let call = &self.context.call;
        // If it is killed in the queue, the next call on this machine knows that at once.
        let may_wait = !self.context.settings.wait.is_zero();
        let _live = may_wait.then(|| call.check_stored(RunLock::take(&call.id)));
        match self.acquire().await {
            Ok(()) => {
                self.tell_of_hosts(&self.leases.pick(|host| host.own_lease().is_some())).await;
                Ok(())
            }
            Err(halt) => self.abandon(halt).await.map(drop),
        }
    }

    /// Runs `command` under the leases, records how it ended, and validates.
    pub async fn run(&mut self, command: MakeCommand<'_>) -> Ending {
        let call = &self.context.call;
        let _live = call.check_stored(RunLock::take(&call.id));
        self.leases.run = Some(Run::new(self.leases.hosts.len()));
        if let Err(halt) = self.acquire().await {
            return self.abandon(halt).await;
        }
        let ending = match self.is_rolling() {
            true => Box::pin(self.roll(command)).await,
            false => Box::pin(self.run_at_once(command)).await,
        };
        self.leases.run = None;
        self.offer_rollback();
        self.report_kept();
        if self.is_rolling() {
            self.report_rolled()
        }
        self.report_left_out();
        if self.leases.has_lost() { Ok(Exit::HELD) } else { ending }
    }

    async fn run_at_once(&mut self, command: MakeCommand<'_>) -> Ending {
        let end = match self.prepare().await {
            Ok(()) => self.run_child(command(self.launch())).await,
            Err(halt) => self.never_started(halt),
        };
        self.leases.leave_queue().await;
        let rest = self.leases.pick(|host| host.stage == Stage::Running);
        match self.after_activation(&rest, &end).await {
            // A signal that came after the child had ended may have cut the release short.
            Some(Exit::OK) => self.context.call.signals.check().await.map(|()| Exit::OK),
            Some(exit) => Ok(exit),
            None => end.into_ending(),
        }
    }

    /// The outcome of asking for the lease. A denied call skips the hosts that it could have had.
    pub fn outcome(&self, host: &Host) -> Outcome {
        match self.leases.outcome(host) {
            outcome if !outcome.is_grant() => outcome,
            _ if self.denial.is_some() => Outcome::Skipped,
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
        self.activations.result_if_unseen()
    }

    /// The refusals that no override has lifted.
    pub fn refusals(&self) -> Vec<&(Node, Refusal)> {
        self.checks.findings.not_overridden(&super::checks::overrides(&self.context.settings))
    }

    /// Whether deploy-rs is sure to stop at the checkpoints, so that checks and thefts can wait.
    pub(super) fn has_checkpoints(&self) -> bool {
        matches!(
            self.job,
            Job::Deploy { version: DeployRsVersion::Current | DeployRsVersion::Older, .. }
        )
    }

    /// Whether the hosts go on running their old systems after this deploy.
    pub(super) fn awaits_reboot(&self) -> bool {
        matches!(self.job, Job::Deploy { activation: Activation::Boot, .. }) && !self.reboots()
    }

    pub(super) fn is_deploy(&self) -> bool {
        matches!(self.job, Job::Deploy { .. })
    }

    pub(super) fn is_rolling(&self) -> bool {
        self.is_deploy() && self.context.settings.rolling
    }

    /// Makes `fleet` the nodes of this call.
    pub(super) async fn select(
        &mut self,
        Fleet { mut nodes, unresolved }: Fleet,
    ) -> Result<(), Stop> {
        if let Some(planned) = &mut self.planned {
            planned.clone_from(&nodes);
        }
        nodes.retain(|node| !self.is_skipped(node));
        if self.is_deploy() && unresolved.iter().any(|target| target.is_absent) {
            // deploy-rs will stop at that, before it touches any of the others.
            nodes.clear();
        }
        if self.has_checkpoints()
            && !self.activations.have_begun()
            && !self.context.settings.dry_run
        {
            nodes.retain(|node| !node.destination.needs_unbuilt_path());
        }
        self.unresolved = unresolved;
        let retry_for = self.context.settings.wait.min(RESTART_TIME);
        let survey = Survey { retry_for, ..self.survey() };
        let nodes = self.context.with_holders(nodes);
        self.context.unless_stopped(self.leases.select(nodes, survey)).await
    }

    pub(super) fn survey(&self) -> Survey {
        let settings = &self.context.settings;
        let is_read_only = settings.dry_run || settings.no_lock;
        Survey { intent: Some(Intent::Take), is_read_only, with_facts: true, ..Survey::default() }
    }

    /// Ends a call that has started nothing.
    pub(super) async fn abandon(&mut self, halt: Halt) -> Ending {
        self.leases.run = None;
        self.leases.undo(|_| true).await;
        self.leases.leave_queue().await;
        halt.into_ending()
    }

    fn has_stolen(&self, host: &Host) -> bool {
        let reply = host.reply().and_then(|reply| reply.lease.as_ref());
        reply.is_some_and(|lease| lease.is_related())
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
}

impl Halt {
    pub(super) fn exit(&self) -> Exit {
        match self {
            Self::Denied(decision) => decision.exit(),
            Self::Lost => Exit::HELD,
            Self::DryRevocation => Exit::Status(1),
            Self::NotValidated(exit) => *exit,
            Self::Stopped(stop) => stop.exit(),
        }
    }

    pub(super) fn into_ending(self) -> Ending {
        if let Self::Stopped(stop) = self { Err(stop) } else { Ok(self.exit()) }
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

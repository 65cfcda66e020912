//! One call that takes leases, from its plan to its end.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::checks::Checks;
use super::reboot::Reboots;
use super::rollback::Rollbacks;
use super::rolling::Rolling;
use super::supervise::activations::Activations;
use super::{Context, Decision, Halt, Job, MakeCommand};
use crate::checkpoint::{Checkpoints, HeldCall};
use crate::child::DeployRsVersion;
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::{
    Destination, Evaluations, Fleet, Node, Selection, SharedEvaluations, Unresolved,
};
use crate::helper::Intent;
use crate::journal::{Activation, Change};
use crate::lease::{HostSet, Leases, Run, RunLock, Stage, Survey};
use crate::source::Content;

/// How long a call that may wait gives a silent host: another's activation may be restarting sshd.
const RESTART_TIME: Duration = Duration::from_secs(7);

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
        // A rollback that is blocked has to know of the loss again at its next try.
        let forgets = !context.settings.dry_run && !matches!(engine.job, Job::Rollback);
        context.tell_losses(&mut engine.leases, forgets).await?;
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
        self.leases.end_run();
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

    pub(super) fn is_selection_known(&self) -> bool {
        matches!(self.job, Job::Deploy { is_selection_known: true, .. })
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
        let survey = Survey { retry_for, ..self.survey_options() };
        let nodes = self.context.with_holders(nodes);
        self.context.unless_stopped(self.leases.select(nodes, survey)).await
    }

    pub(super) fn survey_options(&self) -> Survey {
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
}

//! An admitted call: runs the child, and admits it again at each checkpoint.

use tracing::debug;

use super::admit::{Admission, Moment};
use super::child::{self, ActivateCalls, Child};
use super::end::{End, Halt};
use super::hosts::Hosts;
use super::progress::Step;
use super::report::Report;
use super::targets::Targets;
use super::{
    HeadStart, Job, Launch, changes, conclude, messages, moves, passes, preview, record, roll_back,
    rolling, validate,
};
use crate::checkpoint::{ActivateCall, ActivateStep, Checkpoint, Checkpoints, Instruction};
use crate::context::Context;
use crate::exit::Exit;
use crate::lease::{HostSet, Pass};

/// A call that has been let onto its hosts.
pub struct Deploy<'a> {
    context: &'a Context,
    job: &'a Job<'a>,
    hosts: Hosts,
    targets: Targets<'a>,
    admission: Admission<'a>,
    calls: ActivateCalls,
    /// Under `--rolling`, the hosts that are being activated.
    batch: Option<HostSet>,
}

impl<'a> Deploy<'a> {
    pub fn new(
        context: &'a Context,
        hosts: Hosts,
        targets: Targets<'a>,
        admission: Admission<'a>,
    ) -> Self {
        let (job, calls) = (targets.job, ActivateCalls::default());
        Self { context, job, hosts, targets, admission, calls, batch: None }
    }

    pub async fn run(mut self, checkpoints: Option<Checkpoints>) -> Report {
        let (context, job) = (self.context, self.job);
        let end = match job {
            Job::Reserve => record::tell_of_reserved(job, &mut self.hosts).await,
            Job::Rollback => roll_back::run(context, job, &mut self.hosts).await,
            Job::Run { .. } | Job::Deploy(_) => {
                messages::starting(context, job, &self.hosts);
                let end = match checkpoints {
                    None if job.is_rolling() => self.run_once_for_each_batch().await,
                    checkpoints => self.run_once(checkpoints).await,
                };
                debug!(exit = end.exit().code(), "concluding");
                self.hosts.leases.leave_queue().await;
                let (hosts, targets) = (&mut self.hosts, &mut self.targets);
                let end = if job.is_rolling() {
                    conclude::rolling(context, hosts, targets, self.batch.take(), end).await
                } else {
                    conclude::all(context, hosts, targets, end).await
                };
                roll_back::find_offers(context, job, &mut self.hosts).await;
                end
            }
        };
        moves::ends::tell(&self.hosts);
        self.hosts.leases.end_run();
        Report::ended(self.hosts, context, &self.targets, end)
    }

    /// Runs deploy-rs or the user's command. One that may pass no checkpoint gets all hosts at once.
    async fn run_once(&mut self, checkpoints: Option<Checkpoints>) -> End {
        if !self.job.is_watched() {
            let all = self.hosts.all();
            passes::set(&mut self.hosts, &all, Pass::Anything);
            if let Err(halt) = self.open_for_change(&all).await {
                return End::before_start(halt, &mut self.hosts);
            }
        }
        let catch_up = self.admission.catch_up(&mut self.hosts, &mut self.targets);
        if let Err(halt) = Box::pin(catch_up).await {
            return End::before_start(halt, &mut self.hosts);
        }
        let mut end = self.supervise(self.targets.launch(), checkpoints).await;
        if let Some(outcome) = end.unseen_outcome(self.job, self.calls.have_begun()) {
            self.hosts.assume_everywhere(outcome);
            end.unseen = Some(outcome);
            let all = self.hosts.all();
            if self.job.is_watched() && !all.is_empty() {
                messages::unseen_activations(&self.hosts);
                self.batch = self.job.is_rolling().then_some(all);
            }
        }
        end
    }

    /// `--rolling` with a deploy-rs that may pass no checkpoint, and so cannot be held between hosts.
    /// A dry activation builds and copies everything, and then each batch gets a deploy-rs of its own.
    async fn run_once_for_each_batch(&mut self) -> End {
        let batches = match rolling::separate_batches(self.context, &self.hosts, &self.targets) {
            Ok(batches) if batches.is_empty() => return End::success(),
            Ok(batches) => batches,
            Err(halt) => return End::before_start(halt, &mut self.hosts),
        };
        let all = batches.iter().flat_map(|(_, targets)| targets.clone()).collect();
        let mut end = self.supervise(Launch::DryActivation(all), None).await;
        if end.is_success() {
            changes::evaluate_closures(&mut self.hosts).await;
        }
        for (batch, targets) in batches {
            if !end.is_success() {
                break;
            }
            let turn = async {
                self.conclude_batch().await?;
                self.admission.refuse_edits(&mut self.hosts, &self.targets).await?;
                passes::set(&mut self.hosts, &batch, Pass::Anything);
                self.take_turn(&batch).await
            };
            if let Err(halt) = turn.await {
                return End::halted(halt);
            }
            self.hosts.begin_step(&batch, Step::Activation, None);
            end = self.supervise(Launch::Checked(targets), None).await;
        }
        end
    }

    /// Runs the child to its end, while the leases get their heartbeats.
    async fn supervise(&mut self, launch: Launch, checkpoints: Option<Checkpoints>) -> End {
        let has_flakes = self.targets.head_start.as_ref().is_some_and(HeadStart::proves_flakes);
        if let Some(checkpoints) = checkpoints.as_ref().filter(|_| has_flakes) {
            self.context.call.check_stored(checkpoints.vouch_for_flakes());
        }
        let mut child =
            match Child::start(self.context, self.job, &self.hosts, launch, checkpoints).await {
                Ok(child) => child,
                Err(halt) => return End::before_start(halt, &mut self.hosts),
            };
        let ending = self.follow(&mut child).await;
        child.end(self.context, self.job, &mut self.hosts, ending).await
    }

    async fn follow(&mut self, child: &mut Child) -> Result<Exit, Halt> {
        let (signals, mut waiting) = (&self.context.call.signals, None);
        loop {
            waiting = tokio::select! {
                biased;
                exit = child.process.wait(signals) => return Ok(exit),
                next = self.until_batch_ends(child.checkpoints.as_mut(), waiting) => Some(next?),
            };
            // Nothing waits for the child meanwhile, so its end cannot cut a validation short.
            Box::pin(self.conclude_batch()).await?;
        }
    }

    /// Handles `waiting` and then each checkpoint. Returns the one that begins the next batch.
    async fn until_batch_ends(
        &mut self,
        checkpoints: Option<&mut Checkpoints>,
        mut waiting: Option<Checkpoint>,
    ) -> Result<Checkpoint, Halt> {
        let Some(checkpoints) = checkpoints else {
            self.hosts.leases.until_lost().await;
            return Err(Halt::Lost);
        };
        loop {
            if let Some(checkpoint) = waiting {
                Box::pin(self.at_checkpoint(checkpoint, checkpoints)).await?;
            }
            let next = tokio::select! {
                biased;
                () = self.hosts.leases.until_lost() => return Err(Halt::Lost),
                next = checkpoints.next() => next,
            };
            if matches!(&next, Checkpoint::Activating(call) if call.is_forward() && self.is_outside_batch(call))
            {
                return Ok(next);
            }
            waiting = Some(next);
        }
    }

    /// After a halt the call stays held, until deploy-rs has been stopped.
    async fn at_checkpoint(
        &mut self,
        checkpoint: Checkpoint,
        checkpoints: &mut Checkpoints,
    ) -> Result<(), Halt> {
        debug!("checkpoint: {checkpoint}");
        match checkpoint {
            Checkpoint::Evaluating { flake, node } => {
                checkpoints.answer(self.targets.before_evaluation(&flake, node.as_deref()));
                self.targets.read_revisions_beside_nix(&mut self.hosts).await;
            }
            Checkpoint::Evaluated { flake, json } => {
                let (instruction, are_all_evaluated) = self.targets.after_evaluation(flake, &json);
                if !are_all_evaluated {
                    checkpoints.answer(instruction);
                    return Ok(());
                }
                self.targets.select_evaluated(&mut self.hosts, &Moment::Evaluated, None).await?;
                self.admit_again(&Moment::Evaluated, checkpoints).await?;
                passes::name_evaluated(&mut self.hosts);
                // Of several hosts, deploy-rs may begin with any.
                if let [host] = &self.hosts.leases.hosts[..]
                    && let Some((destination, spare)) = host.logins.plan_spare()
                {
                    checkpoints.open_spare(destination, spare);
                }
                let start = record::Start::announce(
                    self.context,
                    &mut self.hosts,
                    &mut self.targets,
                    &HostSet::default(),
                )
                .await;
                // deploy-rs builds meanwhile. Its next checkpoint is not handled until this is done.
                checkpoints.answer(instruction);
                start.write(&mut self.hosts, &HostSet::default()).await;
            }
            Checkpoint::EvaluationFailed => {
                self.admission.refuse_unverifiable(&mut self.hosts).await?;
                checkpoints.answer(Instruction::Go);
            }
            Checkpoint::Activating(call) => {
                let instruction = self.before_activation(&call, checkpoints).await?;
                checkpoints.answer(instruction);
            }
            Checkpoint::Revoked { has_succeeded } => {
                self.hosts.end_steps(has_succeeded.into());
                checkpoints.answer(Instruction::Go);
            }
        }
        Ok(())
    }

    async fn before_activation(
        &mut self,
        call: &ActivateCall,
        checkpoints: &mut Checkpoints,
    ) -> Result<Instruction, Halt> {
        let step =
            if call.step == ActivateStep::Revoke { Step::Revocation } else { Step::Activation };
        if step == Step::Revocation && self.is_outside_batch(call) {
            // That host has passed its validation.
            return Ok(Instruction::Skip);
        }
        if step == Step::Revocation && moves::is_spared(self.context, &mut self.hosts, call).await {
            return Ok(Instruction::Skip);
        }
        let is_first = !self.calls.have_begun();
        if self.calls.is_new_step(call) {
            // deploy-rs goes on to the next activation only after a success.
            self.hosts.end_steps((step == Step::Activation).into());
            if step == Step::Revocation && !self.hosts.is_any_touched() {
                return Err(Halt::DryRevocation);
            }
            let turn = self.targets.hosts_for(&mut self.hosts, call, is_first).await?;
            passes::name_activation(&mut self.hosts, &turn, call);
            changes::note_system(&mut self.hosts, &turn, call);
            self.context.call.check_stored(checkpoints.require_guard(true));
            self.take_turn(&turn).await?;
            self.release_guard(checkpoints);
            checkpoints.withdraw_spare();
            self.hosts.begin_step(&turn, step, Some(&call.closure));
        }
        moves::note(&mut self.hosts, call);
        Ok(passes::instruction_for(self.context, &self.hosts, call))
    }

    /// Were the guard killed before it has decided, deploy-rs must not go on alone.
    async fn admit_again(
        &mut self,
        moment: &Moment,
        checkpoints: &Checkpoints,
    ) -> Result<(), Halt> {
        self.context.call.check_stored(checkpoints.require_guard(true));
        self.admission.admit(&mut self.hosts, &mut self.targets, moment).await?;
        self.release_guard(checkpoints);
        Ok(())
    }

    fn release_guard(&self, checkpoints: &Checkpoints) {
        moves::leave_terms(self.context, &self.hosts, checkpoints);
        let is_required = child::needs_guard(self.job, &self.hosts);
        self.context.call.check_stored(checkpoints.require_guard(is_required));
    }

    /// What comes just before `turn` is changed: fresh facts, and every check that is due on them.
    async fn take_turn(&mut self, turn: &HostSet) -> Result<(), Halt> {
        if self.job.is_rolling() && self.batch.is_none() {
            rolling::begin_batch(&mut self.hosts, turn);
            self.batch = Some(turn.clone());
        }
        changes::ask_ahead(&mut self.hosts, turn);
        self.context.unless_stopped(self.hosts.refresh(turn)).await?;
        if self.context.settings.asks && self.job.is_watched() && !self.hosts.is_any_touched() {
            // Ahead of the admission, which may steal: a no could not undo that.
            Box::pin(preview::ask(self.context, &mut self.hosts, &mut self.targets)).await?;
        }
        let moment = Moment::Turn(turn.clone());
        self.admission.admit(&mut self.hosts, &mut self.targets, &moment).await?;
        self.open_for_change(turn).await
    }

    /// Journals the start, and notes how the hosts are.
    async fn open_for_change(&mut self, turn: &HostSet) -> Result<(), Halt> {
        if self.job.is_deploy() {
            changes::read_commits(&mut self.hosts, &mut self.targets).await;
        }
        let start =
            record::Start::announce(self.context, &mut self.hosts, &mut self.targets, turn).await;
        start.write(&mut self.hosts, turn).await;
        let read = validate::read_baselines(self.job, &mut self.hosts, turn);
        self.context.unless_stopped(read).await?;
        validate::refuse_unreadable(self.context, self.job, &mut self.hosts, turn).await?;
        self.hosts.insist_on_leases(turn)
    }

    async fn conclude_batch(&mut self) -> Result<(), Halt> {
        let Some(batch) = self.batch.take() else { return Ok(()) };
        conclude::batch(self.context, &mut self.hosts, &mut self.targets, &batch).await
    }

    fn is_outside_batch(&self, call: &ActivateCall) -> bool {
        let is_there =
            |batch| self.hosts.leases.among(batch).any(|it| it.logins.has(&call.destination));
        self.batch.as_ref().is_some_and(|batch| !is_there(batch))
    }
}

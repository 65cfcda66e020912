//! Running the child, while its leases are kept and its checkpoints handled.

pub(super) mod activations;
mod checkpoints;
mod passes;

use std::io;
use std::process::Command;

use super::{Engine, Halt, HostResult, Job, Update};
use crate::checkpoint::{Checkpoint, Checkpoints, HeldCall};
use crate::child::{DeployRsVersion, Supervised};
use crate::exit::{Ending, Exit, Stop};
use crate::lease::Pass;

/// How the child ended.
pub(super) struct ChildEnd {
    /// Its own status, or why the guard stopped it or never started it.
    ending: Result<Exit, Halt>,
    pub was_interrupted: bool,
    /// Nothing was deployed or even tried, so the leases go back.
    pub was_noop: bool,
}

impl ChildEnd {
    pub fn success() -> Self {
        Self { ending: Ok(Exit::OK), was_interrupted: false, was_noop: false }
    }

    /// The guard has stopped the call between two activations.
    pub fn halted(halt: Halt) -> Self {
        Self { ending: Err(halt), ..Self::success() }
    }

    pub fn has_failed_validation(&self) -> bool {
        matches!(self.ending, Err(Halt::NotValidated(_)))
    }

    /// Whether the child failed by itself.
    pub fn is_childs_failure(&self) -> bool {
        self.ending.as_ref().is_ok_and(|exit| *exit != Exit::OK) && !self.was_interrupted
    }

    pub fn exit(&self) -> Exit {
        self.ending.as_ref().map_or_else(Halt::exit, |exit| *exit)
    }

    pub fn may_validate(&self) -> bool {
        self.exit() == Exit::OK && !self.was_interrupted
    }

    pub fn into_ending(self) -> Ending {
        self.ending.or_else(Halt::into_ending)
    }
}

impl Engine<'_> {
    /// Call [`Engine::prepare`] first.
    pub(super) async fn run_child(&mut self, command: Result<Command, Stop>) -> ChildEnd {
        let mut child = match self.start(command).await {
            Ok(child) => child,
            Err(halt) => return self.never_started(halt),
        };
        let ending = match self.handle_until_exit(&mut child).await {
            Err(halt) => self.halt(&mut child, halt).await,
            exit => exit,
        };
        (self.held_call, self.checkpoints) = (None, None);
        self.announce_everywhere(Pass::Nothing);

        let exit = ending.as_ref().ok();
        let was_interrupted = child.stopped_by.is_some()
            || self.leases.has_lost()
            || matches!(exit, Some(Exit::Signal(_)));
        let result = match exit {
            Some(&Exit::OK) => HostResult::Deployed,
            _ if was_interrupted => HostResult::Unknown,
            _ if self.is_deploy() && !self.activations.have_begun() => HostResult::Unknown,
            _ => HostResult::Failed,
        };
        let was_turned_down = match &ending {
            Ok(exit) => self.is_deploy() && [Exit::USAGE, Exit::NOT_FOUND].contains(exit),
            Err(halt) => matches!(halt, Halt::Denied(_) | Halt::Stopped(Stop::Usage(_))),
        };
        self.activations.end(result, self.has_checkpoints() || was_turned_down);
        ChildEnd {
            ending,
            was_interrupted,
            was_noop: was_turned_down && !self.activations.has_touched_any(),
        }
    }

    pub(super) fn never_started(&mut self, halt: Halt) -> ChildEnd {
        self.announce_everywhere(Pass::Nothing);
        ChildEnd { was_noop: !self.activations.has_touched_any(), ..ChildEnd::halted(halt) }
    }

    /// Opens the checkpoints, or else does now what would have been done there.
    pub(super) async fn prepare(&mut self) -> Result<(), Halt> {
        if self.planned.take().is_some() && self.is_deploy() {
            self.context.report(Update::Deploying(&self.leases.hosts));
        }
        if self.is_deploy() && (self.has_checkpoints() || !self.is_rolling()) {
            let opened = self.open_checkpoints();
            self.checkpoints =
                opened.inspect_err(|why| self.context.report(Update::NoCheckpoints(why))).ok();
        }
        if let (None, Job::Deploy { version, .. }) = (&self.checkpoints, &mut self.job) {
            *version = DeployRsVersion::Unknown;
            self.acquire().await?;
        }
        if !self.has_checkpoints() && !self.is_rolling() {
            self.announce_everywhere(Pass::Anything);
            self.prefetch_units_before(|_| true);
            self.record_before_change(|_| true).await?;
        }
        Ok(())
    }

    fn open_checkpoints(&self) -> io::Result<Checkpoints> {
        let pool = &self.context.call.pool;
        let folder = pool.folder().map_err(|why| io::Error::other(why.to_string()))?;
        let checkpoints = Checkpoints::open(folder)?.leaving_claims(&self.claims())?;
        checkpoints.require_guard(self.needs_guard()).map(|()| checkpoints)
    }

    /// Whether deploy-rs must not finish alone: nobody would validate, or steal on the record.
    pub(super) fn needs_guard(&self) -> bool {
        self.is_rolling() || !self.leases.untaken(|_| true).is_empty()
    }

    pub(super) fn require_guard(&self, is_required: bool) {
        if let Some(checkpoints) = &self.checkpoints {
            self.context.call.check_stored(checkpoints.require_guard(is_required));
        }
    }

    async fn start(&mut self, command: Result<Command, Stop>) -> Result<Supervised, Halt> {
        let (mut command, call) = (command?, &self.context.call);
        call.share_with(&mut command);
        if self.context.settings.json {
            command.stdout(io::stderr());
        }
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.put_on_path(&mut command);
            call.check_stored(call.pool.keep_folder_for(&mut command));
        }
        call.signals.check().await?;
        if self.leases.has_lost() {
            return Err(Halt::Lost);
        }
        Ok(Supervised::start(command).map_err(Stop::NotFound)?)
    }

    async fn handle_until_exit(&mut self, child: &mut Supervised) -> Result<Exit, Halt> {
        let (signals, mut waiting) = (&self.context.call.signals, None);
        loop {
            let (checkpoint, call) = tokio::select! {
                biased;
                exit = child.wait(signals) => return Ok(exit),
                next = self.handle_until_batch_ends(waiting.take()) => next?,
            };
            // Nothing waits for the child meanwhile, so its end cannot cut a validation short.
            self.held_call = Some(call);
            Box::pin(self.end_batch()).await?;
            waiting = self.held_call.take().map(|call| (checkpoint, call));
        }
    }

    /// Handles `waiting` first. Returns the call that begins a rolling deploy's next host.
    async fn handle_until_batch_ends(
        &mut self,
        waiting: Option<(Checkpoint, HeldCall)>,
    ) -> Result<(Checkpoint, HeldCall), Halt> {
        if let Some((checkpoint, call)) = waiting {
            Box::pin(self.handle_checkpoint(checkpoint, call)).await?;
        }
        loop {
            let next = async {
                match &mut self.checkpoints {
                    Some(checkpoints) => checkpoints.next().await,
                    None => std::future::pending().await,
                }
            };
            let (checkpoint, call) = tokio::select! {
                biased;
                () = self.leases.until_lost() => return Err(Halt::Lost),
                next = next => next,
            };
            if self.ends_batch(&checkpoint) {
                return Ok((checkpoint, call));
            }
            Box::pin(self.handle_checkpoint(checkpoint, call)).await?;
        }
    }

    /// deploy-rs is interrupted before its held call fails, so that it has no error to print.
    async fn halt(&mut self, child: &mut Supervised, halt: Halt) -> Result<Exit, Halt> {
        let is_lost = matches!(halt, Halt::Lost);
        if is_lost && !self.is_deploy() {
            self.context.report(Update::LeftToFinish);
        } else {
            if is_lost {
                let has_begun = !self.has_checkpoints() || self.activations.has_touched_any();
                self.context.report(Update::Interrupting { has_begun });
            }
            child.interrupt().await;
        }
        (self.held_call, self.checkpoints) = (None, None);
        let exit = self.leases.during(child.wait(&self.context.call.signals)).await;
        if is_lost { Ok(exit) } else { Err(halt) }
    }
}

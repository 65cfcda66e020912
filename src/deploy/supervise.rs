//! Running the child, while its leases are kept and its checkpoints attended.

use std::io;

use super::engine::{Engine, Halt, Job, MakeCommand};
use super::{HostResult, Update};
use crate::checkpoint::Checkpoints;
use crate::child::{Release, Running};
use crate::exit::{Ending, Exit, Stop};
use crate::lease::Pass;

/// How the child ended.
pub(super) struct End {
    /// Its own status, or why the guard stopped it or never started it.
    ending: Result<Exit, Halt>,
    pub was_interrupted: bool,
    /// Nothing was deployed or even tried, so the leases go back.
    pub is_void: bool,
}

impl End {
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
    pub(super) async fn supervise(&mut self, command: MakeCommand<'_>) -> End {
        let mut child = match self.start(command).await {
            Ok(child) => child,
            Err(halt) => {
                self.announce_everywhere(Pass::Nothing);
                return End { ending: Err(halt), was_interrupted: false, is_void: true };
            }
        };
        let signals = &self.context.call.signals;
        let ending = tokio::select! {
            biased;
            exit = child.wait(signals) => Ok(exit),
            halt = self.attend_until_halt() => Err(halt),
        };
        let ending = match ending {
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
        End {
            ending,
            was_interrupted,
            is_void: was_turned_down && !self.activations.has_touched_any(),
        }
    }

    async fn start(&mut self, command: MakeCommand<'_>) -> Result<Running, Halt> {
        let mut command = command(self.explicit_targets())?;
        if self.planned.take().is_some() && self.is_deploy() {
            self.context.report(Update::Deploying(&self.leases.hosts));
        }
        let call = &self.context.call;
        call.share_with(&mut command);
        if self.context.settings.json {
            command.stdout(io::stderr());
        }
        if self.is_deploy() {
            let folder = call.pool.folder().map_err(|why| io::Error::other(why.to_string()));
            let opened = folder.and_then(Checkpoints::open);
            self.checkpoints =
                opened.inspect_err(|why| self.context.report(Update::NoCheckpoints(why))).ok();
        }
        match (&self.checkpoints, &mut self.job) {
            (Some(checkpoints), _) => checkpoints.put_on_path(&mut command),
            (None, Job::Deploy { release, .. }) => {
                // All that was left for the checkpoints has to be done now.
                *release = Release::Unknown;
                self.acquire().await?;
            }
            (None, _) => {}
        }
        if !self.has_checkpoints() {
            self.announce_everywhere(Pass::Anything);
            self.prefetch_units_before(|_| true);
            self.record_start().await;
            self.context.unless_stopped(self.read_units_before(|_| true)).await?;
            self.leases.run.iter_mut().for_each(|run| run.takes_late = true);
        }
        call.signals.check().await?;
        if self.leases.has_lost() {
            return Err(Halt::Lost);
        }
        Ok(Running::start(command).map_err(Stop::NotFound)?)
    }

    async fn attend_until_halt(&mut self) -> Halt {
        loop {
            let next = async {
                match &mut self.checkpoints {
                    Some(checkpoints) => checkpoints.next().await,
                    None => std::future::pending().await,
                }
            };
            let (checkpoint, call) = tokio::select! {
                biased;
                () = self.leases.until_lost() => return Halt::Lost,
                next = next => next,
            };
            if let Err(halt) = Box::pin(self.attend(checkpoint, call)).await {
                return halt;
            }
        }
    }

    /// deploy-rs is interrupted before its held call fails, so that it has no error to print.
    async fn halt(&mut self, child: &mut Running, halt: Halt) -> Result<Exit, Halt> {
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

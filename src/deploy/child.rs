//! Starting and stopping deploy-rs, or the command in its place.

use std::io;

use super::end::{End, Halt};
use super::hosts::Hosts;
use super::{Job, Launch, moves, passes};
use crate::checkpoint::{ActivateCall, ActivateStep, Checkpoints};
use crate::child::Supervised;
use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::ui::{Topic, say, warn};

pub struct Child {
    pub process: Supervised,
    pub checkpoints: Option<Checkpoints>,
}

/// Tells which of deploy-rs's calls of `activate-rs` belong together.
#[derive(Default)]
pub struct ActivateCalls {
    /// With magic rollback an activation is two calls, `activate` and `wait`. This is the one that
    /// came first, until the other arrives.
    first_half: Option<ActivateCall>,
    have_begun: bool,
}

impl Child {
    pub async fn start(
        context: &Context,
        job: &Job<'_>,
        hosts: &Hosts,
        launch: Launch,
        checkpoints: Option<Checkpoints>,
    ) -> Result<Self, Halt> {
        let (mut command, call) =
            (job.command(launch).expect("this job has a child")?, &context.call);
        call.share_with(&mut command);
        context.sudo.share_with(&mut command);
        if context.settings.json {
            command.stdout(io::stderr());
        }
        if let Some(checkpoints) = &checkpoints {
            checkpoints.put_on_path(&mut command);
            call.check_stored(checkpoints.leave_claims(&passes::claims(context)));
            moves::leave_terms(context, hosts, checkpoints);
            call.check_stored(checkpoints.require_guard(needs_guard(job, hosts)));
            call.check_stored(call.pool.keep_folder_for(&mut command));
        }
        call.signals.check().await?;
        if hosts.leases.has_lost() {
            return Err(Halt::Lost);
        }
        Ok(Self { process: Supervised::start(command).map_err(Stop::NotFound)?, checkpoints })
    }

    /// `ending` is the child's own status, or why it has to be stopped.
    pub async fn end(
        mut self,
        context: &Context,
        job: &Job<'_>,
        hosts: &mut Hosts,
        mut ending: Result<Exit, Halt>,
    ) -> End {
        if let Err(halt) = &ending {
            let is_lost = matches!(halt, Halt::Lost);
            if is_lost {
                tell_of_loss(job, hosts);
            }
            // deploy-rs is interrupted before its held call fails, so that it has no error to print.
            if job.is_deploy() || !is_lost {
                self.process.interrupt().await;
            }
            self.checkpoints = None;
            let exit = hosts.leases.during(self.process.wait(&context.call.signals)).await;
            if is_lost {
                ending = Ok(exit);
            }
        }
        passes::withdraw(hosts);
        let was_stopped = self.process.stopped_by.is_some() || hosts.leases.has_lost();
        let end = End::of_child(job, ending, was_stopped, hosts.is_any_touched());
        if end.is_childs_failure() && job.is_watched() && !hosts.is_any_touched() {
            let why = "deploy-rs failed before any activation; its error is on stderr";
            Topic::of("other").keep(why.to_owned());
        }
        hosts.end_steps(end.outcome());
        end
    }
}

/// Whether deploy-rs must not finish alone: nobody would validate, decide on a reboot, or steal
/// on the record.
pub fn needs_guard(job: &Job, hosts: &Hosts) -> bool {
    job.is_rolling() || job.decides_reboots() || !hosts.leases.untaken(|_| true).is_empty()
}

fn tell_of_loss(job: &Job, hosts: &Hosts) {
    if !job.is_deploy() {
        warn("the command is left to finish, but it no longer has the host to itself");
    } else if job.is_watched() && !hosts.is_any_touched() {
        say("interrupting deploy-rs; nothing was activated");
    } else {
        say("interrupting deploy-rs; an activation that has begun may go on, or roll back");
    }
}

impl ActivateCalls {
    pub fn have_begun(&self) -> bool {
        self.have_begun
    }

    /// False for a dry activation, and for the second call of an activation that is under way.
    pub fn is_new_step(&mut self, call: &ActivateCall) -> bool {
        if call.step == ActivateStep::DryActivate {
            return false;
        }
        let is_second_half = self.first_half.take().is_some_and(|first| {
            let is_same = first.closure == call.closure && first.destination == call.destination;
            is_same && call.is_forward() && first.step != call.step
        });
        if !is_second_half {
            self.first_half = call.is_forward().then(|| call.clone());
            self.have_begun = true;
        }
        !is_second_half
    }
}

#[cfg(test)]
mod tests {
    use super::ActivateStep::*;
    use super::*;
    use crate::fleet::Destination;

    #[test]
    fn an_activation_and_its_wait_are_one_step_in_either_order() {
        let mut calls = ActivateCalls::default();
        for (step, closure, is_new) in [
            (DryActivate, "/a", false),
            (Activate, "/a", true),
            (Wait, "/a", false),
            (Wait, "/b", true),
            (Activate, "/b", false),
            // With no magic rollback, and the same closure in two profiles.
            (Activate, "/c", true),
            (Activate, "/c", true),
            (Revoke, "/c", true),
            (Revoke, "/c", true),
        ] {
            let (destination, closure) = (Destination::Local, closure.into());
            let call =
                ActivateCall { destination, closure, step, profile: None, has_auto_rollback: true };
            assert_eq!(calls.is_new_step(&call), is_new, "{call:?}");
        }
    }
}

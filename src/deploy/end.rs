//! How a call's work ended, and what follows from that.

use super::admit::Decision;
use super::hosts::Hosts;
use super::messages;
use super::progress::Outcome;
use super::{Job, passes};
use crate::context::Context;
use crate::exit::{Ending, Exit, Stop};

/// Why the guard ends a call before its time.
pub enum Halt {
    Denied(Decision),
    Lost,
    /// deploy-rs was about to roll a host back after mere dry activations.
    DryRevocation,
    /// A host of a rolling deploy did not pass.
    NotValidated(Exit),
    /// Nix has failed in the head start, or deploy-rs has for a plan.
    NotBuilt(Exit),
    Stopped(Stop),
}

pub struct End {
    /// The child's own status, or why the guard stopped it or never started it.
    ending: Result<Exit, Halt>,
    pub was_interrupted: bool,
    /// Nothing was deployed or even tried, so the leases go back.
    pub was_noop: bool,
    /// What has to be assumed of every host, where the child did not show what it activated.
    pub unseen: Option<Outcome>,
}

impl Halt {
    /// Also tells why.
    pub fn deny(context: &Context, hosts: &Hosts, denial: Decision) -> Self {
        messages::denied(context, hosts, denial);
        Self::Denied(denial)
    }

    fn exit(&self) -> Exit {
        match self {
            Self::Denied(decision) => decision.exit(),
            Self::Lost => Exit::HELD,
            Self::DryRevocation => Exit::Status(1),
            Self::NotValidated(exit) | Self::NotBuilt(exit) => *exit,
            Self::Stopped(stop) => stop.exit(),
        }
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl End {
    pub fn success() -> Self {
        Self::of(Ok(Exit::OK))
    }

    pub fn of(ending: Ending) -> Self {
        let ending = ending.map_err(Halt::Stopped);
        Self { ending, was_interrupted: false, was_noop: false, unseen: None }
    }

    /// The guard has stopped the call while no child was running.
    pub fn halted(halt: Halt) -> Self {
        Self { ending: Err(halt), ..Self::success() }
    }

    /// The child was not started.
    pub fn before_start(halt: Halt, hosts: &mut Hosts) -> Self {
        passes::withdraw(hosts);
        if let Halt::NotBuilt(exit) = halt {
            // As if the child had failed at that itself.
            return Self::of(Ok(exit));
        }
        Self { was_noop: !hosts.is_any_touched(), ..Self::halted(halt) }
    }

    /// `was_stopped` if a signal or a lost lease came while the child ran.
    pub fn of_child(
        job: &Job,
        ending: Result<Exit, Halt>,
        was_stopped: bool,
        is_any_touched: bool,
    ) -> Self {
        let was_turned_down = match &ending {
            Ok(exit) => job.is_deploy() && [Exit::USAGE, Exit::NOT_FOUND].contains(exit),
            Err(halt) => matches!(halt, Halt::Denied(_) | Halt::Stopped(Stop::Usage(_))),
        };
        Self {
            was_interrupted: was_stopped || matches!(ending, Ok(Exit::Signal(_))),
            was_noop: was_turned_down && !is_any_touched,
            unseen: None,
            ending,
        }
    }

    /// Of the activation that was under way when the child ended.
    pub fn outcome(&self) -> Outcome {
        match self.ending {
            Ok(Exit::OK) => Outcome::Succeeded,
            _ if self.was_interrupted => Outcome::Unknown,
            _ => Outcome::Failed,
        }
    }

    /// What the child may have done to all hosts without showing it, if anything.
    pub fn unseen_outcome(&self, job: &Job, has_shown_any: bool) -> Option<Outcome> {
        match self.outcome() {
            _ if has_shown_any || self.was_noop => None,
            // Even a deploy-rs that was watched has gone around the checkpoints then.
            Outcome::Succeeded => Some(Outcome::Succeeded),
            _ if job.is_watched() => None,
            // It may have failed before any activation.
            _ if job.is_deploy() => Some(Outcome::Unknown),
            outcome => Some(outcome),
        }
    }

    /// The end of a child that succeeded, once its hosts have been validated with the status `exit`.
    /// A `signal` that came after the child had ended may have cut a release short.
    pub fn validated(self, exit: Exit, signal: Result<(), Stop>) -> Self {
        let ending = if exit == Exit::OK { signal.map(|()| exit) } else { Ok(exit) };
        Self { ending: ending.map_err(Halt::Stopped), ..self }
    }

    /// `exit` takes the place of the child's own status, or of a less serious one of the guard's.
    pub fn outweighed_by(self, exit: Exit) -> Self {
        let stands = match &self.ending {
            Ok(_) => exit == Exit::OK,
            Err(halt) => halt.exit().code() >= exit.code(),
        };
        if stands { self } else { Self { ending: Ok(exit), ..self } }
    }

    pub fn exit(&self) -> Exit {
        self.ending.as_ref().map_or_else(Halt::exit, |exit| *exit)
    }

    pub fn is_success(&self) -> bool {
        self.exit() == Exit::OK && !self.was_interrupted
    }

    /// Whether the child failed by itself.
    pub fn is_childs_failure(&self) -> bool {
        self.ending.as_ref().is_ok_and(|exit| *exit != Exit::OK) && !self.was_interrupted
    }

    pub fn has_failed_validation(&self) -> bool {
        matches!(self.ending, Err(Halt::NotValidated(_)))
    }

    pub fn denial(&self) -> Option<Decision> {
        if let Err(Halt::Denied(decision)) = self.ending { Some(decision) } else { None }
    }

    pub fn into_ending(self) -> Ending {
        let exit = self.exit();
        if let Err(Halt::Stopped(stop)) = self.ending { Err(stop) } else { Ok(exit) }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    #[test]
    fn a_child_that_showed_no_activation_is_taken_at_its_word_only_where_it_was_watched() {
        let run = Job::Run { program: "sh".into(), command: &|_| unreachable!() };
        let (watched, wrapped) = (Job::example(true), Job::example(false));
        for (job, exit, was_stopped, assumed) in [
            (&watched, 1, false, None),
            (&watched, 1, true, None),
            (&watched, 0, false, Some(Succeeded)),
            (&wrapped, 0, false, Some(Succeeded)),
            (&wrapped, 1, false, Some(Unknown)),
            (&wrapped, 2, false, None),
            (&run, 2, false, Some(Failed)),
            (&run, 1, true, Some(Unknown)),
        ] {
            let end = End::of_child(job, Ok(Exit::Status(exit)), was_stopped, false);
            assert_eq!(end.unseen_outcome(job, false), assumed, "{exit} {was_stopped}");
            assert_eq!(end.unseen_outcome(job, true), None);
        }
    }

    #[test]
    fn leases_go_back_only_if_the_call_was_turned_down_before_it_touched_a_host() {
        let is_noop = |ending, is_any_touched| {
            End::of_child(&Job::example(true), ending, false, is_any_touched).was_noop
        };
        assert!(is_noop(Ok(Exit::USAGE), false));
        assert!(is_noop(Err(Halt::Denied(Decision::Refuse)), false));
        assert!(!is_noop(Err(Halt::Denied(Decision::Refuse)), true));
        assert!(!is_noop(Ok(Exit::Status(1)), false));
    }

    #[test]
    fn a_failed_rolling_deploy_ends_with_the_most_serious_of_the_guards_statuses() {
        let exit = |end: End, later| end.outweighed_by(later).exit().code();
        assert_eq!(exit(End::of(Ok(Exit::Status(101))), Exit::CHECK_FAILED), 3);
        assert_eq!(exit(End::of(Ok(Exit::Status(1))), Exit::OK), 1);
        assert_eq!(
            exit(End::halted(Halt::NotValidated(Exit::CHECK_FAILED)), Exit::UNAVAILABLE),
            69
        );
        assert_eq!(exit(End::halted(Halt::Lost), Exit::CHECK_FAILED), 75);
    }
}

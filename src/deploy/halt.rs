//! Ending a call early.

use super::Decision;
use crate::exit::{Ending, Exit, Stop};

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

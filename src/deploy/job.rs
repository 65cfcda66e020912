//! What the engine is asked to run under the leases.

use std::process::Command;

use crate::child::DeployRsVersion;
use crate::exit::Stop;
use crate::journal::Activation;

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
    /// One batch of a rolling deploy, run with `--skip-checks`.
    Part(&'a [String]),
}

pub type MakeCommand<'a> = &'a dyn Fn(Launch) -> Result<Command, Stop>;

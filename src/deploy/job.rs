//! What a call is to do under its leases.

use std::cell::Cell;
use std::process::Command;

use super::HeadStart;
use super::progress::Progress;
use crate::cli::Settings;
use crate::exit::Stop;
use crate::journal::Activation;

type MakeCommand<'a> = &'a dyn Fn(Launch) -> Result<Command, Stop>;

pub enum Job<'a> {
    /// `acquire`.
    Reserve,
    Rollback,
    Run {
        program: String,
        command: MakeCommand<'a>,
    },
    Deploy(DeployRsJob<'a>),
}

pub struct DeployRsJob<'a> {
    pub command: MakeCommand<'a>,
    pub activation: Activation,
    /// Otherwise each host is known only when deploy-rs is about to activate it.
    pub is_selection_known: bool,
    /// This deploy-rs has been seen to stop at the checkpoints, so checks and thefts can wait.
    pub is_watched: bool,
    pub is_rolling: bool,
    pub reboots: bool,
    /// Until the call takes it over.
    pub head_start: Cell<Option<Box<HeadStart>>>,
}

/// What deploy-rs is started for, with the targets that replace the user's.
pub enum Launch {
    AsTyped,
    Targets(Vec<String>),
    /// Only to build and copy.
    DryActivation(Vec<String>),
    /// With `--skip-checks`, since the flake has been checked.
    Checked(Vec<String>),
}

impl Job<'_> {
    /// `None` for a job that starts no child.
    pub(super) fn command(&self, launch: Launch) -> Option<Result<Command, Stop>> {
        match self {
            Self::Reserve | Self::Rollback => None,
            Self::Run { command, .. } | Self::Deploy(DeployRsJob { command, .. }) => {
                Some(command(launch))
            }
        }
    }

    pub(super) fn take_head_start(&self) -> Option<HeadStart> {
        if let Self::Deploy(job) = self { job.head_start.take().map(|it| *it) } else { None }
    }

    /// Whether others may find the call under way: in a run, or in the queue.
    pub(super) fn is_long(&self, settings: &Settings) -> bool {
        !matches!(self, Self::Reserve) || !settings.wait.is_zero()
    }

    pub(super) fn is_deploy(&self) -> bool {
        matches!(self, Self::Deploy(_))
    }

    /// How the host with this `progress` is activated.
    pub(super) fn activation(&self, progress: &Progress) -> Activation {
        match self {
            Self::Deploy(_) if progress.reboot.is_wanted => Activation::Boot,
            Self::Deploy(job) => job.activation,
            _ => Activation::Unknown,
        }
    }

    pub(super) fn is_selection_known(&self) -> bool {
        matches!(self, Self::Deploy(job) if job.is_selection_known)
    }

    pub(super) fn is_watched(&self) -> bool {
        matches!(self, Self::Deploy(job) if job.is_watched)
    }

    pub(super) fn is_rolling(&self) -> bool {
        matches!(self, Self::Deploy(job) if job.is_rolling)
    }

    /// `--reboot-if-needed`, under which deploy-rs itself is told to switch.
    pub(super) fn decides_reboots(&self) -> bool {
        matches!(self, Self::Deploy(job) if job.reboots && job.activation != Activation::Boot)
    }

    /// Whether any host may be rebooted.
    pub(super) fn reboots(&self) -> bool {
        matches!(self, Self::Deploy(job) if job.reboots)
    }

    /// Whether the guard is asked before each host is changed.
    pub(super) fn takes_turns(&self) -> bool {
        self.is_watched() || self.is_rolling()
    }

    /// Whether the hosts go on running their old systems, as after a plain `--boot`.
    pub(super) fn awaits_reboot(&self) -> bool {
        matches!(self, Self::Deploy(job) if job.activation == Activation::Boot && !job.reboots)
    }
}

#[cfg(test)]
impl Job<'_> {
    pub(super) fn example(is_watched: bool) -> Self {
        Self::Deploy(DeployRsJob {
            command: &|_| Ok(Command::new("deploy")),
            activation: Activation::Switch,
            is_selection_known: true,
            is_watched,
            is_rolling: false,
            reboots: false,
            head_start: Cell::default(),
        })
    }
}

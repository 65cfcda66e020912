//! What can be wrong with a host, and whether that fails a deploy.

use std::fmt;

use crate::ui::text::unlike;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    Unit(String, Fault),
    WrongSystem {
        running: String,
        deployed: String,
    },
    /// A trial has ended on the old system.
    FailedToBoot,
    /// Nobody asked it to.
    Rebooted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Stopped,
    Failed,
    Restarting,
    /// It has a job, which is a fault only if that lasts.
    Stuck,
    /// It is new, and a running unit wants it.
    NeverStarted,
    /// An earlier deploy of the same system broke it.
    NotRecovered,
}

/// What a deploy asks of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// `requireHealthy = false`.
    Nothing,
    /// The default: it fails on evidence of harm, and not on a doubt.
    Unharmed,
    /// `--require-healthy`: it has to be seen to stay healthy.
    Healthy,
}

impl Problem {
    pub fn unit(&self) -> Option<&str> {
        match self {
            Self::Unit(name, _) => Some(name),
            Self::WrongSystem { .. } | Self::FailedToBoot | Self::Rebooted => None,
        }
    }

    pub fn fails(&self, demand: Demand) -> bool {
        match self {
            // Nothing that ran is lost, and the next boot starts it.
            Self::Unit(_, Fault::NeverStarted) => false,
            Self::Unit(_, Fault::Stuck) => demand == Demand::Healthy,
            _ => demand != Demand::Nothing,
        }
    }
}

/// In one line, as the journal has it.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unit(name, fault) => write!(f, "{name} {fault}"),
            Self::WrongSystem { running, deployed } => {
                write!(f, "it runs {} as deployed", unlike(running, deployed))
            }
            Self::FailedToBoot => f.write_str("the new system failed to boot"),
            Self::Rebooted => f.write_str("it has rebooted, which the deploy did not ask for"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Stopped => "stopped",
            Self::Failed => "failed",
            Self::Restarting => "keeps restarting",
            Self::Stuck => "stuck in a job",
            Self::NeverStarted => "was never started, though a running unit wants it",
            Self::NotRecovered => "has not recovered since this system was last deployed",
        })
    }
}

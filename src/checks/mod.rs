//! The reasons to refuse a deploy, and to warn about one.

pub mod downgrade;
pub mod health;
mod label;
mod rollback;
pub mod verification;
pub mod wrong_machine;

use std::fmt;

use downgrade::{Downgrade, DroppedWork, Unchecked};
pub use rollback::going_back;
use verification::Unverified;
use wrong_machine::WrongMachine;

use crate::fleet::Node;

/// What the checks found, each thing once.
#[derive(Default)]
pub struct Findings {
    pub refusals: Vec<(Node, Refusal)>,
    /// With the nodes that each is true of.
    pub warnings: Vec<(Vec<Node>, Warning)>,
}

/// Refuses a deploy, unless it is overridden.
#[derive(PartialEq, Eq)]
pub enum Refusal {
    Downgrade(Downgrade),
    Unverified(Unverified),
    WrongMachine(WrongMachine),
    /// `--reboot` could not be carried out, and why.
    CannotReboot(String),
}

/// Worth a line, and no more.
#[derive(PartialEq, Eq)]
pub enum Warning {
    /// The host loses work that is not known to be merged.
    Drops(DroppedWork),
    Unchecked(Unchecked),
    /// Why the source's label did not evaluate.
    NoLabel(String),
    /// The host runs a `system` of another name, and whose that is could not be found out.
    UnknownSystem {
        system: String,
        why: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Override {
    AllowDowngrade,
    ForceUnverified,
    AllowRename,
}

impl Findings {
    /// The refusals that none of `overrides` lifts.
    pub fn not_overridden(&self, overrides: &[Override]) -> Vec<&(Node, Refusal)> {
        let stands = |(_, refusal): &&(Node, Refusal)| {
            refusal.lifted_by().is_none_or(|flag| !overrides.contains(&flag))
        };
        self.refusals.iter().filter(stands).collect()
    }

    pub fn refuse(&mut self, node: &Node, refusal: Refusal) {
        if !self.refusals.iter().any(|(to, known)| to.is_same(node) && *known == refusal) {
            self.refusals.push((node.clone(), refusal));
        }
    }

    pub fn warn(&mut self, node: &Node, warning: Warning) {
        match self.warnings.iter_mut().find(|(_, known)| *known == warning) {
            Some((nodes, _)) if nodes.iter().any(|known| known.is_same(node)) => {}
            Some((nodes, _)) => nodes.push(node.clone()),
            None => self.warnings.push((vec![node.clone()], warning)),
        }
    }
}

impl Refusal {
    /// `None` where the way out is to drop a flag.
    pub fn lifted_by(&self) -> Option<Override> {
        match self {
            Self::Downgrade(_) => Some(Override::AllowDowngrade),
            Self::Unverified(_) => Some(Override::ForceUnverified),
            Self::WrongMachine(_) => Some(Override::AllowRename),
            Self::CannotReboot(_) => None,
        }
    }

    /// The check's name in JSON.
    pub fn check(&self) -> &'static str {
        match self {
            Self::Downgrade(_) => "downgrade",
            Self::Unverified(_) => "verification",
            Self::WrongMachine(_) => "wrong-machine",
            Self::CannotReboot(_) => "reboot",
        }
    }
}

/// In one line, as the journal and JSON have it.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Downgrade(Downgrade { profile, host_has, deploying, .. }) => {
                write!(f, "{profile} goes back from {host_has} to {deploying}")
            }
            Self::Unverified(why) => why.fmt(f),
            Self::WrongMachine(why) => why.fmt(f),
            Self::CannotReboot(why) => why.fmt(f),
        }
    }
}

impl Override {
    pub fn flag(self) -> &'static str {
        match self {
            Self::AllowDowngrade => "--allow-downgrade",
            Self::ForceUnverified => "--force-unverified",
            Self::AllowRename => "--allow-rename",
        }
    }
}

//! The reasons to refuse a deploy, and to warn about one.

pub mod downgrade;
mod label;
pub mod verification;

use downgrade::{Downgrade, DroppedWork, Unchecked};
use verification::Unverified;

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
}

/// Worth a line, and no more.
#[derive(PartialEq, Eq)]
pub enum Warning {
    /// The host loses work that is not known to be merged.
    Drops(DroppedWork),
    Unchecked(Unchecked),
    /// Why the source's label did not evaluate.
    NoLabel(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Override {
    AllowDowngrade,
    ForceUnverified,
}

impl Findings {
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
    pub fn lifted_by(&self) -> Override {
        match self {
            Self::Downgrade(_) => Override::AllowDowngrade,
            Self::Unverified(_) => Override::ForceUnverified,
        }
    }
}

impl Override {
    pub fn flag(self) -> &'static str {
        match self {
            Self::AllowDowngrade => "--allow-downgrade",
            Self::ForceUnverified => "--force-unverified",
        }
    }
}

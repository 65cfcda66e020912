//! The reasons to refuse a deploy, and to warn about one.

pub mod downgrade;
mod label;
pub mod verification;

use downgrade::Downgrade;
use verification::Unverified;

use crate::fleet::Node;

/// What the checks found, each thing once.
#[derive(Default)]
pub struct Concerns<'a> {
    pub objections: Vec<(&'a Node, Objection)>,
    /// With the nodes that each is true of.
    pub caveats: Vec<(Vec<&'a Node>, Caveat)>,
}

/// Refuses a deploy, unless it is overridden.
#[derive(PartialEq, Eq)]
pub enum Objection {
    Downgrade(Downgrade),
    Unverified(Unverified),
}

/// Worth a line, and no more.
#[derive(PartialEq, Eq)]
pub enum Caveat {
    /// The histories merely differ, by these commits.
    Loses(Vec<String>),
    UnknownHostRevision(String),
    UnknownSourceRevision(String),
    /// Why the source's revision could not be read.
    NoRevision(String),
    /// Why the source's label did not evaluate.
    NoLabel(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Override {
    AllowDowngrade,
    ForceUnverified,
}

impl<'a> Concerns<'a> {
    pub fn object(&mut self, node: &'a Node, objection: Objection) {
        if !self.objections.iter().any(|(to, known)| to.is_same(node) && *known == objection) {
            self.objections.push((node, objection));
        }
    }

    pub fn remark(&mut self, node: &'a Node, caveat: Caveat) {
        match self.caveats.iter_mut().find(|(_, known)| *known == caveat) {
            Some((nodes, _)) if nodes.iter().any(|known| known.is_same(node)) => {}
            Some((nodes, _)) => nodes.push(node),
            None => self.caveats.push((vec![node], caveat)),
        }
    }
}

impl Objection {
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

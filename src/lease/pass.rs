//! What a run tells a host's gate that it is going to activate. Every request carries it.

use std::collections::BTreeSet;

use super::Hold;
use crate::helper::Announcement;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Pass {
    #[default]
    Nothing,
    Closures(BTreeSet<String>),
    /// For a child that does not show the guard what it activates.
    Anything,
}

impl Pass {
    /// From now on only named closures pass, and these among them.
    pub fn name<'a>(&mut self, closures: impl IntoIterator<Item = &'a str>) {
        for closure in closures.into_iter().map(str::to_owned) {
            match self {
                Self::Closures(known) => drop(known.insert(closure)),
                _ => *self = Self::Closures([closure].into()),
            }
        }
    }

    pub(super) fn announcement(&self, hold: &Hold) -> Announcement {
        let closures = match self {
            Self::Nothing => None,
            Self::Closures(closures) => Some(Vec::from_iter(closures.clone()).join(" ")),
            Self::Anything => Some("any".to_owned()),
        };
        Announcement { closures, bypasses: matches!(hold, Hold::Bypassed) }
    }
}

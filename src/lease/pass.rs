//! What a run tells a host's gate that it is going to activate. Every request carries it.

use std::collections::BTreeSet;

use super::{Hold, Host};
use crate::helper::Announcement;
use crate::model::Force;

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
}

impl Host {
    pub(super) fn announcement(&self) -> Announcement {
        let closures = match &self.pass {
            Pass::Nothing => None,
            Pass::Closures(closures) => Some(Vec::from_iter(closures.clone()).join(" ")),
            Pass::Anything => Some("any".to_owned()),
        };
        Announcement { closures, bypasses: matches!(self.hold, Hold::Bypassed) }
    }

    /// Whether the host's last request went unanswered, or found it unable to lock.
    pub fn is_out_of_touch(&self) -> bool {
        self.logins[self.preferred].trouble.is_some()
    }

    /// What an activation tells the gate of a host that the guard never reached: the ids of this
    /// holder's leases there, and `--force-lock`. Empty for a host that has answered.
    pub fn claims(&self) -> Vec<String> {
        let is_forced = self.call.terms.force == Force::FromAnyone;
        let claims =
            self.remembered().map(|id| id.as_str()).chain(is_forced.then_some("force-lock"));
        claims.filter(|_| !self.was_reached).map(String::from).collect()
    }

    /// Whether its pass needs refreshing by requests of its own, as there are no heartbeats.
    pub(super) fn has_pass_without_lease(&self) -> bool {
        let lacks_lease = matches!(self.hold, Hold::Bypassed | Hold::Unguarded(_));
        lacks_lease && self.was_reached && self.pass != Pass::Nothing
    }
}

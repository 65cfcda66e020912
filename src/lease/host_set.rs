//! Names for a call's hosts that borrow nothing.

use std::collections::BTreeSet;

use super::Host;

/// Stays the same when a host gains a login, or changes to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostId(pub(super) usize);

#[derive(Clone, Debug, Default)]
pub struct HostSet(BTreeSet<HostId>);

impl HostSet {
    pub fn contains(&self, host: &Host) -> bool {
        self.0.contains(&host.id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A set for each host, in the order of the selection.
    pub fn one_by_one(&self) -> Vec<Self> {
        self.0.iter().map(|id| Self([*id].into())).collect()
    }
}

impl<'a> FromIterator<&'a Host> for HostSet {
    fn from_iter<T: IntoIterator<Item = &'a Host>>(hosts: T) -> Self {
        Self(hosts.into_iter().map(|host| host.id).collect())
    }
}

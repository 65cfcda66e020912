//! Some of a call's hosts.

use super::{Host, Leases};
use crate::fleet::Destination;

/// It borrows nothing, and still finds a host that has since changed to another of its logins.
#[derive(Clone, Default)]
pub struct HostSet(Vec<Destination>);

impl HostSet {
    pub fn contains(&self, host: &Host) -> bool {
        self.0.iter().any(|destination| host.is_at(destination))
    }

    /// A set for each host, in order.
    pub fn one_by_one(&self) -> Vec<Self> {
        self.0.iter().map(|destination| Self(vec![destination.clone()])).collect()
    }
}

impl Leases {
    pub fn pick(&self, which: impl Fn(&Host) -> bool) -> HostSet {
        let picked = self.hosts.iter().filter(|host| which(host));
        HostSet(picked.map(|host| host.destination().clone()).collect())
    }

    pub fn among<'a>(&'a self, hosts: &'a HostSet) -> impl Iterator<Item = &'a Host> {
        self.hosts.iter().filter(|host| hosts.contains(host))
    }
}

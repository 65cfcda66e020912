//! Sets and maps of a call's hosts.
//!
//! They borrow nothing, and still find a host that has since changed to another of its logins.

use super::{Host, Leases};
use crate::fleet::Destination;

#[derive(Clone, Default)]
pub struct HostSet(Vec<Destination>);

pub struct HostMap<T>(Vec<(Destination, T)>);

impl HostSet {
    pub fn contains(&self, host: &Host) -> bool {
        self.0.iter().any(|destination| host.is_at(destination))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, host: &Host) {
        if !self.contains(host) {
            self.0.push(host.destination().clone());
        }
    }

    pub fn remove(&mut self, host: &Host) {
        self.0.retain(|destination| !host.is_at(destination));
    }

    /// A set for each host, in order.
    pub fn one_by_one(&self) -> Vec<Self> {
        self.0.iter().map(|destination| Self(vec![destination.clone()])).collect()
    }
}

impl<T> Default for HostMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> HostMap<T> {
    pub fn get(&self, host: &Host) -> Option<&T> {
        self.0.iter().find(|(destination, _)| host.is_at(destination)).map(|(_, value)| value)
    }

    pub fn set(&mut self, host: &Host, value: T) {
        self.0.retain(|(destination, _)| !host.is_at(destination));
        self.0.push((host.destination().clone(), value));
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

    pub fn among_mut<'a>(&'a mut self, hosts: &'a HostSet) -> impl Iterator<Item = &'a mut Host> {
        self.hosts.iter_mut().filter(|host| hosts.contains(host))
    }
}

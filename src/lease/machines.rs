//! Which logins lead to the same machine. Nothing else works that out.

use std::collections::HashMap;

use super::login::Login;
use super::{Hold, Host, HostSet};
use crate::fleet::{Destination, Node};
use crate::model::{LeaseId, Outcome};

/// What two hosts may have in common to be one.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Machine(String),
    /// One has the lease that this machine remembers taking through the other.
    Lease(LeaseId),
    /// One node at one address, whichever account logs in.
    Address(String, Destination),
}

/// The hosts that have no machine id yet, and the same boot id as another.
pub fn in_doubt(hosts: &[Host]) -> HostSet {
    let mut by_boot: HashMap<&str, Vec<&Host>> = HashMap::new();
    for host in hosts.iter().filter(|host| !host.boot_id().is_empty()) {
        by_boot.entry(host.boot_id()).or_default().push(host);
    }
    let sharing = by_boot.into_values().filter(|hosts| hosts.len() > 1).flatten();
    sharing.filter(|host| host.machine_id().is_none()).collect()
}

/// Hosts that answered are merged only by machine id. A silent one joins by its lease or address.
pub fn merge(hosts: Vec<Host>) -> Vec<Host> {
    let mut first_with: HashMap<Identity, usize> = HashMap::new();
    let mut groups: Vec<usize> = (0..hosts.len()).collect();
    let (reached, silent): (Vec<_>, Vec<_>) =
        hosts.iter().enumerate().partition(|(_, host)| host.was_reached);
    for (index, host) in reached {
        if let Some(machine) = host.machine_id().cloned() {
            groups[index] = *first_with.entry(Identity::Machine(machine)).or_insert(index);
        }
        let lease = host.found.iter().map(|lease| Identity::Lease(lease.id.clone()));
        first_with.extend(
            lease.chain(host.nodes().map(address)).map(|identity| (identity, groups[index])),
        );
    }
    for (index, host) in silent {
        let leases = host.logins.remembered().cloned().map(Identity::Lease);
        let identities: Vec<_> = leases.chain(host.nodes().map(address)).collect();
        groups[index] =
            identities.iter().find_map(|identity| first_with.get(identity)).map_or(index, |at| *at);
        for identity in identities {
            first_with.entry(identity).or_insert(groups[index]);
        }
    }

    let mut merged: Vec<Option<Host>> = hosts.iter().map(|_| None).collect();
    for (host, group) in hosts.into_iter().zip(groups) {
        merged[group] = Some(match merged[group].take() {
            Some(earlier) => join(earlier, host),
            None => host,
        });
    }
    merged.into_iter().flatten().collect()
}

/// Clones of a running virtual machine report the same machine id. This splits off, as hosts of
/// their own, the logins that did not see the lease just taken.
pub fn split(host: &mut Host) -> Vec<Host> {
    let elsewhere = host.logins.extract(|login| login.is_elsewhere);
    let alone = |mut login: Login| {
        login.is_elsewhere = false;
        Host::new(login, host.holder.clone(), Hold::Wanted, host.call.clone())
    };
    elsewhere.into_iter().map(alone).collect()
}

fn address(node: &Node) -> Identity {
    Identity::Address(node.name.clone(), node.destination.without_user())
}

/// The logins stay in order, and requests go through the one that is best able to hold the lease.
fn join(first: Host, second: Host) -> Host {
    let rank = |host: &Host| {
        let can_lock = host.was_reached && host.trouble().is_none();
        (host.may_hold(), can_lock, host.was_reached, host.outcome() != Outcome::Held)
    };
    let is_second_better = rank(&second) > rank(&first);
    let (mut best, other) = if is_second_better { (second, first) } else { (first, second) };
    best.join(other, is_second_better);
    best
}

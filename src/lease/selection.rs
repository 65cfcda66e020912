//! Which hosts a call has: those that its nodes lead to, less those that it goes on without.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::login::Login;
use super::{Call, Hold, Host, HostSet};
use crate::fleet::{Destination, Node};
use crate::model::Holder;

/// The nodes that a call is to have, by the login that they use.
pub struct Wanted(HashMap<Destination, WantedLogin>);

struct WantedLogin {
    /// Its position in the selection.
    order: usize,
    nodes: Vec<Node>,
    holder: Holder,
}

impl Wanted {
    pub fn new(nodes: Vec<(Node, Holder)>) -> Self {
        let mut logins = HashMap::new();
        for (order, (node, holder)) in nodes.into_iter().enumerate() {
            let new = WantedLogin { order, nodes: Vec::new(), holder };
            let login = logins.entry(node.destination.clone()).or_insert(new);
            if !login.nodes.iter().any(|known| known.is_same(&node)) {
                login.nodes.push(node);
            }
        }
        Self(logins)
    }

    pub fn leads_to(&self, host: &Host) -> bool {
        host.nodes().any(|node| self.0.contains_key(&node.destination))
    }

    /// Drops the other logins from `hosts`, and adds a host with `hold` for each new one. Returns
    /// the logins that are new, or have other profiles now.
    pub fn apply(
        mut self,
        hosts: &mut Vec<Host>,
        hold: &Hold,
        call: &Rc<Call>,
    ) -> HashSet<Destination> {
        let mut changed = HashSet::new();
        for host in hosts.iter_mut() {
            host.logins.extract(|login| !self.0.contains_key(login.destination()));
            for login in host.logins.iter_mut() {
                let Some(wanted) = self.0.remove(login.destination()) else { continue };
                if profile_locations(&wanted.nodes) != profile_locations(&login.nodes) {
                    changed.insert(login.destination().clone());
                }
                login.nodes = wanted.nodes;
            }
        }
        hosts.retain(|host| !host.logins.is_empty());

        let mut new: Vec<_> = self.0.into_values().collect();
        new.sort_by_key(|wanted| wanted.order);
        for WantedLogin { nodes, holder, .. } in new {
            let login = Login::new(nodes, &holder, call);
            changed.insert(login.destination().clone());
            hosts.push(Host::new(login, holder, hold.clone(), call.clone()));
        }
        changed
    }
}

/// Those of the hosts that `which` picks that the call can go on without. deploy-rs cannot leave out
/// part of a node, so a host stays if one of its nodes is also on a host that stays.
pub fn separable(hosts: &[Host], which: impl Fn(&Host) -> bool) -> HostSet {
    let (mut going, mut staying): (Vec<_>, Vec<_>) =
        hosts.iter().partition(|host| which(host) && !host.may_hold());
    while let Some(tied) = staying.pop() {
        let is_tied = |node: &Node| tied.nodes().any(|it| it.is_same(node));
        staying.extend(going.extract_if(.., |host| host.nodes().any(is_tied)));
    }
    going.into_iter().collect()
}

fn profile_locations(nodes: &[Node]) -> Vec<&str> {
    nodes.iter().flat_map(|node| &node.profiles).map(|profile| &*profile.location).collect()
}

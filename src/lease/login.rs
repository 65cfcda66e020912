//! One way to reach a host, with the nodes that use it.

use std::path::Path;

use super::{Call, records};
use crate::fleet::{Destination, Node};
use crate::helper::{Client, PasswordState, Sudo};
use crate::model::{Holder, Keep, LeaseId, Terms};

pub(super) struct Login {
    pub nodes: Vec<Node>,
    pub client: Client,
    /// The lease that this machine's records named when the call began.
    pub remembered: Option<LeaseId>,
    pub has_answered: bool,
    /// Why it got no answer or could not lock, when it was last used.
    pub trouble: Option<String>,
    /// It does not see the lease that another login took, so it leads to another machine.
    pub is_elsewhere: bool,
}

impl Login {
    /// `nodes` share one destination.
    pub fn new(nodes: Vec<Node>, holder: &Holder, call: &Call) -> Self {
        Self {
            client: client_for(&nodes, call),
            remembered: records::lease_at(holder, &nodes[0].destination),
            has_answered: false,
            trouble: None,
            is_elsewhere: false,
            nodes,
        }
    }

    pub fn destination(&self) -> &Destination {
        &self.nodes[0].destination
    }

    /// Forgets how it has failed, so that it is tried afresh.
    pub fn reconnect(&mut self, call: &Call) {
        self.client = client_for(&self.nodes, call);
    }

    /// Has the next request go through the gate of one of root's closures, for a first deploy where
    /// sudo allows only `activate-rs`. Returns false if none of them can have a gate.
    pub fn offer_gates(&mut self) -> bool {
        let profiles = self.nodes.iter().flat_map(|node| &node.profiles);
        let closures = profiles.filter(|it| it.user == "root").filter_map(|it| it.store_path());
        let gates: Vec<_> = closures.filter(|it| may_be_gated(it)).map(String::from).collect();
        let has_gates = !gates.is_empty();
        if has_gates {
            self.client.offer_gates(gates);
        }
        has_gates
    }

    /// Whether it has `interactiveSudo`, and nobody has found out yet if sudo wants a password.
    pub fn may_need_password(&self) -> bool {
        let asks = self.client.sudo().is_some_and(|sudo| sudo.asks_password);
        asks && self.has_answered && matches!(self.client.password_state(), PasswordState::Unknown)
    }

    pub fn lacks_password(&self) -> Option<&'static str> {
        match self.client.password_state() {
            PasswordState::Lacking(why) => Some(why),
            _ => None,
        }
    }

    /// Root, unless deploy-rs uses sudo here only to become someone else.
    pub fn sudo_user(&self) -> &str {
        let profiles = self.nodes.iter().flat_map(|node| &node.profiles);
        let users = profiles.map(|profile| &*profile.user);
        let others = users.filter(|user| !self.destination().is_login_as(user));
        others.max_by_key(|user| *user == "root").unwrap_or("root")
    }
}

/// Whether a lease for `nodes` is to outlast the host's reboot.
pub(super) fn wanted_keep<'a>(
    mut nodes: impl Iterator<Item = &'a Node>,
    terms: &Terms,
) -> Option<Keep> {
    if nodes.any(|node| node.policy.keep_on_reboot) { Some(Keep::Always) } else { terms.keep }
}

fn client_for(nodes: &[Node], call: &Call) -> Client {
    let Node { destination, folder, .. } = nodes[0].clone();
    let needs_durable_dir =
        call.terms.changes_freeze || wanted_keep(nodes.iter(), &call.terms).is_some();
    let setting = nodes.iter().find_map(|node| node.sudo.clone());
    let asks_password = nodes.iter().any(|node| node.asks_password);
    let sudo = setting.map(|setting| Sudo::new(setting, asks_password, needs_durable_dir));
    Client::new(destination, folder, sudo, call.pool.clone())
}

/// One that was built on its host is not here to be looked at.
fn may_be_gated(closure: &str) -> bool {
    let closure = Path::new(closure);
    !closure.exists() || closure.join(".deploy-guard/helper").exists()
}

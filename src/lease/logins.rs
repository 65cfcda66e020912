//! The logins that lead to one host, and which of them requests go through.

use super::login::Login;
use crate::fleet::{Destination, Node};
use crate::helper::{Client, PasswordState};
use crate::model::LeaseId;
use crate::ssh::Spare;

/// Empty only while a host is being dropped from the call.
pub struct Logins {
    all: Vec<Login>,
    preferred: usize,
}

impl Logins {
    pub(super) fn new(login: Login) -> Self {
        Self { all: vec![login], preferred: 0 }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Login> {
        self.all.iter()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Login> {
        self.all.iter_mut()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The login at `destination`, or else the preferred one.
    pub(super) fn at(&mut self, destination: &Destination) -> &mut Login {
        let index = self.index_of(destination).unwrap_or(self.preferred);
        &mut self.all[index]
    }

    /// Sends requests through the login at `destination`, or else through the first.
    pub(super) fn prefer(&mut self, destination: &Destination) {
        self.preferred = self.index_of(destination).unwrap_or(0);
    }

    /// The logins that have answered before, except the preferred one.
    pub(super) fn fallbacks(&self) -> Vec<Destination> {
        let answered = self.all.iter().filter(|login| login.has_answered).map(Login::destination);
        answered.filter(|it| *it != self.destination()).cloned().collect()
    }

    /// Removes and returns the logins that `which` picks.
    pub(super) fn extract(&mut self, which: impl FnMut(&mut Login) -> bool) -> Vec<Login> {
        let preferred = self.destination().clone();
        let extracted = self.all.extract_if(.., which).collect();
        self.prefer(&preferred);
        extracted
    }

    /// Adds `other`'s logins, behind its own or in front of them. The preferred one stays.
    pub(super) fn join(&mut self, other: Self, is_in_front: bool) {
        let preferred = self.destination().clone();
        let at = if is_in_front { 0 } else { self.all.len() };
        self.all.splice(at..at, other.all);
        self.prefer(&preferred);
    }

    /// A node stands here once for each login that its profiles use.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all.iter().flat_map(|login| &login.nodes)
    }

    /// Each node once, with the login that is in use if it has that.
    pub fn distinct_nodes(&self) -> Vec<&Node> {
        let mut distinct: Vec<&Node> = Vec::new();
        for node in self.nodes() {
            match distinct.iter_mut().find(|known| known.is_same(node)) {
                Some(known) if node.destination == *self.destination() => *known = node,
                Some(_) => {}
                None => distinct.push(node),
            }
        }
        distinct
    }

    /// Its nodes' names together, for messages and the journal.
    pub fn name(&self) -> String {
        let mut names: Vec<_> = self.distinct_nodes().iter().map(|node| &*node.name).collect();
        names.dedup();
        names.join(", ")
    }

    /// Of the preferred login.
    pub fn destination(&self) -> &Destination {
        self.all[self.preferred].destination()
    }

    /// The host's address in the journal, which does not change with the preferred login.
    pub(super) fn address(&self) -> &str {
        self.all[0].destination().host()
    }

    pub fn has(&self, destination: &Destination) -> bool {
        self.index_of(destination).is_some()
    }

    pub fn is_unattended(&self, destination: &Destination) -> bool {
        self.index_of(destination).is_some_and(|index| self.all[index].client.is_unattended())
    }

    /// A second login like the first, which is that of the first profile.
    pub fn plan_spare(&self) -> Option<(&Destination, Spare)> {
        let first = self.all.first()?;
        Some((first.destination(), first.client.plan_spare()?))
    }

    /// The connection of the login at `destination`, or else of the preferred one.
    pub fn client(&mut self, destination: &Destination) -> &mut Client {
        &mut self.at(destination).client
    }

    /// The connection that requests go through.
    pub fn preferred_client(&mut self) -> &mut Client {
        &mut self.all[self.preferred].client
    }

    /// Why a deploy of `node` alone would have no lease, even if another node's login can take it.
    pub fn trouble_of(&self, node: &Node) -> Option<String> {
        let is_own = |login: &&Login| login.nodes.iter().any(|own| own.is_same(node));
        let troubles = self.all.iter().filter(is_own).map(|login| login.trouble.clone());
        troubles.collect::<Option<Vec<_>>>()?.pop()
    }

    /// The leases that this machine's records named when the call began.
    pub fn remembered(&self) -> impl Iterator<Item = &LeaseId> {
        self.all.iter().filter_map(|login| login.remembered.as_ref())
    }

    /// Whether the host's last request went unanswered, or found it unable to lock.
    pub fn is_out_of_touch(&self) -> bool {
        self.all[self.preferred].trouble.is_some()
    }

    /// Why a login that needs a sudo password has none.
    pub fn lacks_password(&self) -> Option<&'static str> {
        self.all.iter().find_map(Login::lacks_password)
    }

    /// The nodes that deploy-rs cannot activate without a password that the call lacks, and why.
    pub fn nodes_lacking_password(&self) -> impl Iterator<Item = (&Node, &'static str)> {
        self.all.iter().flat_map(|login| {
            let nodes = login.nodes.iter().filter(|node| node.activates_with_password());
            nodes.filter_map(|node| Some((node, login.lacks_password()?)))
        })
    }

    /// Whether no activation here needs deploy-rs to ask for a password.
    pub fn can_answer_sudo(&self) -> bool {
        self.all.iter().all(|login| {
            let state = login.client.password_state();
            matches!(state, PasswordState::NotNeeded | PasswordState::Accepted { .. })
                || !login.nodes.iter().any(Node::activates_with_password)
        })
    }

    fn index_of(&self, destination: &Destination) -> Option<usize> {
        self.all.iter().position(|login| login.destination() == destination)
    }
}

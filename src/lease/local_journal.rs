//! Where an account cannot write on a host, this machine's journal has what it did there.

use std::collections::HashSet;

use super::logins::Logins;
use crate::helper::Reply;
use crate::journal::{self, Entry, Note};
use crate::model::{DirProblem, Facts};

pub(super) fn is_forbidden(reply: &Reply) -> bool {
    reply.unwritable.as_ref().is_some_and(|it| matches!(it.problem, DirProblem::Forbidden))
}

/// The host's own `entries`, and in order among them those that could not be written there.
pub fn with_unwritten(logins: &Logins, mut entries: Vec<Entry>) -> Vec<Entry> {
    let known: HashSet<_> = entries.iter().map(|entry| entry.stamp.id.clone()).collect();
    entries.extend(local_entries(logins).filter(|entry| !known.contains(&entry.stamp.id)));
    entries.sort_by_key(|entry| entry.ms);
    entries
}

/// Gives each profile whose note does not know its target what this machine deployed there.
pub(super) fn add_unwritten_notes(logins: &Logins, facts: &mut Facts) {
    let entries: Vec<_> = local_entries(logins).collect();
    for (path, link) in &mut facts.links {
        if Note::entry_of(link).is_none()
            && let Some(deployed) = journal::deploy_of(&entries, path, &link.target)
        {
            link.note = Note::with_entry(link, &deployed);
        }
    }
}

fn local_entries(logins: &Logins) -> impl Iterator<Item = Entry> {
    journal::read_local().filter(|Entry { stamp, .. }| {
        logins.nodes().any(|node| node.destination.host() == stamp.host && stamp.names(&node.name))
    })
}

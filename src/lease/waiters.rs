//! Who is waiting for a host, as their tickets tell.
//!
//! A host also saves the last ticket of a holder who has stopped waiting, in a file that is no part
//! of the queue and holds nobody up. Newcomers draw their numbers above it, and its holder's next
//! call starts from it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::is_running_here;
use crate::helper::{Queue, Recipient, Waiter};
use crate::model::{Holder, LeaseId};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ticket {
    pub version: u32,
    pub number: u64,
    pub holder: String,
    pub workspace: Option<String>,
    pub reason: Option<String>,
    /// When the holder began to wait, by the host's clock. Unset until the host has answered.
    pub since_ms: Option<u64>,
    /// The leases that it is waiting for, itself or through those ahead of it.
    pub behind: BTreeSet<LeaseId>,
}

/// A waiter, as others are told of it.
pub struct Waiting {
    pub holder: Holder,
    pub reason: Option<String>,
    pub waited: Duration,
}

/// A host's queue as it was last seen, from the side of one call and its holder.
pub struct Waiters {
    queue: Queue,
    call: String,
    holder: Holder,
    waiting_since_ms: Option<u64>,
}

impl Ticket {
    pub fn of(waiter: &Waiter) -> Self {
        Self::parse(&waiter.ticket)
    }

    pub fn parse(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    pub fn is_of(&self, holder: &Holder) -> bool {
        self.holder == holder.name && self.workspace == holder.workspace
    }
}

impl Waiters {
    pub(super) fn new(call: &str, holder: Holder) -> Self {
        Self { queue: Queue::default(), call: call.to_owned(), holder, waiting_since_ms: None }
    }

    pub(super) fn update(&mut self, queue: &Queue) {
        self.queue.clone_from(queue);
    }

    /// With this call's own entry, and those of killed calls.
    pub(super) fn all(&self) -> &[Waiter] {
        &self.queue.waiters
    }

    /// The other calls in the queue, except those that are known to have been killed.
    pub(super) fn others(&self) -> impl Iterator<Item = &Waiter> {
        let others = self.queue.waiters.iter().filter(|waiter| waiter.call != self.call);
        others.filter(|waiter| !was_killed(waiter))
    }

    pub fn in_order(&self) -> Vec<Waiting> {
        let describe = |ticket: Ticket| Waiting {
            holder: Holder { name: ticket.holder, workspace: ticket.workspace },
            reason: ticket.reason,
            waited: Duration::from_millis(
                ticket.since_ms.map_or(0, |since| self.queue.now_ms.saturating_sub(since)),
            ),
        };
        self.tickets_in_order().map(describe).collect()
    }

    /// Their names, in queue order.
    pub fn holders(&self) -> Vec<String> {
        self.tickets_in_order().map(|ticket| ticket.holder).collect()
    }

    /// The holder that `text` names on this host. Workspaces can share a name, so that of a waiter
    /// comes first. With no such waiter, the lease goes to whoever comes under that name.
    pub fn recipient(&self, text: &str) -> Recipient {
        let named = parse_holder(text);
        let waiter = self.tickets_of_others().find(|ticket| {
            let is_there = named.workspace.is_none() || ticket.workspace == named.workspace;
            (ticket.holder == named.name && is_there) || ticket.holder == text
        });
        let (holder, reason) = waiter.map_or((named, None), |ticket| {
            (Holder { name: ticket.holder, workspace: ticket.workspace }, ticket.reason)
        });
        Recipient { to: holder.name, to_workspace: holder.workspace, to_reason: reason }
    }

    /// Whether a holder of this name is waiting, or was a moment ago.
    pub fn has_holder(&self, name: &str) -> bool {
        self.tickets_of_others().any(|ticket| ticket.holder == name)
    }

    /// When this holder began to wait here, by the host's clock: at the first call of this, unless
    /// it has a saved ticket.
    pub(super) fn start_of_wait(&mut self) -> u64 {
        let saved = self.own_saved_ticket().and_then(|saved| saved.since_ms);
        *self.waiting_since_ms.get_or_insert(saved.unwrap_or(self.queue.now_ms))
    }

    /// The highest number that anyone has here, present or away.
    pub(super) fn last_number(&self) -> Option<u64> {
        self.others().map(Ticket::of).chain(self.saved_tickets()).map(|ticket| ticket.number).max()
    }

    /// Returns `None` while another call of this holder's is in the queue with it.
    pub(super) fn own_saved_ticket(&self) -> Option<Ticket> {
        let is_in_use = self.others().any(|waiter| Ticket::of(waiter).is_of(&self.holder));
        self.saved_tickets().find(|ticket| !is_in_use && ticket.is_of(&self.holder))
    }

    /// The host sends another holder's ticket only once, so a killed waiter's is still in the queue.
    fn saved_tickets(&self) -> impl Iterator<Item = Ticket> {
        let killed = self.queue.waiters.iter().filter(|waiter| was_killed(waiter)).map(Ticket::of);
        let saved = self.queue.saved_tickets.iter().map(|ticket| Ticket::parse(ticket));
        saved.chain(killed.filter(|ticket| !ticket.is_of(&self.holder)))
    }

    /// The other waiters' tickets, in the order in which they will be served.
    fn tickets_in_order(&self) -> impl Iterator<Item = Ticket> {
        let mut queue: Vec<_> = self.others().map(|it| (Ticket::of(it), &it.call)).collect();
        queue.sort_by_key(|(ticket, call)| (ticket.number, *call));
        queue.into_iter().map(|(ticket, _)| ticket)
    }

    /// In queue order, and then those that are saved: an agent is away between its short waits.
    fn tickets_of_others(&self) -> impl Iterator<Item = Ticket> {
        let all = self.tickets_in_order().chain(self.saved_tickets());
        all.filter(|ticket| !ticket.is_of(&self.holder))
    }
}

fn was_killed(waiter: &Waiter) -> bool {
    is_running_here(&waiter.call) == Some(false)
}

/// Reads a holder as it is printed: `NAME`, or `NAME (in /FOLDER)`.
fn parse_holder(text: &str) -> Holder {
    match text.strip_suffix(')').and_then(|text| text.split_once(" (in /")) {
        Some((name, folder)) => Holder { name: name.into(), workspace: Some(format!("/{folder}")) },
        None => Holder { name: text.into(), workspace: None },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_in_brackets_is_a_workspace() {
        for (text, name, workspace) in [
            ("ops@laptop:infra", "ops@laptop:infra", None),
            ("ops@laptop:a (b) (in /home/a (b))", "ops@laptop:a (b)", Some("/home/a (b)")),
            ("Ann (in Oslo)", "Ann (in Oslo)", None),
        ] {
            assert_eq!(
                parse_holder(text),
                Holder { name: name.into(), workspace: workspace.map(Into::into) }
            );
        }
    }
}

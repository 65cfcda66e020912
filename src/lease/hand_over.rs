//! `release --to`: who gets the lease.

use super::Host;
use super::waiters::Ticket;
use crate::helper::Recipient;
use crate::model::{Holder, Lease, Outcome};

impl Host {
    /// The holder that `text` names on this host. Workspaces can share a name, so that of a waiter
    /// comes first. With no such waiter, the lease goes to whoever comes under that name.
    pub fn recipient(&self, text: &str) -> Recipient {
        let named = parse(text);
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
    pub fn is_awaited_by(&self, name: &str) -> bool {
        self.tickets_of_others().any(|ticket| ticket.holder == name)
    }

    /// In queue order, and then those that are saved: an agent is away between its short waits.
    fn tickets_of_others(&self) -> impl Iterator<Item = Ticket> {
        let queue = self.queue_in_order().into_iter().map(|(ticket, _)| ticket);
        queue.chain(self.saved_tickets()).filter(|ticket| !ticket.is_of(&self.holder))
    }

    /// After a release, the lease that it made for a recipient.
    pub fn handed_to(&self) -> Option<&Lease> {
        let theirs = self.reply()?.lease.as_ref().filter(|lease| !lease.is_mine());
        theirs.filter(|_| self.outcome() == Outcome::Released)
    }

    /// Whether a lease for `recipient` would still be this holder's.
    pub fn is_own(&self, recipient: &Recipient) -> bool {
        let workspaces = recipient.to_workspace.as_ref().zip(self.holder.workspace.as_ref());
        recipient.to == self.holder.name && workspaces.is_none_or(|(theirs, own)| theirs == own)
    }
}

/// Reads a holder as it is printed: `NAME`, or `NAME (in /FOLDER)`.
fn parse(text: &str) -> Holder {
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
                parse(text),
                Holder { name: name.into(), workspace: workspace.map(Into::into) }
            );
        }
    }
}

//! `release --to`: who gets the lease.

use super::Host;
use crate::helper::Recipient;
use crate::model::{Holder, Lease, Outcome};

impl Host {
    /// The holder that `text` names on this host. Workspaces can share a name, so that of a waiter
    /// comes first. With no such waiter, the lease goes to whoever comes under that name.
    pub fn recipient(&self, text: &str) -> Recipient {
        let named = parse(text);
        let waiter = self.waiting().into_iter().find(|waiting| {
            let Holder { name, workspace } = &waiting.holder;
            let is_named =
                *name == named.name && (named.workspace.is_none() || *workspace == named.workspace);
            waiting.holder != self.holder && (is_named || name == text)
        });
        let (holder, reason) = waiter.map_or((named, None), |it| (it.holder, it.reason));
        Recipient { to: holder.name, to_workspace: holder.workspace, to_reason: reason }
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

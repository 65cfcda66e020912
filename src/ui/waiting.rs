//! What the queue has to tell: who is waiting, what changed meanwhile, and who was handed a lease.

use serde::Serialize;

use super::text::roughly;
use super::{leases, say_block, suggestion, warn_block};
use crate::cli::CommandLine;
use crate::group::group_values;
use crate::lease::{Host, Waiting};
use crate::model::{Holder, Lease};
use crate::source::Content;

#[derive(Clone, Serialize)]
pub struct WaiterFields {
    holder: String,
    reason: Option<String>,
    waiting_s: u64,
}

impl WaiterFields {
    pub fn of(host: &Host) -> Vec<Self> {
        let fields = |Waiting { holder, reason, waited }| Self {
            holder: holder.name,
            reason,
            waiting_s: waited.as_secs(),
        };
        host.waiters.in_order().into_iter().map(fields).collect()
    }
}

/// One line for each waiter, in order.
pub fn lines(host: &Host) -> Vec<String> {
    let waiting = host.waiters.in_order();
    let holders: Vec<_> = waiting.iter().map(|it| &it.holder).chain([&host.holder]).collect();
    let line = |waiting: &Waiting| {
        let why = waiting.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{}, for {}{why}", name_among(&waiting.holder, &holders), roughly(waiting.waited))
    };
    waiting.iter().map(line).collect()
}

/// With its folder, if that is all that tells it from one of the `others`.
fn name_among(holder: &Holder, others: &[&Holder]) -> String {
    let has_namesake = others.iter().any(|other| other.name == holder.name && *other != holder);
    match &holder.workspace {
        Some(folder) if has_namesake => format!("{} (in {folder})", holder.name),
        _ => holder.name.clone(),
    }
}

/// Tells the holder who is waiting for those of `hosts` that are theirs.
pub fn tell_holder<'a>(hosts: impl IntoIterator<Item = &'a Host>) {
    let is_own = |host: &&Host| host.lease.as_ref().is_some_and(|lease| lease.is_mine());
    let waiters =
        |host: &Host| Vec::from_iter(host.waiters.in_order().into_iter().map(|it| it.holder));
    let queues = group_values(hosts.into_iter().filter(is_own).map(|host| (waiters(host), host)));
    for (holders, hosts) in queues.iter().filter(|(holders, _)| !holders.is_empty()) {
        let who = if holders.len() == 1 { "another holder is" } else { "others are" };
        say_block(format!("{who} queued for {}:", names_of(hosts)), lines(hosts[0]));
    }
}

pub fn source_changed(before: &Content, now: &Content) {
    let source = now.flake.as_ref().map(|flake| format!(" of '{}'", flake.reference));
    let detail = before.revision.as_ref().zip(now.revision.as_ref()).map(|(before, now)| {
        let is_same_revision = before.commit == now.commit && before.dirty && now.dirty;
        if is_same_revision {
            format!("it has other uncommitted changes than it had, on top of {:.12}", now.commit)
        } else {
            format!("it was {before}, and is {now}")
        }
    });
    let source = source.unwrap_or_default();
    warn_block(
        format!("the source{source} changed during the wait; going on with it as it is now"),
        detail,
    );
}

/// A mistyped name, or a host that the recipient does not want, would keep everyone off until the TTL.
pub fn warn_of_absent_recipient(hosts: &[Host], command_line: &CommandLine) {
    let is_absent =
        |host: &&Host| host.handed_to().is_some_and(|to| !host.waiters.has_holder(&to.holder));
    let absent: Vec<_> = hosts.iter().filter(is_absent).collect();
    let Some(Lease { holder, .. }) = absent.first().and_then(|host| host.handed_to()) else {
        return;
    };
    let nodes: Vec<_> = absent.iter().flat_map(|host| host.distinct_nodes()).collect();
    let breaking = command_line.only(&nodes, &["release", &format!("--force-lock={holder}")]);
    warn_block(
        format!("'{holder}' is not in the queue for {}", names_of(&absent)),
        suggestion("if that was a mistake", &breaking),
    );
}

fn names_of(hosts: &[&Host]) -> String {
    match hosts.len() {
        count if count > leases::MOST_SINGLY => format!("{count} of your hosts"),
        _ => super::banner::quoted_names(hosts),
    }
}

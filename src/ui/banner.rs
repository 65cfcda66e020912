//! What someone sees who cannot have a host yet.

use std::time::{Duration, Instant};

use super::terminal::show_status;
use super::text::{counted, roughly};
use super::{say_block, suggestion};
use crate::cli::CommandLine;
use crate::group::group_by;
use crate::lease::{Blocker, Host, Leases};
use crate::model::{Holder, Lease, Owner};

pub(super) const LATER_RELEASE: &str =
    "a later release of deploy-guard wrote this lease, and only such a release may change it";

pub fn blocked(all: &Leases, command_line: &CommandLine) {
    let hosts: Vec<_> = all.hosts.iter().filter(|host| all.is_blocked(host)).collect();
    let (is_whole_selection, has_waited) = (hosts.len() == all.hosts.len(), all.has_waited());
    let mut body = vec![String::new()];
    for alike in group_by(hosts.iter().copied(), |one, other| are_held_alike(one, other)) {
        body.push(titles(&alike));
        body.extend(
            details(alike[0])
                .into_iter()
                .map(|(key, value)| format!("  {:9}{value}", format!("{key}:"))),
        );
        body.push(String::new());
    }

    // Naming the holder keeps a pasted command from robbing whoever has the host by then.
    let leases: Vec<&Lease> = hosts.iter().filter_map(|host| host.lease_in_force()).collect();
    let force = match leases.split_first() {
        Some((one, rest))
            if rest.iter().all(|other| other.holder == one.holder) && one.holder.len() <= 256 =>
        {
            format!("--force-lock={}", one.holder)
        }
        _ => "--force-lock".to_owned(),
    };
    let (it, it_is) = if leases.len() > 1 { ("them", "they are") } else { ("it", "it is") };
    body.extend(if has_waited {
        suggestion("Wait on; your place is kept for two minutes", &command_line.again_waiting())
    } else {
        suggestion("Wait for your turn", &command_line.again_with("--lock-wait"))
    });
    if hosts.iter().filter_map(|host| host.reply()).any(|reply| reply.cannot_lock.is_some()) {
        body.push(format!(
            "This account can neither steal nor break {it}. --no-lock deploys regardless."
        ));
    } else if leases.is_empty() {
        body.extend(suggestion("Jump the queue", &command_line.again_with(&force)));
    } else {
        let stealing = format!("Steal {it}, if {it_is} abandoned");
        body.extend(suggestion(&stealing, &command_line.again_with(&force)));
        // On any other host, a release would give up the reader's own lease.
        let nodes: Vec<_> = hosts.iter().flat_map(|host| host.nodes()).collect();
        let call = ["release", &force];
        let breaking = if is_whole_selection {
            command_line.same_hosts(&call)
        } else {
            command_line.only(&nodes, &call)
        };
        body.extend(suggestion(&format!("Break {it} without deploying"), &breaking));
    }
    say_block(if has_waited { "DEPLOY BLOCKED: the wait ran out" } else { "DEPLOY BLOCKED" }, body);
}

/// The host's name, and its destination unless that says the same.
pub(super) fn title(host: &Host) -> String {
    match (host.name(), host.destination().to_string()) {
        (name, destination) if name == destination => format!("'{name}'"),
        (name, destination) => format!("'{name}' ({destination})"),
    }
}

/// The heading of what is told once for all of `hosts`.
pub(super) fn titles(hosts: &[&Host]) -> String {
    match hosts {
        [only] => title(only),
        _ => quoted_names(hosts),
    }
}

pub(super) fn quoted_names(hosts: &[&Host]) -> String {
    Vec::from_iter(hosts.iter().map(|host| format!("'{}'", host.name()))).join(", ")
}

/// Such as `'web' is`, or `'web', 'db' are`.
pub(super) fn names_are(hosts: &[&Host]) -> String {
    format!("{} {}", quoted_names(hosts), if hosts.len() > 1 { "are" } else { "is" })
}

/// Takes the time that each has left. One call reaches its hosts at slightly different times.
pub(super) fn end_together(one: Option<Duration>, other: Option<Duration>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.abs_diff(other) < Duration::from_secs(60),
        _ => one == other,
    }
}

fn are_held_alike(one: &Host, other: &Host) -> bool {
    let time_left = |host: &Host| host.lease_in_force().and_then(Lease::time_left);
    let timeless = |host| {
        Vec::from_iter(
            details(host).into_iter().filter(|(key, _)| !["held", "expires"].contains(key)),
        )
    };
    end_together(time_left(one), time_left(other)) && timeless(one) == timeless(other)
}

fn details(host: &Host) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    match host.lease_in_force() {
        None => details.push(("holder", "nobody, but the queue comes first".to_owned())),
        Some(lease) => {
            details.push(("holder", holder_of(lease, &host.holder)));
            details.push(("held", format!("for {}", roughly(lease.held_for()))));
            details.push(("phase", super::status::phase_of(lease)));
            details.extend(lease.reason.clone().map(|reason| ("reason", reason)));
            let left = lease.time_left().map(|left| format!("in {}", roughly(left)));
            details.push(("expires", left.unwrap_or("never".to_owned())));
            details.extend(lease.needs_later_release.then(|| ("note", LATER_RELEASE.to_owned())));
        }
    }
    let waiting = Some(host.waiters.holders()).filter(|waiting| !waiting.is_empty());
    details.extend(waiting.map(|waiting| ("waiting", waiting.join(", "))));
    details.extend(host.trouble().map(|trouble| ("note", trouble)));
    details
}

/// The lease's holder, with whatever tells it from the `reader`'s own name.
pub(super) fn holder_of(lease: &Lease, reader: &Holder) -> String {
    match &lease.workspace {
        _ if lease.owner == Owner::OtherRun => format!("{} (another run of yours)", lease.holder),
        Some(path) if lease.holder == reader.name && !lease.is_mine() => {
            format!("{} (in {path})", lease.holder)
        }
        _ => lease.holder.clone(),
    }
}

pub fn waiting(blockers: &[&Blocker], deadline: Instant) {
    let Some((Blocker { name, waiter, lease, freeze, ahead, .. }, others)) = blockers.split_first()
    else {
        return;
    };
    let more = match others.len() {
        0 => String::new(),
        others => format!(" and {}", counted(others, "other")),
    };
    let holder = lease.as_ref().map_or("free, but the queue comes first".to_owned(), |lease| {
        let left = lease.time_left().map(|left| format!(" for {} more", roughly(left)));
        format!("held by {}{}", holder_of(lease, waiter), left.unwrap_or_default())
    });
    let frozen =
        freeze.as_ref().map(|freeze| format!("frozen {}", super::freeze::describe(freeze)));
    let (number, left) = (ahead + 1, roughly(deadline.saturating_duration_since(Instant::now())));
    let headline = format!("waiting for '{name}'{more} (#{number} in queue, giving up in {left})");
    show_status(&headline, Some(&frozen.unwrap_or(holder)));
}

//! What someone sees who cannot have a host yet.

use std::time::Instant;

use super::terminal::show_status;
use super::text::{counted, roughly};
use super::{say_block, suggestion};
use crate::cli::CommandLine;
use crate::helper::{Lease, Standing};
use crate::lease::{Answered, Claim, Place, distinct, waiting_holders};

/// `hosts` are the blocked ones, out of `selected`.
pub fn blocked(hosts: &[&Answered], selected: usize, command_line: &CommandLine, has_waited: bool) {
    let is_whole_selection = hosts.len() == selected;
    let hosts = distinct(hosts.iter().copied());
    let mut body = vec![String::new()];
    for view in &hosts {
        body.push(title(view.claim));
        body.extend(
            details(view)
                .into_iter()
                .map(|(key, value)| format!("  {:9}{value}", format!("{key}:"))),
        );
        body.push(String::new());
    }

    // Naming the holder keeps a pasted command from robbing whoever has the host by then.
    let leases: Vec<&Lease> = hosts.iter().filter_map(|view| lease_in_the_way(view)).collect();
    let force = match leases.split_first() {
        Some((one, rest))
            if rest.iter().all(|other| other.holder == one.holder) && one.holder.len() <= 256 =>
        {
            format!("--force-lock={}", one.holder)
        }
        _ => "--force-lock".to_owned(),
    };
    body.extend(suggestion("Wait for your turn", &command_line.again_with("--lock-wait")));
    if hosts.iter().filter_map(|view| view.reply()).any(|reply| reply.cannot_lock.is_some()) {
        body.push(
            "This account can neither steal nor break it. --no-lock deploys regardless.".into(),
        );
    } else if leases.is_empty() {
        body.extend(suggestion("Jump the queue", &command_line.again_with(&force)));
    } else {
        body.extend(suggestion("Steal it, if it is abandoned", &command_line.again_with(&force)));
        // On any other host, a release would give up the reader's own lease.
        let nodes: Vec<_> = hosts.iter().flat_map(|view| &view.claim.nodes).collect();
        let call = ["--release-lock", &force];
        let breaking = if is_whole_selection {
            command_line.same_hosts(&call)
        } else {
            command_line.only(&nodes, &call)
        };
        body.extend(suggestion("Break it without deploying", &breaking));
    }
    say_block(if has_waited { "DEPLOY BLOCKED: the wait ran out" } else { "DEPLOY BLOCKED" }, body);
}

/// The node, and its destination unless that says the same.
pub(super) fn title(claim: &Claim) -> String {
    match (&claim.name, claim.destination().to_string()) {
        (name, destination) if *name == destination => format!("'{name}'"),
        (name, destination) => format!("'{name}' ({destination})"),
    }
}

fn lease_in_the_way<'v>(view: &'v Answered) -> Option<&'v Lease> {
    view.reply().filter(|reply| !reply.is_vacant())?.previous.as_ref()
}

fn details(view: &Answered) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    match lease_in_the_way(view) {
        None => details.push(("holder", "nobody, but others were waiting first".to_owned())),
        Some(lease) => {
            details.push(("holder", holder_of(lease, view)));
            details.push(("held", format!("{} ago", roughly(lease.age()))));
            details.push(("phase", super::status::phase_of(lease).to_owned()));
            details.extend(lease.reason.clone().map(|reason| ("reason", reason)));
            let left = lease.time_left().map(|left| format!("in {}", roughly(left)));
            details.push(("expires", left.unwrap_or("never".to_owned())));
        }
    }
    let waiting = Some(waiting_holders(view)).filter(|waiting| !waiting.is_empty());
    details.extend(waiting.map(|waiting| ("waiting", waiting.join(", "))));
    details.extend(view.trouble().map(|trouble| ("note", trouble)));
    details
}

/// With whatever tells it from the reader's own name.
pub(super) fn holder_of(lease: &Lease, view: &Answered) -> String {
    match &lease.workspace {
        _ if lease.standing == Standing::OtherRun => {
            format!("{} (another run of yours)", lease.holder)
        }
        Some(path) if lease.holder == view.claim.holder.name && !lease.is_mine() => {
            format!("{} (in {path})", lease.holder)
        }
        _ => lease.holder.clone(),
    }
}

pub fn waiting(place: &Place, blocked: &[&Answered], deadline: Instant) {
    let Some((view, reply)) = blocked.iter().find_map(|view| Some((view, view.reply()?))) else {
        return;
    };
    let more = match blocked.len() - 1 {
        0 => String::new(),
        others => format!(" and {}", counted(others, "other")),
    };
    let holder = lease_in_the_way(view).map_or("free, but others were first".to_owned(), |lease| {
        let left = lease.time_left().map(|left| format!(" for {} more", roughly(left)));
        format!("held by {}{}", holder_of(lease, view), left.unwrap_or_default())
    });
    let (number, left) =
        (place.ahead(reply) + 1, roughly(deadline.saturating_duration_since(Instant::now())));
    let name = &view.claim.name;
    let headline = format!("waiting for '{name}'{more} (#{number} in queue, {left} left)");
    show_status(&headline, Some(&holder));
}

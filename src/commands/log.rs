//! `log`: the hosts' journals and this machine's, as one history.

use std::time::SystemTime;

use super::session::{Hosts, Session};
use crate::exit::{Ending, Exit};
use crate::fleet::{Flake, Node};
use crate::helper::{Answer, Request};
use crate::journal::{self, Stamp};
use crate::lease::{Answered, Claim, ask_each};
use crate::ui;

/// Asked for on top of `-n`, since a line may be torn or repeated.
const SPARE_LINES: usize = 100;

pub async fn log(session: &Session, since: Option<SystemTime>, lines: Option<usize>) -> Ending {
    let hosts = session.hosts().await?;
    let tail =
        lines.and_then(|lines| lines.checked_add(SPARE_LINES)).filter(|lines| *lines < 1 << 30);
    let (views, exit) = read_journals(&hosts, tail).await;

    let remote =
        views.iter().filter_map(Answered::reply).flat_map(|reply| journal::parse(&reply.history));
    let local = journal::read_local().into_iter().filter(|entry| is_selected(&hosts, &entry.stamp));
    let mut entries = journal::merge(remote.chain(local));
    entries.retain(|entry| since.is_none_or(|since| entry.ms >= journal::to_ms(since)));
    let shown = &entries[lines.map_or(0, |lines| entries.len().saturating_sub(lines))..];
    match session.settings.json {
        true => ui::journal::print_json(shown),
        false => ui::journal::print_history(shown),
    }
    Ok(exit)
}

/// The last `tail` lines of each host's journal, or all, with what the host runs. Warns of gaps.
pub async fn read_journals(hosts: &Hosts, tail: Option<usize>) -> (Vec<Answered<'_>>, Exit) {
    let read = async |claim: &Claim| -> Answer {
        // A journal is given long to arrive, so a host that hangs is found out first.
        claim.ask(claim.look()).await?;
        let history = Some(tail.map_or("all".to_owned(), |lines| lines.to_string()));
        claim.ask(Request { history, ..claim.with_facts(claim.look()) }).await
    };
    let views =
        ask_each("reading journals", hosts.claims.iter().map(|claim| (claim, read(claim)))).await;
    ui::leases::troubles(&hosts.unresolved, &[], "");
    let mut exit = hosts.exit_for_reading(&views);
    for view in &views {
        if let Some(why) = why_unread(view) {
            ui::warn(format!("'{}' journal not read: {why}", view.claim.name));
            exit = Exit::UNAVAILABLE;
        }
    }
    (views, exit)
}

pub fn why_unread(view: &Answered) -> Option<String> {
    match &view.answer {
        Ok(reply) => reply.journal_error.clone(),
        Err(failure) => Some(failure.to_string()),
    }
}

/// This machine's journal covers every host that it ever deployed to.
fn is_selected(hosts: &Hosts, stamp: &Stamp) -> bool {
    let is_of_claim = |claim: &Claim| claim.nodes.iter().any(|node| is_of(node, claim, stamp));
    hosts.claims.iter().any(is_of_claim)
        || hosts.unresolved.iter().any(|unresolved| {
            is_of_unresolved(&unresolved.flake, stamp)
                || unresolved.nodes.iter().any(|name| stamp.names(name))
        })
}

fn is_of(node: &Node, claim: &Claim, stamp: &Stamp) -> bool {
    let is_same_host = stamp.host == node.destination.host();
    let Some(flake) = &node.flake else { return is_same_host };
    match (is_same_host, stamp.names(&node.name)) {
        (true, true) => true,
        // Made with --host, or else for another node, such as one on another port.
        (true, false) => stamp.node == stamp.host,
        // Made with --hostname, or else for another flake's node of the same name.
        (false, true) if stamp.holder == claim.holder.name => true,
        (false, is_named) => is_of_unresolved(flake, stamp) && (is_named || stamp.node.is_empty()),
    }
}

/// While a flake does not evaluate, it stands in for its hosts.
fn is_of_unresolved(flake: &Flake, stamp: &Stamp) -> bool {
    // Only a path or a URL is worth the look at the file system.
    stamp.host.contains(['/', ':']) && stamp.host == flake.identity()
}

//! `log`: the hosts' journals and this machine's, as one history.

use std::time::SystemTime;

use super::session::{Hosts, Session};
use crate::exit::{Ending, Exit};
use crate::host::{Answer, Request};
use crate::journal::{self, Entry};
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
    let local = journal::read_local().into_iter().filter(|entry| is_about(&hosts, entry));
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
        let why = match &view.answer {
            Ok(reply) => reply.journal_error.clone(),
            Err(failure) => Some(failure.to_string()),
        };
        if let Some(why) = why {
            ui::warn(format!("'{}' journal not read: {why}", view.claim.name));
            exit = Exit::UNAVAILABLE;
        }
    }
    (views, exit)
}

/// This machine's journal covers every host that it ever deployed to.
fn is_about(hosts: &Hosts, Entry { stamp, .. }: &Entry) -> bool {
    let names = |name: &str| stamp.node.split(", ").any(|named| named == name);
    let mut nodes =
        hosts.claims.iter().flat_map(|claim| claim.nodes.iter().map(move |node| (claim, node)));
    let is_of_flake = |flake: &crate::fleet::Flake| {
        stamp.host.contains(['/', ':']) && stamp.host == flake.identity()
    };
    hosts.unresolved.iter().any(|unresolved| {
        is_of_flake(&unresolved.flake) || unresolved.nodes.iter().any(|name| names(name))
    }) || nodes.any(|(claim, node)| {
        let is_same_host = stamp.host == node.destination.host();
        match &node.flake {
            None => is_same_host,
            // The same host name on another port is another node; --hostname is the same node.
            Some(_) if is_same_host => names(&node.name) || stamp.node == stamp.host,
            Some(flake) => {
                (names(&node.name) && stamp.holder == claim.holder.name) || is_of_flake(flake)
            }
        }
    })
}

//! `log`: the hosts' journals and this machine's, as one history.

use std::time::SystemTime;

use crate::deploy::Context;
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::{Flake, Fleet, Node, Unresolved};
use crate::helper::Op;
use crate::journal::{self, Stamp};
use crate::lease::{Host, Leases, Survey};
use crate::ui;

/// Asked for on top of `-n`, since a line may be torn or repeated.
const SPARE_LINES: usize = 100;

pub struct Journals {
    pub leases: Leases,
    pub unresolved: Vec<Unresolved>,
    /// For each host, its journal or why that was not read.
    pub texts: Vec<Result<String, String>>,
}

pub async fn log(context: &Context, since: Option<SystemTime>, lines: Option<usize>) -> Ending {
    let tail =
        lines.and_then(|lines| lines.checked_add(SPARE_LINES)).filter(|lines| *lines < 1 << 30);
    let journals = read_journals(context, tail).await?;

    let remote = journals.texts.iter().flatten().flat_map(|text| journal::parse(text));
    let local = journal::read_local().into_iter().filter(|entry| journals.cover(&entry.stamp));
    let mut entries = journal::merge(remote.chain(local));
    entries.retain(|entry| since.is_none_or(|since| entry.ms >= journal::to_ms(since)));
    let shown = &entries[lines.map_or(0, |lines| entries.len().saturating_sub(lines))..];
    match context.settings.json {
        true => ui::journal::print_json(shown),
        false => ui::journal::print_history(shown),
    }
    Ok(journals.exit())
}

/// The last `tail` lines of each host's journal, or all, with what the host runs. Warns of gaps.
pub async fn read_journals(context: &Context, tail: Option<usize>) -> Result<Journals, Stop> {
    let Fleet { nodes, unresolved } = context.fleet().await?;
    let mut leases =
        context.survey(nodes, Survey { is_read_only: true, ..Survey::default() }).await?;
    let read = async |host: &mut Host| {
        host.answer.as_ref().map_err(ToString::to_string)?;
        let answer = host.ask(host.request_with_facts(Op::ReadJournal { lines: tail })).await;
        let reply = answer.map_err(|why| why.to_string())?;
        reply.journal_error.map_or(Ok(reply.journal), Err)
    };
    let texts = leases.each(Some("reading journals"), |_| true, read).await;
    ui::leases::troubles(&unresolved, &[], "");
    for (host, text) in leases.hosts.iter().zip(&texts) {
        if host.is_skipped() {
            ui::skipped::skipping([host]);
        } else if let Err(why) = text {
            ui::warn(format!("'{}' journal not read: {why}", host.name()));
        }
    }
    Ok(Journals { leases, unresolved, texts })
}

impl Journals {
    pub fn exit(&self) -> Exit {
        let mut texts = self.leases.hosts.iter().zip(&self.texts);
        let is_whole = self.unresolved.is_empty()
            && texts.all(|(host, text)| text.is_ok() || host.is_skipped())
            && !self.leases.are_all_skipped();
        if is_whole { Exit::OK } else { Exit::UNAVAILABLE }
    }

    /// This machine's journal has entries for every host that it ever deployed to.
    fn cover(&self, stamp: &Stamp) -> bool {
        let is_of_host = |host: &Host| host.nodes().any(|node| is_of(node, host, stamp));
        self.leases.hosts.iter().any(is_of_host)
            || self.unresolved.iter().any(|unresolved| {
                is_of_unresolved(&unresolved.flake, stamp)
                    || unresolved.nodes.iter().any(|name| stamp.names(name))
            })
    }
}

fn is_of(node: &Node, host: &Host, stamp: &Stamp) -> bool {
    let is_same_host = stamp.host == node.destination.host();
    let Some(flake) = &node.flake else { return is_same_host };
    match (is_same_host, stamp.names(&node.name)) {
        (true, true) => true,
        // Made with --host, or else for another node, such as one on another port.
        (true, false) => stamp.node == stamp.host,
        // Made with --hostname, or else for another flake's node of the same name.
        (false, true) if stamp.holder == host.holder.name => true,
        (false, is_named) => is_of_unresolved(flake, stamp) && (is_named || stamp.node.is_empty()),
    }
}

/// While a flake does not evaluate, it stands in for its hosts.
fn is_of_unresolved(flake: &Flake, stamp: &Stamp) -> bool {
    // Only a path or a URL is worth the look at the file system.
    stamp.host.contains(['/', ':']) && stamp.host == flake.identity()
}

//! `log`: the hosts' journals and this machine's, as one history.

use std::cell::RefCell;
use std::io;
use std::time::SystemTime;

use super::journals::{Journals, read_journals};
use crate::context::Context;
use crate::exit::{Ending, Exit};
use crate::fleet::{Flake, Node};
use crate::journal::{self, Entry, EntryGroup, Event, Grouper, Merger, Stamp};
use crate::lease::{Also, Host};
use crate::ui;
use crate::ui::history::Printer;

/// Asked for on top of `-n`, since a line may be torn or repeated.
const SPARE_LINES: usize = 100;
/// A line of the history can stand for several entries.
const ENTRIES_PER_LINE: usize = 8;
/// A host's `tail` may reject a larger count, and no journal is that long.
const LONGEST_TAIL: usize = 1 << 30;

pub async fn log(
    context: &Context,
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    lines: Option<usize>,
) -> Ending {
    // The last lines before `until` may be anywhere in a journal.
    let tail = lines
        .filter(|_| until.is_none())
        .map(|lines| lines.saturating_mul(ENTRIES_PER_LINE).saturating_add(SPARE_LINES))
        .filter(|entries| *entries < LONGEST_TAIL);
    let since = since.map_or(0, crate::clock::to_ms);
    let until = until.map_or(u64::MAX, crate::clock::to_ms);
    let history = RefCell::new((Merger::default(), Printer::default()));
    let add = |entry: Entry| {
        let (merger, printer) = &mut *history.borrow_mut();
        if (since..until).contains(&entry.ms) {
            printer.make_room_for(&entry);
            merger.add(entry)
        } else if entry.ms >= until && matches!(entry.event, Event::DeployFinished(_)) {
            // Without it, a deploy that began in time would look as if it had never ended.
            merger.add(entry)
        } else {
            Ok(())
        }
    };
    let add_line = |line: &str| {
        if Entry::is_plainly_before(line, since) {
            return Ok(());
        }
        Entry::parse(line).map_or(Ok(()), add)
    };
    let journals =
        read_journals(context, tail, Also::default(), |journal| journal.each_line(add_line))
            .await?;
    let added = journal::read_local()
        .filter(|entry| is_selected(&journals, &entry.stamp))
        .try_for_each(add);

    let (mut merger, mut printer) = history.into_inner();
    let printed =
        added.and_then(|()| print(&mut merger, &mut printer, until, lines, context.settings.json));
    if let Err(why) = printed {
        ui::say(format!("error: the journals cannot be merged in a temporary file: {why}"));
        return Ok(Exit::UNAVAILABLE);
    }
    Ok(journals.exit())
}

/// Prints the `last` lines, or all. They are counted in a pass of their own, so that none is held.
fn print(
    merger: &mut Merger,
    printer: &mut Printer,
    until: u64,
    last: Option<usize>,
    json: bool,
) -> io::Result<()> {
    let mut count: usize = 0;
    if last.is_some() {
        each_group(merger, until, json, |_| count += 1)?;
    }
    let mut to_skip = count.saturating_sub(last.unwrap_or(0));
    each_group(merger, until, json, |group| match to_skip {
        0 if json => printer.json(&group.first),
        0 => printer.group(&group),
        _ => to_skip -= 1,
    })
}

/// Visits the groups that begin before `until`. With `singly`, each entry is a group of its own.
fn each_group(
    merger: &mut Merger,
    until: u64,
    singly: bool,
    mut visit: impl FnMut(EntryGroup),
) -> io::Result<()> {
    let mut grouper = Grouper::default();
    let mut visit_if_in_time = |group: EntryGroup| {
        if group.first.ms < until {
            visit(group);
        }
    };
    merger.each(|entry| {
        if singly {
            visit_if_in_time(EntryGroup { first: entry, follow_ups: Vec::new() });
        } else if let Some(group) = grouper.push(entry) {
            visit_if_in_time(group);
        }
    })?;
    grouper.finish().for_each(visit_if_in_time);
    Ok(())
}

/// Whether an entry of this machine's journal, which has every host, is about a selected one.
fn is_selected<T>(journals: &Journals<T>, stamp: &Stamp) -> bool {
    let is_of_host = |host: &Host| host.nodes().any(|node| is_of(node, host, stamp));
    journals.leases.hosts.iter().any(is_of_host)
        || journals.unresolved.iter().any(|unresolved| {
            is_of_unresolved(&unresolved.flake, stamp)
                || unresolved.nodes.iter().any(|name| stamp.names(name))
        })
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

/// Entries made while a flake did not evaluate have the flake's path or URL as their `host`.
fn is_of_unresolved(flake: &Flake, stamp: &Stamp) -> bool {
    // Only a path or a URL is worth the look at the file system.
    stamp.host.contains(['/', ':']) && stamp.host == flake.identity()
}

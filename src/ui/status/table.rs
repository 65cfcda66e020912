//! The `status` table: a row for each host, and one more for each profile that differs from it.

use anstyle::AnsiColor::{Cyan, Green, Red, Yellow};

use super::freezes::Freezes;
use super::{notes, problem_of};
use crate::fleet::Node;
use crate::inventory::{Inventory, ProfileState};
use crate::lease::Host;
use crate::model::Owner;
use crate::ui::banner::holder_of;
use crate::ui::skipped::is_away;
use crate::ui::table::{self, Cell, Column, Overflow, Row};
use crate::ui::terminal::{print_raw, stdout_width};
use crate::ui::text::{age_of, printable, roughly, wrap};
use crate::ui::waiting;

const COLUMNS: [Column; 6] = [
    Column::new("NODE", 16, Overflow::Repeat),
    Column::new("LEASE", 28, Overflow::Repeat),
    Column::new("RUNS", 48, Overflow::CutEnd),
    Column::new("BY", 12, Overflow::CutStart),
    Column::new("WHEN", usize::MAX, Overflow::CutEnd),
    Column::new("NOTE", 18, Overflow::MoveBelow),
];

/// How `LEASE` and `BY` name a holder.
type Naming = fn(&str) -> String;

/// `inventories` has one for each of `hosts`.
pub fn table(hosts: &[Host], inventories: &[Inventory]) {
    if hosts.is_empty() {
        return;
    }
    let (names, freezes, width) = (names_of(hosts), Freezes::of(hosts), stdout_width());
    let all_rows = |naming: Naming| -> Vec<Row> {
        let each = hosts.iter().zip(inventories).zip(&names);
        each.flat_map(|((host, inventory), name)| {
            rows(name, host, inventory, details(host, &freezes), naming)
        })
        .collect()
    };
    let mut rows = all_rows(str::to_owned);
    if !table::fits(&COLUMNS, &rows, width) {
        rows = all_rows(without_machine);
    }
    print_raw(&table::render(&COLUMNS, &rows, width));
    for line in freezes.shared() {
        print_raw(&(wrap(&printable(&line), width.saturating_sub(2)).join("\n  ") + "\n"));
    }
}

/// With the address, where two hosts have one name.
fn names_of(hosts: &[Host]) -> Vec<String> {
    let names: Vec<_> = hosts.iter().map(Host::name).collect();
    let distinct = |(host, name): (&Host, &String)| {
        let is_shared = names.iter().filter(|other| *other == name).count() > 1;
        if is_shared { format!("{name} ({})", host.destination().host()) } else { name.clone() }
    };
    hosts.iter().zip(&names).map(distinct).collect()
}

fn rows(
    name: &str,
    host: &Host,
    inventory: &Inventory,
    details: Vec<(&'static str, String)>,
    naming: Naming,
) -> Vec<Row> {
    let first = inventory.profiles.first();
    let mut notes = first.map(notes::of_profile).unwrap_or_default();
    notes.extend(notes::of_host(host, inventory));
    let mut rows =
        vec![Row { notes: details, ..row(name, lease(host, naming), first, &notes, naming) }];

    let story = |profile: &ProfileState| (runs(profile), notes::of_profile(profile));
    for profile in inventory.profiles.iter().filter(|&other| Some(story(other)) != first.map(story))
    {
        let name = format!("{}.{}", profile.node.name, profile.name);
        rows.push(row(&name, Cell::plain(""), Some(profile), &notes::of_profile(profile), naming));
    }
    rows
}

fn row(
    name: &str,
    lease: Cell,
    profile: Option<&ProfileState>,
    notes: &[String],
    naming: Naming,
) -> Row {
    let deployed = profile.map(|profile| &profile.in_effect().deployed);
    let holder = deployed.and_then(|deployed| deployed.holder.as_deref());
    let cells = vec![
        Cell::plain(name),
        lease,
        Cell::plain(profile.map(runs).unwrap_or_default()),
        Cell::plain(holder.map(naming).unwrap_or_default()),
        Cell::plain(deployed.and_then(|deployed| deployed.time).map(age).unwrap_or_default()),
        Cell::styled(notes.join(", "), Yellow.on_default()),
    ];
    Row { cells, notes: Vec::new() }
}

/// `anna:infra` for `anna@laptop:infra`.
fn without_machine(holder: &str) -> String {
    let parts =
        holder.split_once('@').and_then(|(user, rest)| Some((user, rest.split_once(':')?.1)));
    parts.map_or(holder.to_owned(), |(user, folder)| format!("{user}:{folder}"))
}

fn lease(host: &Host, naming: Naming) -> Cell {
    let (text, colour) = match &host.found {
        _ if host.answer.is_err() => ("unknown".to_owned(), Yellow),
        None if host.freeze().is_some() => ("frozen".to_owned(), Red),
        None => ("free".to_owned(), Green),
        Some(lease) => {
            let holder = match lease.owner {
                Owner::Other => naming(&holder_of(lease, &host.holder)),
                _ => "you".to_owned(),
            };
            let colour = if lease.is_mine() { Cyan } else { Red };
            match lease.time_left() {
                _ if lease.expired => (format!("{holder}, expired"), Yellow),
                Some(left) => (format!("{holder}, {} left", roughly(left)), colour),
                None => (format!("{holder}, no limit"), colour),
            }
        }
    };
    Cell::styled(text, colour.on_default())
}

fn runs(profile: &ProfileState) -> String {
    let unknown = if profile.target.is_empty() { "nothing" } else { "?" };
    profile.in_effect().commit_line().unwrap_or(unknown.to_owned())
}

/// In its largest unit only.
fn age(time_ms: u64) -> String {
    age_of(time_ms).split_inclusive(char::is_alphabetic).take(1).collect()
}

/// Text of any length, for the lines under the row.
fn details(host: &Host, freezes: &Freezes) -> Vec<(&'static str, String)> {
    let reason = host.found.as_ref().and_then(|lease| lease.reason.clone());
    let waiting = waiting::lines(host).into_iter().map(|line| ("waiting", Some(line)));
    let all = [("frozen", freezes.own(host)), ("reason", reason)]
        .into_iter()
        .chain(waiting)
        .chain([("problem", problem(host).filter(|_| !is_away(host)))]);
    all.filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The host's own, or else that of each node whose login cannot take the lease.
fn problem(host: &Host) -> Option<String> {
    let of_node = |node: &Node| Some(format!("'{}': {}", node.name, problem_of(host, node)?));
    let of_nodes = host.distinct_nodes().into_iter().filter_map(of_node);
    host.trouble()
        .filter(|_| !host.would_ask_password())
        .or(of_nodes.reduce(|all, next| format!("{all}; {next}")))
}

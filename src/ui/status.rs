//! Who holds what: a table within 80 columns, or JSON.

use anstyle::AnsiColor;
use serde::Serialize;

use super::print_raw;
use super::report::Report;
use super::table::{self, Cell, Column, Row};
use super::text::{fit, roughly};
use crate::fleet::Unresolved;
use crate::lease::{Host, Liveness, waiting_holders};
use crate::model::{Lease, Owner, Phase};

const WIDTH: usize = 80;
const COLUMNS: [Column; 6] = [
    Column::flexible("NODE"),
    Column::fixed("STATE"),
    Column::flexible("HOLDER"),
    Column::fixed("PHASE"),
    Column::fixed("AGE"),
    Column::fixed("LEFT"),
];
const YOURS: &str = " (you)";

#[derive(Clone, Serialize)]
struct Fields {
    state: &'static str,
    waiting: Vec<String>,
    lease: Option<LeaseFields>,
}

#[derive(Clone, Serialize)]
pub(super) struct LeaseFields {
    holder: String,
    mine: bool,
    reason: Option<String>,
    phase: Phase,
    live: bool,
    age_s: u64,
    ttl_s: Option<u64>,
    expires_in_s: Option<u64>,
}

impl LeaseFields {
    pub fn of(lease: &Lease) -> Self {
        Self {
            holder: lease.holder.clone(),
            mine: lease.is_mine(),
            reason: lease.reason.clone(),
            phase: lease.phase.clone(),
            live: Liveness::of(lease) != Liveness::Dead && lease.owner != Owner::ThisCall,
            age_s: lease.age_ms / 1000,
            ttl_s: lease.ttl.seconds(),
            expires_in_s: lease.time_left().map(|left| left.as_secs()),
        }
    }
}

pub fn json(hosts: &[Host], unresolved: &[Unresolved]) {
    let mut report = Report::default();
    for host in hosts {
        let lease = host.found.as_ref().map(LeaseFields::of);
        let fields = Fields { state: state_of(host), waiting: waiting_holders(host), lease };
        report.add_host(host, host.trouble(), fields);
    }
    report.add_unresolved(unresolved, || Fields {
        state: "unknown",
        waiting: Vec::new(),
        lease: None,
    });
    report.with_null_errors().print(false);
}

fn state_of(host: &Host) -> &'static str {
    match &host.found {
        _ if host.answer.is_err() => "unknown",
        None => "free",
        Some(lease) if lease.expired => "expired",
        Some(_) => "held",
    }
}

pub(super) fn phase_of(lease: &Lease) -> String {
    let has_died = lease.heartbeat_ms.is_some() && Liveness::of(lease) == Liveness::Dead;
    if has_died { "interrupted".to_owned() } else { lease.phase.to_string() }
}

pub fn table(hosts: &[Host]) {
    let names: Vec<_> = hosts.iter().map(Host::name).collect();
    let rows = hosts.iter().zip(&names).map(|(host, name)| {
        match names.iter().filter(|other| *other == name).count() {
            1 => row(name, host),
            _ => row(&format!("{name} ({})", host.destination().host()), host),
        }
    });
    if !hosts.is_empty() {
        print_raw(&table::render(&COLUMNS, &rows.collect::<Vec<_>>(), WIDTH));
    }
}

fn row(node: &str, host: &Host) -> Row {
    let state = state_of(host);
    let colour = match state {
        "free" => AnsiColor::Green,
        "held" if host.found.as_ref().is_some_and(Lease::is_mine) => AnsiColor::Cyan,
        "held" => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let mut cells = vec![Cell::plain(node), Cell::styled(state, colour.on_default())];
    let mut notes = Vec::new();
    if let Some(lease) = host.found.as_ref() {
        let holder = match lease.is_mine() {
            true => format!("{}{YOURS}", lease.holder),
            false => super::banner::holder_of(lease, &host.holder),
        };
        let left = lease.time_left().map_or("never".to_owned(), roughly);
        let (phase, age) = (fit(&phase_of(lease), 11), fit(&roughly(lease.held_for()), 7));
        cells.extend([holder, phase, age, fit(&left, 7)].map(Cell::plain));
        notes.extend(lease.reason.clone().map(|reason| ("reason", reason)));
    }
    let waiting = Some(waiting_holders(host)).filter(|waiting| !waiting.is_empty());
    notes.extend(waiting.map(|waiting| ("waiting", waiting.join(", "))));
    notes.extend(host.trouble().map(|trouble| ("problem", trouble)));
    Row { cells, notes }
}

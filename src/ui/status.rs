//! Who holds what: a table within 80 columns, or JSON.

use anstyle::AnsiColor;
use serde_json::json;

use super::print_raw;
use super::report::Report;
use super::table::{self, Cell, Column, Row};
use super::text::{fit, roughly};
use crate::fleet::Unresolved;
use crate::helper::Lease;
use crate::lease::{Answered, Liveness, distinct, waiting_holders};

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

pub fn report(unresolved: &[Unresolved], views: &[Answered]) -> Report {
    let mut report = Report::default();
    for view in distinct(views) {
        let lease = view.found().map(|lease| {
            json!({
                "holder": lease.holder,
                "mine": lease.is_mine(),
                "reason": lease.reason,
                "phase": lease.phase,
                "live": Liveness::of(lease) != Liveness::Dead,
                "age_s": lease.age().as_secs(),
                "ttl_s": lease.ttl_s,
                "expires_in_s": lease.time_left().map(|left| left.as_secs()),
            })
        });
        let waiting = waiting_holders(view);
        let (state, error) = (state_of(view), view.trouble());
        let row = json!({ "state": state, "error": error, "waiting": waiting, "lease": lease });
        report.add(&view.claim.nodes, &row);
    }
    report.add_unresolved(unresolved, &json!({ "state": "unknown", "waiting": [], "lease": null }));
    report
}

fn state_of(view: &Answered) -> &'static str {
    match view.reply().map(|reply| &reply.previous) {
        None => "unknown",
        Some(None) => "free",
        Some(Some(lease)) if lease.expired => "expired",
        Some(Some(_)) => "held",
    }
}

pub(super) fn phase_of(lease: &Lease) -> &str {
    let has_died = lease.pulse_ms.is_some() && Liveness::of(lease) == Liveness::Dead;
    if has_died { "interrupted" } else { &lease.phase }
}

pub fn table(views: &[Answered]) {
    let rows_of = |view: &Answered| -> Vec<Row> {
        view.claim.nodes.iter().map(|node| row(&node.name, view)).collect()
    };
    let rows: Vec<Row> = distinct(views).into_iter().flat_map(rows_of).collect();
    if !rows.is_empty() {
        print_raw(&table::render(&COLUMNS, &rows, WIDTH));
    }
}

fn row(node: &str, view: &Answered) -> Row {
    let state = state_of(view);
    let colour = match state {
        "free" => AnsiColor::Green,
        "held" if view.found().is_some_and(Lease::is_mine) => AnsiColor::Cyan,
        "held" => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let mut cells = vec![Cell::plain(node), Cell::styled(state, colour.on_default())];
    let mut notes = Vec::new();
    if let Some(lease) = view.found() {
        let holder = match lease.is_mine() {
            true => format!("{}{YOURS}", lease.holder),
            false => super::banner::holder_of(lease, view),
        };
        let left = lease.time_left().map_or("never".to_owned(), roughly);
        let (phase, age) = (fit(phase_of(lease), 11), fit(&roughly(lease.age()), 7));
        cells.extend([holder, phase, age, fit(&left, 7)].map(Cell::plain));
        notes.extend(lease.reason.clone().map(|reason| ("reason", reason)));
    }
    let waiting = Some(waiting_holders(view)).filter(|waiting| !waiting.is_empty());
    notes.extend(waiting.map(|waiting| ("waiting", waiting.join(", "))));
    notes.extend(view.trouble().map(|trouble| ("problem", trouble)));
    Row { cells, notes }
}

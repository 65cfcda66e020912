//! Who holds what: a table within 80 columns, or JSON.

use anstyle::{AnsiColor, Style};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::print_raw;
use super::report::Report;
use super::text::{fit, printable, roughly, wrap};
use crate::fleet::Unresolved;
use crate::helper::Lease;
use crate::lease::{Answered, Liveness, distinct, waiting_holders};

const WIDTH: usize = 80;
const HEADINGS: [&str; 6] = ["NODE", "STATE", "HOLDER", "PHASE", "AGE", "LEFT"];
const GAP: usize = 2;
const NODE: usize = 0;
const STATE: usize = 1;
const HOLDER: usize = 2;
const YOURS: &str = " (you)";

struct Row {
    cells: [String; 6],
    /// Shown in full underneath.
    notes: Vec<(&'static str, String)>,
    colour: AnsiColor,
}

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
    if rows.is_empty() {
        return;
    }
    let widths = widths(&rows);
    let bold = Style::new().bold();
    let mut text =
        format!("{bold}{}{bold:#}\n", line(&HEADINGS.map(String::from), &widths, Style::new()));
    for row in &rows {
        text += &(line(&row.cells, &widths, row.colour.on_default()) + "\n");
        let cut = [(NODE, "node"), (HOLDER, "holder")]
            .into_iter()
            .filter(|&(i, _)| row.cells[i].width() > widths[i]);
        let cut = cut.map(|(column, key)| (key, row.cells[column].clone()));
        for (key, note) in cut.chain(row.notes.iter().cloned()) {
            for (index, part) in
                wrap(&format!("{key}: {}", printable(&note)), WIDTH - 4).iter().enumerate()
            {
                text += &format!("{}{part}\n", if index == 0 { "  " } else { "    " });
            }
        }
    }
    print_raw(&text);
}

fn row(node: &str, view: &Answered) -> Row {
    let state = state_of(view);
    let mut cells = [node, state, "", "", "", ""].map(printable);
    let mut notes = Vec::new();
    if let Some(lease) = view.found() {
        let holder = match lease.is_mine() {
            true => format!("{}{YOURS}", lease.holder),
            false => super::banner::holder_of(lease, view),
        };
        let left = lease.time_left().map_or("never".to_owned(), roughly);
        let phase = fit(&printable(phase_of(lease)), 11);
        cells[HOLDER..].clone_from_slice(&[
            printable(&holder),
            phase,
            fit(&roughly(lease.age()), 7),
            fit(&left, 7),
        ]);
        notes.extend(lease.reason.clone().map(|reason| ("reason", reason)));
    }
    let waiting = Some(waiting_holders(view)).filter(|waiting| !waiting.is_empty());
    notes.extend(waiting.map(|waiting| ("waiting", waiting.join(", "))));
    notes.extend(view.trouble().map(|trouble| ("problem", trouble)));
    let colour = match state {
        "free" => AnsiColor::Green,
        "held" if view.found().is_some_and(Lease::is_mine) => AnsiColor::Cyan,
        "held" => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    Row { cells, notes, colour }
}

/// The node and the holder give way, the longer one first.
fn widths(rows: &[Row]) -> [usize; 6] {
    let widest = |column: usize| {
        rows.iter().map(|row| row.cells[column].width()).fold(HEADINGS[column].len(), usize::max)
    };
    let mut widths: [usize; 6] = std::array::from_fn(widest);
    while widths.iter().sum::<usize>() + GAP * (widths.len() - 1) > WIDTH {
        widths[if widths[NODE] > widths[HOLDER] { NODE } else { HOLDER }] -= 1;
    }
    widths
}

fn line(cells: &[String; 6], widths: &[usize; 6], state_style: Style) -> String {
    let mut line = String::new();
    for (column, (cell, &width)) in cells.iter().zip(widths).enumerate() {
        let cell = fit(cell, width);
        let style = if column == STATE { state_style } else { Style::new() };
        line += &format!("{style}{cell}{style:#}{}", " ".repeat(width + GAP - cell.width()));
    }
    line.trim_end().to_owned()
}

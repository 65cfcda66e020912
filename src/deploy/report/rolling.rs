//! The table that a rolling deploy ends in.

use super::{HostReport, Report};
use crate::lease::{Hold, Host};
use crate::model::{HostResult, Outcome};
use crate::ui::say_block;
use crate::ui::table::{self, Cell, Column, Overflow, Row};
use crate::ui::text::counted;

/// 80 columns, less the indent.
const WIDTH: usize = 78;
const COLUMNS: [Column; 4] = [
    Column::new("NODE", 12, Overflow::Repeat),
    Column::new("RESULT", 11, Overflow::CutEnd),
    Column::new("VALIDATION", 12, Overflow::CutEnd),
    Column::new("LEASE", 10, Overflow::CutEnd),
];

pub fn results(report: &Report) {
    let mut hosts: Vec<_> = report.hosts.iter().collect();
    hosts.sort_by_key(|it| it.position);
    let done = hosts.iter().filter(|it| it.progress.result() == HostResult::Deployed).count();
    let rolled = hosts
        .iter()
        .map(|it| row(&it.host, it.progress.result(), validation_of(it), lease_of(&it.host)));
    let skipped = report.skipped.iter().map(|host| row(host, HostResult::Skipped, "-", "-"));
    let unchanged = report.unchanged.iter().map(|host| row(host, HostResult::Unchanged, "-", "-"));
    let rows: Vec<_> = rolled.chain(unchanged).chain(skipped).collect();
    if rows.is_empty() {
        return;
    }
    let table = anstream::adapter::strip_str(&table::render(&COLUMNS, &rows, WIDTH)).to_string();
    let headline = format!("rolling: deployed {done} of {}", counted(rows.len(), "host"));
    say_block(headline, table.lines().map(String::from));
}

fn validation_of(HostReport { host, progress, .. }: &HostReport) -> &'static str {
    match progress.verdict.passed(host.nodes()) {
        Some(true) if progress.verdict.has_passed_before => "passed again",
        Some(true) => "passed",
        Some(false) => "failed",
        None => "-",
    }
}

fn row(host: &Host, result: HostResult, validation: &str, lease: &str) -> Row {
    let cells = [&host.name(), result.name(), validation, lease];
    Row { cells: cells.map(Cell::plain).into(), ..Row::default() }
}

fn lease_of(host: &Host) -> &'static str {
    match host.hold {
        Hold::Held(_) => "kept",
        Hold::Lost(_) | Hold::Gone(_) => "lost",
        Hold::Wanted if host.outcome() == Outcome::Released => "released",
        // It was the holder's before this call, and is still.
        Hold::Wanted if host.outcome() == Outcome::Reacquired => "kept",
        Hold::Wanted if host.is_force_deferred => "-",
        Hold::Wanted if host.outcome().is_grant() => "given back",
        _ => "-",
    }
}

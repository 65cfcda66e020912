//! Where a rolling deploy is, and the table that it ends in.

use super::table::{self, Cell, Column, Overflow, Row};
use super::text::counted;
use super::{say, say_block};
use crate::deploy::{Checked, HostResult, RolledHost};
use crate::lease::{Hold, Host};
use crate::model::Outcome;

/// 80 columns, less the indent.
const WIDTH: usize = 78;
const COLUMNS: [Column; 4] = [
    Column::new("NODE", 12, Overflow::Wrap),
    Column::new("RESULT", 11, Overflow::CutEnd),
    Column::new("VALIDATION", 12, Overflow::CutEnd),
    Column::new("LEASE", 10, Overflow::CutEnd),
];

pub fn progress(host: &Host, number: usize, of: usize) {
    say(format!("rolling {number}/{of}: '{}'", host.name()));
}

pub fn passed_before(host: &Host) {
    say(format!("'{}' already ran this and had passed, so it does not soak again", host.name()));
}

pub fn in_separate_runs() {
    say("this deploy-rs cannot be held between hosts, so it runs once with --dry-activate to \
         build and copy, and then once for each host");
}

pub fn results(outcomes: &[RolledHost]) {
    if outcomes.is_empty() {
        return;
    }
    let is_done = |outcome: &&RolledHost| outcome.result == HostResult::Deployed;
    let (done, all) = (outcomes.iter().filter(is_done).count(), counted(outcomes.len(), "host"));
    let table = table::render(&COLUMNS, &outcomes.iter().map(row).collect::<Vec<_>>(), WIDTH);
    let table = anstream::adapter::strip_str(&table).to_string();
    say_block(format!("rolling: deployed {done} of {all}"), table.lines().map(String::from));
}

fn row(&RolledHost { host, result, checked }: &RolledHost) -> Row {
    let validation = match checked {
        Some(Checked::Passed) => "passed",
        Some(Checked::PassedAgain) => "passed again",
        Some(Checked::Failed) => "failed",
        None => "-",
    };
    let cells = [&host.name(), result.name(), validation, lease_of(host)];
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

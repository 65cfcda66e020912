//! Reading the selected hosts' journals, for `log` and `reconcile`.

use std::io;

use tokio::sync::Semaphore;

use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::fleet::{Fleet, Unresolved};
use crate::helper::{Op, Spool};
use crate::lease::{Also, Host, Leases, Survey};
use crate::ui;

/// Each journal waits in a temporary file until it has been gone through.
const MOST_AT_ONCE: usize = 8;

pub struct Journals<T> {
    pub leases: Leases,
    pub unresolved: Vec<Unresolved>,
    /// For each host, what was made of its journal, or why that was not read.
    pub results: Vec<Result<T, String>>,
}

/// Hands `digest` the last `tail` lines of each host's journal, or all. Warns of gaps.
pub async fn read_journals<T>(
    context: &Context,
    tail: Option<usize>,
    also: Also,
    digest: impl Fn(&Spool) -> io::Result<T>,
) -> Result<Journals<T>, Stop> {
    let Fleet { nodes, unresolved } = context.fleet().await?;
    let mut leases =
        context.survey(nodes, Survey { is_read_only: true, ..Survey::default() }).await?;
    let readers = Semaphore::new(MOST_AT_ONCE);
    let read = async |host: &mut Host| {
        host.answer.as_ref().map_err(ToString::to_string)?;
        let _reading = readers.acquire().await;
        let answer = host.ask(host.request_and(Op::ReadJournal { lines: tail }, also)).await;
        answer.map_err(|why| why.to_string())?.whole_journal(&digest)
    };
    let results = leases.each(Some("reading journals"), |_| true, read).await;
    ui::troubles::all(&unresolved, &[], "");
    ui::skipped::skipping(leases.hosts.iter().filter(|host| host.is_skipped()));
    for (host, result) in leases.hosts.iter().zip(&results).filter(|(host, _)| !host.is_skipped()) {
        if let Err(why) = result {
            ui::warn(format!("'{}' journal not read: {why}", host.name()));
        }
    }
    Ok(Journals { leases, unresolved, results })
}

impl<T> Journals<T> {
    pub fn exit(&self) -> Exit {
        let mut results = self.leases.hosts.iter().zip(&self.results);
        let is_whole = self.unresolved.is_empty()
            && results.all(|(host, result)| result.is_ok() || host.is_skipped())
            && self.leases.has_hosts();
        if is_whole { Exit::OK } else { Exit::UNAVAILABLE }
    }
}

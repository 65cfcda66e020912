//! Among several hosts, those that the deploy which is being undone did not change. Going back there
//! would undo some earlier deploy.

use super::history::ProfileHistory;
use crate::journal::Entry;

/// The calls that one host has seen, by their ids.
#[derive(Clone, Default)]
pub struct Calls {
    /// Those of the turn that a rollback undoes there.
    undone: Vec<String>,
    /// The last of those that skipped some host.
    skipping: Option<String>,
    last_change: Option<String>,
    /// Those that have had the host since it last changed.
    idle: Vec<String>,
    /// The caller has its lease, and so a turn of their own to undo there.
    is_leased: bool,
}

impl Calls {
    pub(super) fn read(history: &ProfileHistory, journal: &[Entry], is_leased: bool) -> Self {
        let changes = || history.turns.runs.iter().rev().filter(|run| history.has_changed(run));
        // Under a lease a second rollback stays with the turn that the first has undone.
        let mut deploys = changes().filter(|run| !run.is_rollback());
        let deploy = deploys.find(|run| is_leased || history.is_still_there(run));
        let undone: Vec<_> =
            deploy.iter().flat_map(|run| history.turns.runs_in(run.turn)).collect();
        let skipping = undone.iter().rfind(|run| run.start.skips_hosts);

        let last_change = changes().next().map(|run| run.entry);
        let moved_ms = history.stored.profiles.values().map(|profile| profile.changed * 1000);
        let since_ms = moved_ms.chain(last_change.map(|entry| entry.ms)).max().unwrap_or_default();
        let idle = journal.iter().filter(|entry| entry.ms >= since_ms);
        Self {
            undone: undone.iter().map(|run| run.entry.stamp.call.clone()).collect(),
            skipping: skipping.map(|run| run.entry.stamp.call.clone()),
            last_change: last_change.map(|entry| entry.stamp.call.clone()),
            idle: idle.map(|entry| entry.stamp.call.clone()).collect(),
            is_leased,
        }
    }

    /// Whether the turn that is undone on `other` has had or skipped this host, and left it as it was.
    pub(super) fn stood_by(&self, other: &Self) -> bool {
        let is_undone = |call: &String| other.undone.contains(call);
        // An id starts with the time of its call.
        let was_skipped = self.last_change < other.skipping;
        !self.is_leased
            && self.undone != other.undone
            && (was_skipped || self.idle.iter().any(is_undone))
            && !self.last_change.iter().any(is_undone)
    }
}

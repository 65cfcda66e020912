//! Comparing what a host runs with what its journal says it should.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::{Activation, Change, Entry, Event, Finish, Snapshot, Start};
use crate::model::{RUNNING_SYSTEM, SYSTEM_PROFILE};

#[derive(Clone, Serialize)]
pub struct Mismatch {
    kind: &'static str,
    detail: String,
    /// For drift.
    #[serde(skip)]
    pub change: Option<Change>,
}

impl Mismatch {
    fn unfinished(entry: &Entry, start: &Start, now: &BTreeMap<String, String>) -> Self {
        let (when, who) = (entry.time(), &entry.stamp.holder);
        let because: String = entry.stamp.reason.iter().map(|why| format!(": {why}")).collect();
        let now: Vec<_> = now.iter().map(|(path, to)| format!("{path} is {to}")).collect();
        let now = if now.is_empty() { "nothing is deployed".into() } else { now.join(", ") };
        let detail =
            format!("at {when} {who} started {start}{because}, and it never finished; now {now}");
        Self { kind: "unfinished", detail, change: None }
    }

    fn drift(path: &str, recorded: &BTreeSet<String>, actual: &str) -> Self {
        let from = recorded.first().cloned().unwrap_or_default();
        let change = Some(Change { path: path.to_owned(), from, to: actual.to_owned() });
        let recorded: Vec<_> = recorded.iter().map(|target| or_nothing(target)).collect();
        let (actual, recorded) = (or_nothing(actual), recorded.join(" or "));
        let detail = format!("{path} is {actual}, but the journal has {recorded}");
        Self { kind: "drift", detail, change }
    }
}

fn or_nothing(target: &str) -> &str {
    if target.is_empty() { "nothing" } else { target }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

/// Only this many unfinished deploys are tracked, to bound the memory.
const MOST_OPEN: usize = 100;

/// What a host's journal, followed entry by entry, leads one to expect.
#[derive(Default)]
pub struct Expectation {
    /// What each path may point to. A failure adds to that: its rollback may come later.
    targets: BTreeMap<String, BTreeSet<String>>,
    boot: String,
    /// What the host may run after its next reboot.
    bootable: BTreeSet<String>,
    open: Vec<(Entry, Start)>,
    has_deploys: bool,
    /// The id of the last `deploy-finished`.
    last_finish: String,
}

impl Expectation {
    pub fn has_deploys(&self) -> bool {
        self.has_deploys
    }

    pub fn has_open_deploys(&self) -> bool {
        !self.open.is_empty()
    }

    /// This machine's journal may hold the end of a deploy that could not reach the host afterwards.
    pub fn follow_local(&mut self, entry: &Entry) {
        if let Event::DeployFinished(finish) = &entry.event
            && self.open.iter().any(|(started, _)| is_same_deploy(started, entry))
        {
            self.finish(entry, finish);
        }
    }

    pub fn mismatches(
        mut self,
        actual: &Snapshot,
        is_live: impl Fn(&str) -> bool,
    ) -> Vec<Mismatch> {
        self.notice_boot(&actual.boot);
        let mut findings = Vec::new();
        for (started, start) in &self.open {
            // What an open deploy may have changed is no drift as well.
            let touches = |path: &str| start.may_change(path) || path == RUNNING_SYSTEM;
            self.targets.retain(|path, _| !touches(path));
            if !is_live(&started.stamp.call) {
                let mut now = actual.targets.clone();
                now.retain(|path, target| touches(path) && !target.is_empty());
                findings.push(Mismatch::unfinished(started, start, &now));
            }
        }
        for (path, recorded) in self.targets {
            if let Some(target) = actual.targets.get(&path).filter(|it| !recorded.contains(*it))
                && !(path == RUNNING_SYSTEM && target.is_empty())
            {
                findings.push(Mismatch::drift(&path, &recorded, target));
            }
        }
        findings
    }
}

fn is_same_deploy(started: &Entry, other: &Entry) -> bool {
    let (a, b) = (&started.stamp, &other.stamp);
    (&a.call, &a.node, &a.host) == (&b.call, &b.node, &b.host)
}

impl Expectation {
    pub fn follow(&mut self, entry: &Entry) {
        self.has_deploys |=
            matches!(entry.event, Event::DeployStarted(_) | Event::DeployFinished(_));
        match &entry.event {
            Event::DeployStarted(start) => {
                if let Some(before) = &start.state {
                    self.begin_with(before);
                }
                // A request that was repeated may have been written twice.
                self.open.retain(|(started, _)| started.stamp.id != entry.stamp.id);
                self.open.push((entry.clone(), start.clone()));
                self.open.drain(..self.open.len().saturating_sub(MOST_OPEN));
            }
            Event::DeployFinished(finish) => self.finish(entry, finish),
            Event::Reconciled { state, .. } => {
                // After a --test deploy, what will boot is nothing that can be seen now.
                self.bootable.extend(state.store_paths(None));
                self.open.clear();
                self.targets.clear();
                self.begin_with(state);
            }
            _ => {}
        }
    }

    /// What is seen for the first time is taken as it is.
    fn begin_with(&mut self, state: &Snapshot) {
        if self.bootable.is_empty() {
            self.bootable = state.store_paths(None);
        }
        self.notice_boot(&state.boot);
        for (path, target) in &state.targets {
            self.targets.entry(path.clone()).or_insert_with(|| [target.clone()].into());
        }
    }

    fn notice_boot(&mut self, boot: &str) {
        if self.boot != boot
            && let Some(running) = self.targets.get_mut(RUNNING_SYSTEM)
        {
            running.clone_from(&self.bootable);
        }
        boot.clone_into(&mut self.boot);
    }

    fn finish(&mut self, entry: &Entry, finish: &Finish) {
        // A second copy, from a request that was repeated, has no start and would hide drift.
        if !entry.stamp.id.is_empty() && entry.stamp.id == self.last_finish {
            return;
        }
        self.last_finish.clone_from(&entry.stamp.id);
        // The start is missing where the host was only reached during the deploy.
        let unknown = Start { profiles: finish.profiles.clone(), ..Start::default() };
        let index = self.open.iter().position(|(started, _)| is_same_deploy(started, entry));
        let start = index.map_or(unknown, |index| self.open.remove(index).1);
        let has_succeeded = finish.exit == 0;
        if has_succeeded {
            // Doing a deploy again settles it.
            self.open.retain(|(started, earlier)| {
                started.stamp.call == entry.stamp.call || !start.does_all_of(earlier)
            });
        }
        let Some(after) = &finish.state else {
            self.targets.retain(|path, _| !(has_succeeded && start.may_change(path)));
            return;
        };

        self.notice_boot(&after.boot);
        for (path, target) in &after.targets {
            let before = start.state.as_ref().and_then(|state| state.targets.get(path));
            // What it left alone stays as it was expected, so that earlier drift is not hidden.
            if before != Some(target) || (has_succeeded && start.sets(path)) {
                let expected = self.targets.entry(path.clone()).or_default();
                if has_succeeded {
                    expected.clear();
                }
                expected.insert(target.clone());
            }
        }
        match (has_succeeded && start.sets(SYSTEM_PROFILE), start.activation) {
            (true, Activation::Switch) => self.bootable = after.store_paths(None),
            (true, Activation::Boot) => {
                self.bootable = after.store_paths(Some(RUNNING_SYSTEM));
                // After a failed boot, the profile is set back to the system that already runs.
                let running = after.targets.get(RUNNING_SYSTEM);
                if let Some(running) = running.filter(|it| self.bootable.contains(*it)) {
                    self.targets.insert(RUNNING_SYSTEM.to_owned(), [running.clone()].into());
                }
            }
            _ => self.bootable.extend(after.store_paths(None)),
        }
    }
}

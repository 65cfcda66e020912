//! `log`: a line for each deploy, and one for each event that is no part of a deploy.

use std::time::Duration;

use serde_json::Value;

use super::drift::{self, short_paths};
use super::print_raw;
use super::text::{printable, roughly, short_path, truncate, width_of};
use crate::exit::Exit;
use crate::journal::{Activation, Entry, EntryGroup, Event, Finish, Restored, Start, utc};

const WIDEST_LABEL: usize = 24;
const MOST_PACKAGES: usize = 5;
const BATCH_BYTES: usize = 64 << 10;

/// Prints in batches, and the rest when it is dropped.
#[derive(Default)]
pub struct Printer {
    label_width: usize,
    batch: String,
}

impl Printer {
    /// Widens the node column for `entry`, before anything is printed.
    pub fn make_room_for(&mut self, entry: &Entry) {
        self.label_width = self.label_width.max(width_of(&node_label(entry)).min(WIDEST_LABEL));
    }

    pub fn json(&mut self, entry: &Entry) {
        if let Ok(stored) = serde_json::from_str::<Value>(&entry.line) {
            self.print(&crate::json::line(&stored));
        }
    }

    pub fn group(&mut self, EntryGroup { first, follow_ups }: &EntryGroup) {
        let story = match &first.event {
            Event::DeployStarted(start) => deploy(first, start, follow_ups),
            _ => event(first),
        };
        let (node_label, story) =
            (node_label(first), printable(&format!("{} {story}", first.stamp.holder)));
        let padding = " ".repeat(self.label_width.saturating_sub(width_of(&node_label)));
        self.print(&format!("{}  {node_label}{padding}  {story}", first.time()));
    }

    fn print(&mut self, line: &str) {
        self.batch.extend([line, "\n"]);
        if self.batch.len() > BATCH_BYTES {
            print_raw(&std::mem::take(&mut self.batch));
        }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        print_raw(&self.batch);
    }
}

fn node_label(entry: &Entry) -> String {
    printable(if entry.stamp.node.is_empty() { &entry.stamp.host } else { &entry.stamp.node })
}

fn because(entry: &Entry) -> String {
    entry.stamp.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default()
}

/// Such as `deployed 9c01b2e "Add the resolver" in 89s, validation passed, released`.
fn deploy(first: &Entry, start: &Start, follow_ups: &[Entry]) -> String {
    let (verb, done) = match (&start.rolls_back_to, &start.command) {
        (Some(_), _) => ("roll back", "ROLLED BACK"),
        (_, Some(_)) => ("run", "ran"),
        _ => ("deploy", "deployed"),
    };
    let has_rebooted = follow_ups.iter().any(|entry| matches!(entry.event, Event::Rebooted { .. }));
    let what = subject(start, has_rebooted);
    let end = follow_ups.iter().find_map(|entry| match &entry.event {
        Event::DeployFinished(finish) => Some((entry.ms.saturating_sub(first.ms), finish)),
        _ => None,
    });
    let headline = match end {
        None => format!("started to {verb}{what}, with no end on record"),
        Some((ms, finish)) => {
            let (time, exit) = (roughly(Duration::from_millis(ms)), finish.exit);
            match (finish.result.as_deref(), exit) {
                (Some("unchanged"), _) => {
                    format!("did not {verb}{what} ({})", why_not(exit, &time, follow_ups))
                }
                (Some("deployed"), _) | (_, 0) => format!("{done}{what} in {time}"),
                _ => {
                    format!("FAILED to {verb}{what} in {time} (exit {exit}{})", left(start, finish))
                }
            }
        }
    };
    let parts: Vec<_> =
        [headline].into_iter().chain(follow_ups.iter().filter_map(follow_up)).collect();
    parts.join(", ") + &because(first)
}

/// Why a deploy left its host untouched.
fn why_not(exit: i32, time: &str, follow_ups: &[Entry]) -> String {
    follow_ups.iter().find_map(|entry| refusal(&entry.event)).unwrap_or_else(|| match exit {
        _ if exit == Exit::REFUSED.code() => "refused".to_owned(),
        _ if exit == Exit::HELD.code() => "blocked".to_owned(),
        _ => format!("exit {exit} after {time}"),
    })
}

fn refusal(event: &Event) -> Option<String> {
    Some(match event {
        Event::Refused { checks } if checks.is_empty() => "refused on another host".to_owned(),
        Event::Refused { checks } => format!("refused: {}", checks.join(", ")),
        Event::Declined => "said no to the plan".to_owned(),
        _ => return None,
    })
}

/// What a later event of the same call adds to its deploy's line.
fn follow_up(entry: &Entry) -> Option<String> {
    Some(match &entry.event {
        Event::DeployFinished(finish) => return changed(finish),
        Event::RolledBack { .. } | Event::Refused { .. } | Event::Declined => return None,
        Event::Released { undone: true } => return None,
        Event::Validated { passed } => format!("validation {}", verdict(*passed)),
        Event::Released { .. } => "released".to_owned(),
        _ => event(entry),
    })
}

/// Such as `changed (2 commits, nginx 1.28.0 -> 1.29.1)`.
fn changed(finish: &Finish) -> Option<String> {
    let summary = super::changes::summary(finish.changes.as_ref()?, MOST_PACKAGES)?;
    Some(format!("changed ({summary})"))
}

/// What was deployed or run, after a space.
fn subject(start: &Start, has_rebooted: bool) -> String {
    if let Some(targets) = &start.rolls_back_to {
        let each = start.profiles.iter().filter_map(|profile| {
            let (to, restored) = (targets.get(&profile.path)?, start.restores.get(&profile.path));
            Some(format!(" {}", going_back(&profile.name, to, restored)))
        });
        return each.collect::<Vec<_>>().join(",");
    }
    let mut text = start.command.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
    if let Some(revision) = &start.revision {
        let from = if start.command.is_some() { " from" } else { "" };
        let dirty = if start.dirty == Some(true) { "-dirty" } else { "" };
        text += &format!("{from} {revision:.7}{dirty}");
    }
    text.extend(start.subject.iter().map(|subject| format!(" \"{subject}\"")));
    text + match start.activation {
        Activation::Boot if !has_rebooted => " with --boot",
        Activation::Test => " with --test",
        _ => "",
    }
}

/// Such as `system to 93cc330 "Tune postgres" of 2026-07-10 08:30:00Z`. An older entry has only `to`.
fn going_back(profile: &str, to: &str, restored: Option<&Restored>) -> String {
    let Some(restored) = restored else { return format!("{profile} to {}", short_path(to)) };
    let when = restored.time().map(|ms| format!(" of {}", utc(ms))).unwrap_or_default();
    format!("{profile} to {}{when}", version_name(restored, to))
}

/// Its commit, or else the name of its `closure`.
pub fn version_name(version: &Restored, closure: &str) -> String {
    commit_of(version).unwrap_or_else(|| {
        closure.split_once('-').map_or(closure, |(_, name)| name).replace("activatable-", "")
    })
}

/// Such as `93cc330 "Tune postgres"`.
pub fn commit_of(Restored { revision, dirty, subject, .. }: &Restored) -> Option<String> {
    let dirty = if *dirty { "-dirty" } else { "" };
    let subject = subject.as_ref().map(|it| format!(" \"{}\"", truncate(it, 60)));
    Some(format!("{:.7}{dirty}{}", revision.as_ref()?, subject.unwrap_or_default()))
}

/// What a failure left on the host, where that is known.
fn left(start: &Start, finish: &Finish) -> &'static str {
    match start.state.as_ref().zip(finish.state.as_ref()) {
        Some((before, after)) if before.targets == after.targets => "; the host is as before",
        Some(_) => "; the host is left changed",
        None => "",
    }
}

fn verdict(passed: bool) -> &'static str {
    if passed { "passed" } else { "FAILED" }
}

/// An event that has a line to itself.
fn event(entry: &Entry) -> String {
    let because = because(entry);
    match &entry.event {
        Event::Acquired => format!("acquired the lease{because}"),
        Event::Released { undone: false } => format!("released the lease{because}"),
        Event::Released { undone: true } => "released the lease, unused".to_owned(),
        Event::Forced(previous) => {
            format!("FORCED the lease of {}{because}", previous.previous_holder)
        }
        Event::Expired(previous) => {
            format!("took over the expired lease of {}", previous.previous_holder)
        }
        Event::HandedOver { to } => format!("handed the lease over to {to}{because}"),
        Event::Bypassed { previous_holder: Some(holder) } => {
            format!("BYPASSED the lease of {holder}{because}")
        }
        Event::Bypassed { .. } => format!("BYPASSED the lease{because}"),
        Event::Unguarded { cause } => format!("went on UNGUARDED: {cause}"),
        Event::Lost { to } => format!("LOST the lease to {to}"),
        Event::Drift { changes } => format!("found DRIFT: {}", drift::lines(changes).join("; ")),
        Event::Refused { .. } | Event::Declined => {
            format!("changed nothing ({}){because}", refusal(&entry.event).unwrap_or_default())
        }
        Event::DeployStarted(start) => deploy(entry, start, &[]),
        Event::DeployFinished(finish) => finished(finish),
        Event::RolledBack { profiles } => {
            let each = profiles.iter().map(|it| going_back(&it.name, &it.to, it.restores.as_ref()));
            format!("ROLLED BACK {}{because}", each.collect::<Vec<_>>().join(", "))
        }
        Event::Verified { passed } => format!("verified: {}", verdict(*passed)),
        Event::Validated { passed } => format!("validated: {}", verdict(*passed)),
        Event::Rebooted { .. } => "rebooted".to_owned(),
        Event::Unhealthy { problems, .. } => format!("left it UNHEALTHY: {}", problems.join("; ")),
        Event::Override { flag, detail: Some(detail) } => {
            format!("OVERRODE a check with {flag}: {}", short_paths(detail))
        }
        Event::Override { flag, .. } => format!("gave {flag}, though no check objected"),
        Event::Reconciled { findings, .. } => {
            format!("reconciled: accepted {}", short_paths(&findings.join("; ")))
        }
        Event::Frozen { length_s: None } => format!("FROZE the host{because}"),
        Event::Frozen { length_s } => {
            format!("FROZE the host for {}{because}", super::text::ttl(*length_s))
        }
        Event::Thawed { previous_holder } => {
            format!("THAWED the freeze of {previous_holder}{because}")
        }
        Event::Unknown => {
            let stored: Value = serde_json::from_str(&entry.line).unwrap_or_default();
            stored["event"].as_str().unwrap_or_default().to_owned()
        }
    }
}

/// The end of a deploy whose start is not in the history.
fn finished(finish: &Finish) -> String {
    let targets = finish.profiles.iter().filter_map(|profile| {
        Some(format!(", {} is {}", profile.name, short_path(profile.target.as_ref()?)))
    });
    let how = if finish.exit == 0 {
        "finished".to_owned()
    } else {
        format!("FAILED with exit {}", finish.exit)
    };
    [how].into_iter().chain(targets).chain(changed(finish).map(|it| format!(", {it}"))).collect()
}

//! The journal as a history, and what `reconcile` found in it.

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::text::printable;
use super::{print, print_raw};
use crate::journal::{Entry, Event, Finish};

pub fn print_json(entries: &[Entry]) {
    let stored = entries.iter().filter_map(|entry| serde_json::from_str::<Value>(&entry.line).ok());
    print_raw(&stored.map(|entry| crate::json::line(&entry) + "\n").collect::<String>());
}

pub fn print_history(entries: &[Entry]) {
    let place = |entry: &Entry| {
        printable(if entry.stamp.node.is_empty() { &entry.stamp.host } else { &entry.stamp.node })
    };
    let width = entries.iter().map(|entry| place(entry).width()).max().unwrap_or(0).min(24);
    let line = |entry: &Entry| {
        let story = printable(&format!("{} {}", entry.stamp.holder, story(entry)));
        format!("{}  {:width$}  {story}\n", entry.time(), place(entry))
    };
    print_raw(&entries.iter().map(line).collect::<String>());
}

fn story(entry: &Entry) -> String {
    let because =
        entry.stamp.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let verdict = |passed: &bool| if *passed { "passed" } else { "FAILED" };
    match &entry.event {
        Event::Acquired => format!("acquired the lease{because}"),
        Event::Released { undone: false } => "released the lease".to_owned(),
        Event::Released { undone: true } => "released the lease, unused".to_owned(),
        Event::Forced(loser) => format!("FORCED the lease of {}{because}", loser.previous_holder),
        Event::Expired(loser) => {
            format!("took over the expired lease of {}", loser.previous_holder)
        }
        Event::Bypassed { previous_holder: Some(holder) } => {
            format!("BYPASSED the lease of {holder}{because}")
        }
        Event::Bypassed { .. } => format!("BYPASSED the lease{because}"),
        Event::Unguarded { cause } => format!("went on UNGUARDED: {cause}"),
        Event::Lost { to } => format!("LOST the lease to {to}"),
        Event::DeployStarted(start) => format!("started {start}{because}"),
        Event::DeployFinished(finish) => finished(finish),
        Event::Verified { passed } => format!("verified: {}", verdict(passed)),
        Event::Validated { passed } => format!("validated: {}", verdict(passed)),
        Event::Unhealthy { problems, .. } => format!("left it UNHEALTHY: {}", problems.join("; ")),
        Event::Override { flag, detail: Some(detail) } => {
            format!("OVERRODE a check with {flag}: {detail}")
        }
        Event::Override { flag, .. } => format!("gave {flag}, though no check objected"),
        Event::Reconciled { findings, .. } => {
            format!("reconciled: accepted {}", findings.join("; "))
        }
        Event::Unknown => {
            let stored: Value = serde_json::from_str(&entry.line).unwrap_or_default();
            stored["event"].as_str().unwrap_or_default().to_owned()
        }
    }
}

fn finished(finish: &Finish) -> String {
    let targets = finish.profiles.iter().filter_map(|profile| {
        let name = profile.target.as_ref()?.trim_start_matches("/nix/store/");
        let (hash, rest) = name.split_once('-').unwrap_or((name, ""));
        Some(format!(", {} is {hash:.7}-{rest}", profile.name))
    });
    let how = if finish.exit == 0 {
        "finished".to_owned()
    } else {
        format!("FAILED with exit {}", finish.exit)
    };
    [how].into_iter().chain(targets).collect()
}

/// The hosts with no finding: those with deploys on record, and those with none.
pub fn print_sound(agreeing: &[String], blank: &[String]) {
    match agreeing {
        [] => {}
        [name] => print(format!("'{name}' agrees with its journal")),
        names => print(format!("{} hosts agree with their journals", names.len())),
    }
    match blank {
        [] => {}
        [name] => print(format!("'{name}' has no deploy on record")),
        names => print(format!("{} hosts have no deploy on record", names.len())),
    }
}

//! `reconcile`: compare each host's real state with its journal.

use serde::Serialize;

use super::journals::read_journals;
use crate::context::Context;
use crate::exit::{Ending, Exit};
use crate::helper::{Records, Spool};
use crate::journal::{self, Entry, Event, Expectation, Mismatch, Provenance, Snapshot};
use crate::lease::{Also, Host, Liveness, Survey, is_running_here};
use crate::ui;
use crate::ui::report::Report;

#[derive(Clone, Default, Serialize)]
struct Fields {
    findings: Vec<Mismatch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<bool>,
}

/// Of a host with its journal.
struct Comparison {
    actual: Snapshot,
    findings: Vec<Mismatch>,
    has_deploys: bool,
    /// A hot fix that a rollback has restored agrees with the journal, and is drift all the same.
    has_drifted: bool,
}

impl Comparison {
    fn of(host: &Host, expected: Expectation) -> Self {
        let actual = host.facts.as_ref().map(Snapshot::of).unwrap_or_default();
        Self {
            has_deploys: expected.has_deploys(),
            has_drifted: host.facts.iter().any(|facts| !Provenance::accept_all(facts).is_empty()),
            findings: expected.mismatches(&actual, |call| is_live(call, host)),
            actual,
        }
    }
}

pub async fn reconcile(context: &Context, accept: bool) -> Ending {
    let command_line = &context.command_line;
    let mut journals =
        read_journals(context, None, Also { facts: true, units: false }, follow).await?;
    follow_local(journals.results.iter_mut().flatten().collect());
    let settings = &context.settings;
    let accept = accept && !settings.dry_run;
    let mut report = Report::default();
    report.add_unresolved(&journals.unresolved, Fields::default);
    let (mut exits, mut agreeing, mut blank) = (vec![journals.exit()], Vec::new(), Vec::new());
    let compared: Vec<_> = (journals.leases.hosts.iter().zip(journals.results))
        .map(|(host, expected)| expected.map(|expected| Comparison::of(host, expected)))
        .collect();
    let needs_password = journals.leases.hosts.iter().zip(&compared).any(|(host, comparison)| {
        host.nodes().any(|node| node.asks_password)
            && comparison.as_ref().is_ok_and(|it| it.has_drifted || !it.findings.is_empty())
    });
    if accept && needs_password {
        context.unless_stopped(journals.leases.use_passwords(Survey::default())).await?;
    }

    for (host, comparison) in journals.leases.hosts.iter_mut().zip(compared) {
        let Comparison { actual, findings, has_deploys, has_drifted } = match comparison {
            Ok(comparison) => comparison,
            Err(why) => {
                report.add_host(host, Some(why), Fields::default());
                continue;
            }
        };
        if !settings.json {
            for line in ui::drift::findings(&findings) {
                ui::print(format!("'{}' {line}", host.name()));
            }
        }

        let mut accepted = false;
        if findings.is_empty() && !(has_drifted && accept) {
            let names = if has_deploys { &mut agreeing } else { &mut blank };
            names.push(host.name());
        } else if accept {
            accepted = append_correction(host, actual, &findings).await;
            exits.push(if accepted { Exit::OK } else { Exit::UNAVAILABLE });
        } else {
            exits.push(Exit::CHECK_FAILED);
        }
        report.add_host(host, None, Fields { findings, accepted: Some(accepted) });
    }

    if settings.json {
        report.print(settings.dry_run);
    } else {
        ui::journal::print_sound(&agreeing, &blank);
    }
    if exits.contains(&Exit::CHECK_FAILED) {
        let command = command_line.same_hosts(&["reconcile", "--accept"]);
        ui::suggest("if what the hosts run is right, and is in your flake, record that", &command);
    }
    Ok(Exit::worst(exits))
}

fn follow(journal: &Spool) -> std::io::Result<Expectation> {
    let mut expected = Expectation::default();
    journal.each_line(|line| {
        Entry::parse(line).inspect(|entry| expected.follow(entry));
        Ok(())
    })?;
    Ok(expected)
}

fn follow_local(mut all: Vec<&mut Expectation>) {
    all.retain(|expected| expected.has_open_deploys());
    if !all.is_empty() {
        for entry in journal::read_local() {
            all.iter_mut().for_each(|expected| expected.follow_local(&entry));
        }
    }
}

/// A run on another machine shows only in the heartbeats of its lease.
fn is_live(call: &str, host: &Host) -> bool {
    let lease = host.lease.as_ref().filter(|lease| lease.call == call);
    is_running_here(call).unwrap_or(lease.is_some_and(|l| Liveness::of(l) != Liveness::Dead))
}

async fn append_correction(host: &mut Host, state: Snapshot, findings: &[Mismatch]) -> bool {
    let findings = ui::drift::findings(findings);
    let notes = host.facts.as_ref().map(Provenance::accept_all).unwrap_or_default();
    let records = Records { notes, ..host.entries(&[Event::Reconciled { state, findings }]) };
    let answer = host.record(records).await;
    let is_written = answer.is_ok_and(|reply| reply.journal_error.is_none());
    if is_written {
        ui::say(format!(
            "'{}' is accepted as it is, so a deploy may now replace that",
            host.name()
        ));
    }
    is_written
}

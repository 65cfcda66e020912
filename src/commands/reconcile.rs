//! `reconcile`: hold each host's real state against its journal.

use serde_json::json;

use super::log::{read_journals, why_unread};
use super::session::Session;
use crate::exit::{Ending, Exit};
use crate::helper::Reply;
use crate::journal::{self, Entry, Event, Snapshot};
use crate::lease::{Claim, Liveness, is_running_here};
use crate::ui;
use crate::ui::journal::Described;
use crate::ui::report::Report;

pub async fn reconcile(session: &Session, accept: bool) -> Ending {
    let hosts = session.hosts().await?;
    let (views, exit) = read_journals(&hosts, None).await;
    let (local, settings) = (journal::read_local(), &session.settings);
    let mut report = Report::default();
    report.add_unresolved(&hosts.unresolved, &json!({ "findings": [] }));
    let (mut exits, mut agreeing, mut blank) = (vec![exit], Vec::new(), Vec::new());

    for view in &views {
        let (claim, error) = (view.claim, why_unread(view));
        let Some(reply) = view.reply().filter(|_| error.is_none()) else {
            report.add(&claim.nodes, &json!({ "findings": [], "error": error }));
            continue;
        };
        let entries: Vec<_> = journal::parse(&reply.history).collect();
        let actual = reply.facts.as_ref().map(Snapshot::of).unwrap_or_default();
        let findings = journal::reconcile(&entries, &local, &actual, |call| is_live(call, reply));
        let findings: Vec<_> = findings.iter().map(ui::journal::describe).collect();
        if !settings.json {
            findings.iter().for_each(|finding| ui::print(format!("'{}' {finding}", claim.name)));
        }

        let mut accepted = false;
        if findings.is_empty() {
            let names = if entries.iter().any(is_deploy) { &mut agreeing } else { &mut blank };
            names.push(claim.name.as_str());
        } else if accept && !settings.dry_run {
            accepted = append_correction(claim, actual, &findings).await;
            exits.push(if accepted { Exit::OK } else { Exit::UNAVAILABLE });
        } else {
            exits.push(Exit::CHECK_FAILED);
        }
        report.add(&claim.nodes, &json!({ "findings": findings, "accepted": accepted }));
    }

    match settings.json {
        true => report.print(settings.dry_run),
        false => ui::journal::print_sound(&agreeing, &blank),
    }
    if exits.contains(&Exit::CHECK_FAILED) {
        let command = session.command_line.same_hosts(&["reconcile", "--accept"]);
        ui::suggest("if what the hosts run is right, record that", &command);
    }
    Ok(Exit::worst(exits))
}

fn is_deploy(entry: &Entry) -> bool {
    matches!(entry.event, Event::DeployStarted(_) | Event::DeployFinished(_))
}

/// A run on another machine shows only in the pulse of its lease.
fn is_live(call: &str, reply: &Reply) -> bool {
    let lease = reply.previous.as_ref().filter(|lease| lease.call == call);
    is_running_here(call).unwrap_or(lease.is_some_and(|l| Liveness::of(l) != Liveness::Dead))
}

async fn append_correction(claim: &Claim, state: Snapshot, findings: &[Described]) -> bool {
    let findings = findings.iter().map(Described::to_string).collect();
    let answer = claim.record(&[Event::Reconciled { state, findings }], claim.look()).await;
    let is_written = answer.is_ok_and(|reply| reply.journal_error.is_none());
    if is_written {
        ui::say(format!("'{}' is accepted as it is", claim.name));
    }
    is_written
}

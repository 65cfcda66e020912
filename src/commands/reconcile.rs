//! `reconcile`: hold each host's real state against its journal.

use serde_json::json;

use super::log::read_journals;
use super::session::Session;
use crate::exit::{Ending, Exit};
use crate::host::Reply;
use crate::journal::{self, Entry, Event, Snapshot};
use crate::lease::{Claim, Liveness, is_running_here};
use crate::ui;
use crate::ui::report::Report;

pub async fn reconcile(session: &Session, accept: bool) -> Ending {
    let hosts = session.hosts().await?;
    let (views, exit) = read_journals(&hosts, None).await;
    let (local, settings) = (journal::read_local(), &session.settings);
    let mut report = Report::default();
    report.add_unresolved(&hosts.unresolved, &json!({ "findings": [] }));
    let (mut exits, mut agreeing) = (vec![exit], Vec::new());

    for view in &views {
        let claim = view.claim;
        let Some(reply) = view.reply().filter(|reply| reply.journal_error.is_none()) else {
            let error = view.reply().map_or(view.trouble(), |reply| reply.journal_error.clone());
            report.add(&claim.nodes, &json!({ "findings": [], "error": error }));
            continue;
        };
        let actual = Snapshot::of(&reply.facts.clone().unwrap_or_default());
        let findings = findings(reply, &local, &actual);
        let mut accepted = false;
        if findings.is_empty() {
            agreeing.push(claim.name.as_str());
        } else {
            for (kind, detail) in findings.iter().filter(|_| !settings.json) {
                ui::print(format!("'{}' {kind}: {detail}", claim.name));
            }
            accepted =
                accept && !settings.dry_run && append_correction(claim, actual, &findings).await;
            exits.push(match accepted {
                true => Exit::OK,
                false if accept && !settings.dry_run => Exit::UNAVAILABLE,
                false => Exit::CHECK_FAILED,
            });
        }
        let findings: Vec<_> = findings
            .iter()
            .map(|(kind, detail)| json!({ "kind": kind, "detail": detail }))
            .collect();
        report.add(&claim.nodes, &json!({ "findings": findings, "accepted": accepted }));
    }

    match agreeing.as_slice() {
        _ if settings.json => report.print(settings.dry_run),
        [] => {}
        [name] => ui::print(format!("'{name}' agrees with its journal")),
        names => ui::print(format!("{} hosts agree with their journals", names.len())),
    }
    if exits.contains(&Exit::CHECK_FAILED) {
        ui::suggest(
            "if what the hosts run is right, record that",
            &session.typed.same_hosts(&["reconcile", "--accept"]),
        );
    }
    Ok(Exit::worst(exits))
}

fn findings(reply: &Reply, local: &[Entry], actual: &Snapshot) -> Vec<(&'static str, String)> {
    let is_live = |call: &str| {
        let holds_lease = reply.previous.as_ref().filter(|lease| lease.call == call);
        is_running_here(call)
            .unwrap_or(holds_lease.is_some_and(|lease| Liveness::of(lease) != Liveness::Dead))
    };
    let entries: Vec<Entry> = journal::parse(&reply.history).collect();
    journal::reconcile(&entries, local, actual, is_live).iter().map(ui::journal::describe).collect()
}

async fn append_correction(claim: &Claim, state: Snapshot, findings: &[(&str, String)]) -> bool {
    let findings = findings.iter().map(|(kind, detail)| format!("{kind}: {detail}")).collect();
    let answer = claim.record(&[Event::Reconciled { state, findings }], claim.look()).await;
    let is_written = answer.is_ok_and(|reply| reply.journal_error.is_none());
    if is_written {
        ui::say(format!("'{}' is accepted as it is", claim.name));
    }
    is_written
}

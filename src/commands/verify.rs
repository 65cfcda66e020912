//! `verify`: run each node's `guard.verify`, and record the result for exactly what it saw.

use serde_json::json;

use super::session::Session;
use super::{hook, record};
use crate::checks::verification::{Subject, Verification};
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::Node;
use crate::journal::Event;
use crate::ui;
use crate::ui::report::Report;

enum Outcome {
    Skipped,
    Passed,
    Failed,
    /// Why no result could be had, or kept.
    Impossible(String),
}

pub async fn verify(session: &Session) -> Ending {
    let fleet = session.fleet().await?;
    ui::leases::troubles(&fleet.unresolved, &[], "");
    let mut report = Report::default();
    report.add_unresolved(&fleet.unresolved, &json!({ "passed": false }));
    let mut exits = Vec::from_iter(fleet.unresolved.first().map(|_| Exit::UNAVAILABLE));

    for ways in hook::by_node(&fleet.nodes) {
        let (exit, fields) = match verify_node(session, &ways).await? {
            Outcome::Skipped => (Exit::OK, json!({ "passed": null })),
            Outcome::Passed => (Exit::OK, json!({ "passed": true })),
            Outcome::Failed => (Exit::CHECK_FAILED, json!({ "passed": false })),
            Outcome::Impossible(why) => {
                ui::warn(format!("'{}' could not be verified: {why}", ways[0].name));
                (Exit::UNAVAILABLE, json!({ "passed": false, "error": why }))
            }
        };
        exits.push(exit);
        report.add([ways[0]], &fields);
    }
    if !fleet.nodes.is_empty() && fleet.nodes.iter().all(|node| node.policy.verify.is_none()) {
        ui::say("no selected node has a guard.verify command; nothing to verify");
    }
    if session.settings.json {
        report.print(session.settings.dry_run);
    }
    Ok(Exit::worst(exits))
}

async fn verify_node(session: &Session, ways: &[&Node]) -> Result<Outcome, Stop> {
    let (node, call) = (ways[0], &session.call.id);
    let Some(script) = &node.policy.verify else { return Ok(Outcome::Skipped) };
    if session.settings.dry_run {
        ui::say(format!("'{}' would be verified by: {script}", node.name));
        return Ok(Outcome::Skipped);
    }

    ui::say(format!("'{}' verifying: {script}", node.name));
    let subject = match session.unless_stopped(Subject::evaluate(ways)).await? {
        Ok(subject) => subject,
        Err(why) => return Ok(Outcome::Impossible(why)),
    };
    if let Err(why) = subject.begin(call) {
        return Ok(Outcome::Impossible(why.to_string()));
    }
    let result = run(session, script, ways, &subject).await;
    let passed = matches!(result, Ok(Verification::Passed));
    let (flake, host) = (node.flake.as_deref(), node.destination.host());
    record::locally(session, flake, host, &node.name, &[Event::Verified { passed }]);

    let result = result?;
    if let Err(why) = subject.end(call, result) {
        return Ok(Outcome::Impossible(why.to_string()));
    }
    ui::say(format!("'{}' verification {}", node.name, ui::checks::ending(result)));
    Ok(if passed { Outcome::Passed } else { Outcome::Failed })
}

async fn run(
    session: &Session,
    script: &str,
    ways: &[&Node],
    subject: &Subject,
) -> Result<Verification, Stop> {
    if !hook::run(session, script, ways[0]).await? {
        return Ok(Verification::Failed);
    }
    Ok(match session.unless_stopped(Subject::evaluate(ways)).await? {
        Ok(afterwards) if afterwards == *subject => Verification::Passed,
        _ => Verification::ChangedMeanwhile,
    })
}

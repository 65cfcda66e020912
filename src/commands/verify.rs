//! `verify`: run each node's `guard.verify`, and record the result for exactly what it saw.

use serde_json::json;

use super::hook;
use super::session::Session;
use crate::checks::verification::{Subject, Verification};
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::{Detail, Node, ProfileDetails};
use crate::journal::{self, Event, Stamp};
use crate::notice::Notice;
use crate::ui;
use crate::ui::report::Report;

pub async fn verify(session: &Session) -> Ending {
    let fleet = session.fleet().await?;
    ui::leases::troubles(&fleet.unresolved, &[], "");
    let mut report = Report::default();
    report.add_unresolved(&fleet.unresolved, &json!({ "passed": false }));
    let mut exits = Vec::from_iter(fleet.unresolved.first().map(|_| Exit::UNAVAILABLE));

    for ways in hook::by_node(&fleet.nodes) {
        let node = ways[0];
        let fields = match &node.policy.verify {
            None => json!({ "passed": null }),
            Some(script) if session.settings.dry_run => {
                ui::say(format!("'{}' would be verified by: {script}", node.name));
                json!({ "passed": null })
            }
            Some(script) => match verify_node(session, script, &ways).await? {
                Ok(passed) => {
                    exits.push(if passed { Exit::OK } else { Exit::CHECK_FAILED });
                    json!({ "passed": passed })
                }
                Err(why) => {
                    ui::warn(format!("'{}' could not be verified: {why}", node.name));
                    exits.push(Exit::UNAVAILABLE);
                    json!({ "passed": false, "error": why })
                }
            },
        };
        report.add([node], &fields);
    }
    if !fleet.nodes.is_empty() && fleet.nodes.iter().all(|node| node.policy.verify.is_none()) {
        ui::say("no selected node has a guard.verify command; nothing to verify");
    }
    if session.settings.json {
        report.print(session.settings.dry_run);
    }
    Ok(Exit::worst(exits))
}

/// The inner error is why no result could be had or kept.
async fn verify_node(
    session: &Session,
    script: &str,
    ways: &[&Node],
) -> Result<Result<bool, String>, Stop> {
    let (node, call) = (ways[0], &session.call.id);
    let subject = match session.unless_stopped(subject_of(ways, script)).await? {
        Ok(subject) => subject,
        Err(why) => return Ok(Err(why)),
    };
    if let Err(error) = subject.record(call, Verification::Started) {
        return Ok(Err(error.to_string()));
    }

    ui::say(format!("'{}' verifying: {script}", node.name));
    let passed = hook::run(session, script, node).await;
    let result = match passed {
        Ok(true)
            if session.unless_stopped(subject_of(ways, script)).await?.as_ref() == Ok(&subject) =>
        {
            Verification::Passed
        }
        Ok(true) => Verification::ChangedMeanwhile,
        Ok(false) => Verification::Failed,
        Err(_) => Verification::Started,
    };
    let holder = session.holder(node.flake.as_deref()).name;
    let stamp = Stamp::new(
        call,
        node.destination.host(),
        &node.name,
        &holder,
        session.settings.terms.reason.clone(),
    );
    let event = Event::Verified { passed: result == Verification::Passed };
    if let Err(why) = &journal::append_locally([journal::entry(&stamp, &event)]) {
        ui::tell(Notice::NotStored { why });
    }
    passed?;
    ui::say(format!("'{}' verification {}", node.name, ui::checks::ending(result)));
    Ok(subject
        .record(call, result)
        .map(|()| result == Verification::Passed)
        .map_err(|error| error.to_string()))
}

async fn subject_of(ways: &[&Node], script: &str) -> Result<Subject, String> {
    let profiles: Vec<_> = ways.iter().flat_map(|node| node.with_profiles()).collect();
    Subject::of(
        profiles.iter().copied(),
        script,
        &ProfileDetails::read(&profiles, Detail::Derivation).await,
    )
}

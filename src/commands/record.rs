//! The entries before and after a deploy.

use std::time::Duration;

use futures_util::future::join_all;

use super::inspect::Inspection;
use super::session::{Hosts, Session};
use super::watch::End;
use crate::exit::Exit;
use crate::fleet::{Flake, Unresolved};
use crate::helper::{Answer, Outcome, Request};
use crate::journal::{self, DeployedProfile, Event, Finish, Note, Snapshot, Stamp, Start};
use crate::lease::{Answered, Claim, Keeper, Tenure, ask_each, phase};
use crate::model::{Facts, Link};
use crate::notice::Notice;
use crate::ui;

/// An activation may leave sshd restarting as deploy-rs exits.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(3);

/// Journals on this machine what involves no connection to a host.
pub fn locally(session: &Session, flake: Option<&Flake>, host: &str, node: &str, events: &[Event]) {
    let (holder, reason) = (session.holder(flake).name, &session.settings.terms.reason);
    let stamp = || Stamp::new(&session.call.id, host, node, &holder, reason.clone());
    let entries = events.iter().map(|event| journal::entry(&stamp(), event));
    if let Err(why) = &journal::append_locally(entries) {
        ui::tell(Notice::NotStored { why });
    }
}

pub async fn started(
    session: &Session,
    hosts: &Hosts,
    views: &[Answered<'_>],
    inspection: &Inspection<'_>,
    start: &Start,
) {
    inspection.warn();
    for Unresolved { flake, nodes, .. } in &hosts.unresolved {
        let mut events = vec![match session.settings.no_lock {
            true => Event::Bypassed { previous_holder: None },
            false => Event::Unguarded { cause: "the target was not resolved".to_owned() },
        }];
        events.extend(inspection.overrides(session, &[]));
        locally(session, Some(flake), &flake.identity(), &nodes.join(", "), &events);
    }
    join_all(views.iter().map(|view| started_on(session, view, inspection, start))).await;
}

async fn started_on(
    session: &Session,
    view: &Answered<'_>,
    inspection: &Inspection<'_>,
    start: &Start,
) {
    let claim = view.claim;
    let revision = inspection.revision_of(&claim.nodes[0]);
    let mut events = Vec::from_iter(without_lease(session, view));
    events.extend(inspection.overrides(session, &claim.nodes));
    events.push(Event::DeployStarted(Start {
        revision: revision.map(|revision| revision.commit.clone()),
        dirty: revision.map(|revision| revision.dirty),
        profiles: profiles(claim, view.facts()),
        state: view.facts().map(Snapshot::of),
        ..start.clone()
    }));
    match &view.answer {
        Ok(reply) => {
            let notes = reply.facts.as_ref().map(first_notes).unwrap_or_default();
            let _ = claim.record(&events, Request { notes, ..claim.look() }).await;
        }
        Err(failure) => {
            // Any other deploy has already said that the host is out of reach.
            if session.settings.no_lock {
                ui::tell(Notice::NotJournalled { node: &claim.name, why: &failure.to_string() });
            }
            claim.record_locally(&events);
        }
    }
}

/// A profile with a note is looked at even by a caller who has no flake, should this deploy die.
fn first_notes(facts: &Facts) -> Vec<(String, String)> {
    let unnoted = facts.links.iter().filter(|(path, link)| {
        facts.paths.values().any(|asked| asked == *path) && link.note.is_empty()
    });
    unnoted.map(|(path, link)| (path.clone(), Note::updated(link, None))).collect()
}

fn without_lease(session: &Session, view: &Answered) -> Option<Event> {
    if session.settings.no_lock {
        let ignored =
            view.found().filter(|lease| !lease.expired && view.outcome() == Outcome::Held);
        return Some(Event::Bypassed {
            previous_holder: ignored.map(|lease| lease.holder.clone()),
        });
    }
    let cause = match &view.answer {
        // Only the kind: ssh's own words can quote the user's options.
        Err(failure) => failure.cause.to_string(),
        Ok(reply) => view.trouble().filter(|_| !reply.outcome.is_grant())?,
    };
    Some(Event::Unguarded { cause })
}

/// Records what each host runs now, and restarts its lease's clock. Returns those that were reached.
pub async fn finished<'a>(
    keeper: &Keeper<'a>,
    inspection: &Inspection<'_>,
    end: &End,
    is_deploy: bool,
) -> Vec<Answered<'a>> {
    let (reached, unreached) = keeper.by_reach();
    for tenure in unreached {
        tenure.record_locally(&[finish(tenure.claim, end, None)]);
    }
    let phase = if end.exit() == Exit::OK { phase::VALIDATING } else { phase::FAILED };
    let goes_on = end.is_void || (end.may_validate() && keeper.will_validate());
    let close = async |tenure: &Tenure| -> Answer {
        let claim = tenure.claim;
        let seen = look_afterwards(claim).await.inspect_err(|why| {
            ui::warn(format!("'{}' could not be told that the deploy ended: {why}", claim.name));
            tenure.record_locally(&[finish(claim, end, None)]);
        })?;
        let facts = seen.facts.unwrap_or_default();
        let is_our_work = is_deploy && !tenure.is_lost();
        let request = Request {
            interrupted: end.was_interrupted,
            r#final: !end.is_void,
            baseline: Some(Snapshot::of(&facts).encode()),
            notes: if is_our_work { notes(claim, &facts, inspection, end) } else { Vec::new() },
            ..tenure.hold(phase, goes_on)
        };
        tenure.record(&[finish(claim, end, Some(&facts))], request).await
    };
    let exchanges = reached.into_iter().map(|tenure| (tenure.claim, close(tenure)));
    ask_each("recording the result", exchanges).await
}

async fn look_afterwards(claim: &Claim) -> Answer {
    let give_up = tokio::time::Instant::now() + TIME_TO_COME_BACK;
    loop {
        let answer = claim.ask(claim.with_facts(claim.look())).await;
        if answer.is_ok() || tokio::time::Instant::now() > give_up {
            return answer;
        }
        tokio::time::sleep(TIME_TO_COME_BACK / 6).await;
    }
}

fn finish(claim: &Claim, end: &End, facts: Option<&Facts>) -> Event {
    let (profiles, state) = (profiles(claim, facts), facts.map(Snapshot::of));
    Event::DeployFinished(Finish { exit: end.exit().code(), profiles, state })
}

/// Each profile's path and its new note.
fn notes(claim: &Claim, now: &Facts, inspection: &Inspection, end: &End) -> Vec<(String, String)> {
    // A failure may be another host's, or not be rolled back: what is new here is still ours.
    let is_new = |path: &str, link: &Link| {
        let before = inspection.facts_of(claim).and_then(|facts| facts.links.get(path));
        before.is_some_and(|old| old.target != link.target) && Note::revision_of(link).is_none()
    };
    let notes = claim.profiles().filter_map(|(node, profile)| {
        let path = now.paths.get(&profile.place)?;
        let link = now.links.get(path)?;
        let is_deployed = end.exit() == Exit::OK || is_new(path, link);
        let revision = inspection.revision_of(node).filter(|_| is_deployed);
        Some((path.clone(), Note::updated(link, revision)))
    });
    notes.collect()
}

fn profiles(claim: &Claim, facts: Option<&Facts>) -> Vec<DeployedProfile> {
    let profiles = claim.profiles().map(|(_, profile)| {
        let path =
            facts.and_then(|facts| facts.paths.get(&profile.place)).cloned().unwrap_or_default();
        let link = facts.and_then(|facts| facts.links.get(&path));
        let target = link.map(|link| link.target.clone()).filter(|target| !target.is_empty());
        DeployedProfile { name: profile.name.clone(), path, target }
    });
    profiles.collect()
}

//! The entries before and after a deploy.

use std::time::Duration;

use futures_util::future::join_all;

use super::deploy::End;
use super::inspect::Inspection;
use super::session::{Hosts, Session};
use crate::exit::Exit;
use crate::host::{Answer, Facts, Outcome, Request};
use crate::journal::{self, DeployedProfile, Event, Finish, Note, Snapshot, Stamp, Start};
use crate::lease::{Answered, Claim, Keeper, Tenure, ask_each, phase};
use crate::notice::Notice;
use crate::ui;

/// An activation may leave sshd restarting as deploy-rs exits.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(3);

pub async fn started(
    session: &Session,
    hosts: &Hosts,
    views: &[Answered<'_>],
    inspection: &Inspection<'_>,
    start: &Start,
) {
    for unresolved in &hosts.unresolved {
        let holder = session.holder(Some(&unresolved.flake)).name;
        let (flake, nodes) = (unresolved.flake.identity(), unresolved.nodes.join(", "));
        let stamp = Stamp::new(
            &session.call.id,
            &flake,
            &nodes,
            &holder,
            session.settings.terms.reason.clone(),
        );
        let event = match session.settings.no_lock {
            true => Event::Bypassed { previous_holder: None },
            false => Event::Unguarded { cause: "the flake did not evaluate".to_owned() },
        };
        if let Err(why) = &journal::append_locally([journal::entry(&stamp, &event)]) {
            ui::tell(Notice::NotStored { why });
        }
    }
    join_all(views.iter().map(async |view| {
        let claim = view.claim;
        let overrides = inspection.overrides(session, claim);
        for event in &overrides {
            if let Event::Override { flag, detail: Some(detail) } = event {
                ui::warn(format!(
                    "'{}' is deployed by {flag}, on the record: {detail}",
                    claim.name
                ));
            }
        }
        let revision = inspection.revision_of(&claim.nodes[0]);
        let start = Event::DeployStarted(Start {
            revision: revision.map(|revision| revision.commit.clone()),
            dirty: revision.map(|revision| revision.dirty),
            profiles: profiles(claim, view.facts()),
            state: view.facts().map(Snapshot::of),
            ..start.clone()
        });
        let events: Vec<_> =
            without_lease(session, view).into_iter().chain(overrides).chain([start]).collect();
        match &view.answer {
            Ok(_) => drop(claim.record(&events, claim.look()).await),
            Err(failure) => {
                if session.settings.no_lock {
                    ui::tell(Notice::NotJournalled {
                        node: &claim.name,
                        why: &failure.to_string(),
                    });
                }
                claim.record_locally(&events);
            }
        }
    }))
    .await;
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
    let unseen = |tenure: &Tenure| {
        let finish =
            Finish { exit: end.exit().code(), profiles: profiles(tenure.claim, None), state: None };
        tenure.record_locally(&[Event::DeployFinished(finish)]);
    };
    let (reached, unreached) = keeper.by_reach();
    unreached.into_iter().for_each(unseen);

    let close = async |tenure: &Tenure| -> Answer {
        let claim = tenure.claim;
        let seen = look_afterwards(claim).await.inspect_err(|failure| {
            ui::warn(format!(
                "'{}' could not be told that the deploy ended: {failure}",
                claim.name
            ));
            unseen(tenure);
        })?;
        let facts = seen.facts.unwrap_or_default();
        let has_succeeded = end.exit() == Exit::OK;
        let is_ours = has_succeeded && !tenure.is_lost();
        let notes = claim.profiles().zip(&facts.paths).filter(|_| is_deploy).filter_map(
            |((node, _), path)| {
                let revision = inspection.revision_of(node).filter(|_| is_ours);
                Some((path.clone(), Note::updated(facts.links.get(path)?, revision)))
            },
        );
        let state = Snapshot::of(&facts);
        let goes_on = end.is_void || (end.may_validate() && keeper.will_validate());
        let request = Request {
            interrupted: end.was_interrupted,
            r#final: !end.is_void,
            baseline: Some(state.encode()),
            notes: notes.collect(),
            ..tenure.hold(if has_succeeded { phase::VALIDATING } else { phase::FAILED }, goes_on)
        };
        let finish = Finish {
            exit: end.exit().code(),
            profiles: profiles(claim, Some(&facts)),
            state: Some(state),
        };
        tenure.record(&[Event::DeployFinished(finish)], request).await
    };
    ask_each(
        "recording the result",
        reached.into_iter().map(|tenure| (tenure.claim, close(tenure))),
    )
    .await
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

fn profiles(claim: &Claim, facts: Option<&Facts>) -> Vec<DeployedProfile> {
    let describe = |(index, (_, profile)): (usize, (_, &crate::fleet::Profile))| {
        let path = facts.and_then(|facts| facts.paths.get(index)).cloned().unwrap_or_default();
        let target = facts.and_then(|facts| facts.links.get(&path)).map(|link| link.target.clone());
        DeployedProfile {
            name: profile.name.clone(),
            path,
            target: target.filter(|target| !target.is_empty()),
        }
    };
    claim.profiles().enumerate().map(describe).collect()
}

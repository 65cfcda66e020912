//! All or nothing: look at every host, take every lease, and put them back if one is denied.

use super::{Answered, Claim, Place, ask_each, keep};
use crate::host::{Action, Lease, Mode, Outcome, Request};
use crate::journal::{self, Entry, Event, Snapshot};

/// How far back to look for who took a lease.
const LINES_FOR_A_LOSS: usize = 2000;

/// What `request` would come to on each host, and what each runs.
pub async fn survey<'a>(
    claims: impl IntoIterator<Item = &'a Claim>,
    request: impl Fn(&Claim) -> Request,
) -> Vec<Answered<'a>> {
    ask_each(
        "contacting hosts",
        claims.into_iter().map(|claim| (claim, claim.ask(claim.with_facts(request(claim))))),
    )
    .await
}

/// Another survey, of the hosts that answered.
pub async fn look_again<'a>(views: &[Answered<'a>]) -> Vec<Answered<'a>> {
    ask_answering(views, |view| view.claim.request(Action::Take, Mode::Plan)).await
}

/// Takes the leases for a run in `phase`, or with none, reserves them.
pub async fn take_all<'a>(
    views: &[Answered<'a>],
    place: &Place,
    phase: Option<&'static str>,
) -> Vec<Answered<'a>> {
    let request = |view: &Answered| Request {
        phase,
        pulse: phase.map(|_| keep::pulse(views.len()).as_millis() as u64),
        baseline: view.facts().map(|facts| Snapshot::of(facts).encode()),
        passing: view.reply().map(|reply| place.passing(reply)).unwrap_or_default(),
        ..view.claim.request(Action::Take, Mode::Apply)
    };
    let mut taken = ask_answering(views, request).await;
    // An account that cannot write may share its machine with one that just has.
    for (view, late) in views.iter().zip(&mut taken) {
        if views.len() > 1 && late.reply().is_some_and(|reply| reply.cannot_lock.is_some()) {
            late.answer = view.claim.ask(view.claim.with_facts(request(view))).await;
        }
    }
    taken
}

/// Returns the hosts where a lease may be left behind.
pub async fn undo_all<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> Vec<Answered<'a>> {
    let undo = |claim: &'a Claim| (claim, claim.ask(claim.request(Action::Undo, Mode::Apply)));
    let mut undone = ask_each("giving leases back", claims.into_iter().map(undo)).await;
    undone.retain(|view| view.outcome() == Outcome::Unreachable);
    undone
}

/// A host that gave no answer is not asked again: that would cost its timeout twice.
async fn ask_answering<'a>(
    views: &[Answered<'a>],
    request: impl Fn(&Answered) -> Request,
) -> Vec<Answered<'a>> {
    let exchanges = views.iter().map(|view| {
        let request = &request;
        (view.claim, async move {
            view.answer.as_ref().map_err(Clone::clone)?;
            view.claim.ask(view.claim.with_facts(request(view))).await
        })
    });
    ask_each("taking leases", exchanges).await
}

/// What became of a lease that this machine remembers taking.
pub enum Loss {
    /// It is still this holder's, past its TTL.
    Lapsed(Lease),
    /// The `forced` or `expired` entry.
    Taken(Entry),
    Gone,
}

impl Loss {
    pub async fn of(view: &Answered<'_>) -> Option<Self> {
        let (claim, remembered) = (view.claim, view.claim.remembered.as_ref()?);
        if let Some(lease) = view.reply()?.previous.as_ref().filter(|lease| lease.is_mine()) {
            return lease.expired.then(|| Self::Lapsed(lease.clone()));
        }
        let request = Request { history: Some(LINES_FOR_A_LOSS.to_string()), ..claim.look() };
        let history = claim.ask(request).await.map(|reply| reply.history).unwrap_or_default();
        let entry = journal::parse(&history).rev().find(|entry| match &entry.event {
            Event::Forced(loser) | Event::Expired(loser) => loser.previous_lease == *remembered,
            _ => false,
        });
        Some(entry.map_or(Self::Gone, Self::Taken))
    }
}

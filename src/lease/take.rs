//! All or nothing: look at every host, take every lease, and put them back if one is denied.

use super::aliases::share_findings;
use super::{Answered, Claim, Place, ask_each, keep};
use crate::helper::{Action, Mode, Outcome, Request};
use crate::journal::Snapshot;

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
    share_findings(&mut taken);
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

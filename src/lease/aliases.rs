//! One machine may answer under several names and accounts, and still has one lease.

use std::collections::HashMap;

use super::Answered;
use crate::helper::{Outcome, Standing};

/// Only the first of a machine's names to take it sees what was there before. The rest are told.
pub(super) fn share_findings(taken: &mut [Answered]) {
    let is_first = |view: &Answered| view.found().is_none_or(|l| l.standing != Standing::ThisCall);
    let findings: HashMap<_, _> = (taken.iter().filter(|view| is_first(view)))
        .filter_map(|view| Some((view.own_lease()?.id.clone(), view.found().cloned())))
        .collect();
    for reply in taken.iter_mut().flat_map(|view| &mut view.answer) {
        if let Some(found) = reply.lease.as_ref().and_then(|lease| findings.get(&lease.id)) {
            reply.previous = found.clone();
        }
    }
}

/// Under its machine's other names, a lease that met with `success` may seem never to have been
/// held, or be out of reach. Those names get the answer that counts.
pub fn share_success(views: &mut [Answered], success: Outcome) {
    let succeeded = views.iter().filter(|view| view.outcome() == success);
    let mut answers: HashMap<_, _> = succeeded
        .filter_map(|view| Some((view.found()?.id.clone(), view.answer.clone())))
        .collect();
    // An incomplete lease has no id to know it by.
    answers.remove("");
    for view in views.iter_mut().filter(|view| view.outcome() != success) {
        let found = view.found().map(|lease| lease.id.clone());
        let leases = [found, view.claim.granted(), view.claim.remembered.clone()];
        if let Some(answer) = leases.iter().flatten().find_map(|lease| answers.get(lease)) {
            view.answer = answer.clone();
        }
    }
}

/// Leaves one answer where a node is reached through several accounts: one that can lock, if any.
pub fn distinct<'v, 'a>(
    views: impl IntoIterator<Item = &'v Answered<'a>>,
) -> Vec<&'v Answered<'a>> {
    let key = |view: &'v Answered| {
        (&view.claim.name, view.answer.is_ok(), view.found().map(|lease| &lease.id))
    };
    let mut kept: Vec<&Answered> = Vec::new();
    for view in views {
        match kept.iter_mut().find(|earlier| key(earlier) == key(view)) {
            Some(earlier) if earlier.trouble().is_some() => *earlier = view,
            Some(_) => {}
            None => kept.push(view),
        }
    }
    kept
}

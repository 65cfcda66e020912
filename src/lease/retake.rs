//! Taking a lease in the middle of a run: one that has vanished, or that could not be had at first.

use super::run::Run;
use super::{Call, Hold, Host, Stage};
use crate::helper::{Answer, Intent, Op, Passing};
use crate::journal::{Entry, Event};
use crate::model::{Force, Lease, Outcome};
use crate::notice::Notice;

/// Takes the lease of a host that could not be reached or locked when the run began.
pub async fn take_late(host: &mut Host, run: &Run) {
    let force = host.call.terms.force.clone();
    let look = Op::Look { intent: Some(Intent::Take), force: force.clone(), tidy: true };
    if host.ask(host.request(look)).await.is_err() || host.outcome() == Outcome::CannotLock {
        return;
    }
    let _ = host.ask(host.request(take(run, host.stage, force, None))).await;
    match (&host.hold, host.lease_in_force()) {
        (Hold::Held(_), _) => (host.call.tell)(Notice::TakenLate { node: &host.name() }),
        (Hold::Wanted, Some(theirs)) => host.lose(theirs.holder.clone()),
        _ => {}
    }
}

/// Takes a lease that has vanished again, unless another has had the host since.
pub async fn resume(host: &mut Host, run: &Run) {
    let Hold::Gone(gone) = host.hold.clone() else { return };
    if !is_untouched_since(host, &gone).await {
        return;
    }
    let take = take(run, host.stage, Force::No, Some(gone.baseline.clone()));
    // The lease that this finds is not the one that the call took over at its start.
    let answer = host.ask_without_folding(host.request(take)).await;
    warn_unless_renewed(host, &answer);
    let Ok(reply) = answer else { return };
    if let Some(theirs) = reply.found.filter(|lease| !lease.is_related()) {
        host.lose(theirs.holder);
    } else if let Some(lease) = reply.lease.filter(Lease::is_related) {
        // Asked again, since another could come and go between the first answer and the grant.
        if is_untouched_since(host, &gone).await {
            (host.call.tell)(Notice::TakenLate { node: &host.name() });
            (host.hold, host.renewal.ended) = (Hold::Held(lease), reply.ended);
        }
    }
    if host.is_lost() && host.may_hold() {
        let _ = host.ask(host.request(Op::Undo)).await;
    }
}

pub fn warn_unless_renewed(host: &Host, answer: &Answer) {
    let why = match answer {
        Ok(reply) => reply.cannot_lock.clone(),
        Err(failure) => Some(failure.cause.to_string()),
    };
    if let Some(why) = &why {
        (host.call.tell)(Notice::NotRenewed { node: &host.name(), why });
    }
}

/// The request passes the queue, since a run that is under way cannot wait.
fn take(run: &Run, stage: Stage, force: Force, baseline: Option<String>) -> Op {
    let (phase, heartbeat_ms) = (Some(stage.phase()), Some(run.interval_ms()));
    Op::Take { force, passing: Passing::Everyone, phase, heartbeat_ms, baseline }
}

/// Returns false if the host does not answer, or if the lease is lost, which it then marks.
async fn is_untouched_since(host: &mut Host, gone: &Lease) -> bool {
    let read = host.request(Op::READ_RECENT_JOURNAL);
    let Ok(reply) = host.ask(read).await else { return false };
    let present = reply.found.filter(|lease| !lease.is_related()).map(|lease| lease.holder);
    let ended = reply.ended.filter(|ended| {
        host.renewal.ended.as_ref() != Some(ended) && !host.call.is_related_to(&ended.calls)
    });
    // Only the journal tells of the time before a reboot.
    let Ok(entries) = reply.journal.entries() else { return false };
    let journalled = successor(&entries, gone, &host.call).map(|entry| &entry.stamp.holder);
    let successor = present.or(journalled.cloned()).or(ended.map(|ended| ended.holder));
    successor.map(|holder| host.lose(holder)).is_none()
}

/// The first entry by which another call took or deployed to the host while `gone` was this call's.
fn successor<'a>(entries: &'a [Entry], gone: &Lease, call: &Call) -> Option<&'a Entry> {
    // Order is better evidence than time, which a reboot may set back.
    let is_earlier = |entry: &Entry| entry.ms <= gone.renewed_ms;
    let own = entries.iter().rposition(|entry| entry.stamp.call == call.id && is_earlier(entry));
    let since =
        &entries[own.or_else(|| entries.iter().rposition(is_earlier)).map_or(0, |at| at + 1)..];
    let was_undone = |call: &str| {
        let is_undo = |entry: &&Entry| matches!(entry.event, Event::Released { undone: true });
        since.iter().filter(is_undo).any(|entry| entry.stamp.call == call)
    };
    since.iter().find(|Entry { stamp, event, .. }| {
        matches!(event, Event::Acquired | Event::DeployStarted(_))
            && !call.is_related_to(&stamp.call)
            && !call.is_related_to(&stamp.parents)
            && !was_undone(&stamp.call)
    })
}

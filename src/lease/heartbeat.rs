//! Keeping one host's lease while a run lasts, and ending that run.

use std::time::Duration;

use super::retake::{resume, take_late, warn_unless_renewed};
use super::{Also, Hold, Host, Pass, RunEnd, Stage};
use crate::clock::Stopwatch;
use crate::helper::{Op, Records, Reply, Request};
use crate::journal::Event;
use crate::model::Lease;

const SLOWEST_RETRY: Duration = Duration::from_secs(15);

/// Sends heartbeats while a run is under way. Returns only when the lease is lost.
pub(super) async fn keep_alive(host: &mut Host) {
    let Some(run) = host.call.run.get() else { return std::future::pending().await };
    loop {
        let ttl = match &host.hold {
            Hold::Lost(_) => return,
            _ if host.stage == Stage::Over => std::future::pending().await,
            Hold::Held(lease) | Hold::Gone(lease) => lease.ttl.duration(),
            _ if is_taken_late(host) => None,
            _ if has_pass_without_lease(host) => None,
            _ => std::future::pending().await,
        };
        let interval = run.interval_for(ttl);
        let backoff = (host.silent_for() / 8).min(SLOWEST_RETRY);
        host.renewal.last_heartbeat.reaches(interval.max(backoff)).await;
        confirm_lease(host).await;
    }
}

/// Sends heartbeats until `work` is done.
pub async fn during<T>(host: &mut Host, work: impl Future<Output = T>) -> T {
    let heartbeats = async {
        Box::pin(keep_alive(host)).await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        result = work => result,
        never = heartbeats => never,
    }
}

/// Sleeps, and then sends a heartbeat if one is about due. It is for work that has the host to
/// itself for long, and that [`keep_alive`] therefore cannot run beside.
pub async fn pause(host: &mut Host, length: Duration) {
    tokio::time::sleep(length).await;
    let Some(run) = host.call.run.get().filter(|_| host.stage != Stage::Over) else { return };
    let ttl = host.lease.as_ref().and_then(|lease| lease.ttl.duration());
    if host.renewal.last_heartbeat.elapsed() + length >= run.interval_for(ttl) {
        confirm_lease(host).await;
    }
}

/// Renews the lease now, so that [`Host::hold`] is what the host says at this moment.
pub async fn confirm_lease(host: &mut Host) {
    confirm_lease_and(host, Also::default()).await;
}

/// Returns the reply to the heartbeat, if there was one.
pub async fn confirm_lease_and(host: &mut Host, also: Also) -> Option<Reply> {
    let (run, mut reply) = (host.call.run.get()?, None);
    match &host.hold {
        Hold::Held(lease) => {
            let (lease, phase) = (lease.id.clone(), host.stage.phase());
            let op = Op::Heartbeat { lease, phase, heartbeat_ms: run.interval_ms() };
            let answer = host.ask(host.request_and(op, also)).await;
            warn_unless_renewed(host, &answer);
            reply = answer.ok();
        }
        _ if is_taken_late(host) => take_late(host, &run).await,
        _ if has_pass_without_lease(host) => drop(host.ask(host.request(Op::READ)).await),
        _ => {}
    }
    resume(host, &run).await;
    host.renewal.last_heartbeat = Stopwatch::start();
    reply
}

/// Writes `records`, which have an entry, unless the lease turns out to be lost or gone. A lease that
/// is as it was takes no heartbeat before its time. Returns the reply, if there was one.
pub async fn record_if_held(host: &mut Host, records: Records, also: Also) -> Option<Reply> {
    pause(host, Duration::ZERO).await;
    if let Hold::Held(_) = host.hold {
        let reply =
            host.record_and(Records { if_held: true, ..records.clone() }, also).await.ok()?;
        if reply.lease.as_ref().is_some_and(Lease::is_related) && !reply.written.is_empty() {
            return Some(reply);
        }
    }
    confirm_lease(host).await;
    if host.is_lost_or_gone() { None } else { host.record_and(records, also).await.ok() }
}

/// Stores how the run ended, with `records`. Returns false, and writes nothing, if the lease
/// turns out to be lost or gone.
pub async fn finish(host: &mut Host, end: RunEnd, records: Records) -> bool {
    let run = host.call.run.get().expect("a run is under way");
    host.stage = end.stage;
    if host.was_reached && !matches!(host.hold, Hold::Held(_)) {
        confirm_lease(host).await;
    }
    while let Hold::Held(lease) = &host.hold {
        let op = Op::Finish {
            lease: lease.id.clone(),
            phase: end.phase.clone(),
            heartbeat_ms: (end.stage != Stage::Over).then(|| run.interval_ms()),
            interrupted: end.interrupted,
            baseline: end.baseline.clone(),
            may_undo: end.may_undo,
        };
        let records = Records { if_held: true, ..records.clone() };
        let answer = host.ask(Request { records, ..host.request(op) }).await;
        if matches!(host.hold, Hold::Held(_)) {
            warn_unless_renewed(host, &answer);
            return true;
        }
        resume(host, &run).await;
    }
    if host.is_lost_or_gone() {
        return false;
    }
    let _ = host.record(records).await;
    true
}

/// As [`finish`]. If the lease is lost or gone, it journals that and `fallback` instead.
pub async fn finish_or_journal(
    host: &mut Host,
    end: RunEnd,
    records: Records,
    fallback: Vec<Event>,
) {
    if !finish(host, end, records).await {
        let _ = host.record(host.entries_with_loss(fallback)).await;
    }
}

fn is_taken_late(host: &Host) -> bool {
    host.renewal.is_missing && host.hold.is_pending()
}

/// Whether its pass needs refreshing by requests of its own, as there are no heartbeats.
fn has_pass_without_lease(host: &Host) -> bool {
    let lacks_lease = matches!(host.hold, Hold::Bypassed | Hold::Unguarded(_));
    lacks_lease && host.was_reached && host.pass != Pass::Nothing
}

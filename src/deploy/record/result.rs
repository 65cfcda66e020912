//! Recording what a deploy left on each host, and keeping its lease or putting it back.

use std::time::{Duration, Instant};

use super::{notes, profiles, undone};
use crate::context::Context;
use crate::deploy::end::End;
use crate::deploy::hosts::Hosts;
use crate::deploy::progress::Progress;
use crate::deploy::targets::Targets;
use crate::deploy::{Job, changes, validate};
use crate::exit::Exit;
use crate::health::{self, Reading};
use crate::helper::{Op, Records};
use crate::journal::{self, Event, Finish, Snapshot};
use crate::lease::{Also, Hold, Host, HostSet, RunEnd, Stage, heartbeat};
use crate::model::{Facts, HostResult, Phase};
use crate::rollback::origin::Inherited;
use crate::ui::{self, say, warn};

/// An activation may leave sshd restarting as deploy-rs exits.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(3);
const LONGEST_ROLLBACK: Duration = Duration::from_secs(60);
/// Most rollbacks are over before they would be worth a line.
const QUIET_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Records what `batch` runs now, and restarts each lease's clock or puts the lease back.
pub async fn result(
    context: &Context,
    hosts: &mut Hosts,
    targets: &Targets<'_>,
    batch: &HostSet,
    end: &End,
) {
    let job = targets.job;
    let goes_on =
        end.is_success() && hosts.leases.among(batch).any(|host| validate::is_due(job, host));
    hosts.update(batch, |host, _| {
        host.stage = if goes_on { Stage::Validating } else { Stage::Over }
    });
    let going_back = hosts.narrow(batch, |host, progress| is_given_back(job, host, progress, end));
    let due = hosts.narrow(batch, |host, progress| progress.journalled.start || host.is_lost());
    let record = hosts.each(Some("recording the result"), &due, async |host, progress| {
        record_one(context, targets, host, progress, end, going_back.contains(host)).await;
    });
    record.await;

    let going: Vec<_> =
        hosts.leases.among(&going_back).filter(|it| it.own_lease().is_some()).collect();
    if !end.was_noop {
        let news = "is unchanged, so its lease is put back as it was";
        ui::leases::alike(&going, |_| Some(news.to_owned()));
    } else if !going.is_empty() {
        say("nothing was deployed, so the leases are put back as they were");
    }
    hosts.leases.undo(|host| going_back.contains(host)).await;
}

/// Ends the run on the validated `batch`, except on those in `staying`, which keep their heartbeats.
pub async fn validation(job: &Job<'_>, hosts: &mut Hosts, batch: &HostSet, staying: &HostSet) {
    // Where no validation was asked for, the run was ended ahead of the health check.
    let due = hosts.narrow(batch, |host, it| host.stage != Stage::Over || it.verdict.has_failed());
    let record = hosts.each(Some("recording the validation"), &due, async |host, progress| {
        let verdict = &progress.verdict;
        let has_failed = progress.result() == HostResult::Failed;
        let phase = if has_failed { Phase::Failed } else { Phase::Validating };
        let stage = if staying.contains(host) { Stage::Validating } else { Stage::Over };
        let passed = verdict.passed(host.nodes()).filter(|_| !job.awaits_reboot());
        let events = Vec::from_iter(passed.map(|passed| Event::Validated { passed }));
        let soak = (verdict.is_fit == Some(true)).then(|| health::soak_of(host));
        let notes = passed.map(|passed| notes::after_validation(host, passed, soak));
        let records = Records { notes: notes.unwrap_or_default(), ..host.entries(&events) };
        heartbeat::finish_or_journal(host, RunEnd::new(phase, stage), records, Vec::new()).await;
    });
    record.await;
}

fn is_given_back(job: &Job, host: &Host, progress: &Progress, end: &End) -> bool {
    let is_wanted = job.is_rolling() || host.nodes().all(|node| node.policy.release_unchanged);
    // The child may have ended while a request for the lease was on its way.
    let is_unconfirmed = matches!(host.hold, Hold::Wanted);
    end.was_noop
        || is_unconfirmed
        || (is_wanted && end.exit() != Exit::OK && !progress.is_touched())
}

async fn record_one(
    context: &Context,
    targets: &Targets<'_>,
    host: &mut Host,
    progress: &mut Progress,
    end: &End,
    may_undo: bool,
) {
    let (job, before) = (targets.job, host.facts.clone());
    // The health check that follows a success can do with the units of this request.
    let units = end.is_success()
        && validate::may_have_switched(job, progress)
        && !progress.reboot.is_wanted;
    let mut facts = read_facts(host, progress, Also { facts: true, units }).await;
    let is_undone = job.is_deploy() && facts.is_some() && undone::notice(host, progress);
    let result = progress.result();
    let exit = if is_undone && end.is_success() { Exit::CHECK_FAILED } else { end.exit() };
    // Behind a wrapper, the activation that has failed may be any host's.
    let may_have_failed = result == HostResult::Failed
        || (result == HostResult::Unknown && job.is_deploy() && end.is_childs_failure());
    if facts.is_some() && may_have_failed && !host.is_lost() {
        await_rollback(context, host).await;
        facts.clone_from(&host.facts);
    }
    if let Some(facts) = facts.as_ref().filter(|_| job.is_deploy()) {
        changes::note_made(host, progress, facts).await;
    }
    progress.moves.was_seen_after = facts.is_some();
    let finish = Event::DeployFinished(Finish {
        exit: exit.code(),
        result: Some(result.name().to_owned()),
        profiles: profiles(host, facts.as_ref()),
        state: facts.as_ref().map(Snapshot::of),
        changes: progress.changes.made.as_ref().map(|changes| journal::bounded(changes).into()),
        broken_before: health::broken_in(progress.before.units.as_ref(), before.as_ref()),
    });
    let events = Vec::from_iter(progress.journalled.start.then_some(finish));
    let Some(facts) = facts else {
        return host.record_locally(host.entries_with_loss(events));
    };
    let run_end = RunEnd {
        phase: phase_after(host, result),
        interrupted: end.was_interrupted && result != HostResult::Unchanged,
        baseline: Some(Snapshot::of(&facts).encode()),
        stage: host.stage,
        may_undo,
    };
    let notes = match job {
        Job::Deploy(_) => {
            notes::after_deploy(host, before.as_ref(), targets, job.activation(progress), progress)
        }
        _ => notes::after_command(host, before.as_ref(), result),
    };
    let inherited = progress.rollback.inherited.take().filter(|_| is_as_given(host, progress));
    let origins = inherited.map(Inherited::restored).unwrap_or_default();
    let records = Records { notes, origins, ..host.entries(&events) };
    heartbeat::finish_or_journal(host, run_end, records, events).await;
}

/// Whether no activation was seen to begin, and the host has what it had.
fn is_as_given(host: &Host, progress: &Progress) -> bool {
    let has_activated = progress.attempts.iter().any(|attempt| attempt.closure.is_some());
    !has_activated && !host.is_activating() && !progress.has_changed(host)
}

/// Warns if a host that answered before does not now.
async fn read_facts(host: &mut Host, progress: &mut Progress, also: Also) -> Option<Facts> {
    progress.reading = None;
    if !host.was_reached {
        return None;
    }
    match host.ask_within(TIME_TO_COME_BACK, host.request_and(Op::READ, also)).await {
        Ok(reply) => {
            progress.reading = Reading::of(reply);
            host.facts.clone()
        }
        Err(why) => {
            warn(format!("'{}' could not be told that the deploy ended: {why}", host.name()));
            None
        }
    }
}

/// deploy-rs exits as soon as an activation fails, while the host is still rolling back. This keeps
/// the lease alive and the facts fresh until that is over, the time is up, or a signal comes.
async fn await_rollback(context: &Context, host: &mut Host) {
    let (began, name, mut has_told) = (Instant::now(), host.name(), false);
    while is_still_activating(host).await {
        if began.elapsed() > LONGEST_ROLLBACK {
            return warn(format!(
                "'{name}' is not done yet, and may end up on another system than is recorded"
            ));
        }
        if began.elapsed() > QUIET_TIME && !std::mem::replace(&mut has_told, true) {
            say(format!("'{name}' is still activating or rolling back; waiting for its end"));
        }
        if context.unless_stopped(tokio::time::sleep(POLL_INTERVAL)).await.is_err() {
            return;
        }
    }
    // A host reads its profiles before its processes, and the rollback may have ended in between.
    let _ = host.read_facts().await;
}

/// A rollback may restart sshd, so a host that falls silent stays as it was last seen.
async fn is_still_activating(host: &mut Host) -> bool {
    if let Hold::Held(_) = host.hold {
        heartbeat::confirm_lease_and(host, Also { facts: true, units: false }).await;
    } else {
        let _ = host.ask(host.request_with_facts(Op::PREDICT_TAKE)).await;
    }
    !host.is_lost() && host.is_activating()
}

fn phase_after(host: &Host, result: HostResult) -> Phase {
    let earlier =
        host.found.as_ref().filter(|lease| lease.is_mine() && lease.heartbeat_ms.is_none());
    match result {
        HostResult::Deployed => Phase::Validating,
        HostResult::Unchanged => earlier.map_or(Phase::Reserved, |lease| lease.phase.clone()),
        _ => Phase::Failed,
    }
}

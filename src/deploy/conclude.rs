//! What follows the activations: recording, validating and closing, for all hosts or batch by batch.

use super::end::{End, Halt};
use super::hosts::Hosts;
use super::targets::Targets;
use super::{close, moves, passes, reboots, record, rolling, trials, validate};
use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::lease::{HostSet, Pass, Stage};

/// After the child: records what each host runs, then validates and closes them. Those
/// that reboot go one at a time, up to the first that fails.
pub async fn all(context: &Context, hosts: &mut Hosts, targets: &mut Targets<'_>, end: End) -> End {
    let job = targets.job;
    let all = hosts.all();
    if !record_result(context, hosts, targets, &all, &end).await {
        moves::undo_failed_activations(context, job, hosts, &end).await;
        return end;
    }
    let mut exit = Exit::OK;
    for batch in reboots::batches(hosts) {
        if exit != Exit::OK || hosts.leases.has_lost() {
            break;
        }
        exit = validate::run(context, job, hosts, &batch).await;
        let going_back = close::due_for_rollback(context, hosts, &batch).await;
        record::validation(job, hosts, &batch, &going_back).await;
        exit = Exit::worst([exit, close::go_back(context, job, hosts, &going_back).await]);
        close::release_passed(hosts, &batch).await;
    }
    close::leave_unrebooted(context, job, hosts).await;
    end.validated(exit, context.call.signals.check().await)
}

/// Validates the hosts that `--rolling` has just activated. Fails unless the next may follow.
pub async fn batch(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    batch: &HostSet,
) -> Result<(), Halt> {
    let job = targets.job;
    hosts.end_steps(true.into());
    passes::set(hosts, batch, Pass::Nothing);
    if !record_result(context, hosts, targets, batch, &End::success()).await {
        return Err(Halt::Lost);
    }
    rolling::note_passed_before(hosts, batch);
    let exit = validate::run(context, job, hosts, batch).await;
    // Its heartbeats go on, so that its lease outlasts the other batches.
    record::validation(job, hosts, batch, batch).await;
    match exit {
        _ if hosts.leases.has_lost() => Err(Halt::Lost),
        Exit::OK => Ok(()),
        Exit::Signal(signal) => Err(Stop::Interrupted(signal).into()),
        exit => Err(Halt::NotValidated(exit)),
    }
}

/// After the child of a rolling deploy: concludes the `last` batch, and closes all hosts.
pub async fn rolling(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    last: Option<HostSet>,
    mut end: End,
) -> End {
    let job = targets.job;
    let has_failed_to_activate = last.is_some() && end.is_childs_failure();
    if let Some(last) = last.filter(|_| end.is_success())
        && let Err(halt) = batch(context, hosts, targets, &last).await
    {
        end = End::halted(halt);
    }
    let rest = hosts.pick(|host, _| host.stage == Stage::Running);
    if !rest.is_empty() {
        record_result(context, hosts, targets, &rest, &end).await;
    }
    let mut exit = if has_failed_to_activate { Exit::CHECK_FAILED } else { Exit::OK };
    if has_failed_to_activate || end.has_failed_validation() {
        let going_back = rolling::take_back(context, job, hosts, targets);
        exit = Exit::worst([exit, going_back.await]);
    }
    let all = hosts.all();
    close::stop_heartbeats(hosts, &all).await;
    close::release_passed(hosts, &all).await;
    end.outweighed_by(exit)
}

/// Records what `batch` runs now. Returns true if it is to be validated.
async fn record_result(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    batch: &HostSet,
    end: &End,
) -> bool {
    let job = targets.job;
    if !end.was_noop && !hosts.is_any_started() && job.is_watched() {
        let start = record::Start::announce(context, hosts, targets, batch).await;
        start.write(hosts, &HostSet::default()).await;
    }
    if !end.is_success() {
        trials::keep_old_defaults_after_failure(hosts).await;
    }
    record::refusal(context, hosts, end.denial()).await;
    record::result(context, hosts, targets, batch, end).await;
    if end.is_success() && !hosts.leases.has_lost() {
        return true;
    }
    // A host is judged where its rollback ends.
    if job.is_deploy() {
        moves::finish_rollbacks(context, hosts, batch, end).await;
    }
    validate::look_after_failure(context, job, hosts, batch, end).await;
    false
}

//! The last step for each host: it goes back, is released, or stays leased.

use super::hosts::Hosts;
use super::progress::Progress;
use super::{Job, record, validate};
use crate::context::Context;
use crate::exit::Exit;
use crate::health::After;
use crate::helper::Records;
use crate::lease::{Host, HostSet, RunEnd, Stage, heartbeat};
use crate::model::{Force, HostResult, Phase, SYSTEM_PROFILE};
use crate::reboot::{self, Goal};
use crate::rollback::{self, When, on_fail};
use crate::ui;

/// Those of `batch` that failed validation and are to go back. After a signal, nothing new is begun.
pub async fn due_for_rollback(context: &Context, hosts: &Hosts, batch: &HostSet) -> HostSet {
    let due = hosts.narrow(batch, |host, it| may_go_back(host, it) && it.verdict.has_failed());
    if due.is_empty() || context.call.signals.check().await.is_ok() {
        due
    } else {
        HostSet::default()
    }
}

/// A host that has fallen back from its trial needs no flag: only its profiles are left to follow.
pub fn may_go_back(host: &Host, progress: &Progress) -> bool {
    on_fail::is_wanted(host) || progress.reboot.fallback.is_some()
}

/// Rolls `set` back to what it had before this call, and ends the run there. A host that reboots
/// goes back as it came. Returns the status of those reboots.
pub async fn go_back(context: &Context, job: &Job<'_>, hosts: &mut Hosts, set: &HostSet) -> Exit {
    let roll_back = hosts.each(Some("rolling back"), set, async |host, progress| {
        let (when, stage) = if progress.reboot.is_wanted {
            (When::NextBoot, Stage::Validating)
        } else {
            (When::Now, Stage::Over)
        };
        progress.reading = None;
        let mut before = progress.before.facts.clone();
        if let Some((before, fallback)) = before.as_mut().zip(progress.reboot.fallback.as_ref()) {
            fallback.put_in(before);
        }
        progress.rollback.result =
            on_fail::go_back(context, host, before.as_ref(), when, stage).await;
    });
    roll_back.await;
    check_restored(context, job, hosts, &hosts.narrow(set, |_, it| !it.reboot.is_wanted)).await;
    let set = &hosts.narrow(set, |_, progress| progress.reboot.is_wanted);
    let mut exit = Exit::OK;
    for one in hosts.narrow(set, needs_reboot_back).one_by_one() {
        match reboot_back(context, hosts, &one).await {
            Exit::OK => drop(check_restored(context, job, hosts, &one).await),
            failure => exit = Exit::worst([exit, failure]),
        }
    }
    stop_heartbeats(hosts, set).await;
    exit
}

/// Judges those of `set` whose rollback worked. Returns the ones that it has left unwell.
pub async fn check_restored(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    set: &HostSet,
) -> HostSet {
    let judged = hosts
        .narrow(set, |_, it| it.result() == HostResult::RolledBack && it.before.units.is_some());
    // Only a signal fails this, and the caller checks for that itself.
    if validate::check_health(context, job, hosts, &judged, After::Rollback).await.is_err() {
        return HostSet::default();
    }
    let look = hosts.each(None, &judged, async |host, Progress { verdict, rollback, .. }| {
        rollback::is_left_unwell(host, verdict.health.as_ref(), rollback.plan.as_ref()).await
    });
    let are_unwell = look.await;
    let all = hosts.leases.among(&judged).zip(are_unwell);
    all.filter_map(|(host, is_unwell)| is_unwell.then_some(host)).collect()
}

/// Ends the run on the hosts whose turn to reboot never came. Where another has failed its
/// validation, `--rollback-on-fail` keeps their next boot from starting the same.
pub async fn leave_unrebooted(context: &Context, job: &Job<'_>, hosts: &mut Hosts) {
    let left = hosts.pick(|host, it| it.reboot.is_wanted && host.stage != Stage::Over);
    let has_failed = |(_, it): (&Host, &Progress)| {
        [HostResult::Failed, HostResult::RolledBack].contains(&it.result())
    };
    if !left.is_empty()
        && hosts.iter().any(has_failed)
        && context.call.signals.check().await.is_ok()
    {
        go_back(context, job, hosts, &hosts.narrow(&left, |host, _| on_fail::is_wanted(host)))
            .await;
    }
    let pending = hosts.narrow(&left, |_, progress| progress.result() == HostResult::Deployed);
    reboot::tell_left_out(&Vec::from_iter(hosts.leases.among(&pending)));
    stop_heartbeats(hosts, &left).await;
}

/// Ends the run on those of `set` that were kept in it.
pub async fn stop_heartbeats(hosts: &mut Hosts, set: &HostSet) {
    let due = hosts.narrow(set, |host, _| host.stage == Stage::Validating);
    let stop = hosts.each(None, &due, async |host, progress| {
        let phase = if progress.result() == HostResult::Deployed {
            Phase::Validating
        } else {
            Phase::Failed
        };
        heartbeat::finish_or_journal(
            host,
            RunEnd::new(phase, Stage::Over),
            Records::default(),
            Vec::new(),
        )
        .await;
    });
    stop.await;
}

/// Health alone releases nothing: only `--release-if` says that the holder is done.
pub async fn release_passed(hosts: &mut Hosts, batch: &HostSet) {
    let may_release = |host: &Host, progress: &Progress| {
        let has_scripts = host.nodes().all(|node| node.policy.release_if.is_some());
        has_scripts
            && progress.verdict.passed(host.nodes()) == Some(true)
            && !progress.rollback.is_due
    };
    // A name that answered only late may have turned out to share its lease with another.
    let unproven = hosts.iter().filter(|(host, progress)| !may_release(host, progress));
    let unproven: Vec<_> =
        unproven.filter_map(|(host, _)| Some(host.own_lease()?.id.clone())).collect();
    let proven = hosts
        .narrow(batch, |host, _| host.own_lease().is_some_and(|own| !unproven.contains(&own.id)));
    if proven.is_empty() {
        return;
    }
    hosts.leases.release(&Force::No, |host| proven.contains(host)).await;
    let released: Vec<_> = hosts.leases.among(&proven).collect();
    ui::leases::released(&released);
    ui::troubles::of_hosts(released, "; its lease is left to expire");
    record::tell_what_is_left(&mut hosts.leases, &proven).await;
}

fn needs_reboot_back(host: &Host, progress: &Progress) -> bool {
    let runs_other = host.facts.iter().any(|facts| {
        facts.running_system() != facts.links.get(SYSTEM_PROFILE).map(|link| &*link.system)
    });
    progress.result() == HostResult::RolledBack && progress.has_rebooted() && runs_other
}

/// Reboots the one host in `one` into what a rollback has restored. If that fails, so has the rollback.
pub async fn reboot_back(context: &Context, hosts: &mut Hosts, one: &HostSet) -> Exit {
    match validate::reboot(context, hosts, one, Goal::Restored).await {
        Err(stop) => stop.exit(),
        Ok(Err(failure)) => {
            hosts.update(one, |_, progress| progress.rollback.result = Some(HostResult::Failed));
            failure.exit()
        }
        Ok(Ok(())) => Exit::OK,
    }
}

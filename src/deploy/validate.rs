//! Whether what was activated is good: reboot if asked to, check health, and run `--release-if`.

use super::Job;
use super::admit::Decision;
use super::end::{End, Halt};
use super::hosts::Hosts;
use super::progress::{Boot, Progress};
use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::fleet::Node;
use crate::health::{self, After, Occasion};
use crate::hook;
use crate::lease::{Host, HostSet, Stage};
use crate::model::HostResult;
use crate::reboot::{self, Goal, RebootFailure};
use crate::rollback;
use crate::ui::{say, warn};

/// Sets the verdict of each host of `batch`, and changes no lease. A host whose activation has not
/// held is not validated, since that would test the old system.
pub async fn run(context: &Context, job: &Job<'_>, hosts: &mut Hosts, batch: &HostSet) -> Exit {
    let is_incomplete = hosts.leases.hosts.is_empty() || !hosts.unresolved.is_empty();
    let lacks_nodes = is_incomplete && context.settings.requires_validation();
    if lacks_nodes {
        warn("nothing was validated where no node is known: validation goes node by node");
    }
    let undone = hosts.narrow(batch, |_, progress| progress.result() == HostResult::Failed);
    let batch = &hosts.narrow(batch, |host, _| !undone.contains(host));
    let steps = async {
        context.unless_stopped(keep_old_defaults(hosts)).await?;
        for one in hosts.narrow(batch, |_, it| it.is_due_for_reboot()).one_by_one() {
            if let Err(failure) = reboot(context, hosts, &one, Goal::Deployed).await? {
                return Ok(failure.exit());
            }
        }
        judge_health(context, job, hosts, batch).await?;
        run_scripts(context, job, hosts, batch).await?;
        context.unless_stopped(pass_trials(hosts, batch)).await?;
        let has_failed = hosts.among(batch).any(|(_, progress)| progress.verdict.has_failed());
        Ok(if has_failed || !undone.is_empty() {
            Exit::CHECK_FAILED
        } else if lacks_nodes {
            Exit::UNAVAILABLE
        } else {
            Exit::OK
        })
    };
    steps.await.unwrap_or_else(|stop: Stop| stop.exit())
}

/// Whether [`run`] has anything to do that can fail.
pub fn is_due(job: &Job, host: &Host) -> bool {
    let has_script = host.nodes().any(|node| node.policy.release_if.is_some());
    job.reboots() || has_script || (!job.awaits_reboot() && health::is_required(host))
}

/// Whether the call may have changed what runs on the host, as a plain `--boot` does not.
pub fn may_have_switched(job: &Job, progress: &Progress) -> bool {
    !job.awaits_reboot() && progress.is_touched()
}

/// Notes what the health check will compare with, once for each host. A plain `--boot` does too, for
/// the check that may follow its reboot.
pub async fn read_baselines(job: &Job<'_>, hosts: &mut Hosts, set: &HostSet) {
    let due =
        hosts.narrow(set, |host, progress| host.was_reached && progress.before.units.is_none());
    let read = hosts.each(None, &due, async |host, progress| {
        let will_switch = !job.awaits_reboot() && !progress.reboot.is_wanted;
        let units = health::baseline(host, progress.reading.take(), will_switch).await;
        progress.before.units = Some(units);
    });
    read.await;
}

/// Stops before `turn` is changed, if a host of it could never be found as healthy as it has to be.
pub async fn refuse_unreadable(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    turn: &HostSet,
) -> Result<(), Halt> {
    let due = hosts.narrow(turn, |_, it| {
        !job.awaits_reboot() && !it.is_touched() && matches!(it.before.units, Some(Err(_)))
    });
    let look = hosts.each(None, &due, async |host, progress| {
        let why = health::obstacle(host, progress.before.units.as_mut()?).await?;
        Some(health::refusals(host, &why))
    });
    let refusals: Vec<_> = context.unless_stopped(look).await?.into_iter().flatten().collect();
    if refusals.is_empty() {
        return Ok(());
    }
    hosts.other_refusals.extend(refusals.concat());
    Err(Halt::deny(context, hosts, Decision::Refuse))
}

/// For the JSON of a call that checks no health: which of the units that were left unhealthy still are.
pub async fn read_unhealthy(context: &Context, hosts: &mut Hosts) -> Result<(), Stop> {
    let due = hosts.pick(|host, _| context.settings.json && host.facts.is_some());
    let read = hosts.each(None, &due, async |host, progress| {
        progress.verdict.unhealthy = Some(health::unhealthy_units(host).await);
    });
    context.unless_stopped(read).await.map(drop)
}

/// Warns of the harm that a failed child has left.
pub async fn look_after_failure(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    batch: &HostSet,
    end: &End,
) {
    let due = hosts.narrow(batch, |host, progress| {
        let can_tell = progress.before.units.is_some() && !host.is_lost() && !end.was_interrupted;
        can_tell && may_have_switched(job, progress)
    });
    // A signal may cut a warning short, and leave the status as it is.
    let _ = check_health(context, job, hosts, &due, After::Failure).await;
}

/// Judges all of `set` at once.
pub async fn check_health(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    set: &HostSet,
    after: After,
) -> Result<(), Stop> {
    let check = hosts.each(None, set, async |host, progress| {
        let is_deployed = job.is_deploy() && progress.result() == HostResult::Deployed;
        // A command may reboot its host, and an unwatched deploy-rs may have built for hours.
        let is_same_boot =
            job.is_watched() && after == After::Activation && !progress.has_rebooted();
        let boot = progress.before.facts.as_ref().map(|facts| facts.boot.clone());
        let occasion = Occasion {
            after,
            reading: progress.reading.take(),
            before: progress.before.units.as_ref(),
            has_new_system: is_deployed && after != After::Failure,
            is_unchanged: !progress.has_changed(host),
            has_soaked: progress.verdict.has_passed_before,
            has_booted: progress.has_rebooted(),
            boot: boot.filter(|boot| !boot.is_empty() && is_same_boot),
        };
        let (found, verdict) = (health::check(host, occasion).await, &mut progress.verdict);
        if after == After::Activation && (found.has_failed || health::is_required(host)) {
            verdict.is_fit = Some(!found.has_failed);
        }
        (verdict.health, verdict.unhealthy) = (Some(found.health), found.units);
    });
    context.unless_stopped(check).await.map(drop)
}

/// Reboots the one host in `one`, and activates the profiles that a boot does not start.
pub async fn reboot(
    context: &Context,
    hosts: &mut Hosts,
    one: &HostSet,
    goal: Goal,
) -> Result<Result<(), RebootFailure>, Stop> {
    let rebooting = hosts.each(None, one, async |host, progress| {
        progress.reading = None;
        reboot::reboot(context, host, progress.reboot.permission.as_ref(), goal).await?;
        let is_whole = rollback::activate_other_profiles(host).await;
        if is_whole { Ok(()) } else { Err(RebootFailure::ProfileNotActivated) }
    });
    let ended = context.unless_stopped(rebooting).await.map(|all| all.into_iter().collect());
    hosts.update(one, |host, progress| match &ended {
        Ok(Ok(())) => progress.reboot.boot = Some(Boot::Back),
        Ok(Err(failure @ (RebootFailure::BootedOther(_) | RebootFailure::ProfileNotActivated))) => {
            progress.reboot.has_booted_other = matches!(failure, RebootFailure::BootedOther(_));
            progress.reboot.boot = Some(Boot::Back);
            progress.verdict.is_fit = Some(false);
        }
        Ok(Err(RebootFailure::FellBack(fallback))) => {
            progress.reboot.boot = Some(Boot::Back);
            progress.verdict.is_fit = Some(false);
            progress.reboot.fallback = Some(fallback.clone());
        }
        Err(_) | Ok(Err(RebootFailure::NotBack { .. })) => {
            progress.reboot.boot = Some(Boot::NotBack);
            // No `Finish` is sent: after that, the lease would not outlast the reboot.
            host.stage = Stage::Over;
        }
        Ok(Err(_)) => {}
    });
    ended
}

/// On every host that has been deployed to, since its turn to reboot may be long in coming.
async fn keep_old_defaults(hosts: &mut Hosts) {
    let due = hosts.pick(|_, it| it.is_due_for_reboot() && !it.reboot.is_prepared);
    let keep = hosts.each(None, &due, async |host, progress| {
        progress.reboot.is_prepared = true;
        reboot::keep_old_default(host, progress.reboot.permission.as_ref()).await;
    });
    keep.await;
}

/// A host whose new system cannot be made the default has not passed.
async fn pass_trials(hosts: &mut Hosts, batch: &HostSet) {
    let due = hosts.narrow(batch, |_, it| it.has_rebooted() && !it.verdict.has_failed());
    let pass = hosts.each(None, &due, async |host, progress| {
        if !reboot::pass_trial(host, progress.reboot.permission.as_ref()).await {
            progress.verdict.is_fit = Some(false);
        }
    });
    pass.await;
}

async fn judge_health(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    batch: &HostSet,
) -> Result<(), Stop> {
    let due = hosts.narrow(batch, |host, progress| {
        may_have_switched(job, progress) && (health::is_required(host) || host.was_reached)
    });
    check_health(context, job, hosts, &due, After::Activation).await
}

/// A node's script speaks only for the hosts of `batch`: its other hosts may not have rebooted yet.
async fn run_scripts(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    batch: &HostSet,
) -> Result<(), Stop> {
    let fit = hosts.among(batch).filter(|(_, progress)| !progress.verdict.has_failed());
    let nodes = hook::by_node(fit.flat_map(|(host, _)| host.nodes()));
    let nodes: Vec<Node> = nodes.iter().map(|logins| logins[0].clone()).collect();
    for node in nodes {
        let Some(script) = &node.policy.release_if else { continue };
        if job.awaits_reboot() {
            warn(
                "--boot activates nothing, so --release-if is testing the old system; \
                 that does not count as a validation of the new one",
            );
        }
        say(format!("'{}' validating: {script}", node.name));
        let passed = hosts.leases.during(hook::run(context, script, &node)).await?;
        say(format!("'{}' validation {}", node.name, if passed { "passed" } else { "FAILED" }));
        let its_hosts = hosts.narrow(batch, |host, _| host.nodes().any(|own| own.is_same(&node)));
        hosts.update(&its_hosts, |_, progress| {
            progress.verdict.scripts.push((node.clone(), passed))
        });
    }
    Ok(())
}

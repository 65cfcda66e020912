//! Runs the checks when they are due, and again when a host or the workspace has changed.

use super::Moment;
use crate::checks::{self, Depth, Evidence, verification};
use crate::context::Context;
use crate::deploy::hosts::Hosts;
use crate::deploy::progress::Checked;
use crate::deploy::targets::Targets;
use crate::deploy::{Job, changes};
use crate::exit::Stop;
use crate::health;
use crate::lease::{Hold, Host};
use crate::reboot::{self, Goal};
use crate::rollback::{self, Prepared};

/// What lies ahead of a call whose child has not started.
#[derive(Clone, Copy)]
struct Outlook {
    is_blocked: bool,
    /// deploy-rs is going to start, and to stop once it has evaluated the systems.
    will_be_evaluated: bool,
}

/// Brings the findings up to date, as far as that is worth its cost at `moment`.
pub async fn bring_up_to_date(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    moment: &Moment,
) -> Result<(), Stop> {
    let job = targets.job;
    if let Job::Rollback = job {
        context.unless_stopped(plan_rollbacks(context, hosts)).await?;
        if context.settings.reboot {
            context.unless_stopped(find_ways_to_reboot(job, hosts)).await?;
        }
    }
    if matches!(job, Job::Run { .. } | Job::Deploy(_)) && !job.awaits_reboot() {
        context.unless_stopped(find_unreadable_health(hosts)).await?;
    }
    if !job.is_deploy() {
        return Ok(());
    }
    if let Some(depth) = depth_at(moment, || outlook(context, job, hosts)) {
        context.unless_stopped(run_checks(context, hosts, targets, depth)).await?;
    }
    if let Moment::Turn(_) = moment {
        context.unless_stopped(changes::foresee(job, hosts)).await?;
    }
    if !context.settings.allow_downgrade {
        context.unless_stopped(changes::foresee_way_back(hosts)).await?;
    }
    if job.reboots() {
        context.unless_stopped(find_ways_to_reboot(job, hosts)).await?;
    }
    Ok(())
}

pub fn lacks_required_lease(context: &Context, hosts: &Hosts) -> bool {
    let lacks_lease = |host: &Host| {
        matches!(host.hold, Hold::Unguarded(_)) && host.nodes().any(|node| node.policy.require_lock)
    };
    let lacks_host = !context.settings.no_lock && hosts.unresolved.iter().any(|it| it.require_lock);
    lacks_host || hosts.leases.hosts.iter().any(lacks_lease)
}

/// `None` where the checks are left until deploy-rs has evaluated the systems for them.
fn depth_at(moment: &Moment, outlook: impl FnOnce() -> Outlook) -> Option<Depth> {
    let Moment::Planned = moment else { return Some(Depth::Full) };
    match outlook() {
        Outlook { is_blocked: true, .. } => Some(Depth::Quick),
        Outlook { will_be_evaluated: true, .. } => None,
        _ => Some(Depth::Full),
    }
}

/// A call that is sure to be stopped has its checks at once: a refusal beats a missing lease.
fn outlook(context: &Context, job: &Job, hosts: &Hosts) -> Outlook {
    let (settings, nodes) = (&context.settings, Vec::from_iter(hosts.leases.nodes()));
    let is_unverified =
        !settings.flags.deploy.force_unverified && !verification::never_run(&nodes).is_empty();
    let is_sure_to_stop = settings.dry_run || is_unverified || lacks_required_lease(context, hosts);
    Outlook {
        is_blocked: hosts.leases.is_any_blocked(),
        will_be_evaluated: job.is_watched() && !is_sure_to_stop,
    }
}

async fn run_checks(context: &Context, hosts: &mut Hosts, targets: &mut Targets<'_>, depth: Depth) {
    let unread =
        hosts.unresolved.iter().filter(|it| !it.did_evaluate() && !targets.job.is_watched());
    let refusal = |target: &crate::fleet::Unresolved| {
        verification::of_unread_flake(&context.holder(Some(&target.flake)).name, target)
    };
    hosts.other_refusals = unread.filter_map(refusal).collect();

    let due = hosts.pick(|host, progress| match &progress.checked.evidence {
        None => true,
        // What this deploy has itself changed is no reason to check again.
        Some(old) if progress.is_touched() => !host.nodes().eq(&old.nodes),
        Some(old) => *old != Evidence::of(host, depth),
    });
    if due.is_empty() {
        return;
    }
    let evidence: Vec<_> = hosts.leases.among(&due).map(|host| Evidence::of(host, depth)).collect();
    let whole =
        hosts.each(None, &due, async |host, _| Evidence::completed(host, depth).await).await;
    let revisions = targets.revisions(hosts).await;
    let findings =
        hosts.leases.during(checks::run(&whole, depth, revisions, &context.selection)).await;
    let mut evidence = evidence.into_iter();
    hosts.update(&due, |host, progress| {
        let own = findings.iter().filter(|finding| host.nodes().any(|node| *node == finding.node));
        progress.checked = Checked { findings: own.cloned().collect(), evidence: evidence.next() };
    });
}

/// Asks all hosts before any is changed. Another's deploy may be restarting a busy one's D-Bus.
async fn find_unreadable_health(hosts: &mut Hosts) {
    let due = hosts.pick(|host, progress| {
        let is_busy = hosts.leases.is_blocked(host) || host.is_activating();
        let is_unasked = progress.before.health_refusals.is_none() && !progress.is_touched();
        health::is_required(host) && host.facts.is_some() && is_unasked && !is_busy
    });
    let find = hosts.each(None, &due, async |host, progress| {
        let refusals = health::early_obstacle(host).await.map(|why| health::refusals(host, &why));
        progress.before.health_refusals = Some(refusals.unwrap_or_default());
    });
    find.await;
}

async fn find_ways_to_reboot(job: &Job<'_>, hosts: &mut Hosts) {
    let goal = if job.is_deploy() { Goal::Deployed } else { Goal::Restored };
    let due = hosts.pick(|host, it| {
        it.reboot.is_wanted && host.facts.is_some() && it.reboot.permission.is_none()
    });
    let find = hosts.each(None, &due, async |host, progress| {
        let permission = reboot::find_permission(host, goal).await;
        progress.reboot.refusals = reboot::refusals(host, &permission);
        progress.reboot.permission = Some(permission);
    });
    find.await;
}

/// Plans the rollback of each host that is not blocked, and again if that host changes.
async fn plan_rollbacks(context: &Context, hosts: &mut Hosts) {
    let due = hosts.pick(|host, progress| {
        let is_current =
            progress.rollback.plan.as_ref().is_some_and(|plan| plan.facts == host.facts);
        !is_current && !hosts.leases.is_blocked(host)
    });
    let plan = hosts.each(Some("planning"), &due, async |host, progress| {
        let plan = Prepared::for_command(host, &context.settings).await;
        progress.checked.findings = rollback::command::findings(&plan);
        progress.rollback.plan = Some(plan);
    });
    plan.await;

    let plans = || hosts.iter().filter_map(|(_, progress)| progress.rollback.plan.as_ref());
    let bystanders = hosts.pick(|_, progress| {
        progress.rollback.plan.iter().any(|own| rollback::command::is_bystander(own, plans()))
    });
    hosts.update(&bystanders, |_, progress| {
        progress.rollback.plan.iter_mut().for_each(rollback::command::leave_alone);
        progress.checked.findings.clear();
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lease::HostSet;

    #[test]
    fn the_guard_evaluates_systems_itself_only_if_nothing_else_will_and_the_call_is_not_blocked() {
        for (is_blocked, will_be_evaluated, planned) in [
            (false, true, None),
            (false, false, Some(Depth::Full)),
            (true, true, Some(Depth::Quick)),
            (true, false, Some(Depth::Quick)),
        ] {
            let outlook = || Outlook { is_blocked, will_be_evaluated };
            assert_eq!(depth_at(&Moment::Planned, outlook), planned);
            // Whether or not the evaluation was seen, nothing is put off beyond a host's turn.
            assert_eq!(depth_at(&Moment::Evaluated, outlook), Some(Depth::Full));
            assert_eq!(depth_at(&Moment::Turn(HostSet::default()), outlook), Some(Depth::Full));
        }
    }
}

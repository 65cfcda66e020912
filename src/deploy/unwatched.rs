//! A deploy-rs that may pass no checkpoint cannot be held once it has copied. So that hazards are
//! looked for all the same, it first runs with `--dry-activate`.

use super::child::Child;
use super::end::{End, Halt};
use super::hosts::Hosts;
use super::targets::Targets;
use super::{Launch, changes, passes, record, validate};
use crate::context::Context;
use crate::fleet::Role;
use crate::lease::{HostSet, Pass};
use crate::model::RUNNING_SYSTEM;
use crate::ui::say;

/// Whether a system is to replace a running one, and that has not been looked at.
pub fn has_unseen_system(hosts: &Hosts) -> bool {
    hosts.iter().any(|(host, progress)| {
        let mut profiles = host.nodes().flat_map(|node| &node.profiles);
        let is_replaced = host.facts.as_ref().is_some_and(|facts| {
            !facts.target(RUNNING_SYSTEM).is_empty()
                && profiles.any(|it| Role::of(it, facts) != Role::Other)
        });
        is_replaced && !progress.changes.is_foreseen()
    })
}

/// Puts the new systems on the hosts. Returns the child's end if it was stopped, or has deployed.
pub async fn copy(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
) -> Result<Option<End>, Halt> {
    context.unless_stopped(changes::evaluate_closures(hosts)).await?;
    let (all, awaiting, none) = (hosts.all(), awaiting_system(hosts), &HostSet::default());
    if awaiting.is_empty() {
        return Ok(None);
    }
    // A script may deploy whatever its arguments are, so the hosts are made ready for that.
    record::Start::announce(context, hosts, targets, none).await.write(hosts, none).await;
    context.unless_stopped(validate::read_baselines(targets.job, hosts, &all)).await?;

    say(
        "this deploy-rs cannot be held for the hazard checks, so it first runs with --dry-activate",
    );
    let end = dry_activate(context, hosts, targets).await?;
    if !end.is_success() && !end.is_childs_failure() {
        return Ok(Some(end));
    }
    context.unless_stopped(hosts.refresh(&all)).await?;
    let still_awaiting = awaiting_system(hosts);
    if hosts.leases.among(&awaiting).any(|host| !still_awaiting.contains(host)) {
        return Ok(Some(end));
    }
    if !end.is_success() {
        // A script may not take that flag, and any other fault will show again.
        say("that has failed; deploying without it");
        hosts.update(&all, |_, progress| progress.changes = Default::default());
    }
    passes::set(hosts, &all, Pass::Anything);
    Ok(None)
}

async fn dry_activate(
    context: &Context,
    hosts: &mut Hosts,
    targets: &Targets<'_>,
) -> Result<End, Halt> {
    let launch = Launch::DryActivation(targets.selection().targets);
    let mut child = Child::start(context, targets.job, hosts, launch, None).await?;
    let ending = tokio::select! {
        biased;
        exit = child.process.wait(&context.call.signals) => Ok(exit),
        () = hosts.leases.until_lost() => Err(Halt::Lost),
    };
    Ok(child.end(context, targets.job, hosts, ending).await)
}

/// The hosts whose system profile does not hold what the guard has evaluated for it.
fn awaiting_system(hosts: &Hosts) -> HostSet {
    hosts.pick(|host, progress| {
        let holds = |path: &str, new: &str| host.facts.iter().any(|it| it.target(path) == new);
        changes::planned(host, progress).iter().any(|it| it.is_system && !holds(&it.path, &it.new))
    })
}

//! The step of the `rollback` command, in the child's place, and the advice to run it.

use super::end::End;
use super::hosts::Hosts;
use super::progress::Progress;
use super::{Job, close, record};
use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::health::Health;
use crate::lease::{Host, HostSet, Stage};
use crate::model::HostResult;

use crate::rollback::offer::Offer;
use crate::rollback::{command, dry_activation};
use crate::{checks, reboot, rollback};

/// Rolls back each host that can be, and gives the others back.
pub async fn run(context: &Context, job: &Job<'_>, hosts: &mut Hosts) -> End {
    checks::tell_passed(&hosts.findings());
    let possible = hosts.pick(|host, it| {
        it.rollback.plan.as_ref().is_some_and(|plan| command::announce(host, plan))
    });
    let others = hosts.pick(|host, _| !possible.contains(host));
    let as_they_are = judge_those_back_already(context, hosts).await;
    hosts.update(&others, |host, _| host.stage = Stage::Over);
    hosts.leases.undo(|host| others.contains(host)).await;

    record::drift(hosts).await;
    let roll_back = hosts.each(Some("rolling back"), &possible, async |host, progress| {
        let overrides = record::overrides(context, job, host, progress);
        if let Some(plan) = &progress.rollback.plan
            && let Some(done) = command::run(context, host, plan, &overrides).await
        {
            progress.rollback.result = Some(done.result);
            (progress.before.units, progress.reading) = (Some(done.baseline), done.reading);
        }
    });
    roll_back.await;

    let judged = if context.settings.reboot {
        reboot_in_turn(context, job, hosts, &possible).await
    } else if context.settings.flags.rollback.boot {
        Exit::OK
    } else {
        judge(context, job, hosts, &possible).await
    };
    let lacks_hosts = hosts.leases.hosts.is_empty() || !hosts.unresolved.is_empty();
    let exits = hosts.iter().map(|(_, it)| command::exit(it.rollback.plan.as_ref(), it.result()));
    let exits: Vec<_> = exits.chain(lacks_hosts.then_some(Exit::UNAVAILABLE)).collect();
    // A rollback that failed matters more than a host that had none to do.
    let exit = if judged != Exit::OK {
        judged
    } else if exits.contains(&Exit::CHECK_FAILED) || as_they_are != Exit::OK {
        Exit::CHECK_FAILED
    } else {
        Exit::worst(exits)
    };
    End::of(context.call.signals.check().await.map(|()| exit))
}

/// `rollback --dry-activate`, once the dry run has made its plans.
pub async fn dry_activate(context: &Context, hosts: &mut Hosts) -> Result<Exit, Stop> {
    let due = hosts.pick(|_, _| context.settings.flags.rollback.dry_activate);
    let ask = hosts.each(None, &due, async |host, progress| match &progress.rollback.plan {
        Some(plan) => dry_activation::run(host, plan).await,
        None => true,
    });
    let has_worked = !context.unless_stopped(ask).await?.contains(&false);
    Ok(if has_worked { Exit::OK } else { Exit::CHECK_FAILED })
}

/// After a deploy or a command, finds out which `rollback` would mend each host that it has harmed.
pub async fn find_offers(context: &Context, job: &Job<'_>, hosts: &mut Hosts) {
    let harmed = hosts.pick(|host, progress| is_harmed(job, host, progress));
    if harmed.is_empty() {
        return;
    }
    hosts.update(&harmed, |host, it| {
        it.rollback.offer = Offer::presume(host, it.before.facts.as_ref())
    });
    let settled = hosts.narrow(&harmed, |host, progress| !is_in_doubt(job, host, progress));
    let find = hosts.each(None, &settled, async |host, progress| {
        // `--rollback-on-fail` has said why it stopped, and how to go on.
        let was_tried =
            close::may_go_back(host, progress) && progress.result() == HostResult::Failed;
        let offer = Offer::find(host).await;
        progress.rollback.offer = offer.filter(|offer| !was_tried || offer.is_plain());
    });
    // A signal leaves what was presumed.
    let _ = context.unless_stopped(find).await;
}

/// Whether the run, or an earlier one under its lease, has changed the host and left it bad or
/// unknown, and nothing has tried to mend that.
fn is_harmed(job: &Job, host: &Host, progress: &Progress) -> bool {
    let is_unwell = progress.verdict.has_failed()
        || matches!(progress.verdict.health, Some(Health::Unhealthy(_)));
    let is_bad =
        is_unwell || [HostResult::Failed, HostResult::Unknown].contains(&progress.result());
    // With no lease, a rollback of a host that turns out unchanged would undo some earlier deploy.
    let may_have_changed =
        (is_unwell || is_in_doubt(job, host, progress)) && host.own_lease().is_some();
    let is_changed = progress.has_changed(host) || may_have_changed;
    is_bad && is_changed && !host.is_lost() && progress.rollback.result.is_none()
}

/// Whether the host may by now have something else than it was last seen with.
fn is_in_doubt(job: &Job, host: &Host, progress: &Progress) -> bool {
    let is_silent = host.nodes().any(|node| host.logins.trouble_of(node).is_some());
    is_silent || (job.is_deploy() && progress.result() == HostResult::Unknown)
}

async fn judge(context: &Context, job: &Job<'_>, hosts: &mut Hosts, set: &HostSet) -> Exit {
    let unwell = close::check_restored(context, job, hosts, set).await;
    if unwell.is_empty() { Exit::OK } else { Exit::CHECK_FAILED }
}

/// Asking a second time must not make a host pass that the first rollback has left unwell.
async fn judge_those_back_already(context: &Context, hosts: &mut Hosts) -> Exit {
    let due = hosts.pick(|host, it| {
        it.rollback.plan.iter().any(|plan| rollback::is_back_already(host, plan))
            && !context.settings.flags.rollback.boot
    });
    let look = hosts.each(None, &due, async |host, progress| {
        rollback::is_left_unwell(host, None, progress.rollback.plan.as_ref()).await
    });
    if look.await.contains(&true) { Exit::CHECK_FAILED } else { Exit::OK }
}

/// Stops at the first host that does not come back well, and ends the run on all of `set`.
async fn reboot_in_turn(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    set: &HostSet,
) -> Exit {
    let due = hosts.narrow(set, |_, progress| progress.result() == HostResult::RolledBack);
    let mut exit = Exit::OK;
    for one in due.one_by_one() {
        if exit != Exit::OK {
            reboot::tell_left_out(&Vec::from_iter(hosts.leases.among(&one)));
            continue;
        }
        exit = match close::reboot_back(context, hosts, &one).await {
            Exit::OK => judge(context, job, hosts, &one).await,
            failure => failure,
        };
    }
    close::stop_heartbeats(hosts, set).await;
    exit
}

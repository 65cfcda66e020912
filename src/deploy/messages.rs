//! What a call says when it is let onto its hosts, or is not.

use super::Job;
use super::admit::Decision;
use super::hosts::Hosts;
use crate::checks;
use crate::context::Context;
use crate::lease::{Hold, Host, HostSet};
use crate::model::Outcome;
use crate::rollback::command;
use crate::ui::{self, troubles};

pub const CANNOT_DECIDE_REBOOTS: &str = "this deploy-rs cannot be held between hosts, which \
    --reboot-if-needed needs; use --reboot, or set DEPLOY_GUARD_DEPLOY_RS to the binary itself";
const UNGUARDED: &str = "; going on WITHOUT a lease";

pub fn denied(context: &Context, hosts: &Hosts, denial: Decision) {
    let (leases, command_line) = (&hosts.leases, &context.command_line);
    match denial {
        Decision::Refuse => {
            let is_rollback = hosts.iter().any(|(_, progress)| progress.rollback.plan.is_some());
            let call = if is_rollback { "ROLLBACK" } else { "DEPLOY" };
            checks::tell_refusals(call, &hosts.refusals(context), command_line);
        }
        Decision::Frozen => ui::freeze::blocked(&leases.hosts),
        Decision::LeaseRequired => {
            let consequence = "; a lease is required, so nothing was deployed";
            tell_troubles(hosts, consequence, consequence);
        }
        Decision::Blocked => {
            ui::banner::blocked(leases, command_line);
            tell_troubles(hosts, "", "");
        }
        _ => tell_troubles(hosts, "", ""),
    }
}

pub fn predicted(context: &Context, hosts: &Hosts, decision: Decision) {
    let settings = &context.settings;
    let is_in_rows = settings.plans && !settings.json && hosts.other_refusals.is_empty();
    match decision {
        Decision::Refuse | Decision::Frozen if !is_in_rows => denied(context, hosts, decision),
        _ => {
            let overrides = checks::overrides(settings);
            let mut findings = hosts.findings();
            findings.retain(|finding| !finding.stops(&overrides));
            checks::tell_passed(&findings);
        }
    }
    let goes_on = [Decision::GoAhead, Decision::Wait].contains(&decision);
    tell_troubles(hosts, if goes_on { "; that would not stop the call" } else { "" }, "");
}

/// Tells of the leases that are not `known` yet, and of the hosts that have none.
pub fn taken(context: &Context, job: &Job, hosts: &Hosts, known: &HostSet) {
    let all = &hosts.leases.hosts;
    if context.settings.no_lock {
        ui::warn("--no-lock: no lease is taken or obeyed, and that is recorded");
        let news = all.iter().filter(|host| !known.contains(host));
        news.clone().for_each(ui::freeze::mention_ignored);
        let held = news.filter(|host| host.outcome() == Outcome::Held);
        return held.for_each(|host| ui::leases::mention(host, "deploying over it"));
    }
    // A rollback gives these straight back.
    let idle = hosts.pick(|_, it| it.rollback.plan.iter().any(|plan| !command::is_possible(plan)));
    let is_moot = |host: &Host| idle.contains(host) && host.outcome() == Outcome::Acquired;
    let taken = all.iter().filter(|host| matches!(host.hold, Hold::Held(_)));
    let taken: Vec<_> = taken.filter(|host| !known.contains(host) && !is_moot(host)).collect();
    taken.iter().for_each(|host| ui::freeze::mention_ignored(host));
    ui::leases::outcomes(&taken);
    ui::leases::interrupted_predecessors(&taken);

    let goes_on_without = match job {
        Job::Reserve => false,
        // It goes on only where a host has answered.
        Job::Rollback => {
            all.iter().any(|host| host.outcome() == Outcome::CannotLock && !idle.contains(host))
        }
        // deploy-rs will stop at such a target.
        Job::Deploy(_) => !hosts.unresolved.iter().any(|target| target.is_absent),
        Job::Run { .. } => true,
    };
    if !goes_on_without {
        tell_troubles(hosts, "", "");
    } else if job.is_watched() && hosts.unresolved.iter().any(|target| !target.did_evaluate()) {
        tell_troubles(hosts, "; the guard will go by deploy-rs's evaluation", UNGUARDED);
    } else {
        tell_troubles(hosts, UNGUARDED, UNGUARDED);
    }
}

/// Just before the child starts.
pub fn starting(context: &Context, job: &Job, hosts: &Hosts) {
    if job.is_deploy() {
        ui::skipped::about_to_fail(&hosts.leases.hosts, &context.command_line);
    }
}

/// A deploy-rs that was expected to stop before each activation has succeeded, and never stopped.
pub fn unseen_activations(hosts: &Hosts) {
    ui::warn(
        "the guard saw none of deploy-rs's activations, so all hosts count as deployed at once",
    );
    for host in hosts.leases.hosts.iter().filter(|host| host.is_force_deferred) {
        ui::leases::mention(host, "it was not stolen, but may have been deployed");
    }
}

/// Names the targets that were not resolved and the hosts that were not locked, each followed by
/// what comes of that.
fn tell_troubles(hosts: &Hosts, for_targets: &str, for_hosts: &str) {
    troubles::all(&hosts.unresolved, &[], for_targets);
    troubles::of_hosts(&hosts.leases.hosts, for_hosts);
}

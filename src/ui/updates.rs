//! The engine's updates, in words.

use super::{
    activation_wait, banner, boot, checks, clear_status, freeze, health, inventory, leases, reboot,
    rollback, rolling, say, skipped, troubles, waiting, warn,
};
use crate::cli::{CommandLine, setting_names};
use crate::deploy::{Consequence, HostResult, Update};
use crate::lease::Host;
use crate::model::Outcome;

pub fn show(update: Update, command_line: &CommandLine) {
    match update {
        Update::UnknownSetting(key) => {
            warn(format!("{key} is not a setting; there are {}", setting_names().join(", ")));
        }
        Update::NoNodes => say("the selection matches no node"),
        Update::Skipping(hosts) => skipped::skipping(hosts),
        Update::NoTargets(why) => skipped::no_targets(why),
        Update::Deploying(hosts) => skipped::about_to_fail(hosts, command_line),
        Update::LeftOut { results, skipped, excluded } => {
            skipped::summary(results, skipped, excluded);
        }
        Update::RecordUnread(why) => {
            warn(format!("a record of a lease of yours cannot be read: {why}"));
            warn("`status` shows your leases, and `release --forget` drops the record");
        }
        Update::EarlierLoss(host, loss) => leases::loss(host, loss),
        Update::Waiting { blockers, deadline } => banner::waiting(blockers, deadline),
        Update::WaitOver => clear_status(),
        Update::FlakeChanged => say("the flake changed during the wait"),
        Update::SourceChanged { before, now } => waiting::source_changed(before, now),
        Update::SourceUnwatched(why) => {
            warn(format!("cannot tell whether the source changes during the wait: {why:#}"));
        }
        Update::Blocked(leases) => banner::blocked(leases, command_line),
        Update::Frozen(leases) => freeze::blocked(&leases.hosts),
        Update::Refused(refusals) => checks::refused(refusals, command_line),
        Update::Passed(findings) => checks::passed(findings),
        Update::Taken(hosts) => {
            hosts.iter().for_each(|host| freeze::mention_ignored(host));
            leases::outcomes(hosts);
            leases::interrupted_predecessors(hosts);
        }
        Update::Drift(host, changes) => inventory::drift(host, changes),
        Update::AwaitingRollback(host) => {
            say(format!(
                "'{}' is still activating or rolling back; waiting for its end",
                host.name()
            ));
        }
        Update::StillRollingBack(host) => {
            warn(format!(
                "'{}' is not done yet, and may end up on another system than is recorded",
                host.name()
            ));
        }
        Update::WasLeftOn(hosts, inventories) => inventory::was_left_on(hosts, inventories),
        Update::IsLeftOn(hosts, inventories) => inventory::is_left_on(hosts, inventories),
        Update::WillSteal(host) => {
            leases::mention(host, "it is stolen once there is something to activate");
        }
        Update::Bypassing(all) => {
            warn("--no-lock: no lease is taken or obeyed, and that is recorded");
            all.hosts.iter().for_each(freeze::mention_ignored);
            let held = all.hosts.iter().filter(|host| host.outcome() == Outcome::Held);
            held.for_each(|host| leases::mention(host, "deploying over it"));
        }
        Update::Troubles { unresolved, leases: all, consequence } => {
            let words = |consequence| match consequence {
                Consequence::None => "",
                Consequence::GoesOnUnguarded => "; going on WITHOUT a lease",
                Consequence::AwaitsEvaluation => "; the guard will go by deploy-rs's evaluation",
                Consequence::LeaseRequired => "; a lease is required, so nothing was deployed",
            };
            troubles::all(unresolved, &[], words(consequence));
            let on_hosts = match consequence {
                Consequence::AwaitsEvaluation => Consequence::GoesOnUnguarded,
                same => same,
            };
            troubles::of_hosts(&all.hosts, words(on_hosts));
        }
        Update::NoCheckpoints(why) => {
            warn(format!("deploy-rs cannot be watched, so all is checked before it starts: {why}"));
        }
        Update::EvaluationUnread(why) => {
            warn(format!("deploy-rs's evaluation could not be checked: {why:#}"));
        }
        Update::Interrupting { has_begun: false } => {
            say("interrupting deploy-rs; nothing was activated")
        }
        Update::Interrupting { has_begun: true } => {
            say("interrupting deploy-rs; an activation that has begun may go on, or roll back");
        }
        Update::LeftToFinish => {
            warn("the command is left to finish, but it no longer has the host to itself");
        }
        Update::ResultNotRecorded { host, why } => {
            warn(format!("'{}' could not be told that the deploy ended: {why}", host.name()));
        }
        Update::GivingBack => say("nothing was deployed, so the leases are put back as they were"),
        Update::GivingBackUnchanged(hosts) => {
            leases::alike(hosts, |_| {
                Some("is unchanged, so its lease is put back as it was".to_owned())
            });
        }
        Update::CannotRun(why) => warn(format!("{why:#}")),
        Update::Settling { host, faults } => health::settling(host, faults),
        Update::Soaking { host, soak } => health::soaking(host, soak),
        Update::Health { host, health, is_required } => health::verdict(host, health, is_required),
        Update::Reboot(update) => reboot::show(update, command_line),
        Update::Validating { node, script } => say(format!("'{node}' validating: {script}")),
        Update::Validated { node, passed } => {
            say(format!("'{node}' validation {}", if passed { "passed" } else { "FAILED" }));
        }
        Update::NothingValidated => {
            warn("nothing was validated where no node is known: validation goes node by node");
        }
        Update::RollingTo { host, number, of } => rolling::progress(host, number, of),
        Update::PassedBefore(host) => rolling::passed_before(host),
        Update::RollingInSeparateRuns => rolling::in_separate_runs(),
        Update::Rolled(outcomes) => rolling::results(outcomes),
        Update::TestingOldSystem => boot::testing_old_system(),
        Update::RebootEndsLeases(hosts) => boot::will_end_leases(hosts, command_line),
        Update::Released(hosts) => {
            leases::released(hosts);
            troubles::of_hosts(hosts.iter().copied(), "; its lease is left to expire");
        }
        Update::AwaitingActivation { hosts, limit } => activation_wait::waiting(hosts, limit),
        Update::StillActivating(hosts) => activation_wait::blocked(hosts, command_line),
        Update::PassingActivation { host, flag } => activation_wait::passing(host, flag),
        Update::Rollback(update) => rollback::show(update, command_line),
        Update::Kept { hosts, are_all } => kept(hosts, are_all, command_line),
    }
}

fn kept(hosts: &[(&Host, HostResult)], are_all: bool, command_line: &CommandLine) {
    let all: Vec<_> = hosts.iter().map(|(host, _)| *host).collect();
    let with = |wanted: HostResult| hosts.iter().filter(move |(_, result)| *result == wanted);
    let unchanged: Vec<_> = with(HostResult::Unchanged).map(|(host, _)| *host).collect();
    leases::alike(&unchanged, |_| Some("is unchanged".to_owned()));
    let as_before = unchanged.len() + with(HostResult::RolledBack).count();
    let occasion = match with(HostResult::Deployed).count() + as_before == all.len() {
        true if as_before == all.len() => "if you are done",
        true => "once you have validated",
        false if all.len() == 1 => "once the host is sound",
        false => "once the hosts are sound",
    };
    // A host that was released may be another's by the time that this is pasted.
    let nodes: Vec<_> = all.iter().flat_map(|host| host.distinct_nodes()).collect();
    let release = match are_all {
        true => command_line.same_hosts(&["release"]),
        false => command_line.only(&nodes, &["release"]),
    };
    leases::kept(&all, &release, occasion);
}

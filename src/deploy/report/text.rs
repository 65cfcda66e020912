//! A call's last words: what is left, and what to do about it.

use std::process::Command;

use super::{Course, HostReport, Report, changes, rolling};
use crate::cli::CommandLine;
use crate::context::Context;
use crate::deploy::Job;
use crate::deploy::admit::Decision;
use crate::exit::Exit;
use crate::model::{HostResult, Lease};
use crate::ui::dry_run::{would, would_leave_out};
use crate::ui::text::{command_of, counted};
use crate::ui::{self, print, say};
use crate::{reboot, rollback};

pub fn show(report: &Report, context: &Context, job: &Job) {
    let (command_line, is_for_people) = (&context.command_line, !context.settings.json);
    let is_real = matches!(report.course, Course::NotAdmitted | Course::Ran { .. });
    if is_real && matches!(report.ending, Ok(Exit::OK)) {
        ui::leases::alike(&Vec::from_iter(&report.unchanged), |host| {
            let is_mine = host.lease_in_force().is_some_and(Lease::is_mine);
            is_mine.then(|| "is left out, and keeps your earlier lease".to_owned())
        });
    }
    match (&report.course, job) {
        (_, Job::Reserve) if report.ending.is_ok() => {
            let hosts: Vec<_> = report.hosts.iter().map(|it| &it.host).collect();
            ui::leases::kept(&hosts, &command_line.same_hosts(&["release"]), "when you are done");
            if is_for_people && context.settings.dry_run {
                report.hosts.iter().for_each(|it| print(would(&it.host, it.outcome)));
            }
        }
        (Course::Predicted(decision, command), _) if is_for_people => {
            predict(report, *decision, command.as_ref());
        }
        (Course::Ran { .. }, Job::Rollback) => kept(report, command_line),
        (Course::Ran { was_denied }, Job::Run { .. } | Job::Deploy(_)) => {
            changes::tell(report, job);
            let unproven = report.hosts.iter().filter(|it| has_unproven_system(it));
            unproven.for_each(|it| reboot::tell_next_boot(&it.host));
            let offers = report
                .hosts
                .iter()
                .map(|it| Some(&it.host).zip(it.progress.rollback.offer.as_ref()));
            rollback::offer::tell(&Vec::from_iter(offers.flatten()), command_line);
            kept(report, command_line);
            let at_risk =
                report.hosts.iter().filter(|it| loses_lease_at_boot(job, it)).map(|it| &it.host);
            ui::boot::will_end_leases(&Vec::from_iter(at_risk), command_line);
            // After a refusal, a count of nothing would only push the way on up the screen.
            let has_begun = !was_denied || report.hosts.iter().any(|it| it.progress.is_touched());
            if has_begun && job.is_rolling() {
                rolling::results(report);
            } else if has_begun && job.is_deploy() {
                left_out(report, &context.selection.excluded);
            }
            if job.is_deploy() && !was_denied && matches!(report.ending, Ok(Exit::Status(1))) {
                // deploy-rs's long error has pushed the first warning off the screen.
                for target in report.unresolved.iter().filter(|target| target.is_absent) {
                    say(format!("flake '{}': {}", target.flake.reference, target.why));
                }
            }
        }
        _ => {}
    }
}

fn predict(report: &Report, decision: Decision, command: Option<&Command>) {
    report.hosts.iter().for_each(|it| print(would(&it.host, it.outcome)));
    report.unchanged.iter().for_each(|host| print(would_leave_out(host)));
    let command = command.filter(|_| decision != Decision::NothingToDo);
    let decision = match decision {
        Decision::Refuse => "refuse (77)",
        Decision::Blocked => "stop, blocked (75)",
        Decision::Frozen => "stop, frozen (75)",
        Decision::Wait => "wait",
        Decision::LeaseRequired => "stop, a lease is required (69)",
        Decision::NoTargets => "stop, with no host to go on with (69)",
        Decision::NoSuchTarget => "stop, no such target (1)",
        Decision::NothingToDo => "stop, nothing to deploy (0)",
        Decision::GoAhead => "go ahead",
    };
    print(format!("decision: {decision}"));
    command.inspect(|command| print(format!("command: {}", command_of(command))));
    for HostReport { host, progress, .. } in &report.hosts {
        progress.rollback.plan.as_ref().inspect(|plan| rollback::command::predict(host, plan));
    }
}

/// Whether `--reboot` has left a system in the profile that has not passed.
fn has_unproven_system(HostReport { host, progress, .. }: &HostReport) -> bool {
    let is_on_trial = host.facts.as_ref().is_some_and(|facts| facts.trial.is_some());
    let has_failed = progress.has_rebooted() && progress.verdict.has_failed();
    let is_known = progress.is_touched() && progress.result() != HostResult::Unknown;
    let is_left = is_on_trial || (has_failed && progress.rollback.result.is_none());
    progress.reboot.is_wanted && is_known && is_left && !host.is_lost()
}

fn loses_lease_at_boot(job: &Job, HostReport { host, progress, .. }: &HostReport) -> bool {
    let is_unrebooted = progress.is_due_for_reboot() && !progress.has_rebooted();
    let awaits_boot =
        is_unrebooted || (job.awaits_reboot() && progress.result() == HostResult::Deployed);
    let is_kept = host.nodes().any(|node| node.policy.keep_on_reboot);
    awaits_boot && !is_kept && host.own_lease().is_some_and(|lease| lease.keep.is_none())
}

fn kept(report: &Report, command_line: &CommandLine) {
    let kept: Vec<_> = report.hosts.iter().filter(|it| it.host.own_lease().is_some()).collect();
    let all: Vec<_> = kept.iter().map(|it| &it.host).collect();
    let with = |result: HostResult| kept.iter().filter(move |it| it.progress.result() == result);
    let unchanged: Vec<_> = with(HostResult::Unchanged).map(|it| &it.host).collect();
    ui::leases::alike(&unchanged, |_| Some("is unchanged".to_owned()));
    let as_before = unchanged.len() + with(HostResult::RolledBack).count();
    let occasion = if as_before == all.len() {
        "if you are done"
    } else if as_before + with(HostResult::Deployed).count() == all.len() {
        "once you have validated"
    } else if all.len() == 1 {
        "once the host is sound"
    } else {
        "once the hosts are sound"
    };
    let release = if all.len() == report.hosts.len() + report.unchanged.len() {
        command_line.same_hosts(&["release"])
    } else {
        // A host that was released or left out may be another's by the time that this is pasted.
        let nodes: Vec<_> = all.iter().flat_map(|host| host.distinct_nodes()).collect();
        command_line.only(&nodes, &["release"])
    };
    ui::leases::kept(&all, &release, occasion);
}

/// The last line of a deploy that left something out.
fn left_out(report: &Report, excluded: &[String]) {
    let skipped: Vec<_> = report.skipped.iter().map(|host| host.name()).collect();
    let unchanged = report.unchanged.len();
    if skipped.is_empty() && excluded.is_empty() && unchanged == 0 {
        return;
    }
    let deployed = report.hosts.iter().filter(|it| it.progress.result() == HostResult::Deployed);
    let all = counted(report.hosts.len() + skipped.len() + unchanged, "host");
    let mut line = format!("deployed {} of {all}", deployed.count());
    if unchanged > 0 {
        line += &format!("; {unchanged} unchanged");
    }
    for (label, names) in [("skipped", &skipped[..]), ("excluded", excluded)] {
        if !names.is_empty() {
            line += &format!("; {label}: {}", names.join(", "));
        }
    }
    say(line);
}

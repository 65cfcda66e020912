//! What a deploy has changed on each host, or would.

use super::{HostReport, Report};
use crate::checks::Finding;
use crate::cli::CommandLine;
use crate::deploy::moves::ends;
use crate::deploy::{Job, preview};
use crate::ui;
use crate::ui::plan::HostPlan;

const MOST_PACKAGES: usize = 3;

pub fn print_plan(report: &Report, command_line: &CommandLine) {
    let plan =
        |it: &HostReport| preview::of_host(&it.host, &it.progress, it.outcome, &report.refusals);
    let unchanged = report.unchanged.iter().map(|host| (host.name(), HostPlan::left_out()));
    ui::plan::to_stdout(&Vec::from_iter(report.hosts.iter().map(plan).chain(unchanged)));
    let ways_on = Finding::ways_on(&Vec::from_iter(&report.refusals), command_line);
    if !ways_on.is_empty() {
        ui::say_block("to get past the refusal:", ways_on);
    }
}

pub fn tell(report: &Report, job: &Job) {
    let hosts: Vec<_> = report.hosts.iter().map(|it| &it.host).collect();
    let are_ends_told = ends::are_told(report.hosts.iter().map(|it| &it.progress));
    ui::leases::alike(&hosts, |host| {
        line(report.hosts.iter().find(|it| it.host.id == host.id)?, job, are_ends_told)
    });
}

fn line(
    HostReport { host, progress, .. }: &HostReport,
    job: &Job,
    are_ends_told: bool,
) -> Option<String> {
    let changes = progress.changes_in_effect()?;
    let awaits_boot =
        job.awaits_reboot() || (progress.reboot.is_wanted && !progress.has_rebooted());
    let is_held_back = awaits_boot && host.facts.as_ref().is_some_and(|it| it.trial.is_some());
    let mut line = match ui::changes::summary(changes, MOST_PACKAGES) {
        summary if progress.reboot.has_booted_other => format!("has yet to run: {}", summary?),
        Some(summary) if is_held_back => format!("has yet to try: {summary}"),
        Some(summary) if awaits_boot => format!("changes at its next boot: {summary}"),
        Some(summary) => format!("changed: {summary}"),
        // After a failed activation, the profile may be as it was while another system runs.
        None if are_ends_told => return None,
        None if progress.has_rebooted() && progress.reboot.fallback.is_none() => {
            "already had this, and has now booted it".to_owned()
        }
        None => "already had this: no change".to_owned(),
    };
    if let Some(name) = changes.specialisation.as_ref().filter(|_| !awaits_boot) {
        line += &format!("; it has left the specialisation '{name}'");
    }
    if changes.reboot == Some(true) && progress.reboot.boot.is_none() {
        line += &format!("; a reboot is now due ({})", changes.reboot_reasons.join(", "));
    }
    Some(line)
}

//! Keeps trial boots right where a deploy fails, or follows another holder's.

use super::hosts::Hosts;
use super::progress::Progress;
use crate::lease::Host;
use crate::model::{Facts, HostResult, SYSTEM_PROFILE};
use crate::reboot;

/// Has the way to reboot found again where the host has changed since, unless another holder still
/// has it, and may be about to take it down.
pub fn forget_outdated(hosts: &mut Hosts) {
    let outdated = hosts.pick(|host, it| {
        let is_outdated = it.reboot.permission.iter().any(|found| reboot::is_outdated(found, host));
        is_outdated && !it.is_touched() && !hosts.leases.is_blocked(host)
    });
    hosts.update(&outdated, |_, progress| progress.reboot.permission = None);
}

/// What the host is to run right after it has activated the profile at `location`.
pub fn after_activation(host: &Host, progress: &Progress, location: &str) -> Option<String> {
    let before = progress.before.facts.as_ref().or(host.facts.as_ref())?;
    if !progress.reboot.is_wanted || before.paths.get(location)? != SYSTEM_PROFILE {
        return None;
    }
    let permission = progress.reboot.permission.as_ref();
    reboot::hold_command(host, permission, location, before.target(SYSTEM_PROFILE))
}

/// After a failed deploy no host is rebooted, so none may keep an unproven system as its default.
/// This sends heartbeats, and so has to come before the run's end is recorded.
pub async fn keep_old_defaults_after_failure(hosts: &mut Hosts) {
    let due = hosts.pick(|host, it| {
        let is_left = it.is_touched() && !it.reboot.is_prepared && !host.is_lost();
        is_left && reboot::has_trial(it.reboot.permission.as_ref())
    });
    let keep = hosts.each(None, &due, async |host, progress| {
        let has_answered = host.read_facts().await.is_ok();
        if has_answered && host.facts.iter().any(|now| boots_unproven_system(progress, now)) {
            reboot::keep_old_default(host, progress.reboot.permission.as_ref()).await;
        }
    });
    keep.await;
}

/// That is this deploy's system, or that of an unfinished trial, to which deploy-rs has gone back.
fn boots_unproven_system(progress: &Progress, now: &Facts) -> bool {
    let Some(profile) = now.links.get(SYSTEM_PROFILE) else { return false };
    let Some(before) = &progress.before.facts else { return false };
    // Elsewhere deploy-rs may still be at work on the profile.
    let is_settled = matches!(progress.result(), HostResult::Deployed | HostResult::RolledBack)
        || progress.has_activated(&profile.target);
    let is_new = before.links.get(SYSTEM_PROFILE).is_none_or(|it| it.system != profile.system);
    let is_untried = is_new && now.running_system() != Some(&profile.system);
    let was_on_trial = before.trial.iter().any(|trial| trial.system == profile.system);
    is_settled && now.trial.is_none() && (is_untried || was_on_trial)
}

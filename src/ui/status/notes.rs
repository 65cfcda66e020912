//! The NOTE column: a few words for each thing that is out of the ordinary.

use super::phase_of;
use crate::inventory::{BootTrouble, Inventory, ProfileState};
use crate::lease::Host;
use crate::model::{Keep, Phase};
use crate::ui::skipped::is_away;
use crate::ui::text::some_units;

/// What is true of the host as a whole.
pub fn of_host(host: &Host, inventory: &Inventory) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(is_away(host).then(|| "unreachable".to_owned()));
    // With no lease, the LEASE column says it.
    notes.extend(host.freeze().and(host.found.as_ref()).map(|_| "frozen".to_owned()));
    let has_failed_profile = inventory.profiles.iter().any(|profile| {
        let deployed = &profile.deployed;
        deployed.failed_activation() || deployed.failed_validation() || deployed.is_restored
    });
    let eventful = host.found.as_ref().filter(|lease| match lease.phase {
        _ if lease.heartbeat_ms.is_some() => true,
        // A lease at rest is reserved or being validated, which goes without saying.
        Phase::Reserved | Phase::Validating => false,
        // The profile's own note says what failed.
        Phase::Failed => !has_failed_profile,
        _ => true,
    });
    notes.extend(eventful.map(phase_of));
    if !inventory.unhealthy.is_empty() {
        notes.push(format!("unhealthy: {}", some_units(&inventory.unhealthy)));
    }
    if inventory.reboot_pending == Some(true) {
        notes.push("reboot pending".to_owned());
    }
    notes.extend(inventory.boot.map(|trouble| match trouble {
        BootTrouble::Failed => "boot failed".to_owned(),
        BootTrouble::OnTrial => "on trial, next boot is the old system".to_owned(),
        BootTrouble::NotDefault => "next boot is the old system".to_owned(),
    }));
    if host.found.as_ref().is_some_and(|lease| lease.keep == Some(Keep::Always)) {
        notes.push("kept on reboot".to_owned());
    }
    let waiting = host.waiters.holders().len();
    if waiting > 0 {
        notes.push(format!("{waiting} waiting"));
    }
    notes
}

pub fn of_profile(profile: &ProfileState) -> Vec<String> {
    let mut notes = of_deploy(profile.in_effect());
    if profile.until_boot.is_some() {
        let mut flags = of_deploy(profile);
        flags.retain(|flag| !notes.contains(flag));
        let flags =
            if flags.is_empty() { String::new() } else { format!(" ({})", flags.join(", ")) };
        let when = if profile.is_held_back { "in the profile" } else { "next boot" };
        notes.push(format!("{when}: {}{flags}", profile.commit_line().unwrap_or("?".into())));
    }
    notes
}

fn of_deploy(profile: &ProfileState) -> Vec<String> {
    let deployed = &profile.deployed;
    let flags = [
        (profile.has_drifted(), "changed outside the guard"),
        (profile.trunk_status.merged == Some(false), "unmerged"),
        (deployed.revision.as_ref().is_some_and(|revision| revision.dirty), "uncommitted changes"),
        (deployed.failed_activation(), "activation failed"),
        (deployed.failed_validation(), "validation failed"),
        (deployed.is_restored, "after a rollback"),
    ];
    let flags = flags.into_iter().filter(|(is_true, _)| *is_true).map(|(_, note)| note.to_owned());
    let behind = profile.trunk_status.behind.iter().filter(|behind| behind.commits > 0);
    flags
        .chain(behind.map(|behind| format!("{} behind {}", behind.commits, behind.trunk)))
        .collect()
}

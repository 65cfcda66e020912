//! `status --json`.

use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::problem_of;
use crate::fleet::{Node, Unresolved};
use crate::inventory::{BootTrouble, Inventory, ProfileState};
use crate::journal::Validation;
use crate::lease::{Host, Liveness};
use crate::model::{Lease, Owner, Phase};
use crate::ui::freeze::FreezeFields;
use crate::ui::report::Report;
use crate::ui::waiting::WaiterFields;

/// The default is for a target whose host was not found.
#[derive(Default, Serialize)]
struct Fields {
    state: &'static str,
    waiting: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiters: Vec<WaiterFields>,
    lease: Option<LeaseFields>,
    freeze: Option<FreezeFields>,
    reboot_pending: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    boot: Option<BootTrouble>,
    /// Null if the host did not answer.
    unhealthy: Option<Vec<String>>,
    profiles: Vec<ProfileFields>,
}

#[derive(Clone, Serialize)]
pub struct LeaseFields {
    holder: String,
    mine: bool,
    reason: Option<String>,
    phase: Phase,
    live: bool,
    age_s: u64,
    held_s: u64,
    ttl_s: Option<u64>,
    expires_in_s: Option<u64>,
    keep_on_reboot: bool,
}

#[derive(Serialize)]
struct ProfileFields {
    name: String,
    /// Where the host keeps the profile, as in the journal.
    path: String,
    target: Option<String>,
    revision: Option<String>,
    /// Another than `revision` while the profile awaits a boot.
    running_revision: Option<String>,
    subject: Option<String>,
    dirty: Option<bool>,
    holder: Option<String>,
    time: Option<String>,
    merged: Option<bool>,
    behind: Option<usize>,
    validation: Option<Validation>,
    activation_failed: bool,
    drift: Option<bool>,
}

/// `inventories` has one for each of `hosts`.
pub fn json(hosts: &[Host], inventories: &[Inventory], unresolved: &[Unresolved]) {
    let mut report = Report::default();
    for (host, inventory) in hosts.iter().zip(inventories) {
        for node in host.distinct_nodes() {
            report.add_on(host, node, problem_of(host, node), Fields::of(host, node, inventory));
        }
    }
    report.add_unresolved(unresolved, || Fields { state: "unknown", ..Fields::default() });
    report.with_null_errors().print(false);
}

impl Fields {
    fn of(host: &Host, node: &Node, inventory: &Inventory) -> Self {
        let profiles = inventory.profiles.iter().filter(|profile| profile.node.is_same(node));
        Self {
            state: state_of(host),
            waiting: host.waiters.holders(),
            waiters: WaiterFields::of(host),
            lease: host.found.as_ref().map(LeaseFields::of),
            freeze: host.freeze().map(FreezeFields::of),
            reboot_pending: inventory.reboot_pending,
            boot: inventory.boot,
            unhealthy: host.answer.is_ok().then(|| inventory.unhealthy.clone()),
            profiles: profiles.map(ProfileFields::of).collect(),
        }
    }
}

fn state_of(host: &Host) -> &'static str {
    match &host.found {
        _ if host.answer.is_err() => "unknown",
        _ if host.freeze().is_some() => "frozen",
        None => "free",
        Some(lease) if lease.expired => "expired",
        Some(_) => "held",
    }
}

impl LeaseFields {
    pub fn of(lease: &Lease) -> Self {
        Self {
            holder: lease.holder.clone(),
            mine: lease.is_mine(),
            reason: lease.reason.clone(),
            phase: lease.phase.clone(),
            live: Liveness::of(lease) != Liveness::Dead && lease.owner != Owner::ThisCall,
            age_s: lease.age_ms / 1000,
            held_s: lease.held_ms / 1000,
            ttl_s: lease.ttl.seconds(),
            expires_in_s: lease.time_left().map(|left| left.as_secs()),
            keep_on_reboot: lease.keep.is_some(),
        }
    }
}

impl ProfileFields {
    fn of(profile: &ProfileState) -> Self {
        let (deployed, revision) = (&profile.deployed, profile.deployed.revision.as_ref());
        let running = profile.in_effect().deployed.revision.as_ref();
        let time = deployed.time.map(|ms| UNIX_EPOCH + Duration::from_millis(ms));
        Self {
            name: profile.name.clone(),
            path: profile.path.clone(),
            target: Some(profile.target.clone()).filter(|target| !target.is_empty()),
            revision: revision.map(|revision| revision.commit.clone()),
            running_revision: running.map(|revision| revision.commit.clone()),
            subject: profile.subject().map(String::from),
            dirty: revision.map(|revision| revision.dirty),
            holder: deployed.holder.clone(),
            time: time.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
            merged: profile.trunk_status.merged,
            behind: profile.trunk_status.behind.as_ref().map(|behind| behind.commits),
            validation: deployed.validation,
            activation_failed: deployed.failed_activation(),
            drift: profile.drift.as_ref().map(|_| profile.has_drifted()),
        }
    }
}

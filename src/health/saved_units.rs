//! How a host's units were before a change that has not been found healthy yet.
//!
//! Without this, what one deploy broke would be "broken before" for the fix that follows it. This
//! machine keeps it for the lease, until a check passes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::units::{Unit, UnitState, Units};
use crate::fleet::Destination;
use crate::model::{Holder, LeaseId};
use crate::{json, state};

/// The file for one holder on one host. A later lease takes it over.
pub struct SavedUnits(PathBuf);

#[derive(Serialize, Deserialize)]
struct UnitNames {
    version: u32,
    lease: LeaseId,
    boot: String,
    running: BTreeSet<String>,
    broken: BTreeSet<String>,
    /// A change was begun, and no check has followed it.
    #[serde(default)]
    awaits_check: bool,
}

impl SavedUnits {
    pub fn of(holder: &Holder, destination: &Destination) -> Self {
        let host = json::line(&destination.without_user());
        let key = state::key([&host, &holder.name].into_iter().chain(&holder.workspace));
        Self(state::path("health").join(key).with_extension("json"))
    }

    /// Sets units in `before` back to how they were saved under `lease`, and saves the result.
    ///
    /// That is those which a check has found `unhealthy`, since any other may have failed for
    /// reasons of its own. After a change or a reboot that nobody has checked, it is all.
    pub fn apply(
        &self,
        (lease, boot): (&LeaseId, &str),
        unhealthy: &[String],
        before: &mut Units,
        mut awaits_check: bool,
    ) -> io::Result<()> {
        if let Some(saved) = state::read(&self.0).filter(|it: &UnitNames| it.lease == *lease) {
            let is_unchecked = saved.awaits_check || saved.boot != boot;
            let is_due = |name: &String| is_unchecked || unhealthy.contains(name);
            for (name, unit) in before.iter_mut().filter(|(name, _)| is_due(name)) {
                saved.restore(name, unit);
            }
            awaits_check |= saved.awaits_check;
        }
        state::write(&self.0, &UnitNames { awaits_check, ..UnitNames::of(lease, boot, before) })
    }

    pub fn awaits_check(&self, lease: &LeaseId) -> bool {
        state::read(&self.0).is_some_and(|it: UnitNames| it.lease == *lease && it.awaits_check)
    }

    /// After a check that has found problems, and noted them on the host.
    pub fn mark_checked(&self) -> io::Result<()> {
        let Some(saved) = state::read(&self.0) else { return Ok(()) };
        state::write(&self.0, &UnitNames { awaits_check: false, ..saved })
    }

    pub fn clear(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl UnitNames {
    fn of(lease: &LeaseId, boot: &str, units: &Units) -> Self {
        let names = |is_it: fn(&Unit) -> bool| {
            units.iter().filter(|(_, unit)| is_it(unit)).map(|(name, _)| name.clone()).collect()
        };
        Self {
            version: state::FORMAT_VERSION,
            lease: lease.clone(),
            boot: boot.to_owned(),
            running: names(Unit::is_running),
            broken: names(is_broken),
            awaits_check: false,
        }
    }

    fn restore(&self, name: &str, unit: &mut Unit) {
        let was_running = self.running.contains(name);
        let is_worse = is_broken(unit) || (was_running && !unit.is_running());
        if is_worse && !self.broken.contains(name) {
            let state = if was_running { UnitState::Active } else { UnitState::Inactive };
            *unit = Unit { exists: unit.exists, state, ..Unit::default() };
        }
    }
}

pub(super) fn is_broken(unit: &Unit) -> bool {
    unit.is_unsettled() || unit.has_job || unit.is_looping()
}

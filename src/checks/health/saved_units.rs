//! How a host's units were before a change that has not been found healthy yet.
//!
//! Without this, what one deploy broke would be "broken before" for the fix that follows it. This
//! machine keeps it for the lease, until a check passes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::LOOP;
use crate::fleet::Destination;
use crate::model::{Holder, LeaseId, Unit, UnitState, Units};
use crate::{json, state};

/// The file for one holder on one host. A later lease takes it over.
pub struct SavedUnits(PathBuf);

#[derive(Serialize, Deserialize)]
struct UnitNames {
    version: u32,
    lease: LeaseId,
    running: BTreeSet<String>,
    broken: BTreeSet<String>,
}

impl SavedUnits {
    pub fn of(holder: &Holder, destination: &Destination) -> Self {
        let host = json::line(&destination.without_user());
        let key = state::key([&host, &holder.name].into_iter().chain(&holder.workspace));
        Self(state::path("health").join(key).with_extension("json"))
    }

    /// Sets `before` back to what was saved under `lease`. If nothing was, saves `before`.
    pub fn apply(&self, lease: &LeaseId, before: &mut Units) -> io::Result<()> {
        match state::read(&self.0).filter(|stored: &UnitNames| stored.lease == *lease) {
            Some(stored) => stored.restore(before),
            None => state::write(&self.0, &UnitNames::of(lease, before))?,
        }
        Ok(())
    }

    pub fn clear(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl UnitNames {
    fn of(lease: &LeaseId, units: &Units) -> Self {
        let names = |is_it: fn(&Unit) -> bool| {
            units.iter().filter(|(_, unit)| is_it(unit)).map(|(name, _)| name.clone()).collect()
        };
        Self {
            version: state::FORMAT_VERSION,
            lease: lease.clone(),
            running: names(|unit| unit.state == UnitState::Active),
            broken: names(is_broken),
        }
    }

    fn restore(&self, units: &mut Units) {
        for (name, unit) in units.iter_mut().filter(|(name, _)| !self.broken.contains(*name)) {
            let state = match self.running.contains(name) {
                true => UnitState::Active,
                false if is_broken(unit) => UnitState::Inactive,
                false => continue,
            };
            if unit.state != state || is_broken(unit) {
                *unit = Unit { exists: unit.exists, state, ..Unit::default() };
            }
        }
    }
}

fn is_broken(unit: &Unit) -> bool {
    let is_settled = matches!(unit.state, UnitState::Active | UnitState::Inactive);
    !is_settled || unit.has_job || unit.recent_restarts() >= LOOP
}

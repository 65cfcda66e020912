//! What the guard knows of each host that bears on an activation there. It is left in a file, so
//! that it still holds if the guard is killed.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{ActivateCall, TERMS, WayBack};
use crate::fleet::Destination;
use crate::{json, state};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HostTerms {
    /// As [`crate::task::Task::runs`].
    pub runs: Vec<String>,
    /// Its activations are to take effect at the next boot, whatever deploy-rs was told.
    pub boots: bool,
    /// The guard has logged in there with nobody's help.
    pub is_unattended: bool,
    /// By [`crate::fleet::Profile::location`].
    pub profiles: BTreeMap<String, ProfileState>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProfileState {
    /// What it pointed to before this call.
    pub before: String,
    pub now: String,
    /// False for a system that waits for a boot.
    pub is_active: bool,
    pub way_back: Option<WayBack>,
    /// A command for the same task as its activation, whatever the status of that.
    pub afterwards: Option<String>,
}

impl ProfileState {
    /// Whether it was before this call as an activation of `closure` leaves it.
    pub fn has_nothing_to_revoke(&self, closure: &str) -> bool {
        self.before == closure && !self.way_back.as_ref().is_some_and(WayBack::restores_system)
    }
}

impl HostTerms {
    /// Empty for a host that the guard knows nothing of.
    pub(super) fn read(folder: &Path, destination: &Destination) -> Self {
        let text = fs::read(folder.join(TERMS)).unwrap_or_default();
        let mut all: BTreeMap<String, Self> = serde_json::from_slice(&text).unwrap_or_default();
        all.remove(&key_of(destination)).unwrap_or_default()
    }

    pub(super) fn write_all(folder: &Path, all: Vec<(&Destination, Self)>) -> io::Result<()> {
        let all: BTreeMap<_, _> = all.into_iter().map(|(to, terms)| (key_of(to), terms)).collect();
        let draft = folder.join(TERMS).with_extension("draft");
        fs::write(&draft, json::line(&all))?;
        fs::rename(draft, folder.join(TERMS))
    }

    pub(super) fn profile_of(&self, call: &ActivateCall) -> Option<&ProfileState> {
        self.profiles.get(call.profile.as_ref()?)
    }
}

/// A hash, since ssh's options may hold secrets.
pub(super) fn key_of(destination: &Destination) -> String {
    state::key([json::line(destination)])
}

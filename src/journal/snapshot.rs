//! What a host's profiles and running system pointed to at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Facts, RUNNING_SYSTEM};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub boot: String,
    /// By path; empty where nothing is there.
    pub targets: BTreeMap<String, String>,
    /// The systems inside those targets that are wrappers, which is what a reboot starts.
    pub systems: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub from: String,
    pub to: String,
}

impl Snapshot {
    pub fn of(facts: &Facts) -> Self {
        let wrappers = facts.links.iter().filter(|(_, link)| link.system != link.target);
        let targets = facts.links.iter().map(|(path, link)| (path.clone(), link.target.clone()));
        // Going from a system to one of its specialisations changes nothing that was deployed.
        let parent = facts.specialisation_of.clone().map(|it| (RUNNING_SYSTEM.to_owned(), it));
        Self {
            boot: facts.boot.clone(),
            targets: targets.chain(parent).collect(),
            systems: wrappers.map(|(path, link)| (path.clone(), link.system.clone())).collect(),
        }
    }

    /// For a lease's baseline.
    pub fn encode(&self) -> String {
        crate::json::line(&self.targets)
    }

    pub fn changes_since(&self, baseline: &str) -> Vec<Change> {
        let before: BTreeMap<String, String> = serde_json::from_str(baseline).unwrap_or_default();
        let changes = before.into_iter().filter_map(|(path, from)| {
            let to = self.targets.get(&path).filter(|to| **to != from)?.clone();
            Some(Change { path, from, to })
        });
        changes.collect()
    }

    /// Everything that the paths other than `except` point to.
    pub(super) fn store_paths(&self, except: Option<&str>) -> BTreeSet<String> {
        let all = self.targets.iter().chain(&self.systems);
        all.filter(|(path, _)| Some(path.as_str()) != except).map(|(_, to)| to.clone()).collect()
    }
}

//! What each host runs: its profiles' notes, compared with the trunk. No system is evaluated.

mod boot;
mod merged;
mod trunk_cache;

pub use boot::BootTrouble;
pub use merged::note_what_is_merged;
pub use trunk_cache::TrunkCache;

use crate::fleet::Node;
use crate::journal::{Change, Deployed, Provenance};
use crate::lease::Host;
use crate::model::{Facts, SYSTEM_PROFILE};
use crate::notice::Tell;
use crate::source::{Revision, TrunkStatus};

/// What one host runs. It is empty if the host did not answer.
#[derive(Default)]
pub struct Inventory {
    /// The system comes first.
    pub profiles: Vec<ProfileState>,
    pub reboot_pending: Option<bool>,
    pub boot: Option<BootTrouble>,
    /// The units that a deploy broke, and that have not recovered.
    pub unhealthy: Vec<String>,
}

/// What is in one profile.
pub struct ProfileState {
    pub node: Node,
    pub name: String,
    /// Where the host keeps the profile.
    pub path: String,
    /// The store path that it points to; empty if nothing was ever deployed.
    pub target: String,
    pub deployed: Deployed,
    pub trunk_status: TrunkStatus,
    /// What has changed outside the guard, if that can be told.
    pub drift: Option<Vec<Change>>,
    awaits_boot: bool,
    /// A trial keeps the next boot from starting it.
    pub is_held_back: bool,
    /// What runs until the next boot, where that starts something else.
    pub until_boot: Option<Box<ProfileState>>,
}

impl Inventory {
    /// One for each of `hosts`, from the facts that they last gave.
    pub async fn of_each<'a>(hosts: impl IntoIterator<Item = &'a Host>, tell: Tell) -> Vec<Self> {
        let mut all: Vec<_> = hosts.into_iter().map(Self::noted).collect();
        Self::add_trunk_status(&mut all, tell).await;
        all
    }

    pub async fn add_trunk_status(all: &mut [Self], tell: Tell) {
        let mut cache = TrunkCache::new(tell);
        for profile in all.iter_mut().flat_map(|inventory| &mut inventory.profiles) {
            profile.add_trunk_status(&mut cache).await;
            if let Some(running) = &mut profile.until_boot {
                running.add_trunk_status(&mut cache).await;
            }
        }
    }

    /// What has changed outside the guard, in any profile.
    pub fn drift(&self) -> Vec<Change> {
        let changes = self.profiles.iter().flat_map(|profile| profile.drift.iter().flatten());
        let mut changes: Vec<_> = changes.cloned().collect();
        changes.dedup_by(|one, other| one.path == other.path);
        changes
    }

    /// As far as the host itself can tell: no profile has its trunk status.
    pub fn noted(host: &Host) -> Self {
        let Some(facts) = &host.facts else { return Self::default() };
        let mut profiles: Vec<ProfileState> = Vec::new();
        for node in host.nodes() {
            for (name, path) in profiles_of(node, facts) {
                if !profiles.iter().any(|known| known.node.is_same(node) && known.path == path) {
                    profiles.push(ProfileState::new(node, name, path, facts));
                }
            }
        }
        profiles.sort_by_key(|profile| profile.path != SYSTEM_PROFILE);
        let awaits_boot = profiles.iter().any(|profile| profile.awaits_boot);
        let boot = BootTrouble::of(facts, &profiles);
        let is_pending = awaits_boot.then_some(true).or(facts.has_new_kernel);
        Self {
            profiles,
            reboot_pending: if boot.is_some() { Some(false) } else { is_pending },
            boot,
            unhealthy: Vec::new(),
        }
    }
}

impl ProfileState {
    fn new(node: &Node, name: &str, path: &str, facts: &Facts) -> Self {
        let provenance = Provenance::of(path, facts);
        let until_boot = provenance.awaits_boot.then(|| {
            let (deployed, drift) = (Provenance::of_running(facts), provenance.drift.clone());
            let running = Provenance { deployed, drift, awaits_boot: false };
            Box::new(Self::with(running, node, name, path, facts))
        });
        Self { until_boot, ..Self::with(provenance, node, name, path, facts) }
    }

    fn with(provenance: Provenance, node: &Node, name: &str, path: &str, facts: &Facts) -> Self {
        let Provenance { deployed, drift, awaits_boot } = provenance;
        let mut deployed = deployed.unwrap_or_default();
        if path == SYSTEM_PROFILE && !awaits_boot && deployed.revision.is_none() {
            deployed.revision = Revision::reported_in(facts);
        }
        Self {
            node: node.clone(),
            name: name.to_owned(),
            path: path.to_owned(),
            target: facts.target(path).to_owned(),
            deployed,
            trunk_status: TrunkStatus::default(),
            drift,
            awaits_boot,
            is_held_back: facts.trial.iter().any(|it| it.ordered_in.as_ref() != Some(&facts.boot)),
            until_boot: None,
        }
    }

    async fn add_trunk_status(&mut self, cache: &mut TrunkCache) {
        if let Some(revision) = &mut self.deployed.revision {
            cache.find_committed(&self.node, revision).await;
            self.trunk_status = cache.of(&self.node, revision).await;
        }
    }

    /// What runs now.
    pub fn in_effect(&self) -> &Self {
        self.until_boot.as_deref().unwrap_or(self)
    }

    pub fn subject(&self) -> Option<&str> {
        self.deployed.revision.as_ref()?.subject.as_deref().or(self.trunk_status.subject.as_deref())
    }

    /// Such as "d67a3ef Use postgres 18".
    pub fn commit_line(&self) -> Option<String> {
        let subject = self.subject().map(|subject| format!(" {subject}")).unwrap_or_default();
        Some(format!("{:.7}{subject}", self.deployed.revision.as_ref()?.commit))
    }

    pub fn has_drifted(&self) -> bool {
        self.drift.as_ref().is_some_and(|changes| !changes.is_empty())
    }
}

/// Each profile's name and path. With no flake to name them, they are those that the host has.
fn profiles_of<'a>(node: &'a Node, facts: &'a Facts) -> Vec<(&'a str, &'a str)> {
    if !node.profiles.is_empty() {
        let paths = node.profiles.iter().filter_map(|profile| {
            Some((profile.name.as_str(), facts.paths.get(&profile.location)?.as_str()))
        });
        return paths.collect();
    }
    let present = facts.profiles().filter(|(_, link)| !link.target.is_empty());
    present.map(|(path, _)| (path.rsplit('/').next().unwrap_or(path), path)).collect()
}

//! What a host really runs.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

pub const RUNNING_SYSTEM: &str = "/run/current-system";
pub const SYSTEM_PROFILE: &str = "/nix/var/nix/profiles/system";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Facts {
    pub boot: String,
    /// Where each profile that was asked for is, by the name that it was asked for under.
    pub paths: BTreeMap<String, String>,
    /// By path. What the account cannot see is left out.
    pub links: BTreeMap<String, Link>,
    /// What `nixos-version --json` printed, or nix-darwin's `darwin-version.json`.
    pub nixos_version: String,
    /// If a specialisation is running, the system that it belongs to.
    #[serde(deserialize_with = "super::unless_empty")]
    pub specialisation_of: Option<String>,
    /// Whether the system profile's kernel, initrd or modules are not those that were booted.
    pub has_new_kernel: Option<bool>,
    /// Whether the running system has `system.autoUpgrade`.
    #[serde(default)]
    pub upgrades_itself: bool,
    /// A trial boot that has not passed, and so keeps the system profile from being the boot default.
    pub trial: Option<PendingTrial>,
    /// The activations and rollbacks under way. Looked for only ahead of an activation.
    pub activations: Vec<ActivationProcess>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PendingTrial {
    pub system: String,
    /// The system that stays the default.
    pub fallback: String,
    /// The boot id during which its one boot was ordered, unless that boot has been seen to work.
    #[serde(deserialize_with = "super::unless_empty")]
    pub ordered_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ActivationProcess {
    pub pid: u32,
    pub program: String,
}

/// A profile, or the running system. Where it does not exist, all is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Link {
    pub target: String,
    /// The NixOS system inside deploy-rs's wrapper, or else the target.
    pub system: String,
    pub label: String,
    pub note: String,
    /// Its highest generation, or 0.
    #[serde(default)]
    pub newest: u64,
    /// That generation has another target, as after `nix-env --rollback`.
    #[serde(default)]
    pub is_set_back: bool,
    /// This and the rest are read only for a target that the notes have no deploy of.
    pub generation: Option<u64>,
    /// When it came to point there, in seconds since 1970.
    pub changed_s: Option<u64>,
    /// What `nixos-version --json` prints in a system profile that is not running.
    #[serde(default)]
    pub version: String,
    /// For the system profile: since when `system.autoUpgrade` is known not to have run.
    pub no_upgrade_since_s: Option<u64>,
}

impl Link {
    /// Whether it has left the target of `before` and lost that generation, which no deploy does but
    /// a rollback by deploy-rs.
    pub fn has_fallen_below(&self, before: &Self) -> bool {
        self.target != before.target && (1..before.newest).contains(&self.newest)
    }
}

impl Facts {
    /// Empty where nothing is seen at `path`.
    pub fn target(&self, path: &str) -> &str {
        self.links.get(path).map_or("", |link| &link.target)
    }

    /// Every link but the running system, with its path.
    pub fn profiles(&self) -> impl Iterator<Item = (&str, &Link)> {
        let links = self.links.iter().map(|(path, link)| (path.as_str(), link));
        links.filter(|(path, _)| *path != RUNNING_SYSTEM)
    }

    /// The store path of the running system. A specialisation counts as the system that has it.
    pub fn running_system(&self) -> Option<&str> {
        let running = self.links.get(RUNNING_SYSTEM).map(|link| link.system.as_str());
        self.specialisation_of.as_deref().or(running).filter(|system| !system.is_empty())
    }

    /// The running system, if `path` is the system profile.
    pub fn running_for(&self, path: &str) -> Option<&str> {
        self.running_system().filter(|_| path == SYSTEM_PROFILE)
    }

    /// Adds what another account sees on the same host.
    pub fn extend(&mut self, other: Self) {
        self.paths.extend(other.paths);
        for (path, link) in other.links {
            let known = self.links.entry(path).or_default();
            if known.target.is_empty() {
                *known = link;
            }
        }
    }
}

impl fmt::Display for ActivationProcess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, process {}", self.program, self.pid)
    }
}

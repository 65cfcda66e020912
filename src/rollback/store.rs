//! What a host says of its profiles' past, and of the closures that they could go back to.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Targets;
use crate::fleet::Destination;
use crate::lease::Host;
use crate::ssh::Unreachable;

#[derive(Default, Deserialize)]
pub struct StoredHistory {
    /// What the profiles pointed to when the lease was taken.
    pub origin: Targets,
    pub profiles: BTreeMap<String, Generations>,
}

#[derive(Default, Deserialize)]
pub struct Generations {
    pub current: u64,
    /// When the profile last moved, in seconds since 1970.
    pub changed: u64,
    pub targets: BTreeMap<u64, String>,
    /// When each was made, in seconds since 1970.
    pub times: BTreeMap<u64, u64>,
}

/// By store path. What is no longer in the store is left out.
#[derive(Default, Deserialize)]
pub struct Closures(pub BTreeMap<String, StoredClosure>);

#[derive(Default, Deserialize)]
pub struct StoredClosure {
    /// Those of its programs that can activate it.
    pub programs: Vec<String>,
    /// The NixOS or nix-darwin system that it is or wraps. Empty for any other closure.
    pub system: String,
    /// The closure whose `activate` it links to. home-manager's puts that in the profile.
    pub wrapped: String,
}

/// The store's programs that the services of two systems start, and those that run on the host.
#[derive(Default, Deserialize)]
pub struct Programs {
    pub old: Vec<Program>,
    pub new: Vec<Program>,
    pub processes: Vec<Program>,
}

#[derive(Deserialize)]
pub struct Program {
    /// Empty for a process.
    pub unit: String,
    /// The unit runs, or its system starts it.
    pub is_started: bool,
    /// Its store path, without the folder and the hash.
    pub package: String,
    pub name: String,
}

impl Programs {
    pub async fn read(host: &mut Host, old: &str, new: &str) -> Result<Self, Unreachable> {
        host.query(&host.destination().clone(), &["list_programs", old, new]).await
    }
}

impl StoredHistory {
    /// `lease` is empty where there is none of the caller's.
    pub async fn read(
        host: &mut Host,
        login: &Destination,
        lease: &str,
        profiles: &[&str],
    ) -> Result<Self, Unreachable> {
        host.query(login, &[&["list_history", lease], profiles].concat()).await
    }
}

impl Closures {
    pub async fn read(host: &mut Host, paths: &[&str]) -> Result<Self, Unreachable> {
        host.query(&host.destination().clone(), &[&["describe_closures"], paths].concat()).await
    }
}

impl StoredClosure {
    pub fn has(&self, program: &str) -> bool {
        self.programs.iter().any(|own| own == program)
    }
}

//! What a host says of its profiles' past, and of the closures that they could go back to.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Targets;
use crate::helper::OneOff;

const FILE: &str = include_str!("../../remote/closures.sh");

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
    /// The profile's note says that a rollback made the current generation.
    #[serde(skip)]
    pub is_restored: bool,
}

/// By store path. What is no longer in the store is left out.
#[derive(Default, Deserialize)]
pub struct Closures(pub BTreeMap<String, StoredClosure>);

#[derive(Deserialize)]
pub struct StoredClosure {
    /// Those of its programs that can activate it.
    pub programs: Vec<String>,
    /// The NixOS or nix-darwin system that it is or wraps. Empty for any other closure.
    pub system: String,
    pub label: String,
}

impl StoredHistory {
    /// `lease` is empty where there is none of the caller's.
    pub fn script(lease: &str, profiles: &[&str], sudo: Option<&str>) -> OneOff {
        OneOff::new(&[FILE], &[&["list_history", lease], profiles].concat(), sudo)
    }
}

impl Closures {
    pub fn script(paths: &[&str]) -> OneOff {
        let files = [include_str!("../../remote/facts.sh"), FILE];
        OneOff::new(&files, &[&["describe_closures"], paths].concat(), None)
    }
}

impl StoredClosure {
    pub fn has(&self, program: &str) -> bool {
        self.programs.iter().any(|own| own == program)
    }
}

//! What a host says of its profiles' past, and of the closures that they could go back to.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Targets;
use crate::change::Contents;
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

/// What may limit a rollback between some closures.
#[derive(Default, Deserialize)]
pub struct Systems {
    /// By the path of a system, or of a closure that wraps none.
    pub by_path: BTreeMap<String, System>,
    /// The store's programs that run on the host.
    pub processes: Vec<Program>,
}

#[derive(Default, Deserialize)]
pub struct System {
    label: String,
    /// The JSON in its `switch-inhibitors`, if it has that.
    inhibitors: String,
    /// The store's programs that its services start.
    pub services: Vec<Program>,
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

impl Systems {
    /// None of `paths` is a wrapper.
    pub async fn read(host: &mut Host, paths: &[&str]) -> Result<Self, Unreachable> {
        ask(host, "describe_systems", paths).await
    }

    pub fn at(&self, path: &str) -> Result<&System, String> {
        self.by_path.get(path).ok_or_else(|| format!("the host did not describe {path}"))
    }
}

impl System {
    /// Has only the label and the inhibitors.
    pub fn contents(&self) -> Contents {
        Contents::parse(&format!("label {}\ninhibitors {}", self.label, self.inhibitors))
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
        host.query(login, &Self::query(lease, profiles)).await
    }

    pub fn query<'a>(lease: &'a str, profiles: &[&'a str]) -> Vec<&'a str> {
        [&["list_history", lease], profiles].concat()
    }
}

impl Closures {
    pub async fn read(host: &mut Host, paths: &[&str]) -> Result<Self, Unreachable> {
        ask(host, "describe_closures", paths).await
    }

    /// In one request. A host that cannot tell of the systems may still tell of the closures.
    pub async fn read_with_systems(
        host: &mut Host,
        paths: &[&str],
    ) -> Result<(Self, Result<Systems, String>), Unreachable> {
        match ask(host, "describe_with_systems", paths).await {
            Ok((closures, systems)) => Ok((closures, Ok(systems))),
            Err(why) => Ok((Self::read(host, paths).await?, Err(why.to_string()))),
        }
    }
}

impl StoredClosure {
    pub fn has(&self, program: &str) -> bool {
        self.programs.iter().any(|own| own == program)
    }
}

async fn ask<T: DeserializeOwned>(
    host: &mut Host,
    query: &str,
    paths: &[&str],
) -> Result<T, Unreachable> {
    host.query(&host.destination().clone(), &[&[query], paths].concat()).await
}

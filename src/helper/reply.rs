//! What the helper answers.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::model::Facts;

#[derive(Clone, Debug, Deserialize)]
pub struct Reply {
    pub outcome: Outcome,
    /// The lease as it was found.
    pub previous: Option<Lease>,
    /// The lease as it was left.
    pub lease: Option<Lease>,
    pub queue: Vec<Waiter>,
    /// Why the lease cannot be written.
    #[serde(deserialize_with = "unless_empty")]
    pub cannot_lock: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub journal_error: Option<String>,
    /// The account that logged in.
    pub account: String,
    pub facts: Option<Facts>,
    /// The journal entries made, whether or not the host could keep them.
    pub written: Vec<Value>,
    /// The journal's lines, if asked for, among whatever else the login printed.
    #[serde(skip)]
    pub history: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Acquired,
    Reacquired,
    Renewed,
    Held,
    Forced,
    BrokeStale,
    Released,
    NotYours,
    NotHeld,
    CannotLock,
    #[serde(skip_deserializing)]
    Unreachable,
    Skipped,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Lease {
    /// Stays the same until the lease changes hands.
    pub id: String,
    pub holder: String,
    #[serde(deserialize_with = "unless_empty")]
    pub workspace: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub reason: Option<String>,
    pub phase: String,
    /// The call that last took or renewed it.
    pub call: String,
    pub ttl_s: Option<u64>,
    /// Set while that call's run is under way, or if it never ended.
    pub pulse_ms: Option<u64>,
    pub age_ms: u64,
    pub idle_ms: u64,
    pub renewed_ms: u64,
    pub expired: bool,
    pub standing: Standing,
    pub interrupted: bool,
    pub baseline: String,
}

/// How the caller stands to a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    ThisCall,
    /// It belongs to the run that started this guard.
    Nested,
    Mine,
    /// The same holder's, with a run on it that is not known to be dead.
    OtherRun,
    Other,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Waiter {
    pub call: String,
    pub ticket: String,
}

impl Reply {
    /// Nobody's, or another's past its TTL.
    pub fn is_vacant(&self) -> bool {
        self.previous.as_ref().is_none_or(|lease| lease.expired && !lease.is_mine())
    }
}

impl Outcome {
    pub fn is_grant(self) -> bool {
        matches!(self, Self::Acquired | Self::Reacquired | Self::Forced | Self::BrokeStale)
    }
}

impl Lease {
    pub fn is_mine(&self) -> bool {
        self.standing != Standing::Other
    }

    pub fn age(&self) -> Duration {
        Duration::from_millis(self.age_ms)
    }

    /// `None` where it has no timer.
    pub fn time_left(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.ttl_s?).saturating_sub(Duration::from_millis(self.idle_ms)))
    }
}

fn unless_empty<'de, D: Deserializer<'de>>(text: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(text)?).filter(|text| !text.is_empty()))
}

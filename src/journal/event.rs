//! The events. Those that change a lease or a freeze are written by the helper, in the same step.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Change, Restored, Snapshot};
use crate::model::changes::Changes;
use crate::model::{LeaseId, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::source::Revision;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Acquired,
    Released {
        #[serde(default)]
        undone: bool,
    },
    Forced(PreviousLease),
    Expired(PreviousLease),
    HandedOver {
        to: String,
    },
    /// `--no-lock`, with the holder whose lease was ignored.
    Bypassed {
        previous_holder: Option<String>,
    },
    Unguarded {
        cause: String,
    },
    Lost {
        to: String,
    },
    /// What had changed outside the guard, as a deploy found it.
    Drift {
        changes: Vec<Change>,
    },
    /// `checks` are those that objected on this host. With none, another host has stopped the call.
    Refused {
        #[serde(default)]
        checks: Vec<String>,
    },
    /// A no to `--ask`.
    Declined,
    DeployStarted(Start),
    DeployFinished(Finish),
    /// Follows the end of a rollback that has worked.
    RolledBack {
        profiles: Vec<Undone>,
    },
    Verified {
        passed: bool,
    },
    Validated {
        passed: bool,
    },
    /// With the system that it started.
    Rebooted {
        system: Option<String>,
    },
    Unhealthy {
        #[serde(default)]
        units: Vec<String>,
        #[serde(default)]
        problems: Vec<String>,
    },
    /// With what the check would have said.
    Override {
        flag: String,
        detail: Option<String>,
    },
    Reconciled {
        state: Snapshot,
        findings: Vec<String>,
    },
    Frozen {
        /// `None` for a freeze that lasts until a thaw.
        length_s: Option<u64>,
    },
    Thawed {
        #[serde(default)]
        previous_holder: String,
    },
    /// From a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PreviousLease {
    pub previous_holder: String,
    pub previous_lease: LeaseId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub activation: Activation,
    /// The program that `run` ran. Its arguments may hold secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Set for a rollback: what each path is to point to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolls_back_to: Option<BTreeMap<String, String>>,
    /// For a rollback, the deploy that it brings back at each profile's path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub restores: BTreeMap<String, Restored>,
    /// Its holder's lease had run out, so a rollback goes back no further than to here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub begins_turn: bool,
    /// Its call skipped other hosts, as unchanged or off, whose own journals do not show that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_hosts: bool,
    pub revision: Option<String>,
    pub subject: Option<String>,
    pub dirty: Option<bool>,
    pub profiles: Vec<DeployedProfile>,
    pub state: Option<Snapshot>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finish {
    pub exit: i32,
    /// What became of this host, as in a deploy's JSON. `exit` is that of the whole deploy.
    pub result: Option<String>,
    pub profiles: Vec<DeployedProfile>,
    /// Unknown if the host could not be reached afterwards.
    pub state: Option<Snapshot>,
    /// `None` unless a deploy was seen to take effect.
    pub changes: Option<Box<Changes>>,
    /// The units that were down before it began. A rollback to there does not answer for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broken_before: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeployedProfile {
    pub name: String,
    pub path: String,
    pub target: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Undone {
    pub name: String,
    pub path: String,
    pub from: String,
    pub to: String,
    pub restores: Option<Restored>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    Switch,
    Boot,
    Test,
    /// A command in deploy-rs's place, which may do any of these.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Start {
    /// Whether it says what `path` is to be. What a command does can only be seen afterwards.
    pub(super) fn sets(&self, path: &str) -> bool {
        let switches = self.activation != Activation::Boot && path == RUNNING_SYSTEM;
        let is_set = |profile: &DeployedProfile| {
            profile.path == path || (switches && profile.path == SYSTEM_PROFILE)
        };
        self.command.is_none() && self.profiles.iter().any(is_set)
    }

    pub fn may_change(&self, path: &str) -> bool {
        self.command.is_some() || self.sets(path)
    }

    pub(super) fn does_all_of(&self, earlier: &Self) -> bool {
        let has = |path: &str| self.profiles.iter().any(|profile| profile.path == path);
        self.command == earlier.command && earlier.profiles.iter().all(|old| has(&old.path))
    }

    /// `None` for a command, whose revision is that of its workspace and need not be what it deployed.
    pub fn deployed_revision(&self) -> Option<Revision> {
        let commit = self.revision.as_deref().filter(|_| self.command.is_none())?;
        let (dirty, subject) = (self.dirty == Some(true), self.subject.clone());
        Some(Revision { dirty, subject, ..Revision::parse(commit)? })
    }
}

/// Such as "a --boot deploy from 9c01b2e4d5f6".
impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.command, self.activation) {
            _ if self.rolls_back_to.is_some() => f.write_str("a rollback")?,
            (Some(program), _) => write!(f, "`{program}`")?,
            (_, Activation::Boot) => f.write_str("a --boot deploy")?,
            (_, Activation::Test) => f.write_str("a --test deploy")?,
            _ => f.write_str("a deploy")?,
        }
        let dirty = if self.dirty == Some(true) { "-dirty" } else { "" };
        self.revision.iter().try_for_each(|revision| write!(f, " from {revision:.12}{dirty}"))
    }
}

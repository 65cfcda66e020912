//! What the helper answers.

use std::io;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Spool;
use crate::model::{Facts, Freeze, Lease, Outcome, Unwritable, unless_empty};
use crate::ssh::{Cause, Unreachable};

#[derive(Clone, Debug, Deserialize)]
pub struct Reply {
    /// `None` for an operation that the lease table has no row for.
    pub outcome: Option<Outcome>,
    /// The lease before the operation.
    pub found: Option<Lease>,
    /// The lease after it.
    pub lease: Option<Lease>,
    /// The lease that was last released or broken since the host booted.
    pub ended: Option<Ended>,
    /// The freeze before the operation, and after it.
    pub found_freeze: Option<Freeze>,
    pub freeze: Option<Freeze>,
    /// Whether `freeze` has left another holder's in place, since that lasts at least as long.
    pub freeze_stays: bool,
    /// Whether the freeze keeps the caller off the host.
    pub is_barred: bool,
    /// Why the copy that keeps a lease across reboots could not be written or removed.
    #[serde(deserialize_with = "unless_empty")]
    pub keep_error: Option<String>,
    #[serde(flatten)]
    pub queue: Queue,
    /// Why the lease cannot be written.
    #[serde(deserialize_with = "unless_empty")]
    pub cannot_lock: Option<String>,
    /// Set where a directory is to blame for that.
    pub unwritable: Option<Unwritable>,
    #[serde(deserialize_with = "unless_empty")]
    pub journal_error: Option<String>,
    /// Why a note that was sent may not outlast a reboot.
    #[serde(deserialize_with = "unless_empty")]
    pub note_error: Option<String>,
    /// Containers share their host's.
    pub boot: String,
    /// The same for all logins to one machine, if asked for.
    #[serde(deserialize_with = "unless_empty")]
    pub machine: Option<String>,
    /// The account that logged in.
    pub account: String,
    pub facts: Option<Facts>,
    /// What remote/contents.sh has printed, if asked for.
    pub inspection: Option<String>,
    /// See [`Reply::queried`].
    pub(super) result: Value,
    /// The journal entries made, whether or not the host could keep them.
    pub written: Vec<Value>,
    /// The journal's lines, if asked for, among whatever else the login printed.
    #[serde(skip)]
    pub journal: Spool,
    /// What remote/units.sh has printed, if asked for. Empty on a host with no systemd.
    #[serde(skip)]
    pub units: Option<String>,
}

impl Reply {
    /// The answer to the request's query.
    pub fn queried<T: DeserializeOwned>(&self) -> Result<T, Unreachable> {
        T::deserialize(&self.result)
            .map_err(|why| Cause::NoReply.because(format!("garbled: {why}")))
    }

    /// What `digest` makes of the journal. Fails if the host could not read all of that.
    pub fn whole_journal<T>(self, digest: impl Fn(&Spool) -> io::Result<T>) -> Result<T, String> {
        self.journal_error.map_or_else(|| digest(&self.journal).map_err(|why| why.to_string()), Err)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Ended {
    /// The call that had it and that call's parents, between spaces.
    pub calls: String,
    pub holder: String,
}

/// Empty in the reply to a heartbeat.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Queue {
    #[serde(rename = "queue")]
    pub waiters: Vec<Waiter>,
    /// The last ticket of each holder who was waiting a moment ago, and always the caller's own.
    #[serde(rename = "places")]
    pub saved_tickets: Vec<String>,
    /// The host's clock.
    pub now_ms: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Waiter {
    pub call: String,
    pub ticket: String,
}

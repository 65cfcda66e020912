//! What is recorded, on hosts and on this machine, and what can be concluded from it.

mod drift;
mod event;
mod local;
mod note;
mod reconcile;
mod snapshot;

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use drift::Provenance;
pub use event::{Activation, DeployedProfile, Event, Finish, Start};
pub use local::{append_locally, read_local};
pub use note::{Deployed, Note, Validation};
pub use reconcile::{Mismatch, reconcile};
pub use snapshot::{Change, Snapshot};

use crate::state::FORMAT_VERSION;

/// Who and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    pub version: u32,
    /// The same in every journal that holds the entry.
    pub id: String,
    pub call: String,
    /// The runs that started that call, between spaces.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub parents: String,
    pub host: String,
    pub node: String,
    pub holder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A line of a journal.
#[derive(Clone, Debug)]
pub struct Entry {
    pub ms: u64,
    pub stamp: Stamp,
    pub event: Event,
    /// As it was stored, with the fields that this release does not know.
    pub line: String,
}

impl Stamp {
    pub fn new(call: &str, host: &str, node: &str, holder: &str, reason: Option<String>) -> Self {
        Self {
            version: FORMAT_VERSION,
            id: format!("{:016x}", fastrand::u64(..)),
            call: call.to_owned(),
            parents: String::new(),
            host: host.to_owned(),
            node: node.to_owned(),
            holder: holder.to_owned(),
            reason,
        }
    }

    /// Nodes that share a login share their entries.
    pub fn names(&self, node: &str) -> bool {
        self.node.split(", ").any(|named| named == node)
    }
}

impl Entry {
    /// In UTC, to the second.
    pub fn time(&self) -> String {
        let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(self.ms));
        time.to_string().replace('T', " ")
    }
}

/// An entry that lacks only its time, which whoever writes it adds.
pub fn entry(stamp: &Stamp, event: &Event) -> Value {
    #[derive(Serialize)]
    struct Untimed<'a> {
        #[serde(flatten)]
        stamp: &'a Stamp,
        #[serde(flatten)]
        event: &'a Event,
    }
    serde_json::json!(Untimed { stamp, event })
}

/// A line that is torn, or is no entry at all, costs only itself.
pub fn parse(text: &str) -> impl DoubleEndedIterator<Item = Entry> {
    text.lines().filter_map(|line| {
        let fields: Value = serde_json::from_str(line).ok()?;
        let time = humantime::parse_rfc3339(fields["time"].as_str()?).ok()?;
        fields["event"].as_str()?;
        Some(Entry {
            ms: fields["ms"]
                .as_u64()
                .filter(|ms| ms / 1000 == to_ms(time) / 1000)
                .unwrap_or(to_ms(time)),
            stamp: Stamp::deserialize(&fields).ok()?,
            event: Event::deserialize(&fields).unwrap_or(Event::Unknown),
            line: line.to_owned(),
        })
    })
}

/// Oldest first, and each event once.
pub fn merge(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let mut seen = HashSet::new();
    let mut merged: Vec<Entry> = entries.into_iter().collect();
    merged.retain(|entry| {
        let id = if entry.stamp.id.is_empty() { &entry.line } else { &entry.stamp.id };
        seen.insert((id.clone(), std::mem::discriminant(&entry.event)))
    });
    merged.sort_by_key(|entry| entry.ms);
    merged
}

pub fn to_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub fn now_ms() -> u64 {
    to_ms(SystemTime::now())
}

//! What is recorded, on hosts and on this machine, and what can be concluded from it.

mod changes;
mod deployed;
mod drift;
mod event;
mod failure;
mod grouping;
mod local;
mod merge;
mod note;
mod outside;
mod reconcile;
mod restored;
mod search;
mod snapshot;

use std::io::{self, BufRead, Read};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use changes::bounded;
pub use deployed::{Deployed, Reactivation, Validation};
pub use drift::Provenance;
pub use event::{Activation, DeployedProfile, Event, Finish, Start, Undone};
pub use failure::Failure;
pub use grouping::{EntryGroup, Grouper};
pub use local::{append_locally, read_local, read_local_of};
pub use merge::Merger;
pub use note::Note;
pub use outside::OutsideChange;
pub use reconcile::{Expectation, Mismatch};
pub use restored::Restored;
pub use search::{deploy_of, profiles_in_doubt};
pub use snapshot::{Change, Snapshot};

use crate::clock::to_ms;
use crate::state::FORMAT_VERSION;

const LONGEST_LINE: u64 = 4 << 20;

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
    /// A line that is torn, or is no entry at all, costs only itself.
    pub fn parse(line: &str) -> Option<Self> {
        let fields: Value = serde_json::from_str(line).ok()?;
        let time = to_ms(humantime::parse_rfc3339(fields["time"].as_str()?).ok()?);
        fields["event"].as_str()?;
        Some(Self {
            ms: fields["ms"].as_u64().filter(|ms| ms / 1000 == time / 1000).unwrap_or(time),
            stamp: Stamp::deserialize(&fields).ok()?,
            event: Event::deserialize(&fields).unwrap_or(Event::Unknown),
            line: line.to_owned(),
        })
    }

    /// Tells without parsing `line` that it is from before the second of `ms`. A host puts the
    /// time first; where it is not, this is false.
    pub fn is_plainly_before(line: &str, ms: u64) -> bool {
        let time = line.strip_prefix(r#"{"time":""#).and_then(|rest| rest.split_once('"'));
        let time = time.and_then(|(time, _)| humantime::parse_rfc3339(time).ok());
        time.is_some_and(|time| to_ms(time) / 1000 < ms / 1000)
    }

    pub fn time(&self) -> String {
        utc(self.ms)
    }
}

/// A time in milliseconds since 1970, to the second.
pub fn utc(ms: u64) -> String {
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(ms));
    time.to_string().replace('T', " ")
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

/// Visits each line that could be an entry, without holding more than one.
pub fn each_line(
    reader: impl BufRead,
    mut visit: impl FnMut(&str) -> io::Result<()>,
) -> io::Result<()> {
    lines(reader).try_for_each(|line| visit(&line?))
}

/// A line that is too long for any entry comes in pieces, none of which parses.
fn lines(mut reader: impl BufRead) -> impl Iterator<Item = io::Result<String>> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        let text = || String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
        length.map(|length| (length > 0).then(text)).transpose()
    })
}

//! What the helper is asked. Each field becomes an `ask_` variable in remote/serve.sh.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::codec;
use crate::model::{Force, Holder, Keep, LeaseId, Phase};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Op {
    /// Changes no lease. With an intent, answers as that operation would.
    Look {
        intent: Option<Intent>,
        force: Force,
        /// May remove dead waiters' files, and restamp a lease from the future.
        tidy: bool,
    },
    /// The only operation that grants the caller a lease.
    Take {
        force: Force,
        passing: Passing,
        phase: Option<Phase>,
        heartbeat_ms: Option<u64>,
        baseline: Option<String>,
    },
    Heartbeat {
        lease: LeaseId,
        phase: Phase,
        heartbeat_ms: u64,
    },
    /// Stores how a run ended. With `heartbeat_ms`, the run goes on to its validation.
    Finish {
        lease: LeaseId,
        phase: Phase,
        heartbeat_ms: Option<u64>,
        interrupted: bool,
        baseline: Option<String>,
        may_undo: bool,
    },
    Renew,
    /// With a recipient, the lease becomes theirs in the same step.
    Release {
        lease: LeaseId,
        force: Force,
        #[serde(flatten)]
        recipient: Option<Recipient>,
    },
    /// Puts back what this call's `Take` replaced.
    Undo,
    /// Shows a ticket for `ticket_ms`, and answers as `Take` would.
    Enqueue {
        ticket: String,
        ticket_ms: u64,
        force: Force,
    },
    Dequeue,
    Freeze {
        /// Seconds, or `never`.
        length: String,
    },
    /// Changes nothing, and answers as a `Freeze` of this length would. `intent` is always that.
    #[serde(rename = "look")]
    PredictFreeze {
        intent: Intent,
        length: String,
    },
    Thaw,
    ReadJournal {
        /// The last so many, or all.
        lines: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    Take,
    Renew,
    Release,
    Freeze,
    Thaw,
}

/// Why a freeze does not stop a `Take`.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PassesFreeze {
    /// `--ignore-freeze`, which the helper journals.
    Flag,
    /// The call already had the host, even if a reboot has since ended its lease.
    Resuming,
    /// Only if the lease is already the caller's.
    Holder,
}

#[derive(Clone, Debug, Serialize)]
pub struct Recipient {
    pub to: String,
    pub to_workspace: Option<String>,
    /// What they gave as their reason for waiting.
    pub to_reason: Option<String>,
}

/// The waiters that need not be served first.
#[derive(Clone, Debug)]
pub enum Passing {
    Calls(Vec<String>),
    Everyone,
}

#[derive(Clone, Debug, Serialize)]
pub struct Caller {
    pub call: String,
    /// The calls that started this one, between spaces.
    pub parents: String,
    /// A call of this holder's that is known to have died.
    pub dead: Option<String>,
    pub holder: String,
    pub workspace: Option<String>,
    /// Names the file of this holder's saved ticket.
    #[serde(rename = "place")]
    pub holder_key: String,
    pub reason: Option<String>,
    pub ttl: String,
    /// Whether the TTL replaces that of a lease that is already this holder's.
    pub ttl_given: bool,
    pub keep: Option<Keep>,
    pub passes_freeze: Option<PassesFreeze>,
    /// Who and where, for the journal entries that the helper makes itself.
    pub stamp: Value,
}

/// What the caller's run may activate, for the host's gate.
#[derive(Clone, Debug, Serialize)]
pub struct Announcement {
    /// Store paths between spaces, or `any`.
    pub closures: Option<String>,
    /// `--no-lock`: they get past anyone's lease.
    pub bypasses: bool,
}

/// What is to be written on the host in the same round trip.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Records {
    #[serde(rename = "entry")]
    pub entries: Vec<Value>,
    /// A profile's path, and the note on it.
    #[serde(rename = "note")]
    pub notes: Vec<(String, String)>,
    /// A profile's path, and what `rollback` is to put it back to under this lease.
    #[serde(rename = "origin")]
    pub origins: Vec<(String, String)>,
    /// Write them only if the operation finds its lease.
    pub if_held: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    #[serde(flatten)]
    pub op: Op,
    #[serde(flatten)]
    pub caller: Caller,
    #[serde(flatten)]
    pub announcement: Announcement,
    #[serde(flatten)]
    pub records: Records,
    /// Also report what the host runs, and where `profiles` are.
    pub facts: bool,
    #[serde(rename = "profile")]
    pub profiles: Vec<String>,
    /// Also report `machine`.
    pub identify: bool,
    /// Also look for a full file system.
    pub check_room: bool,
    /// Also report systemd's units, with the details of `unit_names`.
    pub units: bool,
    #[serde(rename = "unit")]
    pub unit_names: Vec<String>,
    /// Also describe these closures.
    pub inspect: Vec<String>,
    /// Also answer this, as `answer_query` in remote/closures.sh does.
    pub query: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(u64);

impl Op {
    /// Changes nothing, and predicts nothing.
    pub const READ: Self = Self::Look { intent: None, force: Force::No, tidy: false };

    /// Changes nothing. Unlike [`Op::READ`], its facts list the activations under way.
    pub const PREDICT_TAKE: Self =
        Self::Look { intent: Some(Intent::Take), force: Force::No, tidy: false };

    pub const READ_RECENT_JOURNAL: Self = Self::ReadJournal { lines: Some(2000) };

    /// Whether it can change who has the lease.
    pub fn changes_lease(&self) -> bool {
        matches!(self, Self::Take { .. } | Self::Renew | Self::Release { .. } | Self::Undo)
    }

    /// Whether it asks for the host or gives it up, or predicts that.
    pub fn is_about_the_lease(&self) -> bool {
        matches!(
            self,
            Self::Look { intent: Some(_), .. }
                | Self::Enqueue { .. }
                | Self::Take { .. }
                | Self::Renew
                | Self::Freeze { .. }
                | Self::PredictFreeze { .. }
                | Self::Thaw
                | Self::Release { .. }
        )
    }

    /// Whether it could undo what a later call has done, if it arrived after that.
    pub(super) fn opens_or_closes_host(&self) -> bool {
        self.changes_lease() || matches!(self, Self::Freeze { .. } | Self::Thaw)
    }
}

impl RequestId {
    pub(super) fn random() -> Self {
        Self(fastrand::u64(..))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl std::fmt::Display for RequestId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Passing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Calls(calls) => serializer.serialize_str(&calls.join(" ")),
            Self::Everyone => serializer.serialize_str("everyone"),
        }
    }
}

impl Recipient {
    /// Whether a lease for them would be `holder`'s.
    pub fn is(&self, holder: &Holder) -> bool {
        let workspaces = self.to_workspace.as_ref().zip(holder.workspace.as_ref());
        self.to == holder.name && workspaces.is_none_or(|(theirs, own)| theirs == own)
    }
}

impl Request {
    /// One that reads and writes nothing besides.
    pub fn new(op: Op, caller: Caller, announcement: Announcement) -> Self {
        Self {
            op,
            caller,
            announcement,
            records: Records::default(),
            facts: false,
            profiles: Vec::new(),
            identify: false,
            check_room: false,
            units: false,
            unit_names: Vec::new(),
            inspect: Vec::new(),
            query: Vec::new(),
        }
    }

    /// Whether it would matter if it arrived late.
    pub(super) fn writes(&self) -> bool {
        let only_reads =
            matches!(self.op, Op::Look { .. } | Op::PredictFreeze { .. } | Op::ReadJournal { .. });
        let Records { entries, notes, origins, if_held: _ } = &self.records;
        !(only_reads && entries.is_empty() && notes.is_empty() && origins.is_empty())
    }

    /// `abandoned` are earlier requests that must no longer take effect.
    pub(super) fn encode(&self, id: RequestId, abandoned: &[RequestId]) -> String {
        let mut text = format!("#id={id}\n#now={}\n", crate::clock::now_ms());
        text.extend(abandoned.iter().map(|id| format!("#cancel={id}\n")));
        text + &codec::lines(self) + "#end\n"
    }
}

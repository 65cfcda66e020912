//! What the helper is asked. Each field becomes an `ask_` variable in remote/serve.sh.

use serde::Serialize;
use serde_json::Value;

use crate::json;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Take,
    Renew,
    Release,
    /// Puts back what this call's `Take` replaced.
    Undo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Says what the action would come to, and changes nothing.
    #[default]
    Read,
    /// The same, but may tidy up: dead waiters, a time in the future.
    Plan,
    Apply,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    pub action: Action,
    pub mode: Mode,

    pub call: String,
    /// The calls that started this one, between spaces.
    pub parents: String,
    /// A call of this holder's that is known to have died.
    pub dead: Option<String>,
    pub holder: String,
    pub workspace: Option<String>,
    pub reason: Option<String>,
    pub ttl: String,
    /// Whether the TTL replaces that of a lease that is already ours.
    pub ttl_given: bool,
    pub force: bool,
    pub force_from: Option<String>,
    /// Who and where, for the journal entries that the helper makes itself.
    pub stamp: Value,

    pub phase: Option<&'static str>,
    /// Milliseconds between renewals, while a run is live.
    pub pulse: Option<u64>,
    pub interrupted: bool,
    /// The run is over and will not be undone.
    pub r#final: bool,
    pub baseline: Option<String>,

    pub ticket: Option<String>,
    pub ticket_life: Option<u64>,
    /// The waiters that need not be let first, between spaces, or `everyone`.
    pub passing: String,
    pub leave: bool,

    pub facts: bool,
    #[serde(rename = "profile")]
    pub profiles: Vec<String>,
    /// Also ask `nixos-version`.
    pub revision: bool,
    /// Also look for a full file system.
    pub room: bool,
    #[serde(rename = "entry")]
    pub entries: Vec<Value>,
    /// A profile's path, and the note on it.
    #[serde(rename = "note")]
    pub notes: Vec<(String, String)>,
    /// How many lines of the journal to send, or `all`.
    pub history: Option<String>,
}

impl Request {
    pub(super) fn encode(&self, nonce: &str) -> String {
        let mut text = format!("#nonce={nonce}\n");
        let fields = serde_json::to_value(self).expect("a request is plain data");
        for (key, value) in fields.as_object().into_iter().flatten() {
            let values = match value {
                Value::Null | Value::Bool(false) => &[],
                Value::Array(values) => values.as_slice(),
                value => std::slice::from_ref(value),
            };
            for value in values {
                text += &format!("#{key}={}\n", one_line(value));
            }
        }
        text + "#end\n"
    }
}

fn one_line(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts.iter().map(one_line).collect::<Vec<_>>().join("\t"),
        Value::String(_) => {
            let quoted = json::line(value);
            quoted[1..quoted.len() - 1].to_owned()
        }
        _ => json::line(value),
    }
}

//! One deploy of one store path, as a note or the journal tells of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::source::{Revision, TrunkCommit};

const MAX_SUBJECT_CHARS: usize = 200;
/// The end of the year 9999. A later time cannot be printed.
pub(super) const LAST_TIME: u64 = 253_402_300_799_000;

/// What is known of the deploy of one store path. Older notes have only the revision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deployed {
    pub revision: Option<Revision>,
    pub holder: Option<String>,
    pub node: Option<String>,
    /// In milliseconds since 1970.
    pub time: Option<u64>,
    /// The deploy was to be followed by a validation.
    pub needs_validation: bool,
    pub validation: Option<Validation>,
    /// How long it stayed healthy, if its validation included that.
    pub soak: Option<Duration>,
    /// The activation failed, and was not seen to be rolled back.
    pub has_failed: bool,
    /// Set where it may no longer be wholly in effect, though it is in the profile.
    pub reactivation: Option<Reactivation>,
    /// A rollback has brought it back.
    pub is_restored: bool,
    /// It takes effect at the next boot.
    pub is_boot: bool,
    /// For such a deploy, the host's boot id when it was made.
    pub made_in_boot: Option<String>,
    /// Other store paths that it may leave in the profile or running, such as by a late rollback.
    pub also: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    Passed,
    Failed,
}

/// What became of activating it again. The fault may have been elsewhere, so it still counts as
/// something to go back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reactivation {
    /// Such as deploy-rs's own rollback, which reports no result.
    Unseen,
    Failed,
    /// One of those, and then it was set for the next boot, which activates it whole.
    AtBoot,
}

impl Deployed {
    pub(super) fn read(entry: &Value) -> Self {
        let text = |key: &str| entry[key].as_str().map(String::from);
        let revision = entry["revision"].as_str().and_then(Revision::parse);
        let (dirty, subject, tree) = (entry["dirty"] == true, text("subject"), text("tree"));
        let (dirty_tree, trunk) = (text("dirty_tree"), TrunkCommit::read(&entry["trunk"]));
        Self {
            revision: revision.map(|it| Revision { dirty, subject, tree, dirty_tree, trunk, ..it }),
            holder: text("holder"),
            node: text("node"),
            time: entry["time"].as_u64().filter(|time| *time <= LAST_TIME),
            needs_validation: entry["needs_validation"] == true,
            validation: Validation::deserialize(&entry["validation"]).ok(),
            soak: entry["soak_ms"].as_u64().map(Duration::from_millis),
            has_failed: entry["failed"] == true,
            reactivation: Reactivation::deserialize(&entry["reactivation"]).ok(),
            is_restored: entry["restored"] == true,
            is_boot: entry["boot"] == true,
            made_in_boot: text("made_in_boot"),
            also: Vec::deserialize(&entry["also"]).unwrap_or_default(),
        }
    }

    pub(super) fn write(&self, entry: &mut Value) {
        // With no revision, the one already known for this store path still holds.
        if let Some(Revision { commit, dirty, subject, tree, dirty_tree, trunk, .. }) =
            &self.revision
        {
            // A clone that cannot tell does not erase what another knew of the same commit.
            if trunk.is_some() || entry["revision"] != *commit {
                set(entry, "trunk", json!(trunk));
            }
            let subject = subject.as_ref().map(|text| format!("{text:.MAX_SUBJECT_CHARS$}"));
            set(entry, "revision", json!(commit));
            set(entry, "dirty", json!(dirty));
            set(entry, "subject", json!(subject));
            set(entry, "tree", json!(tree));
            set(entry, "dirty_tree", json!(dirty_tree));
        }
        set(entry, "holder", json!(self.holder));
        set(entry, "node", json!(self.node));
        set(entry, "time", json!(self.time));
        set(entry, "needs_validation", json!(self.needs_validation.then_some(true)));
        set_validation(entry, self.validation, self.soak);
        set(entry, "failed", json!(self.has_failed.then_some(true)));
        set(entry, "reactivation", json!(self.reactivation));
        set(entry, "restored", json!(self.is_restored.then_some(true)));
        set(entry, "boot", json!(self.is_boot.then_some(true)));
        set(entry, "made_in_boot", json!(self.made_in_boot));
        set(entry, "also", json!(Some(&self.also).filter(|also| !also.is_empty())));
    }

    pub fn failed_activation(&self) -> bool {
        self.has_failed || self.reactivation == Some(Reactivation::Failed)
    }

    /// Whether its activation may be only partly in effect, in the boot with that id.
    pub fn is_in_doubt(&self, boot: &str) -> bool {
        let has_booted = self.made_in_boot.as_ref().is_some_and(|it| it != boot);
        self.has_failed
            || self.reactivation.is_some_and(|it| it != Reactivation::AtBoot || !has_booted)
    }

    pub fn failed_validation(&self) -> bool {
        self.validation == Some(Validation::Failed)
    }
}

pub(super) fn set_validation(
    entry: &mut Value,
    validation: Option<Validation>,
    soak: Option<Duration>,
) {
    set(entry, "validation", json!(validation));
    set(entry, "soak_ms", json!(soak.and_then(|soak| u64::try_from(soak.as_millis()).ok())));
}

/// A null removes the key.
pub(super) fn set(entry: &mut Value, key: &str, value: Value) {
    let Value::Object(entry) = entry else { return };
    match value {
        Value::Null => entry.remove(key),
        value => entry.insert(key.to_owned(), value),
    };
}

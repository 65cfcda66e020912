//! What was last deployed to one profile. The host keeps this note beside its journal, so that a
//! deploy need not read the journal.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::failure::UNDONE;
use crate::model::{Facts, Link};
use crate::source::{Revision, TrunkCommit};
use crate::state::FORMAT_VERSION;

/// Enough to still know a profile's revision after a few rollbacks.
const GENERATIONS: usize = 8;
/// The helper reads 16384 bytes of a note, and escaping it can double its size.
const MAX_BYTES: usize = 8000;
const MAX_SUBJECT_CHARS: usize = 200;
/// The end of the year 9999. A later time cannot be printed.
pub(super) const LAST_TIME: u64 = 253_402_300_799_000;

/// Kept as plain JSON, so that a rewrite keeps whatever a later release has stored.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Note {
    /// Newest first.
    deployed: Vec<Value>,
    /// A deploy that has started, and whose end is not recorded.
    next: Option<Value>,
    #[serde(flatten)]
    pub(super) other: Map<String, Value>,
}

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

/// What the guard last left in a profile.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct LastDeploy {
    pub target: String,
    /// The system inside the target. Empty in older notes.
    pub system: String,
    #[serde(rename = "boot")]
    pub is_boot: bool,
    pub failed: bool,
    pub restored: bool,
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

impl Note {
    /// The deploy of what `link` points to now, if the guard made it.
    pub fn entry_of(link: &Link) -> Option<Deployed> {
        let note = Self::of(link);
        Some(Deployed::read(&note.deployed[note.position(link)?]))
    }

    /// Whether another tool has put `link`'s target in the place of a deploy with a revision. An
    /// entry with no holder is one that a rollback or `reconcile` has accepted as it is.
    pub fn has_replaced_revision(link: &Link) -> bool {
        let note = Self::of(link);
        let earlier = note.deployed.iter().find(|entry| entry["target"] != link.target);
        !link.target.is_empty()
            && Self::entry_of(link).is_none_or(|entry| entry.holder.is_some())
            && earlier.is_some_and(|it| Deployed::read(it).revision.is_some())
    }

    /// What stays in doubt if `target` is only set for the next boot, in the profile at `path`.
    pub fn doubt_until_boot(before: &Facts, path: &str, target: &str) -> Option<Reactivation> {
        let deployed = Self::of(before.links.get(path)?).deploy_of(target)?;
        deployed.is_in_doubt(&before.boot).then_some(Reactivation::AtBoot)
    }

    /// Whether a deploy has started there, and its end is not recorded.
    pub fn is_unsettled(link: &Link) -> bool {
        serde_json::from_str(&link.note).is_ok_and(|note: Self| note.next.is_some())
    }

    /// The note for `link`, with no deploy under way.
    pub fn settled(link: &Link) -> String {
        Self::of(link).encode()
    }

    /// The note for `link`, with `deployed` about to put `target` there.
    pub fn with_next(link: &Link, target: &str, deployed: &Deployed) -> String {
        let (mut note, mut entry) = (Self::of(link), json!({}));
        // An entry for what is there already would replace its own, even if the build then failed.
        if target != link.target {
            set(&mut entry, "target", json!(target));
            let reactivation = Some(Reactivation::Unseen);
            Deployed { reactivation, ..deployed.clone() }.write(&mut entry);
        }
        note.other.insert("next".to_owned(), entry);
        note.encode()
    }

    /// The note for `link`, with `deployed` as the entry for its target.
    pub fn with_entry(link: &Link, deployed: &Deployed) -> String {
        let mut note = Self::of(link);
        if link.target.is_empty() {
            return note.encode();
        }
        let known = note.position(link).map(|index| note.deployed.remove(index));
        let mut entry = known.unwrap_or_else(|| json!({ "target": link.target }));
        deployed.write(&mut entry);
        set(&mut entry, "system", json!(Some(&link.system).filter(|system| !system.is_empty())));
        note.deployed.insert(0, entry);
        note.other.retain(|key, undone| key != UNDONE || undone["target"] != link.target);
        note.encode()
    }

    /// The note for `link`, with the validation of its target set. `None` if that has no entry.
    pub fn with_validation(
        link: &Link,
        validation: Validation,
        soak: Option<Duration>,
    ) -> Option<String> {
        let mut note = Self::of(link);
        let index = note.position(link)?;
        let entry = &mut note.deployed[index];
        set_validation(entry, Some(validation), soak);
        if validation == Validation::Passed {
            set(entry, "reactivation", Value::Null);
        }
        Some(note.encode())
    }

    /// The note for `link`, with that said of its target.
    pub fn with_reactivation(link: &Link, reactivation: Option<Reactivation>) -> String {
        let mut note = Self::of(link);
        if let Some(index) = note.position(link) {
            set(&mut note.deployed[index], "reactivation", json!(reactivation));
        }
        note.encode()
    }

    /// The note for `link`, whose target has been activated after the boot that it was set for.
    pub fn with_activation(link: &Link) -> String {
        let mut note = Self::of(link);
        if let Some(index) = note.position(link) {
            for key in ["reactivation", "failed", "boot", "made_in_boot"] {
                set(&mut note.deployed[index], key, Value::Null);
            }
        }
        note.encode()
    }

    /// The units that deploys have left unhealthy. They are in the running system's note.
    pub fn unhealthy_of(link: &Link) -> Vec<String> {
        let units = Self::of(link).other.remove("unhealthy");
        units.and_then(|units| Vec::deserialize(units).ok()).unwrap_or_default()
    }

    /// The note for `link`, with as many of `units` as there is room for.
    pub fn with_unhealthy(link: &Link, units: &[String]) -> String {
        let (mut note, mut bytes) = (Self::of(link), 0);
        let fitting = units.iter().take_while(|unit| {
            bytes += json!(unit).to_string().len() + 1;
            bytes < MAX_BYTES * 3 / 4
        });
        note.other.insert("unhealthy".to_owned(), json!(fitting.collect::<Vec<_>>()));
        note.encode()
    }

    pub(super) fn last_deploy(&self) -> Option<LastDeploy> {
        LastDeploy::deserialize(self.deployed.first()?).ok()
    }

    /// The last deploy of a profile that had `system` inside.
    pub(super) fn deploy_of_system(&self, system: &str) -> Option<Deployed> {
        self.deployed.iter().find(|entry| entry["system"] == system).map(Deployed::read)
    }

    /// The last deploy of `store_path`, or of a profile that had it inside.
    pub(super) fn deploy_of(&self, store_path: &str) -> Option<Deployed> {
        let own = self.deployed.iter().find(|entry| entry["target"] == store_path);
        own.map(Deployed::read).or_else(|| self.deploy_of_system(store_path))
    }

    /// Each deploy with its target, newest first.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, Deployed)> {
        self.deployed.iter().filter_map(|it| Some((it["target"].as_str()?, Deployed::read(it))))
    }

    /// A deploy that has started counts as the last one if its target is there, and else as none.
    pub(super) fn of(link: &Link) -> Self {
        let mut note: Self = serde_json::from_str(&link.note).unwrap_or_default();
        if let Some(next) = note.next.take().filter(|next| next["target"] == link.target) {
            note.deployed.retain(|entry| entry["target"] != link.target);
            note.deployed.insert(0, next);
        }
        note
    }

    fn position(&self, link: &Link) -> Option<usize> {
        self.deployed.iter().position(|entry| entry["target"] == link.target)
    }

    /// Drops the oldest entries if the note would be too long for the helper.
    pub(super) fn encode(mut self) -> String {
        self.deployed.truncate(GENERATIONS);
        self.other.entry("version").or_insert(json!(FORMAT_VERSION));
        loop {
            self.other.insert("deployed".to_owned(), json!(self.deployed));
            let line = crate::json::line(&self.other);
            if line.len() <= MAX_BYTES || self.deployed.len() <= 1 {
                return line;
            }
            self.deployed.pop();
        }
    }
}

fn set_validation(entry: &mut Value, validation: Option<Validation>, soak: Option<Duration>) {
    set(entry, "validation", json!(validation));
    set(entry, "soak_ms", json!(soak.and_then(|soak| u64::try_from(soak.as_millis()).ok())));
}

/// A null removes the key.
fn set(entry: &mut Value, key: &str, value: Value) {
    let Value::Object(entry) = entry else { return };
    match value {
        Value::Null => entry.remove(key),
        value => entry.insert(key.to_owned(), value),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(target: &str, note: &str) -> Link {
        Link { target: target.into(), note: note.into(), ..Link::default() }
    }

    fn deployed(subject: &str) -> Deployed {
        let revision = Revision::parse("0123456789abcdef-dirty").unwrap();
        Deployed {
            revision: Some(Revision {
                subject: Some(subject.into()),
                tree: Some("abc".into()),
                ..revision
            }),
            holder: Some("ann".into()),
            node: Some("web".into()),
            time: Some(1_700_000_000_000),
            ..Deployed::default()
        }
    }

    #[test]
    fn a_note_of_the_first_release_still_opens() {
        let note =
            r#"{"version":1,"deployed":[{"target":"/a","revision":"abcdef0","dirty":true}]}"#;
        let revision = Revision::parse("abcdef0-dirty");
        let entry = Note::entry_of(&link("/a", note));
        assert_eq!(entry, Some(Deployed { revision, ..Deployed::default() }));
        assert_eq!(Note::entry_of(&link("/b", note)), None);
    }

    #[test]
    fn validation_belongs_to_one_deploy_of_one_store_path() {
        let entry = deployed("Use \"postgres\" 18");
        let note = Note::with_entry(&link("/a", ""), &entry);
        assert_eq!(Note::with_validation(&link("/b", &note), Validation::Passed, None), None);

        let note = Note::with_validation(&link("/a", &note), Validation::Failed, None).unwrap();
        let note = Note::with_entry(&link("/b", &note), &entry);
        let failed = Deployed { validation: Some(Validation::Failed), ..entry.clone() };
        assert_eq!(Note::entry_of(&link("/a", &note)), Some(failed));

        let note = Note::with_entry(&link("/a", &note), &entry);
        assert_eq!(Note::entry_of(&link("/a", &note)), Some(entry));
    }

    #[test]
    fn a_rewrite_keeps_what_a_later_release_stored() {
        let later = json!({ "version": 2, "new": [1], "deployed": [
            { "target": "/a", "revision": "abcdef0", "validation": "skipped", "new": 2 },
            { "target": "/b", "revision": "abcdef1", "new": 3 },
        ]});
        assert!(Note::entry_of(&link("/a", &later.to_string())).is_some());

        let note = Note::with_entry(&link("/b", &later.to_string()), &Deployed::default());

        let mut expected = later;
        expected["deployed"].as_array_mut().unwrap().reverse();
        assert_eq!(serde_json::from_str::<Value>(&note).unwrap(), expected);
    }

    #[test]
    fn an_entry_with_no_revision_opens_whether_the_key_is_missing_or_empty() {
        let note = Note::with_entry(&link("/a", ""), &Deployed::default());
        assert!(!note.contains("revision"), "{note}");
        for note in [&note, r#"{"deployed":[{"target":"/a","revision":""}]}"#] {
            assert_eq!(Note::entry_of(&link("/a", note)), Some(Deployed::default()));
        }
    }

    #[test]
    fn a_deploy_whose_end_was_never_recorded_counts_only_if_its_target_is_there() {
        let before = Note::with_entry(&link("/a", ""), &deployed("old"));
        let note = Note::with_next(&link("/a", &before), "/b", &deployed("new"));

        let unseen = Deployed { reactivation: Some(Reactivation::Unseen), ..deployed("new") };
        assert_eq!(Note::entry_of(&link("/b", &note)), Some(unseen));
        assert_eq!(Note::settled(&link("/a", &note)), before);
    }

    #[test]
    fn long_text_never_makes_a_note_too_long_for_the_helper() {
        let entry = Deployed { holder: Some("🦀".repeat(256)), ..deployed(&"🦀".repeat(9000)) };
        let add =
            |note: String, index| Note::with_entry(&link(&format!("/{index}"), &note), &entry);
        let note = (0..10).fold(String::new(), add);
        assert!(note.len() <= MAX_BYTES);
        assert!(Note::entry_of(&link("/9", &note)).is_some());
    }
}

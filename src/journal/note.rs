//! What was last deployed to one profile. The host keeps this note beside its journal, so that a
//! deploy need not read the journal.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::deployed::{Deployed, Reactivation, Validation, set, set_validation};
use super::failure::UNDONE;
use crate::model::{Facts, Link};
use crate::state::FORMAT_VERSION;

/// Enough to still know a profile's revision after a few rollbacks.
const GENERATIONS: usize = 8;
/// The helper reads 16384 bytes of a note, and escaping it can double its size.
const MAX_BYTES: usize = 8000;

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
        Self::edited(link, |entry| {
            set_validation(entry, Some(validation), soak);
            if validation == Validation::Passed {
                set(entry, "reactivation", Value::Null);
            }
        })
    }

    /// The note for `link`, with that said of its target.
    pub fn with_reactivation(link: &Link, reactivation: Option<Reactivation>) -> String {
        Self::edited(link, |entry| set(entry, "reactivation", json!(reactivation)))
            .unwrap_or_else(|| Self::settled(link))
    }

    /// The note for `link`, whose target has been activated after the boot that it was set for.
    pub fn with_activation(link: &Link) -> String {
        let outdated = ["reactivation", "failed", "boot", "made_in_boot"];
        Self::edited(link, |entry| outdated.iter().for_each(|key| set(entry, key, Value::Null)))
            .unwrap_or_else(|| Self::settled(link))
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

    /// `None` if `link`'s target has no entry.
    fn edited(link: &Link, edit: impl FnOnce(&mut Value)) -> Option<String> {
        let mut note = Self::of(link);
        let index = note.position(link)?;
        edit(&mut note.deployed[index]);
        Some(note.encode())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Revision;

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

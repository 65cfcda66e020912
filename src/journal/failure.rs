//! The systems that have failed on a host, and are no longer in its profile.

use serde_json::json;

use super::deployed::Deployed;
use super::note::Note;
use crate::model::Link;

/// The last activation that deploy-rs took back. It was never left there, so it is no deploy.
pub(super) const UNDONE: &str = "undone";

pub struct Failure {
    pub target: String,
    pub deployed: Deployed,
    /// False if it may have been replaced by another deploy.
    pub was_rolled_back: bool,
}

impl Failure {
    /// Newest first.
    pub fn all(link: &Link) -> Vec<Self> {
        let note = Note::of(link);
        let mut all = Vec::from_iter(note.other.get(UNDONE).and_then(|entry| {
            let (target, deployed) = (entry["target"].as_str()?.to_owned(), Deployed::read(entry));
            Some(Self { target, deployed, was_rolled_back: true })
        }));
        let mut was_rolled_back = false;
        for (target, deployed) in note.entries() {
            let is_restored = deployed.is_restored;
            if deployed.has_failed || deployed.failed_validation() {
                all.push(Self { target: target.to_owned(), deployed, was_rolled_back });
            }
            was_rolled_back = is_restored;
        }
        all.retain(|failure| failure.target != link.target);
        all
    }

    /// `link`, with a note that the activation of `target` failed and was rolled back.
    pub fn noted_in(link: &Link, target: &str, by: Deployed) -> Link {
        let (mut note, mut entry) = (Note::of(link), json!({ "target": target }));
        Deployed { has_failed: true, revision: None, ..by }.write(&mut entry);
        note.other.insert(UNDONE.to_owned(), entry);
        Link { note: note.encode(), ..link.clone() }
    }
}

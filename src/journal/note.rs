//! The revisions last deployed to one profile, kept beside the journal so that no deploy reads that.

use serde::{Deserialize, Serialize};

use crate::model::Link;
use crate::source::Revision;
use crate::state::FORMAT_VERSION;

/// Enough to still know a profile's revision after a few rollbacks.
const GENERATIONS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    version: u32,
    /// Newest first.
    deployed: Vec<Deployed>,
}

#[derive(Serialize, Deserialize)]
struct Deployed {
    target: String,
    #[serde(flatten)]
    revision: Revision,
}

impl Note {
    /// The revision of what `link` points to now, if the guard deployed that.
    pub fn revision_of(link: &Link) -> Option<Revision> {
        let deployed =
            Self::of(link).deployed.into_iter().find(|entry| entry.target == link.target);
        deployed.map(|entry| entry.revision)
    }

    /// The note for `link`, with its target known to come from `revision`, if there is one.
    pub fn updated(link: &Link, revision: Option<&Revision>) -> String {
        let mut deployed = Self::of(link).deployed;
        if let Some(revision) = revision.filter(|_| !link.target.is_empty()) {
            let newest = Deployed { target: link.target.clone(), revision: revision.clone() };
            deployed.retain(|entry| entry.target != newest.target);
            deployed.insert(0, newest);
            deployed.truncate(GENERATIONS);
        }
        crate::json::line(&Self { version: FORMAT_VERSION, deployed })
    }

    fn of(link: &Link) -> Self {
        serde_json::from_str(&link.note).unwrap_or_default()
    }
}

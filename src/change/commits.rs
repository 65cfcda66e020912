//! The commits that a host gains and loses.

use super::profiles::Replacement;
use crate::fleet::Node;
use crate::memo::Memo;
use crate::model::changes::{CommitLine, Commits};
use crate::source::{Commit, History, Range, Revision};

/// Most hosts of a fleet run the same revision, so each range is read once.
#[derive(Default)]
pub struct CommitCache(Memo<(String, String), Option<Commits>>);

impl CommitCache {
    /// `None` where the host's revision is unknown, or not in the repository.
    pub async fn read(&mut self, replacement: &Replacement, new: &Revision) -> Option<Commits> {
        let old = replacement.old_revision.as_ref()?;
        if new.commit.starts_with(&old.commit) {
            return Some(Commits::default());
        }
        let key = (old.commit.clone(), new.commit.clone());
        self.0.get(key, || between(&replacement.node, old, new)).await.clone()
    }
}

/// The downgrade check has already said why a history cannot be read.
async fn between(node: &Node, old: &Revision, new: &Revision) -> Option<Commits> {
    let history = History::of(node).await.ok()??;
    let Range { gained, lost } = Range::read(&history, old, new).await.ok()??;
    let lines = |commits: Vec<Commit>| {
        commits.into_iter().map(|Commit { id, subject, .. }| CommitLine { id, subject }).collect()
    };
    Some(Commits { gained: lines(gained), lost: lines(lost) })
}

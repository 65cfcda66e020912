//! Most hosts of a fleet run the same few revisions, so each is looked up once.

use anyhow::Result;

use crate::fleet::Node;
use crate::memo::Memo;
use crate::notice::{Notice, Tell};
use crate::source::{History, HistoryKey, Revision, TrunkStatus};

pub struct TrunkCache {
    repositories: Memo<HistoryKey, Option<Repository>>,
    tell: Tell,
}

struct Repository {
    history: History,
    by_commit: Memo<String, TrunkStatus>,
    by_dirty_tree: Memo<String, Option<Revision>>,
}

impl TrunkCache {
    pub fn new(tell: Tell) -> Self {
        Self { repositories: Memo::default(), tell }
    }

    pub async fn of(&mut self, node: &Node, revision: &Revision) -> TrunkStatus {
        let tell = self.tell;
        let Some(repository) = self.repository_of(node).await else {
            return TrunkStatus::default();
        };
        let status = async || or_warn(TrunkStatus::of(&repository.history, revision).await, tell);
        repository.by_commit.get(revision.commit.clone(), status).await.clone()
    }

    /// Replaces a dirty `revision` by the trunk's commit with the same files, if there is one.
    pub async fn find_committed(&mut self, node: &Node, revision: &mut Revision) {
        let (Some(tree), tell) = (revision.dirty_tree.clone(), self.tell) else { return };
        let Some(repository) = self.repository_of(node).await else { return };
        let committed = async || or_warn(repository.history.committed_form(revision).await, tell);
        if let Some(committed) = repository.by_dirty_tree.get(tree, committed).await {
            revision.clone_from(committed);
        }
    }

    async fn repository_of(&mut self, node: &Node) -> Option<&mut Repository> {
        let open = async || {
            let history = or_warn(History::of(node).await, self.tell)?;
            Some(Repository { history, by_commit: Memo::default(), by_dirty_tree: Memo::default() })
        };
        self.repositories.get(HistoryKey::of(node), open).await.as_mut()
    }
}

fn or_warn<T: Default>(result: Result<T>, tell: Tell) -> T {
    result.inspect_err(|why| tell(Notice::HistoryUnread { why })).unwrap_or_default()
}

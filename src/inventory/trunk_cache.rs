//! Most hosts of a fleet run the same few revisions, so each is looked up once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;

use crate::fleet::Node;
use crate::notice::{Notice, Tell};
use crate::source::{History, Revision, TrunkStatus};

pub struct TrunkCache {
    repositories: Vec<Repository>,
    tell: Tell,
}

struct Repository {
    /// The first node that was found to come from it.
    node: Node,
    history: Option<History>,
    by_commit: HashMap<String, TrunkStatus>,
    by_dirty_tree: HashMap<String, Option<Revision>>,
}

impl TrunkCache {
    pub fn new(tell: Tell) -> Self {
        Self { repositories: Vec::new(), tell }
    }

    pub async fn of(&mut self, node: &Node, revision: &Revision) -> TrunkStatus {
        let tell = self.tell;
        let repository = self.repository_of(node).await;
        let Some(history) = &repository.history else { return TrunkStatus::default() };
        if let Some(known) = repository.by_commit.get(&revision.commit) {
            return known.clone();
        }
        let trunk_status = or_warn(TrunkStatus::of(history, revision).await, tell);
        repository.by_commit.insert(revision.commit.clone(), trunk_status.clone());
        trunk_status
    }

    /// Replaces a dirty `revision` by the trunk's commit with the same files, if there is one.
    pub async fn find_committed(&mut self, node: &Node, revision: &mut Revision) {
        let (Some(tree), tell) = (revision.dirty_tree.clone(), self.tell) else { return };
        let Repository { history, by_dirty_tree, .. } = self.repository_of(node).await;
        let Some(history) = history else { return };
        let committed = match by_dirty_tree.entry(tree) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(or_warn(history.committed_form(revision).await, tell)),
        };
        committed.iter().for_each(|committed| revision.clone_from(committed));
    }

    async fn repository_of(&mut self, node: &Node) -> &mut Repository {
        let is_same = |known: &Repository| {
            known.node.flake == node.flake && known.node.policy.trunk == node.policy.trunk
        };
        let index = self.repositories.iter().position(is_same).unwrap_or(self.repositories.len());
        if index == self.repositories.len() {
            let history = or_warn(History::of(node).await, self.tell);
            self.repositories.push(Repository {
                node: node.clone(),
                history,
                by_commit: HashMap::new(),
                by_dirty_tree: HashMap::new(),
            });
        }
        &mut self.repositories[index]
    }
}

fn or_warn<T: Default>(result: Result<T>, tell: Tell) -> T {
    result.inspect_err(|why| tell(Notice::HistoryUnread { why })).unwrap_or_default()
}

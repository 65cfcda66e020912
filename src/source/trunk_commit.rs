//! The newest commit of the trunk that a deploy holds. The host's note keeps it, so that a clone
//! which has never seen the host's commit can still tell, with no network, that it is behind.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::revision::is_commit_id;
use super::{CommitLoss, History, Revision};
use crate::fleet::Node;

/// How many of its ancestors are kept. Older ones are told by their dates.
const ANCESTORS: usize = 10;
const SHORT_ID: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrunkCommit {
    pub commit: String,
    tree: String,
    /// The committer's date, in seconds since 1970.
    date: u64,
    /// The trunk's name, unless jj's trunk is no branch.
    pub branch: Option<String>,
    /// The repository's first commit, unless the clone was shallow.
    root: Option<String>,
    /// Short ids.
    #[serde(default)]
    ancestors: Vec<String>,
}

/// What a commit says of itself. A shallow clone hides the parents from all but `git cat-file`.
struct Header {
    tree: String,
    parents: Vec<String>,
    date: u64,
}

impl TrunkCommit {
    /// From a host's note. The ids become arguments of git, so they must be nothing else.
    pub fn read(stored: &serde_json::Value) -> Option<Self> {
        let read = Self::deserialize(stored).ok()?;
        let mut ids =
            [&read.commit, &read.tree].into_iter().chain(&read.root).chain(&read.ancestors);
        let are_ids = ids.all(|id| is_commit_id(id, SHORT_ID));
        are_ids.then(|| read.clone())
    }

    /// Whether `commit` is known to be older. That takes no repository.
    pub fn descends_from(&self, commit: &str) -> bool {
        self.ancestors.iter().any(|ancestor| commit.starts_with(ancestor))
    }

    fn revision(&self) -> Option<Revision> {
        Some(Revision { tree: Some(self.tree.clone()), ..Revision::parse(&self.commit)? })
    }
}

impl Revision {
    /// This revision with a newer commit of the trunk, if more of it has been merged since it was noted.
    pub async fn with_later_trunk(&self, node: &Node) -> Option<Self> {
        let noted = self.trunk.as_ref();
        if noted.is_some_and(|noted| noted.commit == self.commit && !self.dirty) {
            return None;
        }
        let now = History::of(node).await.ok()??.trunk_commit_in(self).await.ok()??;
        let is_later =
            |noted: &TrunkCommit| now.descends_from(&noted.commit) || now.date > noted.date;
        noted.is_none_or(is_later).then(|| Self { trunk: Some(now), ..self.clone() })
    }
}

impl History {
    /// Returns `None` if `revision` has no commit that is known to be on the shared trunk.
    pub(super) async fn trunk_commit_in(&self, revision: &Revision) -> Result<Option<TrunkCommit>> {
        let git = &self.git;
        let (trunk, is_shallow) = tokio::try_join!(self.trunk(), git.is_shallow())?;
        // A CI job makes its local branch out of whatever it is to build.
        if trunk.is_guess || trunk.shared.is_empty() || (is_shallow && !trunk.has_remote) {
            return Ok(None);
        }
        let Some(commit) = self.newest_shared(revision).await? else { return Ok(None) };
        let count = format!("--max-count={ANCESTORS}");
        let earlier = ["rev-list", "--first-parent", "--skip=1", &count, &commit, "--"];
        let roots = ["rev-list", "--first-parent", "--max-parents=0", &commit, "--"];
        let (Header { tree, parents, date }, earlier, root) =
            tokio::try_join!(self.header(&commit), git.run(&earlier), git.find(&roots))?;
        // The first of `earlier` is a parent.
        let ancestors = parents.iter().map(String::as_str).chain(earlier.lines().skip(1));
        let ancestors = ancestors.take(ANCESTORS).map(|id| format!("{id:.SHORT_ID$}")).collect();
        let (branch, root) = (trunk.branch.clone(), root.filter(|_| !is_shallow));
        Ok(Some(TrunkCommit { commit, tree, date, branch, root, ancestors }))
    }

    async fn newest_shared(&self, revision: &Revision) -> Result<Option<String>> {
        let tips = Vec::from_iter(self.trunk().await?.shared.iter().map(|tip| &*tip.commit));
        if tips == [&revision.commit] {
            return Ok(Some(revision.commit.clone()));
        }
        let common = [&["merge-base", "--octopus", &revision.commit], &tips[..]].concat();
        let Some(base) = self.git.find(&common).await? else { return Ok(None) };
        // A branch that has been squash-merged has the files of a later commit.
        let files = revision.dirty_tree.as_ref().or(revision.tree.as_ref());
        let (Some(files), [tip]) = (files, &tips[..]) else { return Ok(Some(base)) };
        let squash = self.latest_with(files, &[&format!("{base}..{tip}")]).await?;
        Ok(squash.or(Some(base)))
    }

    /// What `source` loses of `held`, the trunk commit of a host whose own revision has shown no
    /// merged work to be lost. Returns `None` unless the loss is certain.
    pub(super) async fn loss_of_trunk(
        &self,
        source: &Revision,
        held: &TrunkCommit,
    ) -> Result<Option<CommitLoss>> {
        let Some(revision) = held.revision() else { return Ok(None) };
        let is_certain = match self.loss_of_commits(source, &revision).await? {
            CommitLoss::Nothing => false,
            merged @ CommitLoss::Merged { .. } => return Ok(Some(merged)),
            CommitLoss::Unmerged(_) | CommitLoss::NoTrunk { .. } => true,
            CommitLoss::Unknown(_) | CommitLoss::Unfetched(_) => {
                let has_files = source.dirty_tree.as_ref() == Some(&held.tree);
                !has_files && self.certainly_lacks(&source.commit, held).await?
            }
        };
        let is_lost = is_certain && !self.knows_better(held).await?;
        Ok(is_lost.then(|| CommitLoss::Unfetched(held.clone())))
    }

    /// Whether `held` is neither in the history of `commit`, nor beyond where a shallow one ends.
    async fn certainly_lacks(&self, commit: &str, held: &TrunkCommit) -> Result<bool> {
        let git = &self.git;
        if held.descends_from(commit) {
            return Ok(true);
        }
        if git.commit(commit).await?.is_none() || self.contains(commit, held).await? {
            return Ok(false);
        }
        let (ends, mut has_other_root) = (["rev-list", "--max-parents=0", commit, "--"], false);
        for end in git.run(&ends).await?.lines() {
            let Header { parents, date, .. } = self.header(end).await?;
            let is_older = held.descends_from(end) || date < held.date;
            if parents.is_empty() {
                has_other_root = true;
            } else if !is_older || parents.contains(&held.commit) {
                return Ok(false);
            }
        }
        // A host that was deployed from another repository has none of this one's work.
        match held.root.as_ref().filter(|_| has_other_root) {
            Some(root) => Ok(git.commit(root).await?.is_some()),
            None => Ok(true),
        }
    }

    /// Whether this repository shows that the note is outdated, or is about another trunk.
    async fn knows_better(&self, held: &TrunkCommit) -> Result<bool> {
        let (git, trunk) = (&self.git, self.trunk().await?);
        if !trunk.tips.is_empty() && trunk.branch != held.branch {
            return Ok(true);
        }
        if git.commit(&held.commit).await?.is_some() && !git.is_shallow().await? {
            // With no remote there is nothing to fetch, so the commit was taken off the trunk.
            if !trunk.has_remote && !trunk.tips.is_empty() {
                return Ok(true);
            }
            for tip in &trunk.shared {
                // This reads the reflog, which jj's `trunk()` has none of.
                let fork = git.find(&["merge-base", "--fork-point", &tip.name, &held.commit]).await;
                let was_there = fork.is_ok_and(|fork| fork.as_ref() == Some(&held.commit));
                if was_there || self.contains(&tip.commit, held).await? {
                    return Ok(true);
                }
            }
        }
        for tip in &trunk.shared {
            let is_later = self.header(&tip.commit).await?.date > held.date;
            let is_rewritten = is_later
                && !held.descends_from(&tip.commit)
                && self.certainly_lacks(&tip.commit, held).await?;
            if is_rewritten {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn contains(&self, commit: &str, held: &TrunkCommit) -> Result<bool> {
        let git = &self.git;
        Ok(git.commit(&held.commit).await?.is_some()
            && git.is_ancestor(&held.commit, commit).await?)
    }

    async fn header(&self, commit: &str) -> Result<Header> {
        let text = self.git.run(&["cat-file", "commit", commit]).await?;
        let values = |key: &'static str| {
            let lines = text.lines().take_while(|line| !line.is_empty());
            lines.filter_map(move |line| line.strip_prefix(key))
        };
        // The line ends in the date and its time zone.
        let date = values("committer ").find_map(|line| line.rsplit(' ').nth(1)?.parse().ok());
        let Some((tree, date)) = values("tree ").next().zip(date) else {
            anyhow::bail!("commit {commit} has no tree or no date");
        };
        let parents = values("parent ").map(String::from).collect();
        Ok(Header { tree: tree.to_owned(), parents, date })
    }
}

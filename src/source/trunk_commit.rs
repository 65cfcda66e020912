//! The newest commit of the trunk that a deploy holds. The host's note keeps it, so that a clone
//! which has never seen the host's commit can still tell, with no network, that it is behind.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::git::Git;
use super::revision::is_commit_id;
use super::{CommitLoss, History, Revision};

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

    pub(super) fn is_later_than(&self, other: &Self) -> bool {
        self.descends_from(&other.commit) || self.date > other.date
    }

    /// Returns `None` if `revision` has no commit that is known to be on the shared trunk.
    pub(super) async fn newest_in(history: &History, revision: &Revision) -> Result<Option<Self>> {
        let git = &history.git;
        let (trunk, is_shallow) = tokio::try_join!(history.trunk(), git.is_shallow())?;
        // A CI job makes its local branch out of whatever it is to build.
        if trunk.is_guess || trunk.shared.is_empty() || (is_shallow && !trunk.has_remote) {
            return Ok(None);
        }
        let Some(commit) = newest_shared(history, revision).await? else { return Ok(None) };
        let count = format!("--max-count={ANCESTORS}");
        let earlier = ["rev-list", "--first-parent", "--skip=1", &count, &commit, "--"];
        let roots = ["rev-list", "--first-parent", "--max-parents=0", &commit, "--"];
        let (Header { tree, parents, date }, earlier, root) =
            tokio::try_join!(Header::of(git, &commit), git.run(&earlier), git.find(&roots))?;
        // The first of `earlier` is a parent.
        let ancestors = parents.iter().map(String::as_str).chain(earlier.lines().skip(1));
        let ancestors = ancestors.take(ANCESTORS).map(|id| format!("{id:.SHORT_ID$}")).collect();
        let (branch, root) = (trunk.branch.clone(), root.filter(|_| !is_shallow));
        Ok(Some(Self { commit, tree, date, branch, root, ancestors }))
    }

    /// What `source` loses of this commit, which a host holds whose own revision has shown no
    /// merged work to be lost. Returns `None` unless the loss is certain.
    pub(super) async fn loss_to(
        &self,
        history: &History,
        source: &Revision,
    ) -> Result<Option<CommitLoss>> {
        let Some(revision) = self.revision() else { return Ok(None) };
        let is_certain = match history.loss_of_commits(source, &revision).await? {
            CommitLoss::Nothing => false,
            merged @ CommitLoss::Merged { .. } => return Ok(Some(merged)),
            CommitLoss::Unmerged(_) | CommitLoss::NoTrunk { .. } => true,
            CommitLoss::Unknown(_) | CommitLoss::Unfetched(_) => {
                let has_files = source.dirty_tree.as_ref() == Some(&self.tree);
                !has_files && self.is_certainly_not_in(&history.git, &source.commit).await?
            }
        };
        let is_lost = is_certain && !self.is_outdated(history).await?;
        Ok(is_lost.then(|| CommitLoss::Unfetched(self.clone())))
    }

    /// Whether it is neither in the history of `commit`, nor beyond where a shallow one ends.
    async fn is_certainly_not_in(&self, git: &Git, commit: &str) -> Result<bool> {
        if self.descends_from(commit) {
            return Ok(true);
        }
        if git.commit(commit).await?.is_none() || self.is_in(git, commit).await? {
            return Ok(false);
        }
        let (ends, mut has_other_root) = (["rev-list", "--max-parents=0", commit, "--"], false);
        for end in git.run(&ends).await?.lines() {
            let Header { parents, date, .. } = Header::of(git, end).await?;
            let is_older = self.descends_from(end) || date < self.date;
            if parents.is_empty() {
                has_other_root = true;
            } else if !is_older || parents.contains(&self.commit) {
                return Ok(false);
            }
        }
        // A host that was deployed from another repository has none of this one's work.
        match self.root.as_ref().filter(|_| has_other_root) {
            Some(root) => Ok(git.commit(root).await?.is_some()),
            None => Ok(true),
        }
    }

    /// Whether `history` shows that the note is outdated, or is about another trunk.
    async fn is_outdated(&self, history: &History) -> Result<bool> {
        let (git, trunk) = (&history.git, history.trunk().await?);
        if !trunk.tips.is_empty() && trunk.branch != self.branch {
            return Ok(true);
        }
        if git.commit(&self.commit).await?.is_some() && !git.is_shallow().await? {
            // With no remote there is nothing to fetch, so the commit was taken off the trunk.
            if !trunk.has_remote && !trunk.tips.is_empty() {
                return Ok(true);
            }
            for tip in &trunk.shared {
                // This reads the reflog, which jj's `trunk()` has none of.
                let fork = git.find(&["merge-base", "--fork-point", &tip.name, &self.commit]).await;
                let was_there = fork.is_ok_and(|fork| fork.as_ref() == Some(&self.commit));
                if was_there || self.is_in(git, &tip.commit).await? {
                    return Ok(true);
                }
            }
        }
        for tip in &trunk.shared {
            let is_later = Header::of(git, &tip.commit).await?.date > self.date;
            let is_rewritten = is_later
                && !self.descends_from(&tip.commit)
                && self.is_certainly_not_in(git, &tip.commit).await?;
            if is_rewritten {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn is_in(&self, git: &Git, commit: &str) -> Result<bool> {
        Ok(git.commit(&self.commit).await?.is_some()
            && git.is_ancestor(&self.commit, commit).await?)
    }

    fn revision(&self) -> Option<Revision> {
        Some(Revision { tree: Some(self.tree.clone()), ..Revision::parse(&self.commit)? })
    }
}

impl Header {
    async fn of(git: &Git, commit: &str) -> Result<Self> {
        let text = git.run(&["cat-file", "commit", commit]).await?;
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
        Ok(Self { tree: tree.to_owned(), parents, date })
    }
}

async fn newest_shared(history: &History, revision: &Revision) -> Result<Option<String>> {
    let tips = Vec::from_iter(history.trunk().await?.shared.iter().map(|tip| &*tip.commit));
    if tips == [&revision.commit] {
        return Ok(Some(revision.commit.clone()));
    }
    let common = [&["merge-base", "--octopus", &revision.commit], &tips[..]].concat();
    let Some(base) = history.git.find(&common).await? else { return Ok(None) };
    // A branch that has been squash-merged has the files of a later commit.
    let files = revision.dirty_tree.as_ref().or(revision.tree.as_ref());
    let (Some(files), [tip]) = (files, &tips[..]) else { return Ok(Some(base)) };
    let squash = history.latest_with(files, &[&format!("{base}..{tip}")]).await?;
    Ok(squash.or(Some(base)))
}

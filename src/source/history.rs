//! What a host would lose by going from its revision to another.

use std::rc::Rc;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::comparison::{Commit, Comparison};
use super::delta::Delta;
use super::git::Git;
use super::trunk::Trunk;
use super::{Revision, TrunkCommit, Workspace};
use crate::fleet::{Flake, Node};

/// The repository that revisions are looked up in.
pub struct History {
    workspace: Workspace,
    pub(super) git: Git,
    trunk_setting: Option<String>,
    trunk: OnceCell<Trunk>,
}

/// The same for all nodes that have the same [`History`].
#[derive(PartialEq)]
pub struct HistoryKey(Option<Rc<Flake>>, Option<String>);

/// What a host would lose. Commits are newest first, and no list of them is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommitLoss {
    Nothing,
    /// These commits have their content on the trunk. `branch` is the one to rebase onto.
    Merged {
        branch: String,
        commits: Vec<Commit>,
    },
    /// The host holds this commit of the trunk, which the trunk here has yet to get.
    Unfetched(TrunkCommit),
    Unmerged(Vec<Commit>),
    /// With no trunk, nobody can say whether these are merged.
    NoTrunk {
        commits: Vec<Commit>,
        source_is_ancestor: bool,
    },
    Unknown(Gap),
}

/// What a source lacks of a host's work, whether or not that is merged.
pub(super) enum Lacked {
    Nothing,
    /// `source` and `host` are the full ids of the commits that were compared.
    Commits {
        commits: Vec<Commit>,
        source: String,
        host: String,
        source_is_ancestor: bool,
    },
    Unknown(Gap),
}

/// What the repository lacks for a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    HostCommit,
    SingleBranch,
    /// This happens with a remote flake.
    SourceCommit,
    /// The history of a shallow clone ends too early.
    Shallow,
}

impl HistoryKey {
    pub fn of(node: &Node) -> Self {
        Self(node.flake.clone(), node.policy.trunk.clone())
    }
}

impl History {
    /// The repository that `node` comes from; for a remote flake, the one around the current
    /// folder. Returns `None` if there is none.
    pub async fn of(node: &Node) -> Result<Option<Self>> {
        Self::open(Workspace::of(node.flake.as_deref()), node.policy.trunk.clone()).await
    }

    pub(super) async fn open(
        workspace: Workspace,
        trunk_setting: Option<String>,
    ) -> Result<Option<Self>> {
        let git = Git::of(&workspace).await?;
        Ok(git.map(|git| Self { workspace, git, trunk_setting, trunk: OnceCell::new() }))
    }

    /// If `source` is dirty and not pinned, its uncommitted changes are read from the workspace.
    pub async fn loss(&self, source: &Revision, host: &Revision) -> Result<CommitLoss> {
        let loss = self.loss_of_commits(source, host).await?;
        let is_settled = matches!(loss, CommitLoss::Nothing | CommitLoss::Merged { .. });
        let Some(held) = host.trunk.as_ref().filter(|_| !is_settled) else { return Ok(loss) };
        Ok(held.loss_to(self, source).await?.unwrap_or(loss))
    }

    /// As far as this repository can tell by itself.
    pub(super) async fn loss_of_commits(
        &self,
        source: &Revision,
        host: &Revision,
    ) -> Result<CommitLoss> {
        match self.lacked(source, host).await? {
            Lacked::Nothing => Ok(CommitLoss::Nothing),
            Lacked::Unknown(gap) => Ok(CommitLoss::Unknown(gap)),
            Lacked::Commits { commits, source, host, source_is_ancestor } => {
                self.classify(commits, &source, &host, source_is_ancestor).await
            }
        }
    }

    pub(super) async fn lacked(&self, source: &Revision, host: &Revision) -> Result<Lacked> {
        let git = &self.git;
        // The usual deploy needs this one call. If it fails, the calls below say why.
        if git.is_ancestor(&host.commit, &source.commit).await.unwrap_or(false) {
            return Ok(Lacked::Nothing);
        }
        let Some(ours) = git.commit(&source.commit).await? else {
            return self.unknown(Gap::SourceCommit).await;
        };
        let Some(theirs) = self.find_commit(host, Some(&ours)).await? else {
            return self.unknown(Gap::HostCommit).await;
        };
        let base = git.find(&["merge-base", &ours, &theirs]).await?;
        if base.as_ref() == Some(&theirs) || self.have_same_files(&ours, &theirs).await? {
            return Ok(Lacked::Nothing);
        }
        let source_is_ancestor = base.as_ref() == Some(&ours);
        if !source_is_ancestor && self.is_cut_off(&ours, &theirs).await? {
            return Ok(Lacked::Unknown(Gap::Shallow));
        }
        // With no commit in common, the host was deployed from another repository.
        let Some(base) = base else { return Ok(Lacked::Nothing) };

        let comparison = Comparison::read(git, &base, &ours, &theirs).await?;
        let uncommitted = match &source.edits {
            Some(edits) => comparison.pinned(edits),
            None if source.dirty => comparison.uncommitted(git, &self.workspace, &ours).await?,
            None => Delta::default(),
        };
        let commits = comparison.lost(&uncommitted);
        if commits.is_empty() {
            return Ok(Lacked::Nothing);
        }
        Ok(Lacked::Commits { commits, source: ours, host: theirs, source_is_ancestor })
    }

    /// The host's commit. If that was never fetched, one of `source` or the trunk with the same
    /// files will do: a branch is often deleted once it is squash-merged.
    pub(super) async fn find_commit(
        &self,
        host: &Revision,
        source: Option<&str>,
    ) -> Result<Option<String>> {
        let commit = self.git.commit(&host.commit).await?;
        let (None, Some(tree)) = (&commit, &host.tree) else { return Ok(commit) };
        self.commit_with(tree, source).await
    }

    /// The trunk's commit with just the files of the dirty `revision`, if they have been committed.
    pub async fn committed_form(&self, revision: &Revision) -> Result<Option<Revision>> {
        let Some(tree) = &revision.dirty_tree else { return Ok(None) };
        let Some(commit) = self.commit_with(tree, None).await? else { return Ok(None) };
        let (tree, subject) = self.git.tree_and_subject(&commit).await?;
        let (tree, subject) = (Some(tree), Some(subject).filter(|subject| !subject.is_empty()));
        Ok(Some(Revision {
            commit,
            dirty: false,
            subject,
            tree,
            dirty_tree: None,
            edits: None,
            ..revision.clone()
        }))
    }

    /// The latest commit of `source` or the trunk that has the files of `tree`.
    async fn commit_with(&self, tree: &str, source: Option<&str>) -> Result<Option<String>> {
        let tips = self.trunk().await?.tips.iter().map(|tip| tip.commit.as_str());
        let heads: Vec<_> = source.into_iter().chain(tips).collect();
        if heads.is_empty() {
            return Ok(None);
        }
        self.latest_with(tree, &heads).await
    }

    /// The latest commit in `ranges` that has the files of `tree`.
    pub(super) async fn latest_with(&self, tree: &str, ranges: &[&str]) -> Result<Option<String>> {
        let log = [&["log", "--no-show-signature", "--format=%T %H"], ranges, &["--"]].concat();
        let commits = self.git.run(&log).await?;
        let mut commits = commits.lines().filter_map(|line| line.split_once(' '));
        Ok(commits.find(|(files, _)| *files == tree).map(|(_, commit)| commit.to_owned()))
    }

    /// Finds out whether any of the host's `lost` commits are merged.
    async fn classify(
        &self,
        lost: Vec<Commit>,
        source: &str,
        host: &str,
        source_is_ancestor: bool,
    ) -> Result<CommitLoss> {
        let trunk = self.trunk().await?;
        let mut most_merged = ("", Vec::new());
        let mut is_cut_off = false;
        for tip in &trunk.tips {
            let Some(against_host) = self.compare(&tip.commit, host).await? else {
                is_cut_off |= self.git.is_shallow().await?;
                continue;
            };
            let unmerged = against_host.lacked_ids();
            let merged: Vec<_> =
                lost.iter().filter(|commit| !unmerged.contains(&&*commit.id)).cloned().collect();
            if merged.len() > most_merged.1.len() && !self.has_all(source, &tip.commit).await? {
                most_merged = (&tip.name, merged);
            }
        }
        Ok(match most_merged {
            (branch, commits) if !commits.is_empty() => {
                CommitLoss::Merged { branch: branch.to_owned(), commits }
            }
            _ if is_cut_off && !source_is_ancestor => CommitLoss::Unknown(Gap::Shallow),
            _ if is_cut_off || trunk.tips.is_empty() || trunk.is_guess => {
                CommitLoss::NoTrunk { commits: lost, source_is_ancestor }
            }
            _ => CommitLoss::Unmerged(lost),
        })
    }

    pub(super) async fn trunk(&self) -> Result<&Trunk> {
        let find = || Trunk::find(&self.git, &self.workspace, self.trunk_setting.as_deref());
        self.trunk.get_or_try_init(find).await
    }

    /// A source that has all of the trunk loses no merged work: the trunk has since reverted it.
    async fn has_all(&self, source: &str, trunk: &str) -> Result<bool> {
        let comparison = self.compare(source, trunk).await?;
        Ok(comparison.is_some_and(|comparison| comparison.lost(&Delta::default()).is_empty()))
    }

    /// Returns `None` if the commits are unrelated, or the history between them is cut off.
    pub(super) async fn compare(&self, ours: &str, theirs: &str) -> Result<Option<Comparison>> {
        let Some(base) = self.git.find(&["merge-base", ours, theirs]).await? else {
            return Ok(None);
        };
        if base != theirs && self.is_cut_off(ours, theirs).await? {
            return Ok(None);
        }
        Comparison::read(&self.git, &base, ours, theirs).await.map(Some)
    }

    /// Whether a shallow clone ends between the commits. Where it ends, a commit has no parents.
    async fn is_cut_off(&self, one: &str, other: &str) -> Result<bool> {
        let ends = ["rev-list", "--max-parents=0", &format!("{one}...{other}"), "--"];
        Ok(self.git.is_shallow().await? && !self.git.run(&ends).await?.is_empty())
    }

    async fn have_same_files(&self, one: &str, other: &str) -> Result<bool> {
        Ok(self.git.tree_and_subject(one).await?.0 == self.git.tree_and_subject(other).await?.0)
    }

    /// A plain fetch does not bring the older commits of a shallow clone, nor the other branches of
    /// one that was cloned with `--single-branch`.
    async fn unknown(&self, gap: Gap) -> Result<Lacked> {
        if self.git.is_shallow().await? {
            return Ok(Lacked::Unknown(Gap::Shallow));
        }
        let fetched = self.git.find(&["config", "--get-all", "remote.origin.fetch"]).await?;
        let is_single = fetched.is_some_and(|branches| !branches.contains('*'));
        Ok(Lacked::Unknown(if is_single { Gap::SingleBranch } else { gap }))
    }
}

//! Which commits of one branch another branch lacks, going by content and not by id.

use std::collections::HashSet;

use anyhow::Result;

use super::delta::Delta;
use super::git::Git;
use super::scratch::merged_tree;
use super::{Workspace, jj};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
}

/// What two branches have done since they forked. Each side is in order, oldest first.
pub(super) struct Comparison {
    ours: Vec<CommitDelta>,
    theirs: Vec<CommitDelta>,
    /// The sum of their side. Unlike the steps, it has the edits made in merge commits.
    their_total: Delta,
    precision: Precision,
    /// Our side seems to have their edits, but has them in other places that look the same.
    is_lookalike: bool,
}

struct CommitDelta {
    commit: Commit,
    tree: String,
    is_merge: bool,
    /// Author, author date and subject, which a rebase keeps.
    authorship: String,
    change: Delta,
}

/// How much of the history there is to compare. A partial clone lacks old blobs, or old trees too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Precision {
    Lines,
    Files,
    Commits,
}

/// The options that pin the format of a diff, whatever the user has configured.
pub(super) const PATCH: &[&str] = &[
    "--unified=1",
    "--full-index",
    "--no-renames",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
    "--ignore-submodules=dirty",
];
const RAW: &[&str] =
    &["--raw", "-r", "--no-abbrev", "--no-renames", "--no-color", "--ignore-submodules=dirty"];
const MOST_MERGES: usize = 20;
pub(super) const KEEP_BLANK_LINES: &[&str] = &["-c", "diff.suppressBlankEmpty=false"];

impl Precision {
    fn diff_options(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Lines => Some(PATCH),
            Self::Files => Some(RAW),
            Self::Commits => None,
        }
    }
}

/// The changes that were on disk on top of a commit, at each precision.
#[derive(Debug, PartialEq, Eq)]
pub struct Edits {
    lines: String,
    files: String,
}

impl Edits {
    pub(super) async fn read(workspace: &Workspace, commit: &str) -> Option<Self> {
        let git = Git::of(workspace).await.ok()??;
        let diff = |options| diff_on_disk(&git, workspace, commit, options);
        let (lines, files) = tokio::try_join!(diff(PATCH), diff(RAW)).ok()?;
        Some(Self { lines, files })
    }
}

async fn diff_on_disk(
    git: &Git,
    workspace: &Workspace,
    commit: &str,
    options: &[&str],
) -> Result<String> {
    match git {
        Git::Directory(_) => jj::diff_files(workspace, git, commit, options).await,
        Git::Checkout(_) => {
            git.run(&[KEEP_BLANK_LINES, &["diff-index"], options, &[commit, "--"]].concat()).await
        }
    }
}

impl Comparison {
    /// `base` is the merge base of `ours` and `theirs`.
    pub async fn read(git: &Git, base: &str, ours: &str, theirs: &str) -> Result<Self> {
        if base == theirs {
            // We lack nothing, so there is no need to read our side, which may be long.
            let (ours, theirs, their_total) = Default::default();
            let precision = Precision::Commits;
            return Ok(Self { ours, theirs, their_total, precision, is_lookalike: false });
        }
        let read = async |precision: Precision| -> Result<Self> {
            let total = match precision.diff_options() {
                Some(options) => {
                    let args = [KEEP_BLANK_LINES, &["diff-tree"], options, &[base, theirs, "--"]];
                    git.run(&args.concat()).await?
                }
                None => String::new(),
            };
            Ok(Self {
                ours: steps(git, &format!("{theirs}..{ours}"), precision).await?,
                theirs: steps(git, &format!("{ours}..{theirs}"), precision).await?,
                their_total: Delta::parse(&total),
                precision,
                is_lookalike: false,
            })
        };
        match read(Precision::Lines).await {
            Err(_) if git.is_partial().await? => match read(Precision::Files).await {
                Err(_) => read(Precision::Commits).await,
                comparison => comparison,
            },
            Ok(comparison) => {
                Ok(Self { is_lookalike: comparison.only_seems_whole(git).await, ..comparison })
            }
            error => error,
        }
    }

    /// A [`Delta`] places an edit by its neighbouring lines alone. So where our side seems to have
    /// had all of theirs, a real merge has to confirm that: at some commit from there on, merging
    /// their side must bring nothing new. A conflict or an error leaves the match standing.
    async fn only_seems_whole(&self, git: &Git) -> bool {
        let mut sum = Delta::default();
        let first_whole = self.ours.iter().position(|step| {
            sum.add(&step.change);
            sum.includes(&self.their_total)
        });
        let Some((first, theirs)) = first_whole.zip(self.theirs.last()) else { return false };
        let merges = self.ours[first + 1..].iter().filter(|step| step.is_merge);
        let candidates = [&self.ours[first]].into_iter().chain(self.ours.last()).chain(merges);
        for (tried, step) in candidates.enumerate() {
            let merged = merged_tree(git, &step.commit.id, &theirs.commit.id).await;
            if tried == MOST_MERGES || merged.ok().flatten().is_none_or(|tree| tree == step.tree) {
                return false;
            }
        }
        true
    }

    /// The changes on disk on top of `commit`, for [`Self::lost`].
    pub async fn uncommitted(
        &self,
        git: &Git,
        workspace: &Workspace,
        commit: &str,
    ) -> Result<Delta> {
        let Some(options) = self.precision.diff_options() else { return Ok(Delta::default()) };
        Ok(Delta::parse(&diff_on_disk(git, workspace, commit, options).await?))
    }

    /// As [`Self::uncommitted`], for changes that were read earlier.
    pub fn pinned(&self, edits: &Edits) -> Delta {
        match self.precision {
            Precision::Lines => Delta::parse(&edits.lines),
            Precision::Files => Delta::parse(&edits.files),
            Precision::Commits => Delta::default(),
        }
    }

    /// Their commits that would be lost by going over to our side, newest first. Leaves out those
    /// that change nothing, alone or together with their reverts.
    pub fn lost(&self, uncommitted: &Delta) -> Vec<Commit> {
        let mut lacked = self.lacked(uncommitted);
        // With no commits of our own, whatever their merges changed by themselves is lost too.
        if self.ours.is_empty()
            && self.theirs.iter().all(|step| step.is_merge)
            && !self.their_total.is_empty()
        {
            return lacked.iter().rev().map(|step| step.commit.clone()).collect();
        }
        let (mut sum, mut undone) = (Delta::default(), 0);
        for (index, step) in lacked.iter().enumerate() {
            sum.add(&step.change);
            if sum.is_empty() {
                undone = index + 1;
            }
        }
        let kept = lacked.drain(undone..).filter(|step| !step.change.is_empty());
        kept.rev().map(|step| step.commit.clone()).collect()
    }

    /// The ids of their commits whose change our side does not have.
    pub fn lacked_ids(&self) -> Vec<&str> {
        self.lacked(&Delta::default()).iter().map(|step| step.commit.id.as_str()).collect()
    }

    /// Our side has a change if it had it at any point: editing it afterwards is no loss.
    fn lacked(&self, uncommitted: &Delta) -> Vec<&CommitDelta> {
        let their_tree = self.theirs.last().map(|step| &step.tree);
        if self.ours.iter().any(|step| Some(&step.tree) == their_tree) {
            return Vec::new();
        }
        if self.is_lookalike && !uncommitted.includes_any(&self.their_total) {
            return self.theirs.iter().collect();
        }
        let mut found = vec![false; self.theirs.len()];
        let mut sum = Delta::default();
        // Each of our commits costs a pass over all of theirs, so skip those that cannot match.
        let theirs = self.theirs.iter().map(|step| &step.change).chain([&self.their_total]);
        let their_items: HashSet<_> = theirs.flat_map(Delta::items).collect();
        let ours = self.ours.iter().map(|step| &step.change).chain([uncommitted]);
        for change in ours.filter(|change| change.items().any(|item| their_items.contains(item))) {
            sum.add(change);
            if sum.includes(&self.their_total) {
                return Vec::new();
            }
            self.mark_found(&mut found, change, &sum);
        }
        let is_rebased = |step: &CommitDelta| {
            self.precision != Precision::Lines
                && self.ours.iter().any(|ours| ours.authorship == step.authorship)
        };
        let steps = self.theirs.iter().zip(found);
        steps.filter(|(step, found)| !found && !is_rebased(step)).map(|(step, _)| step).collect()
    }

    /// Marks their commits that are in one of our commits, or in the `sum` of ours up to that one.
    /// Theirs are tried one by one and summed up, since either side may be the squash.
    fn mark_found(&self, found: &mut [bool], commit: &Delta, sum: &Delta) {
        let has = |change: &Delta| commit.includes(change) || sum.includes(change);
        // A squash can start at the fork, or after the commits that have already been found.
        let first_open = found.iter().position(|found| !found).unwrap_or(found.len());
        let (mut from_fork, mut from_open) = (Delta::default(), Delta::default());
        for (index, step) in self.theirs.iter().enumerate() {
            from_fork.add(&step.change);
            if first_open > 0 && index >= first_open {
                from_open.add(&step.change);
            }
            if has(&from_fork) || has(&from_open) {
                found[..=index].fill(true);
            } else if has(&step.change) {
                found[index] = true;
            }
        }
    }
}

async fn steps(git: &Git, range: &str, precision: Precision) -> Result<Vec<CommitDelta>> {
    // No line of a diff starts with a NUL.
    let format = "--format=%n%x00%H%x00%T%x00%P%x00%an%x00%at%x00%s";
    let log = ["log", "--reverse", "--topo-order", "--root", "--no-show-signature", format];
    let options = precision.diff_options().unwrap_or_default();
    let output = git.run(&[KEEP_BLANK_LINES, &log, options, &[range, "--"]].concat()).await?;
    let step = |text: &str| {
        let (head, diff) = text.split_once('\n').unwrap_or((text, ""));
        let [id, tree, parents, author, time, subject] = head.split('\0').collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("git log printed something unexpected: {head:.80}");
        };
        let (is_merge, authorship) = (parents.contains(' '), format!("{author} {time} {subject}"));
        let change = match precision {
            Precision::Commits if !is_merge => Delta::opaque(&authorship),
            _ => Delta::parse(diff),
        };
        let commit = Commit { id: id.into(), author: author.into(), subject: subject.into() };
        Ok(CommitDelta { commit, tree: tree.into(), is_merge, authorship, change })
    };
    output.split("\n\0").skip(1).map(step).collect()
}

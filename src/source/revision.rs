//! Which commit a deploy comes from.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::Value;
use tokio::process::Command;

use super::comparison::{Edits, PATCH};
use super::git::Git;
use super::scratch::tree_on_disk;
use super::{History, TrunkCommit, Workspace, jj};
use crate::child::output_of;
use crate::fleet::{Flake, Node};
use crate::model::Facts;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub commit: String,
    /// There were uncommitted changes on top of the commit.
    pub dirty: bool,
    /// The first line of the commit's message, if the commit could be looked up.
    pub subject: Option<String>,
    /// The id of the commit's files. They can still be found after a squash has replaced it.
    pub tree: Option<String>,
    /// If it is dirty, the id of the files as they were. They may have been committed since.
    pub dirty_tree: Option<String>,
    /// If it is dirty and pinned, its uncommitted changes. Otherwise those are on disk.
    pub edits: Option<Arc<Edits>>,
    /// The newest commit of the trunk that it holds, if that was looked for and is known.
    pub trunk: Option<TrunkCommit>,
}

/// Where Nix gets a flake's files, which decides how to get newer ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// A checkout, a branch of one, or a remote branch that Nix was told to fetch again.
    Current,
    /// A remote branch, of which Nix may use an older copy.
    Cached,
    /// The flake reference names a commit.
    Pinned,
}

/// The revision of each flake, read once.
#[derive(Default)]
pub struct Revisions(Vec<Reading>);

struct Reading {
    flake: Option<Rc<Flake>>,
    trunk_setting: Option<String>,
    result: Result<Option<Revision>, String>,
}

impl Revisions {
    /// Reads now all that an edit or a commit would change, for a later [`Revisions::read`].
    pub async fn pin(flakes: impl Iterator<Item = &Rc<Flake>>) -> Self {
        let read = async |flake: &Rc<Flake>| {
            let mut result = Revision::of(Some(flake)).await.map_err(|why| format!("{why:#}"));
            if let Ok(Some(revision)) = &mut result
                && revision.dirty
            {
                let edits = Edits::read(&Workspace::of(Some(flake)), &revision.commit).await;
                revision.edits = edits.map(Arc::new);
            }
            Reading { flake: Some(flake.clone()), trunk_setting: None, result }
        };
        Self(join_all(flakes.map(read)).await)
    }

    pub async fn read(nodes: &[&Node], pinned: Option<&Self>) -> Self {
        let mut readings: Vec<Reading> = Vec::new();
        for node @ Node { flake, policy, .. } in nodes {
            if readings.iter().any(|reading| reading.is_for(node)) {
                continue;
            }
            let mut known = readings.iter().chain(pinned.into_iter().flat_map(|it| &it.0));
            let mut result = match known.find(|reading| reading.flake == *flake) {
                Some(reading) => reading.result.clone(),
                None => Revision::of(flake.as_deref()).await.map_err(|why| format!("{why:#}")),
            };
            if let Ok(Some(revision)) = &mut result {
                revision.trunk = trunk_commit_in(revision, node).await;
            }
            let (flake, trunk_setting) = (flake.clone(), policy.trunk.clone());
            readings.push(Reading { flake, trunk_setting, result });
        }
        Self(readings)
    }

    /// Returns `None` if the source has no commit, and an error if git, jj or Nix failed.
    pub fn of(&self, node: &Node) -> Result<Option<&Revision>, &str> {
        let of_flake = || self.0.iter().find(|reading| reading.flake == node.flake);
        match self.0.iter().find(|reading| reading.is_for(node)).or_else(of_flake) {
            Some(Reading { result, .. }) => result.as_ref().map(Option::as_ref).map_err(|e| &**e),
            None => Ok(None),
        }
    }
}

impl Reading {
    fn is_for(&self, node: &Node) -> bool {
        self.flake == node.flake && self.trunk_setting == node.policy.trunk
    }
}

/// Without it a later deploy gets a warning in place of a refusal, so an error stops nothing.
async fn trunk_commit_in(revision: &Revision, node: &Node) -> Option<TrunkCommit> {
    let history = History::of(node).await.ok()??;
    TrunkCommit::newest_in(&history, revision).await.ok()?
}

impl Revision {
    /// From a commit id, which may be short and may end in `-dirty`.
    pub fn parse(text: &str) -> Option<Self> {
        let (commit, dirty) = (text.trim().trim_end_matches("-dirty"), text.contains("-dirty"));
        let revision = Self {
            commit: commit.to_owned(),
            dirty,
            subject: None,
            tree: None,
            dirty_tree: None,
            edits: None,
            trunk: None,
        };
        is_commit_id(commit, 6).then_some(revision)
    }

    /// What the running system says of itself. NixOS and nix-darwin use the same key.
    pub fn reported_in(facts: &Facts) -> Option<Self> {
        Self::from_version(&facts.nixos_version)
    }

    /// From what `nixos-version --json` prints.
    pub fn from_version(json: &str) -> Option<Self> {
        let version: Value = serde_json::from_str(json).ok()?;
        Self::parse(version["configurationRevision"].as_str()?)
    }

    /// This revision with a newer commit of the trunk, if more of it has been merged since it was noted.
    pub async fn with_later_trunk(&self, node: &Node) -> Option<Self> {
        let noted = self.trunk.as_ref();
        if noted.is_some_and(|noted| noted.commit == self.commit && !self.dirty) {
            return None;
        }
        let now = trunk_commit_in(self, node).await?;
        noted
            .is_none_or(|noted| now.is_later_than(noted))
            .then(|| Self { trunk: Some(now), ..self.clone() })
    }

    /// The revision of `flake`, or with no flake, of the current workspace.
    pub(super) async fn of(flake: Option<&Flake>) -> Result<Option<Self>> {
        let workspace = Workspace::of(flake);
        if let Some(folder) = flake.filter(|flake| flake.is_working_copy()).and_then(Flake::folder)
        {
            workspace.check_store_copy(&folder).await?;
        }
        let git = Git::of(&workspace).await;
        let revision = match (flake, &git) {
            (Some(flake), _) if !flake.is_working_copy() => Self::from_nix(flake).await?,
            (_, Err(_)) => return git.map(|_| None),
            // Nix reads a checkout through git, even if jj manages it too.
            _ if workspace.has_git() => Self::from_git(&workspace).await?,
            (_, Ok(Some(store))) if workspace.has_jj() => Self::from_jj(&workspace, store).await?,
            // A bare repository.
            (Some(flake), _) if flake.reference.starts_with("git+") => {
                Self::from_nix(flake).await?
            }
            _ => None,
        };
        let Some(mut revision) = revision else { return Ok(None) };
        // The commit of a remote flake need not be in the repository around the current folder.
        if let Ok(Some(git)) = git
            && let Ok((tree, subject)) = git.tree_and_subject(&revision.commit).await
        {
            if revision.dirty && flake.is_none_or(Flake::is_working_copy) {
                let on_disk = tree_on_disk(&git, &workspace, &revision.commit).await;
                // An edit inside a submodule changes no tree.
                revision.dirty_tree = on_disk.ok().filter(|on_disk| *on_disk != tree);
            }
            revision.tree = Some(tree);
            revision.subject = Some(subject).filter(|subject| !subject.is_empty());
        }
        Ok(Some(revision))
    }

    async fn from_git(workspace: &Workspace) -> Result<Option<Self>> {
        let args =
            ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
        let status = workspace.git(&args).await?;
        let head = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
        let Some(head) = head.and_then(Self::parse) else { return Ok(None) };
        let dirty = status.lines().any(|line| !line.starts_with('#'));
        // While jj edits a commit, git's HEAD is its parent, which would look like a step backward.
        if dirty
            && workspace.has_jj()
            && let Some(edited) = jj::described_child(workspace, &head.commit).await
        {
            let dirty = workspace.git(&["diff", "--quiet", &edited.commit, "--"]).await.is_err();
            return Ok(Some(Self { dirty, ..edited }));
        }
        Ok(Some(Self { dirty, ..head }))
    }

    async fn from_jj(workspace: &Workspace, store: &Git) -> Result<Option<Self>> {
        let Some(base) = jj::base_commit(workspace).await? else { return Ok(None) };
        let dirty = !jj::diff_files(workspace, store, &base.commit, PATCH).await?.is_empty();
        Ok(Some(Self { dirty, ..base }))
    }

    async fn from_nix(flake: &Flake) -> Result<Option<Self>> {
        let mut nix = Command::new("nix");
        nix.args(["flake", "metadata", "--json", "--no-write-lock-file", &flake.reference]);
        // Arguments such as `--refresh` and `--offline` decide which commit deploy-rs gets.
        let metadata: Value = serde_json::from_str(&output_of(nix.args(&flake.nix_args)).await?)?;
        let revision = metadata["revision"].as_str().or(metadata["dirtyRevision"].as_str());
        Ok(revision.and_then(Self::parse))
    }
}

impl Freshness {
    pub fn of(flake: Option<&Flake>) -> Self {
        let Some(flake) = flake.filter(|flake| !flake.is_file) else { return Self::Current };
        let (path, query) = flake.reference.split_once('?').unwrap_or((&flake.reference, ""));
        let is_remote = match flake.folder() {
            // Nix fetches a bare repository as it does a remote one.
            Some(folder) => path.starts_with("git+") && !folder.join(".git").exists(),
            None => true,
        };
        let ends_in_commit = path.rsplit('/').next().is_some_and(|last| is_commit_id(last, 40));
        if query.split('&').any(|part| part.starts_with("rev=")) || (is_remote && ends_in_commit) {
            Self::Pinned
        } else if is_remote && !flake.nix_args.iter().any(|arg| arg == "--refresh") {
            Self::Cached
        } else {
            Self::Current
        }
    }
}

pub(super) fn is_commit_id(text: &str, shortest: usize) -> bool {
    (shortest..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit())
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.12}{}", self.commit, if self.dirty { "-dirty" } else { "" })
    }
}

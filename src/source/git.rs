//! Read-only calls to git.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tokio::process::Command;

use super::{Workspace, jj};
use crate::child::capture;

/// A git repository. jj keeps its commits in one too.
#[derive(Clone)]
pub(super) enum Git {
    Checkout(PathBuf),
    /// A bare repository, or jj's store.
    Directory(PathBuf),
}

/// A git command that runs in `folder`, takes no lock and never fetches.
pub(super) fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A git hook that deploys has these set for a repository that may not be this one.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git.env_remove("GIT_COMMON_DIR").env_remove("GIT_DIFF_OPTS");
    git.env("GIT_NO_LAZY_FETCH", "1").arg("--no-optional-locks").arg("-C").arg(folder);
    git
}

impl Git {
    /// Returns `None` if the workspace is not under version control.
    pub async fn of(workspace: &Workspace) -> Result<Option<Self>> {
        let root = &workspace.root;
        Ok(if workspace.has_git() {
            Some(Self::Checkout(root.clone()))
        } else if workspace.has_jj() {
            Some(Self::Directory(jj::git_directory(workspace).await?))
        } else {
            is_bare(root).then(|| Self::Directory(root.clone()))
        })
    }

    pub fn command(&self) -> Command {
        let (Self::Checkout(path) | Self::Directory(path)) = self;
        let mut git = git_in(path);
        if let Self::Directory(_) = self {
            // With `safe.bareRepository=explicit`, git uses a bare repository only if it is named.
            git.arg("--git-dir").arg(path);
        }
        git
    }

    pub async fn run(&self, args: &[&str]) -> Result<String> {
        run(self.command().args(args)).await
    }

    /// For a command that exits with 1 when it finds nothing. Any other failure is an error.
    pub async fn find(&self, args: &[&str]) -> Result<Option<String>> {
        let found = find(self.command().args(args)).await?;
        Ok(found.map(|text| text.trim_end().to_owned()))
    }

    /// The full id of a commit, or `None` if it is not in this repository.
    pub async fn commit(&self, id: &str) -> Result<Option<String>> {
        self.find(&["rev-parse", "--verify", "--quiet", &format!("{id}^{{commit}}")]).await
    }

    pub async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.find(&["merge-base", "--is-ancestor", older, newer]).await?.is_some())
    }

    /// The id of a commit's tree, and its subject.
    pub async fn tree_and_subject(&self, commit: &str) -> Result<(String, String)> {
        let args = ["log", "-1", "--no-show-signature", "--format=%T %s", commit, "--"];
        let line = self.run(&args).await?;
        let (tree, subject) = line.split_once(' ').context("git log printed no commit")?;
        Ok((tree.to_owned(), subject.trim_end().to_owned()))
    }

    /// Where it keeps the file or folder `name` of its own.
    pub async fn own_path(&self, name: &str) -> Result<PathBuf> {
        Ok(match self {
            Self::Directory(folder) => folder.join(name),
            // A worktree keeps its files elsewhere.
            Self::Checkout(root) => {
                root.join(self.run(&["rev-parse", "--git-path", name]).await?.trim_end())
            }
        })
    }

    pub async fn is_shallow(&self) -> Result<bool> {
        Ok(self.run(&["rev-parse", "--is-shallow-repository"]).await?.trim_end() == "true")
    }

    /// Whether it was cloned with `--filter`, so that objects may be missing.
    pub async fn is_partial(&self) -> Result<bool> {
        let keys = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        Ok(self.find(&["config", "--get-regexp", keys]).await?.is_some())
    }
}

/// Returns stdout untrimmed, because a patch can end in a blank line.
pub(super) async fn run(git: &mut Command) -> Result<String> {
    find(git).await?.context("git ended with exit status: 1")
}

pub(super) async fn find(git: &mut Command) -> Result<Option<String>> {
    let output = capture(git).await.context("cannot run git")?;
    if output.status.success() {
        return Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned()));
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let mut lines = stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("warning:"));
    match lines.next() {
        Some(line) => bail!("git: {}", line.strip_prefix("fatal: ").unwrap_or(line)),
        None if output.status.code() == Some(1) => Ok(None),
        None => bail!("git ended with {}", output.status),
    }
}

pub(super) fn is_bare(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

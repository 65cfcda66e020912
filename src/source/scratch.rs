//! Trees that are in no commit. Git has to write them, so it does that outside the repository.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;
use tokio::process::Command;

use super::Workspace;
use super::git::{self, Git};

/// A temporary index and object folder, on top of the repository's own objects.
pub(super) struct Scratch<'a> {
    git: &'a Git,
    folder: TempDir,
    objects: PathBuf,
}

impl<'a> Scratch<'a> {
    pub async fn of(git: &'a Git) -> Result<Self> {
        Ok(Self { git, folder: tempfile::tempdir()?, objects: git.own_path("objects").await? })
    }

    /// A git command that works on the files of `workspace`.
    pub fn command_in(&self, workspace: &Workspace) -> Command {
        let mut git = self.command();
        git.arg("-C").arg(&workspace.root).arg("--work-tree=.");
        git
    }

    fn command(&self) -> Command {
        let mut git = self.git.command();
        git.env("GIT_INDEX_FILE", self.folder.path().join("index"));
        git.env("GIT_OBJECT_DIRECTORY", self.folder.path());
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.objects);
        git.args(["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"]);
        git
    }
}

/// The tree that merging two commits would give, or `None` on a conflict. Needs git 2.38.
pub(super) async fn merged_tree(git: &Git, one: &str, other: &str) -> Result<Option<String>> {
    let scratch = Scratch::of(git).await?;
    let args = ["merge-tree", "--write-tree", one, other];
    Ok(git::find(scratch.command().args(args)).await?.map(|tree| tree.trim_end().to_owned()))
}

/// The tree that committing all changes on top of `commit` would give.
pub(super) async fn tree_on_disk(git: &Git, workspace: &Workspace, commit: &str) -> Result<String> {
    let scratch = Scratch::of(git).await?;
    let run = async |args: &[&str]| git::run(scratch.command_in(workspace).args(args)).await;
    match git {
        Git::Checkout(_) => {
            let (own, copy) = (git.own_path("index").await?, scratch.folder.path().join("index"));
            let modified = fs::metadata(&own)?.modified()?;
            fs::copy(&own, &copy)?;
            // Git goes by that time to tell which files may have changed unseen.
            File::open(copy)?.set_modified(modified)?;
            run(&["add", "--update"]).await?
        }
        // jj tracks every file that is not ignored.
        Git::Directory(_) => {
            run(&["read-tree", commit]).await?;
            run(&["add", "--all", "--", ".", ":(exclude,glob).jj/**"]).await?
        }
    };
    Ok(run(&["write-tree"]).await?.trim_end().to_owned())
}

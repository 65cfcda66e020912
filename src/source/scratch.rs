//! Trees that are in no commit. Git has to write them, so it does that outside the repository.

use std::fs::{self, File};

use anyhow::Result;
use tempfile::TempDir;
use tokio::process::Command;

use super::Workspace;
use super::git::{self, Git};

/// A temporary index and object folder, on top of the repository's own objects.
struct Scratch<'a> {
    git: &'a Git,
    folder: TempDir,
    objects: String,
}

impl<'a> Scratch<'a> {
    async fn of(git: &'a Git) -> Result<Self> {
        Ok(Self { git, folder: tempfile::tempdir()?, objects: git.own_path("objects").await? })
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

impl Git {
    /// The tree that merging two commits would give, or `None` on a conflict. Needs git 2.38.
    pub async fn merged_tree(&self, one: &str, other: &str) -> Result<Option<String>> {
        let scratch = Scratch::of(self).await?;
        let args = ["merge-tree", "--write-tree", one, other];
        Ok(git::find(scratch.command().args(args)).await?.map(|tree| tree.trim_end().to_owned()))
    }

    /// The tree that committing all changes on top of `commit` would give.
    pub async fn tree_on_disk(&self, workspace: &Workspace, commit: &str) -> Result<String> {
        let scratch = Scratch::of(self).await?;
        let run = async |args: &[&str]| {
            let mut git = scratch.command();
            git::run(git.arg("-C").arg(&workspace.root).arg("--work-tree=.").args(args)).await
        };
        match self {
            Self::Checkout(_) => {
                let (own, copy) =
                    (self.own_path("index").await?, scratch.folder.path().join("index"));
                let modified = fs::metadata(&own)?.modified()?;
                fs::copy(&own, &copy)?;
                // Git goes by that time to tell which files may have changed unseen.
                File::open(copy)?.set_modified(modified)?;
                run(&["add", "--update"]).await?
            }
            // jj tracks every file that is not ignored.
            Self::Directory(_) => {
                run(&["read-tree", commit]).await?;
                run(&["add", "--all", "--", ".", ":(exclude,glob).jj/**"]).await?
            }
        };
        Ok(run(&["write-tree"]).await?.trim_end().to_owned())
    }

    async fn own_path(&self, name: &str) -> Result<String> {
        let path = self.run(&["rev-parse", "--path-format=absolute", "--git-path", name]).await?;
        Ok(path.trim_end().to_owned())
    }
}

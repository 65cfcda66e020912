//! How two commits are related. jj keeps its commits in git too, so git answers for both.

use std::path::PathBuf;

use super::{Revision, Workspace};
use crate::child::output_of;
use crate::fleet::Node;

pub struct History {
    workspace: Workspace,
    repository: PathBuf,
}

/// How the source stands to what a host runs. Commits are listed as `SHORT-ID SUBJECT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Relation {
    /// The host loses nothing, or nothing can be told.
    NoLoss,
    /// The host's commit is not in this repository.
    UnknownHost,
    /// Nor is the source's, which happens with a remote flake.
    UnknownSource,
    /// The source is a strict ancestor.
    Behind(Vec<String>),
    /// The source lacks commits that are on the default branch.
    LacksMerged {
        branch: String,
        commits: Vec<String>,
    },
    Diverged(Vec<String>),
}

impl History {
    /// The repository that `node` comes from, or for a remote flake, the current one.
    pub async fn of(node: &Node) -> Self {
        let workspace = Workspace::of(node.flake.as_deref());
        let store = match workspace.has_jj() && !workspace.has_git() {
            true => workspace.jj(&["--ignore-working-copy", "git", "root"]).await.ok(),
            false => None,
        };
        Self { repository: store.map_or(workspace.root.clone(), PathBuf::from), workspace }
    }

    pub async fn relate(&self, source: &Revision, host: &Revision) -> Relation {
        let Some(host) = self.commit(&host.commit).await else {
            return Relation::UnknownHost;
        };
        let Some(source) = self.commit(&source.commit).await else {
            return Relation::UnknownSource;
        };
        let base = self.git(&["merge-base", &source, &host]).await;
        if base.is_none() || base.as_ref() == Some(&host) {
            return Relation::NoLoss;
        }
        if base.as_ref() == Some(&source) {
            return Relation::Behind(self.log(&[&format!("{source}..{host}")]).await);
        }
        // What a shallow clone seems to lack may only be cut off.
        if self.git(&["rev-parse", "--is-shallow-repository"]).await.as_deref() == Some("true") {
            return Relation::NoLoss;
        }
        if let Some((branch, tip)) = self.default_branch().await
            && let Some(merged) = self.git(&["merge-base", &host, &tip]).await
            && let commits = self.lacked(&source, &merged).await
            && !commits.is_empty()
        {
            return Relation::LacksMerged { branch, commits };
        }
        match self.lacked(&source, &host).await {
            commits if commits.is_empty() => Relation::NoLoss,
            commits => Relation::Diverged(commits),
        }
    }

    /// The commits of `other` whose change `source` does not have, even under another id.
    async fn lacked(&self, source: &str, other: &str) -> Vec<String> {
        self.log(&["--cherry-pick", "--right-only", "--no-merges", &format!("{source}...{other}")])
            .await
    }

    async fn default_branch(&self) -> Option<(String, String)> {
        let args =
            ["--ignore-working-copy", "log", "--no-graph", "-r", "trunk()", "-T", "commit_id"];
        if self.workspace.has_jj()
            && let Ok(tip) = self.workspace.jj(&args).await
        {
            return Some(("trunk()".to_owned(), self.commit(&tip).await?));
        }
        let remotes = self.git(&["remote"]).await?;
        let remote = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next())?;
        for branch in ["HEAD", "main", "master", "trunk"] {
            let reference = format!("refs/remotes/{remote}/{branch}");
            if let Some(tip) = self.commit(&reference).await {
                let name = self.git(&["rev-parse", "--abbrev-ref", &reference]).await?;
                return Some((name, tip));
            }
        }
        None
    }

    async fn commit(&self, name: &str) -> Option<String> {
        let commit = format!("{name}^{{commit}}");
        self.git(&["rev-parse", "--verify", "--quiet", &commit]).await
    }

    async fn log(&self, args: &[&str]) -> Vec<String> {
        let args = [&["log", "--no-show-signature", "--format=%h %s"], args, &["--"]].concat();
        self.git(&args).await.unwrap_or_default().lines().map(Into::into).collect()
    }

    async fn git(&self, args: &[&str]) -> Option<String> {
        output_of(super::git_in(&self.repository).args(args)).await.ok()
    }
}

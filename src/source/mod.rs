//! Where a deploy comes from: its workspace, its revision and the history behind it.

mod history;
mod workspace;

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

pub use history::{History, Relation};
pub use workspace::Workspace;

use crate::child::output_of;
use crate::fleet::Flake;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    #[serde(rename = "revision")]
    pub commit: String,
    /// There were changes on top of the commit.
    #[serde(default)]
    pub dirty: bool,
}

impl Revision {
    /// From a commit id, perhaps short and perhaps ending in `-dirty`.
    pub fn parse(text: &str) -> Option<Self> {
        let commit = text.trim().trim_end_matches("-dirty");
        let is_id =
            (6..=64).contains(&commit.len()) && commit.chars().all(|c| c.is_ascii_hexdigit());
        is_id.then(|| Self { commit: commit.to_owned(), dirty: text.trim().ends_with("-dirty") })
    }

    /// What `flake` is at; with no flake, what the current workspace is at.
    pub async fn of(flake: Option<&Flake>) -> Option<Self> {
        let workspace = Workspace::of(flake);
        match flake {
            Some(flake) if !flake.is_working_copy() => Self::from_nix(flake).await,
            // git first: jj would snapshot the files, and so change what Nix sees of a git checkout.
            _ if workspace.has_git() => Self::from_git(&workspace).await,
            _ if workspace.has_jj() => Self::from_jj(&workspace).await,
            _ => None,
        }
    }

    async fn from_git(workspace: &Workspace) -> Option<Self> {
        let args =
            ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
        let status = workspace.git(&args).await.ok()?;
        let head = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
        let dirty = status.lines().any(|line| !line.starts_with('#'));
        Some(Self { dirty, ..Self::parse(head)? })
    }

    /// Until it is described, jj's working-copy commit is what git would call uncommitted changes.
    async fn from_jj(workspace: &Workspace) -> Option<Self> {
        let template = r#"if(parents.len() != 1 || (description && !empty), commit_id,
            parents.map(|parent| parent.commit_id()).join("") ++ if(!empty, "-dirty"))"#;
        Self::parse(&workspace.jj(&["log", "--no-graph", "-r", "@", "-T", template]).await.ok()?)
    }

    async fn from_nix(flake: &Flake) -> Option<Self> {
        let mut nix = Command::new("nix");
        nix.args(["flake", "metadata", "--json", "--no-write-lock-file", &flake.reference]);
        let metadata: Value = serde_json::from_str(&output_of(&mut nix).await.ok()?).ok()?;
        Self::parse(metadata["revision"].as_str().or(metadata["dirtyRevision"].as_str())?)
    }
}

/// The account that the guard runs as, which is also deploy-rs's default login.
pub fn account_name() -> String {
    let id = nix::unistd::geteuid();
    let known = nix::unistd::User::from_uid(id).ok().flatten().map(|user| user.name);
    known.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| id.to_string())
}

fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A git hook that deploys has these set for a repository that may not be this one.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git.env("GIT_NO_LAZY_FETCH", "1").arg("--no-optional-locks").arg("-C").arg(folder);
    git
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.12}{}", self.commit, if self.dirty { "-dirty" } else { "" })
    }
}

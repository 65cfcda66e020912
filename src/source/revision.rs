//! Which commit a deploy comes from.

use std::fmt;
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

use super::Workspace;
use crate::child::output_of;
use crate::fleet::{Flake, Node};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    #[serde(rename = "revision")]
    pub commit: String,
    /// There were changes on top of the commit.
    #[serde(default)]
    pub dirty: bool,
}

/// The revision of each flake, read once.
#[derive(Default)]
pub struct Revisions(Vec<Reading>);

struct Reading {
    flake: Option<Rc<Flake>>,
    result: Result<Option<Revision>, String>,
}

impl Revisions {
    pub async fn read(nodes: &[&Node]) -> Self {
        let mut readings: Vec<Reading> = Vec::new();
        for Node { flake, .. } in nodes {
            if !readings.iter().any(|reading| reading.flake == *flake) {
                let result = Revision::of(flake.as_deref()).await.map_err(|why| format!("{why:#}"));
                readings.push(Reading { flake: flake.clone(), result });
            }
        }
        Self(readings)
    }

    /// `None` where the source has no commit, and an error where it could not be asked for one.
    pub fn of(&self, node: &Node) -> Result<Option<&Revision>, &str> {
        match self.0.iter().find(|reading| reading.flake == node.flake) {
            Some(Reading { result, .. }) => result.as_ref().map(Option::as_ref).map_err(|e| &**e),
            None => Ok(None),
        }
    }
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
    async fn of(flake: Option<&Flake>) -> Result<Option<Self>> {
        let workspace = Workspace::of(flake);
        match flake {
            Some(flake) if !flake.is_working_copy() => Self::from_nix(flake).await,
            // git first: jj would snapshot the files, and so change what Nix sees of a git checkout.
            _ if workspace.has_git() => Self::from_git(&workspace).await,
            _ if workspace.has_jj() => Self::from_jj(&workspace).await,
            // A bare repository.
            Some(flake) if flake.reference.starts_with("git+") => Self::from_nix(flake).await,
            _ => Ok(None),
        }
    }

    async fn from_git(workspace: &Workspace) -> Result<Option<Self>> {
        let args =
            ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
        let status = workspace.git(&args).await?;
        let head = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
        let Some(head) = head.and_then(Self::parse) else { return Ok(None) };
        let dirty = status.lines().any(|line| !line.starts_with('#'));
        let edited = match dirty && workspace.has_jj() {
            true => head.child_being_edited(workspace).await,
            false => None,
        };
        Ok(edited.or(Some(Self { dirty, ..head })))
    }

    /// While jj edits a commit, git's HEAD is its parent, which would pass for a step backward.
    async fn child_being_edited(&self, workspace: &Workspace) -> Option<Self> {
        let (revset, template) = (format!("@ & {}+", self.commit), "if(description, commit_id)");
        let args = ["--ignore-working-copy", "log", "--no-graph", "-r", &revset, "-T", template];
        let child = Self::parse(&workspace.jj(&args).await.ok()?)?;
        let dirty = workspace.git(&["diff", "--quiet", &child.commit, "--"]).await.is_err();
        Some(Self { dirty, ..child })
    }

    /// Until it is described, jj's working-copy commit is what git would call uncommitted changes.
    async fn from_jj(workspace: &Workspace) -> Result<Option<Self>> {
        let template = r#"if(parents.len() != 1 || (description && !empty), commit_id,
            parents.map(|parent| if(!parent.root(), parent.commit_id())).join("")
                ++ if(!empty, "-dirty"))"#;
        Ok(Self::parse(&workspace.jj(&["log", "--no-graph", "-r", "@", "-T", template]).await?))
    }

    async fn from_nix(flake: &Flake) -> Result<Option<Self>> {
        let mut nix = Command::new("nix");
        nix.args(["flake", "metadata", "--json", "--no-write-lock-file", &flake.reference]);
        let metadata: Value = serde_json::from_str(&output_of(&mut nix).await?)?;
        let revision = metadata["revision"].as_str().or(metadata["dirtyRevision"].as_str());
        Ok(revision.and_then(Self::parse))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.12}{}", self.commit, if self.dirty { "-dirty" } else { "" })
    }
}

//! What a flake's source holds at one moment, to tell later whether it has changed.

use std::rc::Rc;

use anyhow::Result;
use tokio::process::Command;

use super::git::Git;
use super::{Revision, Workspace, jj};
use crate::child::output_of;
use crate::fleet::Flake;
use crate::state;

/// Every byte of every file, whatever the user's git config says.
const EXACT: &[&str] =
    &["--patch", "--binary", "--no-ext-diff", "--no-textconv", "--submodule=diff"];

pub struct Content {
    pub flake: Option<Rc<Flake>>,
    pub revision: Option<Revision>,
    digest: String,
}

impl Content {
    /// With no flake, that of the current workspace.
    pub async fn read(flake: Option<Rc<Flake>>) -> Result<Self> {
        let source = flake.as_deref();
        let (workspace, revision) = (Workspace::of(source), Revision::of(source).await?);
        let is_on_disk = source.is_none_or(Flake::is_working_copy);
        let digest = match (&revision, source) {
            (Some(revision), _) => {
                let edits = if is_on_disk && revision.dirty {
                    edits(&workspace, &revision.commit).await?
                } else {
                    String::new()
                };
                state::key([revision.tree.as_ref().unwrap_or(&revision.commit), &edits])
            }
            (None, Some(flake)) => digest_by_nix(flake).await?,
            (None, None) => String::new(),
        };
        Ok(Self { flake, revision, digest })
    }

    /// To commit the edits that were there `before` changes nothing.
    pub fn differs_from(&self, before: &Self) -> bool {
        let edited = before.revision.as_ref().and_then(|it| it.dirty_tree.as_ref());
        let committed =
            self.revision.as_ref().filter(|it| !it.dirty).and_then(|it| it.tree.as_ref());
        self.digest != before.digest && (edited.is_none() || edited != committed)
    }
}

async fn edits(workspace: &Workspace, commit: &str) -> Result<String> {
    match Git::of(workspace).await? {
        Some(store) if !workspace.has_git() => {
            jj::diff_files(workspace, &store, commit, EXACT).await
        }
        _ => workspace.git(&[&["diff-index"], EXACT, &[commit, "--"]].concat()).await,
    }
}

/// For a source that has no commit.
async fn digest_by_nix(flake: &Flake) -> Result<String> {
    let mut nix = Command::new("nix");
    if flake.is_file {
        let folder = flake.folder().unwrap_or_else(|| flake.reference.clone().into());
        return output_of(nix.args(["hash", "path"]).arg(folder)).await;
    }
    let reference = if flake.reference.is_empty() { "." } else { &flake.reference };
    let fetched = output_of(nix.args(["flake", "prefetch", "--json", reference])).await?;
    Ok(serde_json::from_str::<serde_json::Value>(&fetched)?["hash"].to_string())
}

//! The folder that a deploy comes from.

use std::path::{Path, PathBuf};

use crate::fleet::Flake;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workspace {
    pub root: PathBuf,
}

impl Workspace {
    /// Around a local flake, or else around the current folder.
    pub fn of(flake: Option<&Flake>) -> Self {
        let start = flake.and_then(Flake::folder).or_else(|| Path::new(".").canonicalize().ok());
        let start = start.unwrap_or_else(|| "/".into());
        let nearest_with = |names: &[&str]| {
            start.ancestors().find(|folder| names.iter().any(|name| folder.join(name).exists()))
        };
        // Nix too looks upward for the flake.
        let root = nearest_with(&[".git", ".jj"]).or_else(|| nearest_with(&["flake.nix"]));
        Self { root: root.unwrap_or(&start).into() }
    }

    pub fn has_git(&self) -> bool {
        self.root.join(".git").exists()
    }

    pub fn has_jj(&self) -> bool {
        self.root.join(".jj").exists()
    }

    pub(super) async fn git(&self, args: &[&str]) -> anyhow::Result<String> {
        crate::child::output_of(super::git_in(&self.root).args(args)).await
    }

    pub(super) async fn jj(&self, args: &[&str]) -> anyhow::Result<String> {
        let mut jj = tokio::process::Command::new("jj");
        jj.current_dir(&self.root).args(["--color=never", "--no-pager"]);
        crate::child::output_of(jj.args(args)).await
    }
}

//! The folder that a deploy comes from, and the one where the person works.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::git::is_bare;
use crate::child::{capture_blocking, output_of};
use crate::fleet::{Flake, store_root};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workspace {
    pub root: PathBuf,
}

impl Workspace {
    /// Where the flake's history and scripts are: around a local flake, or else the current folder.
    pub fn of(flake: Option<&Flake>) -> Self {
        let Some((flake, folder)) = flake.and_then(|flake| Some((flake, flake.folder()?))) else {
            return Self::current();
        };
        if let Some(inner) = path_in_store_copy(&folder) {
            let current = Self::current();
            let is_like_copy = current.root.join(inner).join("flake.nix").exists();
            return if is_like_copy { current } else { Self { root: folder } };
        }
        let around = Self::around(&folder, flake.is_file);
        if flake.is_working_copy() {
            return around;
        }
        Some(Self::current()).filter(|current| current.is_worktree_of(&around)).unwrap_or(around)
    }

    /// Where the person works, which names the holder. Nobody works in a commit, a bare repository
    /// or the Nix store, so for those it is the current folder.
    pub(super) fn of_person(flake: Option<&Flake>) -> Self {
        let Some(flake) = flake.filter(|flake| flake.is_working_copy()) else {
            return Self::current();
        };
        match flake.folder().filter(|folder| store_root(folder).is_none() && !is_bare(folder)) {
            Some(folder) => Self::around(&folder, flake.is_file),
            None => Self::current(),
        }
    }

    fn current() -> Self {
        let here = Path::new(".").canonicalize().unwrap_or_else(|_| "/".into());
        // A flake app may start with `cd ${self}`.
        let before = store_root(&here).and_then(|_| std::env::var_os("OLDPWD"));
        let before = before.and_then(|folder| Path::new(&folder).canonicalize().ok());
        Self::around(&before.unwrap_or(here), false)
    }

    /// The checkout that tracks the flake at `start`, or else the flake's own folder.
    fn around(start: &Path, is_file: bool) -> Self {
        let nearest_with = |names: &[&str]| {
            start.ancestors().find(|folder| names.iter().any(|name| folder.join(name).exists()))
        };
        // Nix too looks upward for the flake.
        let flake = nearest_with(&["flake.nix"]);
        let Some(root) = nearest_with(&[".git", ".jj"]) else {
            return Self { root: flake.unwrap_or(start).into() };
        };
        let checkout = Self { root: root.into() };
        let is_inside = |folder: &Path| folder != root && folder.starts_with(root);
        match flake.filter(|folder| is_inside(folder)) {
            Some(folder) if checkout.ignores(folder, "flake.nix") => Self { root: folder.into() },
            // --file often reads a generated file in a checkout whose flake is at the root.
            None if is_file
                && flake.is_none()
                && is_inside(start)
                && checkout.ignores(start, ".") =>
            {
                Self { root: start.into() }
            }
            _ => checkout,
        }
    }

    /// True only if git or jj says that it tracks nothing at `path` in `folder`.
    fn ignores(&self, folder: &Path, path: &str) -> bool {
        let (mut tool, list) = if self.has_git() {
            (super::git_in(folder).into_std(), &["ls-files"][..])
        } else {
            (Command::new("jj"), &["file", "list"][..])
        };
        let output = capture_blocking(tool.args(list).args(["--", path]).current_dir(folder));
        output.is_ok_and(|output| output.status.success() && output.stdout.is_empty())
    }

    fn is_worktree_of(&self, main: &Self) -> bool {
        let link = std::fs::read_to_string(self.root.join(".git")).unwrap_or_default();
        let git_folder = link.strip_prefix("gitdir:").map(|path| self.root.join(path.trim()));
        let git_folder = git_folder.and_then(|folder| folder.canonicalize().ok());
        let parents = [main.root.join(".git/worktrees"), main.root.join("worktrees")];
        git_folder.is_some_and(|folder| parents.iter().any(|parent| folder.starts_with(parent)))
    }

    pub fn has_git(&self) -> bool {
        self.root.join(".git").exists()
    }

    pub fn has_jj(&self) -> bool {
        self.root.join(".jj").exists()
    }

    /// A copy in the Nix store has no commit of its own. Fails if `folder` is such a copy and
    /// differs from this checkout, whose commit then says nothing about it.
    pub(super) async fn check_store_copy(&self, folder: &Path) -> anyhow::Result<()> {
        let is_checkout = (self.has_git() || self.has_jj()) && store_root(&self.root).is_none();
        let copy = store_root(folder).zip(path_in_store_copy(folder));
        let Some((copy, inner)) = copy.filter(|_| is_checkout) else { return Ok(()) };
        let nix = || tokio::process::Command::new("nix");
        let (mut prefetch, mut hash) = (nix(), nix());
        prefetch.args(["flake", "prefetch", "--json", "."]).current_dir(self.root.join(inner));
        hash.args(["hash", "path"]).arg(copy);
        let ours: serde_json::Value = serde_json::from_str(&output_of(&mut prefetch).await?)?;
        let is_same = ours["hash"] == output_of(&mut hash).await?;
        anyhow::ensure!(is_same, "{} is not a copy of {}", copy.display(), self.root.display());
        Ok(())
    }

    pub(super) async fn git(&self, args: &[&str]) -> anyhow::Result<String> {
        output_of(super::git_in(&self.root).args(args)).await
    }

    pub(super) async fn jj(&self, args: &[&str]) -> anyhow::Result<String> {
        let mut jj = tokio::process::Command::new("jj");
        jj.current_dir(&self.root).args(["--color=never", "--no-pager"]);
        output_of(jj.args(args)).await
    }
}

/// For `/nix/store/HASH-source/infra`, that is `infra`.
fn path_in_store_copy(folder: &Path) -> Option<&Path> {
    folder.strip_prefix(store_root(folder)?).ok()
}

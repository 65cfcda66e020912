//! Where a deploy comes from: its workspace, its revision and the history behind it.

mod history;
mod revision;
mod workspace;

use std::path::Path;

use tokio::process::Command;

pub use history::{History, Relation};
pub use revision::{Revision, Revisions};
pub use workspace::Workspace;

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

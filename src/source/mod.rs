//! Where a deploy comes from: its workspace, its revision and the history behind it.

mod history;
mod holder;
mod revision;
mod workspace;

use std::path::Path;

use tokio::process::Command;

pub use history::{History, Relation};
pub use holder::holder;
pub use revision::{Revision, Revisions};
pub use workspace::Workspace;

fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A git hook that deploys has these set for a repository that may not be this one.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git.env("GIT_NO_LAZY_FETCH", "1").arg("--no-optional-locks").arg("-C").arg(folder);
    git
}

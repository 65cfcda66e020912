//! Where a deploy comes from: its workspace, its revision and the history behind it.

mod change;
mod comparison;
mod content;
mod git;
mod history;
mod holder;
mod jj;
mod revision;
mod standing;
#[cfg(test)]
mod tests;
mod trunk;
mod workspace;

pub use comparison::Commit;
pub use content::Content;
use git::git_in;
pub use history::{Gap, History, Loss};
pub use holder::holder;
pub use revision::{Origin, Revision, Revisions};
pub use standing::Standing;
pub use workspace::Workspace;

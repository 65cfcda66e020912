//! Where a deploy comes from: its workspace, its revision and the history behind it.

mod comparison;
mod content;
mod delta;
mod git;
mod history;
mod holder;
mod jj;
mod range;
mod revision;
mod scratch;
#[cfg(test)]
mod tests;
mod trunk;
mod trunk_commit;
mod trunk_status;
mod workspace;

pub use comparison::Commit;
pub use content::Content;
use git::git_in;
pub use history::{CommitLoss, Gap, History, HistoryKey};
pub use holder::holder;
pub use range::Range;
pub use revision::{Freshness, Revision, Revisions};
pub use trunk_commit::TrunkCommit;
pub use trunk_status::TrunkStatus;
pub use workspace::Workspace;

//! Leases as the guard sees them: who asks, on what terms, and for how many hosts at once.

mod aliases;
mod call;
mod claim;
mod keep;
mod liveness;
mod loss;
pub mod memory;
mod queue;
mod take;

pub use crate::model::{Force, Holder, Terms, Ttl};
pub use aliases::{distinct, share_success};
pub use call::Call;
pub use claim::{Answered, Claim, ask_each};
pub use keep::{Keeper, Tenure};
pub use liveness::{Liveness, RunLock, is_running_here};
pub use loss::Loss;
pub use queue::{Place, waiting_holders};
pub use take::{look_again, survey, take_all, undo_all};

/// The phases that a run sets. A lease starts out `reserved`.
pub mod phase {
    pub const DEPLOYING: &str = "deploying";
    pub const VALIDATING: &str = "validating";
    pub const FAILED: &str = "failed";
}

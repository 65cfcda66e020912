//! Leases as the guard sees them: who asks, on what terms, and for how many hosts at once.

mod aliases;
mod call;
mod claim;
mod holder;
mod keep;
mod liveness;
mod loss;
pub mod memory;
mod queue;
mod take;

use std::fmt;

pub use aliases::{distinct, share_success};
pub use call::Call;
pub use claim::{Answered, Claim, ask_each};
pub use holder::Holder;
pub use keep::{Keeper, Tenure};
pub use liveness::{Liveness, RunLock, is_running_here};
pub use loss::Loss;
pub use queue::{Place, waiting_holders};
pub use take::{look_again, survey, take_all, undo_all};

/// Ordered by length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ttl {
    Seconds(u64),
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Force {
    #[default]
    No,
    FromAnyone,
    From(String),
}

/// What flags and variables ask of every lease of this call.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub ttl: Option<Ttl>,
    pub reason: Option<String>,
    pub force: Force,
}

/// The phases that a run sets. A lease starts out `reserved`.
pub mod phase {
    pub const DEPLOYING: &str = "deploying";
    pub const VALIDATING: &str = "validating";
    pub const FAILED: &str = "failed";
}

impl Ttl {
    pub const DEFAULT: Self = Self::Seconds(3600);
}

/// As it is stored.
impl fmt::Display for Ttl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Seconds(seconds) => seconds.fmt(f),
            Self::Never => f.write_str("never"),
        }
    }
}

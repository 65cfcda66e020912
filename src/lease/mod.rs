//! The leases of one call: which machines they are on, and whether the call holds them.

mod call;
mod channel;
mod extras;
pub mod heartbeat;
mod hold;
mod host;
mod host_set;
mod leases;
mod liveness;
mod local_journal;
mod login;
mod logins;
mod loss;
mod machines;
mod pass;
pub mod passwords;
mod queue;
pub mod records;
mod retake;
mod run;
mod selection;
mod together;
mod waiters;

pub use call::Call;
pub use extras::Also;
pub use hold::Hold;
pub use host::Host;
pub use host_set::{HostId, HostSet};
pub use leases::{Leases, Survey};
pub use liveness::{Liveness, RunLock, is_running_here};
pub use local_journal::with_unwritten;
pub use loss::LeaseLoss;
pub use pass::Pass;
pub use queue::Blocker;
pub use run::{RunEnd, Stage};
pub use waiters::Waiting;

//! The bash helper in remote/, and the protocol that it speaks. docs/architecture.md describes it.

mod client;
mod reply;
mod request;
mod script;
mod session;
mod spool;
mod sudo;
mod units;

pub use client::Client;
pub use reply::{Ended, Queue, Reply, Waiter};
pub use request::{
    Announcement, Caller, Intent, Op, Passing, Recipient, Records, Request, RequestId,
};
pub use spool::Spool;
pub use units::UnitsAnswer;

pub type Answer = Result<Reply, crate::ssh::Unreachable>;

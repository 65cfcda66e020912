//! The bash helper in remote/, and the protocol that it speaks.

mod client;
mod reply;
mod request;
mod script;
mod session;
mod sudo;

pub use client::Client;
pub use reply::{Lease, Outcome, Reply, Standing, Waiter};
pub use request::{Action, Mode, Request};

pub type Answer = Result<Reply, crate::ssh::Unreachable>;

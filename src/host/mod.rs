//! A connection to one host, and typed requests to the helper that runs there.

mod access;
mod attended;
mod connection;
mod first_hop;
mod helper;
mod master;
mod pool;
mod reaper;
mod reply;
mod request;
mod script;
mod ssh;
mod unattended;
mod unreachable;

pub use connection::Connection;
pub use pool::Pool;
pub use reply::{
    Facts, Lease, Link, Outcome, RUNNING_SYSTEM, Reply, SYSTEM_PROFILE, Standing, Waiter,
};
pub use request::{Action, Mode, Request};
pub use unreachable::{Cause, Unreachable};

pub type Answer = Result<Reply, Unreachable>;

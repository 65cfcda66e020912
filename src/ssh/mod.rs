//! Getting a shell on a host, through the user's own ssh.

mod access;
mod attended;
mod connection;
mod first_hop;
mod master;
mod pool;
mod program;
mod reaper;
mod shell;
mod unattended;
mod unreachable;

pub use connection::Connection;
pub use pool::Pool;
pub use shell::Shell;
pub use unreachable::{Cause, Unreachable};

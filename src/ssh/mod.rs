//! Getting a shell on a host, through the user's own ssh.

mod access;
mod attended;
mod config;
mod connection;
mod first_hop;
mod first_session;
pub mod greeting;
mod knock;
mod options;
mod password;
mod penalty;
mod pool;
mod process;
mod program;
mod reaper;
mod scripts;
mod shell;
mod spare;
pub mod stderr;
mod unattended;
mod unreachable;
mod watch;

pub use connection::Connection;
pub use knock::{Knock, Response};
pub use pool::Pool;
pub use shell::Shell;
pub use spare::Spare;
pub use unreachable::{Cause, Unreachable};

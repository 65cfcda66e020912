//! Hosts, calls and leases for these tests. Whatever goes wrong here panics, with the output so far.

mod call;
mod helper;
mod host;
mod lease;
mod relay;
mod steps;

// Shared with the end-to-end tests, which use more of them.
#[allow(dead_code)]
#[path = "../../e2e/bed/output.rs"]
mod output;
#[allow(dead_code)]
#[path = "../../e2e/bed/running.rs"]
mod running;
#[path = "../../e2e/bed/wait.rs"]
mod wait;

pub use call::Call;
pub use helper::{Helper, Reply, Tape};
pub use host::Host;
pub use lease::{Found, INCOMPLETE, LEASE, META};
pub use nix::sys::signal::Signal;
pub use output::Output;
pub use relay::{Relay, Request};
pub use running::Running;
pub use steps::{DIE, STALL};
pub use wait::eventually;
use wait::{HANG_LIMIT, holds_within};

pub const GUARD: &str = env!("CARGO_BIN_EXE_deploy-guard");

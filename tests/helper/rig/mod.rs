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

use std::time::{Duration, Instant};

pub use call::Call;
pub use helper::{Helper, Reply, Tape};
pub use host::Host;
pub use lease::{Found, INCOMPLETE, LEASE, META};
pub use nix::sys::signal::Signal;
pub use output::Output;
pub use relay::{Relay, Request};
pub use running::Running;
pub use steps::{DIE, STALL};

pub const GUARD: &str = env!("CARGO_BIN_EXE_deploy-guard");

/// Only a hang should reach this, even on a busy machine.
const HANG_LIMIT: Duration = Duration::from_secs(120);

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    assert!(holds_within(HANG_LIMIT, Duration::from_millis(10), condition), "it never held");
}

fn holds_within(limit: Duration, pause: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(pause);
    }
    true
}

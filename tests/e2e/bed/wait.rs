//! Waiting for something that a test has set going.

use std::time::{Duration, Instant};

/// Only a hang should reach this, even on a busy machine.
pub const HANG_LIMIT: Duration = Duration::from_secs(120);

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    assert!(
        holds_within(HANG_LIMIT, Duration::from_millis(20), condition),
        "the condition did not hold within {HANG_LIMIT:?}"
    );
}

/// The pause grows tenfold over a long wait, since a look can cost as much as a login.
pub fn holds_within(limit: Duration, pause: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > limit {
            return false;
        }
        std::thread::sleep((began.elapsed() / 10).clamp(pause, pause * 10));
    }
    true
}

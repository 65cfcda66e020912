//! One invocation of the guard, as hosts know it.

use std::process::Command;
use std::time::Duration;

use super::Terms;
use crate::journal::now_ms;
use crate::notice::Tell;

/// The calls whose runs this process was started by.
const PARENTS: &str = "DEPLOY_GUARD_RUNS";

pub struct Call {
    /// Starts with the time, so that waiters who drew the same number go in order of arrival.
    pub id: String,
    pub terms: Terms,
    pub(super) parents: String,
    pub(super) tell: Tell,
}

impl Call {
    pub fn new(terms: Terms, tell: Tell) -> Self {
        let id = format!("{:012x}{:016x}", now_ms(), fastrand::u64(..));
        Self { id, terms, parents: std::env::var(PARENTS).unwrap_or_default(), tell }
    }

    /// Lets a guard that `command` starts pass through this call's leases.
    pub fn adopt(&self, command: &mut Command) {
        command.env(PARENTS, format!("{} {}", self.parents, self.id).trim());
    }
}

/// `usual`, stretched so that a large fleet is not asked more than `per_second` times a second.
pub(super) fn paced(usual: Duration, hosts: usize, per_second: u32) -> Duration {
    usual.max(Duration::from_secs(hosts as u64) / per_second)
}

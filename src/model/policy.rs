//! What the flake and the command line ask of one node.

use std::time::Duration;

use glob::Pattern;

use super::Ttl;

/// The settings that can differ from node to node.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub ttl: Ttl,
    pub require_lock: bool,
    pub keep_on_reboot: bool,
    /// It is skipped if it does not answer.
    pub optional: bool,
    pub release_if: Option<String>,
    pub release_unchanged: bool,
    pub skip_unchanged: bool,
    /// Where it is not set, only evident harm fails a deploy.
    pub require_healthy: Option<bool>,
    pub soak: Duration,
    pub ignore_units: Vec<Pattern>,
    pub rollback_on_fail: bool,
    pub reboot_timeout: Duration,
    pub reset_command: Option<String>,
    pub verify: Option<String>,
    pub check_downgrade: bool,
    pub check_drift: bool,
    /// The branch that counts as merged, if the flake names it.
    pub trunk: Option<String>,
}

impl Policy {
    /// Whether the host has to be seen to stay healthy.
    pub fn requires_health(&self) -> bool {
        self.require_healthy == Some(true) || self.rollback_on_fail
    }

    pub fn requires_validation(&self) -> bool {
        self.release_if.is_some() || self.requires_health()
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            ttl: Ttl::DEFAULT,
            require_lock: false,
            keep_on_reboot: false,
            optional: false,
            release_if: None,
            release_unchanged: false,
            skip_unchanged: false,
            require_healthy: None,
            soak: Duration::from_secs(5),
            ignore_units: Vec::new(),
            rollback_on_fail: false,
            reboot_timeout: Duration::from_secs(600),
            reset_command: None,
            verify: None,
            check_downgrade: true,
            check_drift: true,
            trunk: None,
        }
    }
}

//! Whether a call may go ahead. The dry run prints this decision, and the real one acts on it.

use std::time::Duration;

use crate::checks::Findings;
use crate::cli::Settings;
use crate::deploy::checks::{lacks_required_lease, overrides};
use crate::exit::Exit;
use crate::fleet::Unresolved;
use crate::lease::Leases;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Refuse,
    Wait,
    Blocked,
    Frozen,
    LeaseRequired,
    /// There is nothing that the call could go on with.
    NoTargets,
    /// The flake lacks a node or a profile that deploy-rs is to deploy.
    NoSuchTarget,
    GoAhead,
}

pub fn decide(
    leases: &Leases,
    unresolved: &[Unresolved],
    findings: &Findings,
    settings: &Settings,
    may_wait: bool,
) -> Decision {
    if !findings.not_overridden(&overrides(settings)).is_empty() {
        Decision::Refuse
    } else if leases.is_any_blocked() {
        if may_wait { Decision::Wait } else { Decision::Blocked }
    } else if lacks_required_lease(leases, unresolved, settings) {
        Decision::LeaseRequired
    } else {
        Decision::GoAhead
    }
}

/// Whether a freeze stops a call that may still wait for `wait`. With no lease, it cannot queue.
pub fn is_frozen_out(leases: &Leases, wait: Duration) -> bool {
    leases.hosts.iter().any(|host| {
        let cannot_wait = wait.is_zero() || !leases.is_blocked(host);
        host.barring_freeze().is_some_and(|freeze| cannot_wait || freeze.outlasts(wait))
    })
}

impl Decision {
    pub fn exit(self) -> Exit {
        match self {
            Self::Refuse => Exit::REFUSED,
            Self::Wait | Self::Blocked | Self::Frozen => Exit::HELD,
            Self::LeaseRequired | Self::NoTargets => Exit::UNAVAILABLE,
            // deploy-rs's own status for that.
            Self::NoSuchTarget => Exit::Status(1),
            Self::GoAhead => Exit::OK,
        }
    }
}

//! The part of a call in which its leases get heartbeats.

use std::time::Duration;

use crate::clock::Stopwatch;
use crate::helper::Ended;
use crate::model::Phase;

const INTERVAL: Duration = Duration::from_secs(2);

/// A deploy or a command that is under way.
#[derive(Clone, Copy)]
pub(super) struct Run {
    interval: Duration,
}

/// How far one host has come in a run. Hosts need not get there together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Running,
    Validating,
    /// It gets no more heartbeats, which would make the run look alive.
    Over,
}

pub struct RunEnd {
    pub phase: Phase,
    pub interrupted: bool,
    pub baseline: Option<String>,
    /// Where the host is afterwards. Its heartbeats go on unless that is [`Stage::Over`].
    pub stage: Stage,
    /// The lease may yet be put back as it was.
    pub may_undo: bool,
}

/// What a run remembers of one host's lease from one heartbeat to the next.
pub(super) struct Renewal {
    /// The run has gone on without the lease, and keeps trying for it.
    pub is_missing: bool,
    /// `Reply::ended`, as it was while this call last held the lease.
    pub ended: Option<Ended>,
    pub last_heartbeat: Stopwatch,
}

impl Stage {
    pub(super) fn phase(self) -> Phase {
        if self == Self::Validating { Phase::Validating } else { Phase::Deploying }
    }
}

impl RunEnd {
    /// An orderly end that leaves the lease's baseline as it is.
    pub fn new(phase: Phase, stage: Stage) -> Self {
        Self { phase, stage, interrupted: false, baseline: None, may_undo: false }
    }
}

impl Run {
    pub fn new(hosts: usize) -> Self {
        Self { interval: paced(INTERVAL, hosts, 20) }
    }

    pub fn interval_ms(&self) -> u64 {
        self.interval.as_millis() as u64
    }

    pub fn interval_for(&self, ttl: Option<Duration>) -> Duration {
        ttl.map_or(self.interval, |ttl| self.interval.min(ttl / 3))
    }
}

/// `usual`, stretched so that a large fleet is not asked more than `per_second` times a second.
pub(super) fn paced(usual: Duration, hosts: usize, per_second: u32) -> Duration {
    usual.max(Duration::from_secs(hosts as u64) / per_second)
}

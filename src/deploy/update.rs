//! What the engine has to tell as it goes. Only `ui` puts it into words.

use std::time::{Duration, Instant};

use super::{Health, HostResult, NoTargets, RebootUpdate, RollbackUpdate, RolledHost};
use crate::checks::health::Fault;
use crate::checks::{Findings, Refusal};
use crate::fleet::{Node, Unresolved};
use crate::inventory::Inventory;
use crate::journal::Change;
use crate::lease::{Blocker, Host, LeaseLoss, Leases};
use crate::source::Content;

pub enum Update<'a> {
    UnknownSetting(&'a str),
    NoNodes,
    Skipping(&'a [Host]),
    NoTargets(NoTargets),
    /// deploy-rs is about to start, and will fail on any of these that is silent.
    Deploying(&'a [Host]),
    /// The end of a deploy that skipped hosts or excluded nodes. `results` are the other hosts'.
    LeftOut {
        results: &'a [HostResult],
        skipped: &'a [Host],
        excluded: &'a [String],
    },
    RecordUnread(&'a std::io::Error),
    EarlierLoss(&'a Host, &'a LeaseLoss),
    Waiting {
        blockers: &'a [&'a Blocker],
        deadline: Instant,
    },
    WaitOver,
    FlakeChanged,
    SourceChanged {
        before: &'a Content,
        now: &'a Content,
    },
    /// A change during the wait would not be noticed.
    SourceUnwatched(&'a anyhow::Error),
    Blocked(&'a Leases),
    Frozen(&'a Leases),
    Refused(&'a [&'a (Node, Refusal)]),
    /// What the checks found, in a deploy that goes ahead.
    Passed(&'a Findings),
    Taken(&'a [&'a Host]),
    /// What has changed on a host outside the guard.
    Drift(&'a Host, &'a [Change]),
    AwaitingRollback(&'a Host),
    StillRollingBack(&'a Host),
    /// Hosts that were just taken, each with what its last holder left there.
    WasLeftOn(&'a [&'a Host], &'a [Inventory]),
    /// Hosts that were just released, each with what it runs.
    IsLeftOn(&'a [&'a Host], &'a [Inventory]),
    /// A lease that a force will take once there is something to activate.
    WillSteal(&'a Host),
    Bypassing(&'a Leases),
    /// The targets that were not resolved, and the hosts that were not reached or locked.
    Troubles {
        unresolved: &'a [Unresolved],
        leases: &'a Leases,
        consequence: Consequence,
    },
    NoCheckpoints(&'a std::io::Error),
    /// deploy-rs's evaluation could not be read.
    EvaluationUnread(&'a anyhow::Error),
    /// The guard is stopping deploy-rs. `has_begun` is false if nothing can have been activated.
    Interrupting {
        has_begun: bool,
    },
    LeftToFinish,
    ResultNotRecorded {
        host: &'a Host,
        why: &'a str,
    },
    /// Nothing was deployed.
    GivingBack,
    /// `--release-unchanged`.
    GivingBackUnchanged(&'a [&'a Host]),
    CannotRun(&'a anyhow::Error),
    /// A host whose health is required has jobs, or services between restarts.
    Settling {
        host: &'a Host,
        faults: &'a [(String, Fault)],
    },
    Soaking {
        host: &'a Host,
        soak: Duration,
    },
    Health {
        host: &'a Host,
        health: &'a Health,
        is_required: bool,
    },
    Reboot(RebootUpdate<'a>),
    Validating {
        node: &'a str,
        script: &'a str,
    },
    Validated {
        node: &'a str,
        passed: bool,
    },
    NothingValidated,
    /// `--release-if` is about to run after a `--boot`, with no reboot between them.
    TestingOldSystem,
    /// The hosts that a `--boot` has left with a lease that their reboot will end.
    RebootEndsLeases(&'a [&'a Host]),
    /// A rolling deploy has come to this host.
    RollingTo {
        host: &'a Host,
        number: usize,
        of: usize,
    },
    PassedBefore(&'a Host),
    RollingInSeparateRuns,
    Rolled(&'a [RolledHost<'a>]),
    Released(&'a [&'a Host]),
    AwaitingActivation {
        hosts: &'a [&'a Host],
        limit: Duration,
    },
    StillActivating(&'a [&'a Host]),
    PassingActivation {
        host: &'a Host,
        flag: &'a str,
    },
    Rollback(RollbackUpdate<'a>),
    Kept {
        hosts: &'a [(&'a Host, HostResult)],
        /// Whether these are all the hosts of the call.
        are_all: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Consequence {
    None,
    GoesOnUnguarded,
    /// deploy-rs's own evaluation will show the nodes.
    AwaitsEvaluation,
    LeaseRequired,
}

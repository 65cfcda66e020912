//! `rollback` and `--rollback-on-fail`: find out what can be done, do it, and check the result.

mod command;
mod health;
mod on_fail;
mod perform;
mod prepare;

use crate::checks::downgrade::Downgrade;
use crate::helper::CommandResult;
use crate::journal::Snapshot;
use crate::lease::{Host, HostMap, HostSet};
use crate::model::Facts;
use crate::rollback::{Plan, Step};

#[derive(Default)]
pub(super) struct Rollbacks {
    /// What each host had before this call touched it.
    before: HostMap<Facts>,
    /// The hosts whose rollback has been planned ahead of their activation, to warn of obstacles.
    prechecked: HostSet,
    /// The hosts that `--rollback-on-fail` has started on.
    tried: HostSet,
    /// The hosts that were found unhealthy.
    unhealthy: HostSet,
    prepared: HostMap<prepare::Prepared>,
}

impl Rollbacks {
    /// False if `host` was last seen with just what it had before this call.
    pub fn has_changed(&self, host: &Host) -> bool {
        self.before
            .get(host)
            .zip(host.facts.as_ref())
            .is_none_or(|(before, now)| Snapshot::of(before).targets != Snapshot::of(now).targets)
    }

    pub fn note_unhealthy(&mut self, host: &Host) {
        self.unhealthy.insert(host);
    }
}

pub enum RollbackUpdate<'a> {
    /// Before the activation: `--rollback-on-fail` will not be able to do all of its work.
    PrecheckFailed(&'a Host, &'a Plan),
    PrecheckDowngrade(&'a Host, &'a Downgrade),
    /// The plan's obstacles, or else that it has nothing to do.
    Obstructed(&'a Host, &'a Plan),
    /// All is as it was when the caller's lease was taken.
    AtOrigin(&'a Host),
    RefusedDowngrade(&'a Host, &'a Downgrade),
    Starting(&'a Host, &'a Plan),
    /// The switch went through, but not all units started. With the path of its log.
    UnitsFailed(&'a Host, &'a str),
    Done(&'a Host),
    Failed(&'a Host, &'a Plan, &'a [Failure<'a>]),
    /// The units that a deploy broke, and that the rollback has not brought back.
    StillUnhealthy(&'a Host, &'a [String]),
    /// A deploy has failed on these hosts, and `rollback` may help.
    Offer(&'a [&'a Host]),
}

pub enum Failure<'a> {
    NotStarted(String),
    Command {
        step: &'a Step,
        result: CommandResult,
        log: String,
    },
    /// It was killed on the host, or the host rebooted.
    Vanished,
    Unreachable(String),
    Interrupted,
    /// A profile or the running system is not what the rollback set.
    Differs {
        path: String,
        actual: String,
    },
}

pub(super) fn rolls_back_on_fail(host: &Host) -> bool {
    host.nodes().any(|node| node.policy.rollback_on_fail)
}

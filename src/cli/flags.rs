//! The guard's own flags. The parser, help, completions, man page and reference all come from
//! this table.
//!
//! To add a flag, add a row here. Then read it in `Settings::new`, or, if it has a flake key,
//! add that key to `keys.rs`.

use super::flag::Flag;
use super::verbs::Verb::*;

// The headings of `--help`. Keep the rows of one heading together.
pub const SELECTION: &str = "Selection";
const WHO: &str = "Who and why";
const LEASE: &str = "Taking the lease";
const RELEASING: &str = "Giving it back";
const VALIDATION: &str = "Validation";
const IN_TURN: &str = "Rolling and rebooting";
const FREEZE: &str = "The freeze";
const OVERRIDES: &str = "Overrides";
const JOURNAL: &str = "The journal";
pub const GENERAL: &str = "General";

pub const FLAGS: &[Flag] = &[
    Flag::new(SELECTION, "host", "A host by its SSH name, with no flake; repeatable")
        .values("[USER@]HOST")
        .except(&[Deploy])
        .in_summary(),
    Flag::new(SELECTION, "local", "This machine, with no SSH").except(&[Deploy]),
    Flag::new(SELECTION, "exclude", "Leave this node out; repeatable").values("NODE"),
    Flag::new(SELECTION, "skip-unreachable", "Leave out the hosts that do not answer")
        .except(&[Verify])
        .ignored_elsewhere(),
    Flag::new(WHO, "lock-reason", "Why: for the journal, and whoever is blocked")
        .value("TEXT")
        .except(&[Status, Log])
        .ignored_elsewhere()
        .variables(&["DEPLOY_GUARD_REASON"])
        .in_summary(),
    Flag::new(WHO, "lock-holder", "The holder to act as (default USER@MACHINE:WORKSPACE)")
        .value("NAME")
        .variables(&["DEPLOY_GUARD_HOLDER", "LYTE_DEPLOY_HOLDER"]),
    Flag::new(LEASE, "lock-wait", "Queue for a held host, for at most D (default 15m)")
        .optional_value("D")
        .only(&[Deploy, Run, Acquire, Rollback])
        .variables(&["DEPLOY_GUARD_LOCK_WAIT"])
        .in_summary(),
    Flag::new(LEASE, "lock-ttl", "How long the lease lasts (default 60m), or `never`")
        .value("D")
        .only(&[Deploy, Run, Acquire, Renew, Rollback])
        .ignored_elsewhere()
        .key("ttl")
        .variables(&["DEPLOY_GUARD_LOCK_TTL", "LYTE_DEPLOY_LOCK_TTL"])
        .in_summary(),
    Flag::new(LEASE, "require-lock", "Stop if a host cannot be resolved, reached or locked")
        .only(&[Deploy, Run, Acquire, Rollback])
        .ignored_elsewhere()
        .key("requireLock"),
    Flag::new(LEASE, "keep-on-reboot", "Make the lease outlast reboots, until its release or TTL")
        .only(&[Deploy, Run, Acquire, Renew, Rollback])
        .ignored_elsewhere()
        .key("keepOnReboot"),
    Flag::new(RELEASING, "release-lock", "Give the leases back, and deploy nothing")
        .only(&[Deploy]),
    Flag::new(
        RELEASING,
        "release-unchanged",
        "After a failure, give back the hosts that were never touched",
    )
    .only(&[Deploy])
    .ignored_elsewhere()
    .key("releaseUnchanged"),
    Flag::new(RELEASING, "to", "Hand your lease to HOLDER, with no gap. Recorded")
        .value("HOLDER")
        .only(&[Release])
        .in_summary(),
    Flag::new(RELEASING, "forget", "Drop this machine's records of your leases, and touch no host")
        .only(&[Release]),
    Flag::new(VALIDATION, "release-if", "Validate by COMMAND, and release if it passes")
        .value("COMMAND")
        .only(&[Deploy, Run])
        .key("releaseIf")
        .in_summary(),
    Flag::new(VALIDATION, "require-healthy", "Fail validation if units stop, fail or hang")
        .only(&[Deploy, Run, Rollback])
        .key("requireHealthy"),
    Flag::new(VALIDATION, "soak", "How long a host must then stay healthy (default 5s)")
        .value("D")
        .only(&[Deploy, Run])
        .key("soak"),
    Flag::new(VALIDATION, "rollback-on-fail", "If validation fails, go back to what ran before")
        .only(&[Deploy, Run])
        .key("rollbackOnFail"),
    Flag::new(IN_TURN, "rolling", "One host at a time, each validated before the next")
        .only(&[Deploy]),
    Flag::new(IN_TURN, "reboot", "Deploy with --boot, then reboot and validate each host in turn")
        .only(&[Deploy]),
    Flag::new(IN_TURN, "reboot-timeout", "How long a host has to come back (default 10m)")
        .value("D")
        .only(&[Deploy])
        .key("rebootTimeout"),
    Flag::new(FREEZE, "for", "End the freeze after D (default: only a thaw ends it)")
        .value("D")
        .only(&[Freeze])
        .in_summary(),
    Flag::new(
        OVERRIDES,
        "force-lock",
        "Steal or break the lease, only HOLDER's if named. Recorded",
    )
    .optional_value("HOLDER")
    .only(&[Deploy, Run, Acquire, Release, Rollback]),
    Flag::new(OVERRIDES, "ignore-freeze", "Pass a freeze, which stays. Recorded")
        .only(&[Deploy, Run, Acquire, Rollback])
        .ignored_elsewhere(),
    Flag::new(OVERRIDES, "no-lock", "Neither take nor obey a lease. Recorded")
        .only(&[Deploy, Run, Rollback])
        .variables(&["DEPLOY_GUARD_NO_LOCK", "LYTE_DEPLOY_NO_LOCK"]),
    Flag::new(
        OVERRIDES,
        "allow-downgrade",
        "Go on even if the host runs something newer. Recorded",
    )
    .only(&[Deploy, Run, Rollback])
    .ignored_elsewhere()
    .variables(&["DEPLOY_GUARD_ALLOW_DOWNGRADE", "LYTE_ALLOW_DOWNGRADE"]),
    Flag::new(OVERRIDES, "force-unverified", "Deploy even if `verify` has not passed. Recorded")
        .only(&[Deploy])
        .ignored_elsewhere(),
    Flag::new(
        OVERRIDES,
        "allow-rename",
        "Deploy to a machine that runs another node's system. Recorded",
    )
    .only(&[Deploy])
    .ignored_elsewhere(),
    Flag::new(JOURNAL, "since", "Only events since WHEN: 2h, today, a date or a time")
        .value("WHEN")
        .only(&[Log])
        .in_summary(),
    Flag::new(JOURNAL, "lines", "Only the last N lines")
        .short('n')
        .value("N")
        .only(&[Log])
        .in_summary(),
    Flag::new(JOURNAL, "accept", "Record what the host runs now as the truth")
        .only(&[Reconcile])
        .in_summary(),
    Flag::new(GENERAL, "json", "Print the report as JSON").in_summary(),
    Flag::new(GENERAL, "guard-dry-run", "Print what would happen, and change nothing")
        .except(&[Status, Log])
        .ignored_elsewhere()
        .variables(&["DEPLOY_GUARD_DRY_RUN", "LYTE_DEPLOY_GUARD_DRYRUN"]),
    Flag::new(
        GENERAL,
        "connect-timeout",
        "How long a host has to answer (default: ssh's setting, else 8s)",
    )
    .value("D")
    .variables(&["DEPLOY_GUARD_CONNECT_TIMEOUT"]),
];

pub fn find(name: &str) -> Option<&'static Flag> {
    FLAGS.iter().find(|flag| flag.name == name)
}

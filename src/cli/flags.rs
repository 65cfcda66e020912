//! The guard's own flags, grouped by the commands that have them. The parser, help, completions,
//! man page and reference all come from these structs.
//!
//! To add a flag, add a field. Its doc comment is its help.

use std::time::{Duration, SystemTime};

use clap::{ArgMatches, Args, Command, ValueEnum};

use super::verbs::Verb;
use super::{moment, values};
use crate::model::Ttl;

pub const SELECTION: &str = "Selection";
const WHO: &str = "Who and why";
const LEASE: &str = "Taking the lease";
const RELEASING: &str = "Giving it back";
const VALIDATION: &str = "Validation";
const IN_TURN: &str = "Rolling and rebooting";
const GOING_BACK: &str = "Going back";
const FREEZE: &str = "The freeze";
const OVERRIDES: &str = "Overrides";
const JOURNAL: &str = "The journal";
pub const GENERAL: &str = "General";

/// The order of the headings in the help.
pub const HEADINGS: [&str; 11] = [
    SELECTION, WHO, LEASE, RELEASING, VALIDATION, IN_TURN, GOING_BACK, FREEZE, OVERRIDES, JOURNAL,
    GENERAL,
];

/// What was given, by flag or by variable. A group that the command lacks keeps its defaults.
#[derive(Debug, Default)]
pub struct Flags {
    pub direct: Direct,
    pub acting: Acting,
    pub common: Common,
    pub reaching: Reaching,
    pub forcing: Forcing,
    pub taking: Taking,
    pub holding: Holding,
    pub changing: Changing,
    pub validating: Validating,
    pub deploy: Deploy,
    pub unplanned: Unplanned,
    pub rollback: Rollback,
    pub release: Release,
    pub freeze: Freeze,
    pub log: Log,
    pub reconcile: Reconcile,
}

impl Flags {
    /// The groups that `verb` has.
    pub(super) fn groups(&mut self, verb: Verb) -> Vec<&mut dyn Group> {
        use Verb::*;
        let takes_lease = matches!(verb, Deploy | Plan | Run | Rollback | Acquire);
        let groups: [(&mut dyn Group, bool); _] = [
            (&mut self.direct, !verb.runs_deploy_rs()),
            (&mut self.acting, !matches!(verb, Status | Log)),
            (&mut self.common, true),
            (&mut self.reaching, verb != Verify),
            (&mut self.forcing, takes_lease || verb == Release),
            (&mut self.taking, takes_lease),
            (&mut self.holding, takes_lease || verb == Renew),
            (&mut self.changing, matches!(verb, Deploy | Plan | Run | Rollback)),
            (&mut self.validating, matches!(verb, Deploy | Plan | Run)),
            (&mut self.deploy, verb.runs_deploy_rs()),
            (&mut self.unplanned, verb == Deploy),
            (&mut self.rollback, verb == Rollback),
            (&mut self.release, verb == Release),
            (&mut self.freeze, verb == Freeze),
            (&mut self.log, verb == Log),
            (&mut self.reconcile, verb == Reconcile),
        ];
        let own = groups.into_iter().filter(|(_, has_it)| *has_it && verb.takes_selection());
        own.map(|(group, _)| group).collect()
    }
}

/// clap's [`Args`], in a form that lets different structs stand in one list.
pub(super) trait Group {
    fn add_to(&self, command: Command) -> Command;
    fn fill(&mut self, matches: &ArgMatches) -> Result<(), clap::Error>;
}

impl<T: Args> Group for T {
    fn add_to(&self, command: Command) -> Command {
        T::augment_args(command)
    }

    fn fill(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        T::from_arg_matches(matches).map(|group| *self = group)
    }
}

#[derive(Args, Debug, Default)]
pub struct Direct {
    /// A host by its SSH name, with no flake; repeatable
    #[arg(long, value_name = "[USER@]HOST", value_parser = values::host, help_heading = SELECTION)]
    pub host: Vec<String>,
    /// This machine, with no SSH
    #[arg(long, help_heading = SELECTION)]
    pub local: bool,
}

#[derive(Args, Debug, Default)]
pub struct Acting {
    /// Why: for the journal, and whoever is blocked
    #[arg(long, value_name = "TEXT", value_parser = values::reason, help_heading = WHO)]
    #[arg(env = "DEPLOY_GUARD_REASON")]
    pub lock_reason: Option<String>,
    /// Print what would happen, and change nothing
    #[arg(long, env = "DEPLOY_GUARD_DRY_RUN", help_heading = GENERAL)]
    pub guard_dry_run: bool,
}

#[derive(Args, Debug, Default)]
pub struct Common {
    /// Leave this node out; repeatable
    #[arg(long, value_name = "NODE", value_parser = values::node, help_heading = SELECTION)]
    pub exclude: Vec<String>,
    /// The holder to act as (default USER@MACHINE:WORKSPACE)
    #[arg(long, value_name = "NAME", value_parser = values::holder, help_heading = WHO)]
    #[arg(env = "DEPLOY_GUARD_HOLDER")]
    pub lock_holder: Option<String>,
    /// Print the report as JSON
    #[arg(long, help_heading = GENERAL)]
    pub json: bool,
    /// How long a host has to answer (default: ssh's setting, else 8s)
    #[arg(long, value_name = "D", value_parser = values::timeout, help_heading = GENERAL)]
    #[arg(env = "DEPLOY_GUARD_CONNECT_TIMEOUT")]
    pub connect_timeout: Option<Duration>,
}

#[derive(Args, Debug, Default)]
pub struct Reaching {
    /// Leave out the hosts that do not answer
    #[arg(long, help_heading = SELECTION)]
    pub skip_unreachable: bool,
}

#[derive(Args, Debug, Default)]
pub struct Forcing {
    /// Steal or break the lease, only HOLDER's if named. Recorded
    #[arg(long, value_name = "HOLDER", value_parser = values::holder, help_heading = OVERRIDES)]
    #[arg(require_equals = true)]
    pub force_lock: Option<Option<String>>,
}

// A switch that overrides a key of the flake is an `Option`, since its variable can turn it off.

#[derive(Args, Debug, Default)]
pub struct Taking {
    /// Queue for a held host, for at most D (default 15m)
    #[arg(long, value_name = "D", value_parser = values::wait, help_heading = LEASE)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(env = "DEPLOY_GUARD_LOCK_WAIT")]
    pub lock_wait: Option<Duration>,
    /// Stop if a host cannot be resolved, reached or locked
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = LEASE)]
    #[arg(env = "DEPLOY_GUARD_REQUIRE_LOCK")]
    pub require_lock: Option<bool>,
    /// Pass a freeze, which stays. Recorded
    #[arg(long, help_heading = OVERRIDES)]
    pub ignore_freeze: bool,
}

#[derive(Args, Debug, Default)]
pub struct Holding {
    /// How long the lease lasts (default 60m), or `never`
    #[arg(long, value_name = "D", value_parser = values::ttl, help_heading = LEASE)]
    #[arg(env = "DEPLOY_GUARD_LOCK_TTL")]
    pub lock_ttl: Option<Ttl>,
    /// Make the lease outlast reboots, until its release or TTL
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = LEASE)]
    #[arg(env = "DEPLOY_GUARD_KEEP_ON_REBOOT")]
    pub keep_on_reboot: Option<bool>,
}

#[derive(Args, Debug, Default)]
pub struct Changing {
    /// Fail unless the host is seen to stay healthy
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = VALIDATION)]
    #[arg(env = "DEPLOY_GUARD_REQUIRE_HEALTHY")]
    pub require_healthy: Option<bool>,
    /// Neither take nor obey a lease. Recorded
    #[arg(long, env = "DEPLOY_GUARD_NO_LOCK", help_heading = OVERRIDES)]
    pub no_lock: bool,
    /// Go on even if the host runs something newer. Recorded
    #[arg(long, env = "DEPLOY_GUARD_ALLOW_DOWNGRADE", help_heading = OVERRIDES)]
    pub allow_downgrade: bool,
    /// Go on even if that undoes a change made outside the guard. Recorded
    #[arg(long, help_heading = OVERRIDES)]
    pub allow_drift: bool,
}

#[derive(Args, Debug, Default)]
pub struct Validating {
    /// Validate by COMMAND, and release if it passes
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = VALIDATION)]
    #[arg(env = "DEPLOY_GUARD_RELEASE_IF")]
    pub release_if: Option<String>,
    /// How long a host must then stay healthy (default 5s)
    #[arg(long, value_name = "D", value_parser = values::duration, help_heading = VALIDATION)]
    #[arg(env = "DEPLOY_GUARD_SOAK")]
    pub soak: Option<Duration>,
    /// If validation fails, go back to what ran before
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = VALIDATION)]
    #[arg(env = "DEPLOY_GUARD_ROLLBACK_ON_FAIL")]
    pub rollback_on_fail: Option<bool>,
}

#[derive(Args, Debug, Default)]
pub struct Unplanned {
    /// Give the leases back, and deploy nothing
    #[arg(long, help_heading = RELEASING)]
    release_lock: bool,
    /// Show the plan before the first activation, and ask
    #[arg(long, help_heading = GENERAL)]
    pub ask: bool,
}

#[derive(Args, Debug, Default)]
pub struct Deploy {
    /// Leave out the hosts that already run, and will boot, what they would get
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = SELECTION)]
    #[arg(env = "DEPLOY_GUARD_SKIP_UNCHANGED")]
    pub skip_unchanged: Option<bool>,
    /// After a failure, give back the hosts that were never touched
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = RELEASING)]
    #[arg(env = "DEPLOY_GUARD_RELEASE_UNCHANGED")]
    pub release_unchanged: Option<bool>,
    /// One host at a time, each validated before the next
    #[arg(long, help_heading = IN_TURN)]
    pub rolling: bool,
    /// Deploy with --boot, then reboot and validate each host in turn
    #[arg(long, help_heading = IN_TURN)]
    pub reboot: bool,
    /// As --reboot where the change needs a boot, and a plain switch elsewhere
    #[arg(long, help_heading = IN_TURN)]
    pub reboot_if_needed: bool,
    /// How long a host has to come back (default 10m)
    #[arg(long, value_name = "D", value_parser = values::timeout, help_heading = IN_TURN)]
    #[arg(env = "DEPLOY_GUARD_REBOOT_TIMEOUT")]
    pub reboot_timeout: Option<Duration>,
    /// Deploy even if `verify` has not passed, or the files have changed since the call. Recorded
    #[arg(long, help_heading = OVERRIDES)]
    pub force_unverified: bool,
    /// Deploy to a machine that runs another node's system. Recorded
    #[arg(long, help_heading = OVERRIDES)]
    pub allow_rename: bool,
    /// Go on in spite of data, mount, boot-space or live-switch; repeatable. Recorded
    #[arg(long, value_name = "NAME", hide_possible_values = true, help_heading = OVERRIDES)]
    pub allow_hazard: Vec<Hazard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Hazard {
    Data,
    Mount,
    BootSpace,
    LiveSwitch,
}

#[derive(Args, Debug, Default)]
pub struct Rollback {
    /// Go to this deployed commit, or generation number
    #[arg(long, value_name = "WHAT", value_parser = values::version, help_heading = GOING_BACK)]
    pub to: Option<String>,
    /// Go back as with --boot, then reboot each host in turn
    #[arg(long, help_heading = GOING_BACK)]
    pub reboot: bool,
    /// How long a host has to come back (default 10m)
    #[arg(long, value_name = "D", value_parser = values::timeout, help_heading = IN_TURN)]
    #[arg(env = "DEPLOY_GUARD_REBOOT_TIMEOUT")]
    pub reboot_timeout: Option<Duration>,
    // These two are deploy-rs's flags.
    #[arg(skip)]
    pub boot: bool,
    #[arg(skip)]
    pub dry_activate: bool,
}

impl Rollback {
    /// The flags that another try needs to do the same.
    pub fn words(&self) -> Vec<String> {
        let how = [(self.boot, "--boot"), (self.reboot, "--reboot")];
        let how = how.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.into());
        self.to.iter().map(|to| format!("--to={to}")).chain(how).collect()
    }
}

#[derive(Args, Debug, Default)]
pub struct Release {
    /// Hand your lease to HOLDER, with no gap. Recorded
    #[arg(long, value_name = "HOLDER", value_parser = values::holder, help_heading = RELEASING)]
    pub to: Option<String>,
    /// Drop this machine's records of your leases, and touch no host
    #[arg(long, help_heading = RELEASING)]
    pub forget: bool,
}

#[derive(Args, Debug, Default)]
pub struct Freeze {
    /// End the freeze after D (default: only a thaw ends it)
    #[arg(long, value_name = "D", value_parser = values::freeze_length, help_heading = FREEZE)]
    pub r#for: Option<Ttl>,
}

#[derive(Args, Debug, Default)]
pub struct Log {
    /// Only events since WHEN: 2h, today, a date or a time
    #[arg(long, value_name = "WHEN", value_parser = moment::moment, help_heading = JOURNAL)]
    pub since: Option<SystemTime>,
    /// Only events before WHEN
    #[arg(long, value_name = "WHEN", value_parser = moment::moment, help_heading = JOURNAL)]
    pub until: Option<SystemTime>,
    /// Only the last N lines
    #[arg(short = 'n', long, value_name = "N", value_parser = values::count)]
    #[arg(help_heading = JOURNAL)]
    pub lines: Option<usize>,
}

#[derive(Args, Debug, Default)]
pub struct Reconcile {
    /// Record what the host runs now as the truth
    #[arg(long, help_heading = JOURNAL)]
    pub accept: bool,
}

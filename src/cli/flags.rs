//! The guard's own flags and subcommands. Help, completions, man page and reference come from here.

use clap::{Arg, ArgAction, Command, CommandFactory, Parser};

use super::deploy_rs::{DeployRsFlags, SELECTION_HEADING};

#[derive(Parser, Debug)]
#[command(name = "deploy-guard", no_binary_name = true, args_override_self = true)]
#[command(disable_help_flag = true)]
pub struct Flags {
    /// Give the leases back, and deploy nothing
    #[arg(long)]
    pub release_lock: bool,
    /// Queue for a held host instead of failing, for at most D (default 15m)
    #[arg(long, value_name = "D", num_args = 0..=1, require_equals = true)]
    pub lock_wait: Option<Option<String>>,
    /// Steal the lease (only from HOLDER, if named); with a release, break it. Recorded
    #[arg(long, value_name = "HOLDER", num_args = 0..=1, require_equals = true)]
    pub force_lock: Option<Option<String>>,
    /// Tell whoever is blocked why you hold the host
    #[arg(long, value_name = "TEXT")]
    pub lock_reason: Option<String>,
    /// How long the lease lasts unless it is renewed (default 60m), or `never`
    #[arg(long, value_name = "D")]
    pub lock_ttl: Option<String>,
    /// The name that you hold leases under (default USER@HOST:WORKSPACE)
    #[arg(long, value_name = "NAME")]
    pub lock_holder: Option<String>,
    /// After a success, run COMMAND under the lease, and release if it passes
    #[arg(long, value_name = "COMMAND")]
    pub release_if: Option<String>,
    /// Stop, instead of warning, if a host cannot be resolved, reached or locked
    #[arg(long)]
    pub require_lock: bool,
    /// Neither take nor obey a lease. Recorded
    #[arg(long)]
    pub no_lock: bool,
    /// Deploy even what is older than what the host runs. Recorded
    #[arg(long)]
    pub allow_downgrade: bool,
    /// Deploy even if `verify` has not passed. Recorded
    #[arg(long)]
    pub force_unverified: bool,
    /// How long a host has to answer (default: your ssh ConnectTimeout, else 8s)
    #[arg(long, value_name = "D")]
    pub connect_timeout: Option<String>,
    /// Print what would happen, and change nothing
    #[arg(long)]
    pub guard_dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Only events of the last D, or since a date or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Only the last N events
    #[arg(short = 'n', long, value_name = "N")]
    pub lines: Option<usize>,
    /// Record what the host runs now as the truth
    #[arg(long)]
    pub accept: bool,
    /// A host by its SSH name, with no flake; repeatable
    #[arg(long, value_name = "[USER@]HOST", help_heading = SELECTION_HEADING)]
    pub host: Vec<String>,
    /// This machine, with no SSH
    #[arg(long, help_heading = SELECTION_HEADING)]
    pub local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Deploy,
    Acquire,
    Release,
    Renew,
    Run,
    Status,
    Log,
    Verify,
    Reconcile,
    Completions,
}

#[rustfmt::skip]
const SUBCOMMANDS: [(Verb, &str, &str); 9] = [
    (Verb::Status, "status", "Show who holds what, and whether each host can be locked"),
    (Verb::Acquire, "acquire", "Reserve hosts without deploying"),
    (Verb::Release, "release", "Give leases back; with no selection, all that you took"),
    (Verb::Renew, "renew", "Restart the clock of leases that are still yours"),
    (Verb::Run, "run", "Take the leases and run any command in deploy-rs's place"),
    (Verb::Log, "log", "Show the hosts' journals and this machine's, oldest first"),
    (Verb::Verify, "verify", "Run each node's guard.verify command and record the result"),
    (Verb::Reconcile, "reconcile", "Compare what each host really runs with its journal"),
    (Verb::Completions, "completions", "Print shell completions"),
];

const EVERYDAY_CALLS: &str = "\
deploy-guard .#web               # take the lease, deploy, keep it
deploy-guard release             # give it back once you have validated
deploy-guard status              # who holds what
deploy-guard --lock-wait .#web   # queue behind the holder
deploy-guard --force-lock .#web  # steal an abandoned lease
deploy-guard [OPTIONS] [DEPLOY-RS ARGUMENTS]
deploy-guard COMMAND [OPTIONS] [SELECTION]";

const NOTES: &str = "\
A duration D is 90 (seconds), 45m or 1h30m. What is recorded shows in `deploy-guard log`.
`deploy-guard COMMAND --help` lists a command's options. Other arguments go to deploy-rs.";

impl Verb {
    pub fn named(word: &str) -> Option<Self> {
        let found = SUBCOMMANDS.iter().find(|(_, name, _)| *name == word);
        found.map(|(verb, ..)| *verb)
    }

    pub fn name(self) -> Option<&'static str> {
        let found = SUBCOMMANDS.iter().find(|(verb, ..)| *verb == self);
        found.map(|(_, name, _)| *name)
    }

    /// Flags that do no harm where they do nothing, so that a script can pass one set to every call.
    pub fn all_ignore(long_flag: &str) -> bool {
        let harmless =
            ["require-lock", "lock-ttl", "lock-reason", "allow-downgrade", "force-unverified"];
        harmless.contains(&long_flag)
    }

    pub fn takes(self, long_flag: &str) -> bool {
        use Verb::*;
        match long_flag {
            _ if self == Completions => false,
            "release-lock" | "allow-downgrade" | "force-unverified" => self == Deploy,
            "no-lock" | "release-if" => matches!(self, Deploy | Run),
            "lock-wait" | "require-lock" => matches!(self, Deploy | Run | Acquire),
            // `status` and `release` age an incomplete lease by it.
            "lock-ttl" => !matches!(self, Log | Verify | Reconcile),
            "lock-reason" => !matches!(self, Status | Log),
            "force-lock" => matches!(self, Deploy | Run | Acquire | Release),
            "json" => !matches!(self, Deploy | Run),
            "host" | "local" => self != Deploy,
            "since" | "lines" => self == Log,
            "accept" => self == Reconcile,
            _ => true,
        }
    }
}

/// The whole command line as people are shown it. deploy-rs's own help explains the flags that
/// the guard only passes on, so those are left out unless `with_passed_flags`.
pub fn definition(with_passed_flags: bool) -> Command {
    let subcommands = SUBCOMMANDS.map(|(verb, name, about)| {
        let command = Command::new(name).about(about);
        let (command, operands) = match verb {
            Verb::Completions => return command.arg(shell_argument()),
            Verb::Run => (command.arg(command_argument()), "SELECTION -- COMMAND..."),
            Verb::Acquire => (command, "SELECTION"),
            _ => (command, "[SELECTION]"),
        };
        let usage = format!("deploy-guard {name} [OPTIONS] {operands}");
        command.override_usage(usage).args(arguments(verb, false))
    });
    let mut command = Command::new("deploy-guard")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Deploy with deploy-rs, and keep others off the host until you are done")
        .override_usage(EVERYDAY_CALLS.replace('\n', "\n       "))
        .after_help(NOTES)
        .max_term_width(100)
        .disable_help_subcommand(true)
        .args(arguments(Verb::Deploy, with_passed_flags))
        .subcommands(subcommands);
    command.build();
    command
}

fn arguments(verb: Verb, with_passed_flags: bool) -> Vec<Arg> {
    let (ours, theirs) = (Flags::command(), DeployRsFlags::command());
    let ours = ours.get_arguments().filter(|arg| verb.takes(arg.get_long().unwrap_or_default()));
    let theirs = theirs.get_arguments().filter(|arg| {
        let selects = arg.get_help_heading() == Some(SELECTION_HEADING);
        selects || (with_passed_flags && arg.get_help().is_some())
    });
    theirs.chain(ours).cloned().enumerate().map(|(place, arg)| arg.display_order(place)).collect()
}

fn shell_argument() -> Arg {
    let shell = Arg::new("shell").value_name("SHELL").required(true);
    shell.help("The shell that will load them").value_parser(["bash", "zsh", "fish"])
}

fn command_argument() -> Arg {
    Arg::new("command")
        .value_name("COMMAND")
        .help("The command and its arguments")
        .action(ArgAction::Append)
        .required(true)
        .last(true)
}

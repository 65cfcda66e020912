//! Reads deploy-rs's arguments the way deploy-rs will. Older releases take a subset of these flags.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser};

use super::flags::SELECTION;
use super::verbs::Verb;
use crate::fleet::Selection;

const PLACEHOLDER: &str = "--unknown-to-the-guard";

#[derive(Parser, Debug)]
#[command(name = "deploy", version, no_binary_name = true)]
pub struct DeployRsFlags {
    /// A flake, node or profile, such as .#web
    #[arg(help_heading = SELECTION)]
    target: Vec<String>,
    /// Several of them
    #[arg(long, num_args = 1.., help_heading = SELECTION)]
    targets: Vec<String>,
    /// Only the profiles in these groups
    #[arg(long, num_args = 1.., help_heading = SELECTION)]
    groups: Vec<String>,
    /// Read the nodes from a Nix file instead of a flake
    #[arg(short, long, help_heading = SELECTION)]
    file: Option<String>,
    /// Reach the selected nodes at this address
    #[arg(long, help_heading = SELECTION)]
    hostname: Option<String>,
    /// Log in as this account
    #[arg(long, value_name = "USER", help_heading = SELECTION)]
    ssh_user: Option<String>,
    /// Use these ssh options in place of the flake's
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    #[arg(help_heading = SELECTION)]
    ssh_opts: Option<String>,
    /// The account that owns the profiles
    #[arg(long, value_name = "USER", help_heading = SELECTION)]
    profile_user: Option<String>,
    /// Whether sudo wants a password
    #[arg(long, value_name = "BOOL", hide_possible_values = true, help_heading = SELECTION)]
    interactive_sudo: Option<bool>,
    #[arg(last = true)]
    nix_args: Vec<String>,

    /// deploy-rs: only show what would be activated
    #[arg(long)]
    pub dry_activate: bool,
    /// deploy-rs: activate at the next boot
    #[arg(long, conflicts_with = "dry_activate")]
    pub boot: bool,
    /// deploy-rs: activate, and leave the boot loader alone
    #[arg(long, conflicts_with_all = ["dry_activate", "boot"])]
    pub test: bool,
    /// deploy-rs: skip the flake's checks
    #[arg(short, long)]
    pub skip_checks: bool,
    /// deploy-rs: ask before deploying
    #[arg(short, long)]
    interactive: bool,
    /// deploy-rs: check signatures while copying
    #[arg(short, long)]
    checksigs: bool,
    /// deploy-rs: log in detail
    #[arg(short, long)]
    debug_logs: bool,
    /// deploy-rs: also log to this folder
    #[arg(long)]
    log_dir: Option<String>,
    /// deploy-rs: no progress bars
    #[arg(long)]
    no_progress: bool,
    /// deploy-rs: leave the host's output unmarked
    #[arg(long)]
    no_demarcate_output: bool,
    /// deploy-rs: keep links to what was built
    #[arg(short, long)]
    keep_result: bool,
    /// deploy-rs: where to keep those links
    #[arg(short, long)]
    result_path: Option<String>,
    /// deploy-rs: build on the host
    #[arg(long)]
    pub remote_build: bool,
    /// deploy-rs: copy everything instead of using the host's caches
    #[arg(long)]
    fast_connection: Option<bool>,
    /// deploy-rs: roll back a failed activation
    #[arg(long)]
    auto_rollback: Option<bool>,
    /// deploy-rs: roll back unless the host can still be reached
    #[arg(long)]
    magic_rollback: Option<bool>,
    /// deploy-rs: after a failure, roll back the other profiles too
    #[arg(long)]
    rollback_succeeded: Option<bool>,
    /// deploy-rs: seconds before a magic rollback
    #[arg(long)]
    confirm_timeout: Option<u16>,
    /// deploy-rs: seconds that an activation may take
    #[arg(long)]
    activation_timeout: Option<u16>,
    /// deploy-rs: the host's folder for temporary files
    #[arg(long)]
    temp_path: Option<PathBuf>,
    /// deploy-rs: the command that becomes another account
    #[arg(long)]
    sudo: Option<String>,

    /// Stands where an unknown flag stood, so that a list of values still ends there.
    #[arg(long, hide = true, action = ArgAction::Count, help = None)]
    unknown_to_the_guard: u8,
}

pub struct Parsed {
    pub flags: Result<DeployRsFlags, clap::Error>,
    /// The flags that were given and that deploy-rs has.
    pub given: Vec<Arg>,
    pub unknown: Vec<String>,
    /// An unknown flag that is followed by a word, which could be its value or a target.
    pub doubt: Option<String>,
}

/// Tries unknown flags with no value, then one, then any number, until the arguments parse.
pub fn read(verb: Verb, args: &[OsString]) -> Parsed {
    let mut guesses = [0, 1].into_iter().map(|values| read_guessing(verb, args, values));
    let fitting = guesses.find(|parsed| parsed.flags.is_ok() || parsed.doubt.is_none());
    fitting.unwrap_or_else(|| read_guessing(verb, args, usize::MAX))
}

/// What to write, where a deploy has several targets in the way that only a subcommand takes them.
pub fn advice_on_targets(args: &[OsString]) -> Option<String> {
    let targets = read(Verb::Plan, args).flags.ok()?.target;
    let are_flakes = targets.len() > 1 && targets.iter().all(|it| looks_like_flake(it.as_ref()));
    are_flakes.then(|| format!("for several targets, write --targets {}", targets.join(" ")))
}

/// Whether `verb` obeys one of deploy-rs's arguments. Only a deploy and its plan run deploy-rs.
pub fn is_obeyed(verb: Verb, arg: &Arg) -> bool {
    let selects = arg.get_help_heading() == Some(SELECTION) && verb.takes_selection();
    match verb {
        Verb::Deploy => true,
        Verb::Plan => arg.get_long() != Some("dry-activate"),
        Verb::Rollback => selects || matches!(arg.get_long(), Some("dry-activate" | "boot")),
        _ => selects,
    }
}

pub fn looks_like_flake(word: &OsStr) -> bool {
    let word = word.to_string_lossy();
    word.starts_with(['.', '/']) || word.contains(['#', ':'])
}

/// Whether `arg` is not a flag.
pub fn is_word(arg: &OsStr) -> bool {
    arg == "-" || !arg.as_encoded_bytes().starts_with(b"-")
}

/// Assumes that each unknown flag takes `values` words, and any more that do not look like flakes.
fn read_guessing(verb: Verb, args: &[OsString], values: usize) -> Parsed {
    let (mut known, mut unknown, mut doubt) = (Vec::new(), Vec::new(), None);
    let definition = built_definition();
    let mut args = args.iter().cloned().peekable();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        if is_word(&arg) || is_known(&definition, &text) {
            known.push(arg);
            match text.as_str() {
                "--" => known.extend(args.by_ref()),
                "--ssh-opts" => known.extend(args.next()),
                _ => {}
            }
            continue;
        }
        known.push(PLACEHOLDER.into());
        if !text.contains('=') && args.peek().is_some_and(|next| is_word(next)) {
            let mut taken = 0;
            while args.next_if(|w| is_word(w) && (taken < values || !looks_like_flake(w))).is_some()
            {
                taken += 1;
            }
            doubt = Some(text.clone());
        }
        unknown.push(text);
    }
    let mut parser = DeployRsFlags::command();
    if verb == Verb::Deploy {
        // deploy-rs takes several targets only after --targets. Subcommands are not so strict.
        let single = |arg: Arg| arg.num_args(1).action(ArgAction::Set).conflicts_with("targets");
        parser = parser.mut_args(|arg| if arg.get_id() == "target" { single(arg) } else { arg });
    }
    let matches = parser.try_get_matches_from(known);
    let is_given = |arg: &&Arg| {
        let source = matches.as_ref().ok().and_then(|it| it.value_source(arg.get_id().as_str()));
        !arg.is_positional() && source == Some(ValueSource::CommandLine)
    };
    let given = DeployRsFlags::command().get_arguments().filter(is_given).cloned().collect();
    let flags = matches.and_then(|found| DeployRsFlags::from_arg_matches(&found));
    Parsed { flags, given, unknown, doubt }
}

pub fn built_definition() -> clap::Command {
    let mut definition = DeployRsFlags::command();
    definition.build();
    definition
}

pub fn is_known(definition: &clap::Command, flag: &str) -> bool {
    if let Some(long) = flag.strip_prefix("--") {
        let name = long.split('=').next();
        return long.is_empty() || definition.get_arguments().any(|arg| arg.get_long() == name);
    }
    for letter in flag.chars().skip(1) {
        let mut arguments = definition.get_arguments();
        match arguments.find(|arg| arg.get_short() == Some(letter)) {
            Some(arg) if arg.get_action().takes_values() => break,
            Some(_) => {}
            None => return false,
        }
    }
    flag.starts_with('-')
}

impl DeployRsFlags {
    pub fn into_selection(mut self) -> Selection {
        // Releases before October 2025 deploy .#web for `-- .#web`. Later ones deploy nothing.
        let lacks_target = self.target.is_empty() && self.targets.is_empty();
        if lacks_target && self.nix_args.first().is_some_and(|first| is_word(first.as_ref())) {
            self.target.push(self.nix_args.remove(0));
        }
        Selection {
            targets: self.target.into_iter().chain(self.targets).collect(),
            groups: self.groups,
            file: self.file,
            hostname: self.hostname,
            ssh_user: self.ssh_user,
            ssh_opts: self.ssh_opts,
            profile_user: self.profile_user,
            interactive_sudo: self.interactive_sudo,
            nix_args: self.nix_args,
            ..Selection::default()
        }
    }
}

//! From the command line and the environment to an [`Invocation`]. Nothing later reads either.

mod command_line;
mod deploy_rs;
mod flags;
#[cfg(test)]
mod reference;
mod settings;
mod split;
mod values;

use std::ffi::OsString;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::error::ErrorKind;
use clap::{Parser, ValueEnum};

pub use command_line::CommandLine;
pub use flags::definition;
use flags::{Flags, Verb};
pub use settings::Settings;

use crate::fleet::{Destination, Selection};
use crate::journal::Activation;

#[derive(Debug)]
pub struct Invocation {
    pub task: Task,
    pub selection: Selection,
    pub settings: Settings,
    pub command_line: CommandLine,
}

#[derive(Debug)]
pub enum Task {
    /// `doubt` is an unknown flag that makes the targets uncertain.
    Deploy {
        activation: Activation,
        doubt: Option<String>,
    },
    DryActivate,
    /// deploy-rs is sure to reject its arguments, and says why better than the guard could.
    Rejected,
    Help {
        subcommand: Option<&'static str>,
    },
    Version,
    Completions(Shell),
    Run {
        command: Vec<OsString>,
    },
    Acquire,
    Release,
    Renew,
    Status,
    Log {
        since: Option<SystemTime>,
        lines: Option<usize>,
    },
    Verify,
    Reconcile {
        accept: bool,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    let (program, args) = args.split_first().context("there is no command line")?;
    let (verb, args) = match args.first().and_then(|word| Verb::named(word.to_str()?)) {
        Some(verb) => (verb, &args[1..]),
        None => (Verb::Deploy, args),
    };
    let split = split::split(verb, args)?;
    let flags = Flags::try_parse_from(&split.guard).map_err(plain)?;
    refuse_misplaced(verb, &flags, &split.guard)?;

    let (task, selection) = read_task(verb, &flags, &split.rest)?;
    let settings = match task {
        // A bad variable must not keep anyone from the help that explains it.
        Task::Help { .. } | Task::Version | Task::Completions(_) => {
            Settings::new(&flags).unwrap_or_default()
        }
        _ => Settings::new(&flags)?,
    };
    let command_line =
        CommandLine::new(program.clone(), verb, split, settings.holder.as_deref(), &selection);
    Ok(Invocation { task, selection, settings, command_line })
}

pub fn is_subcommand(word: &str) -> bool {
    Verb::named(word).is_some()
}

/// For a report of a command line that may not parse.
pub fn asks_for_json(args: &[OsString]) -> bool {
    let has = |flag: &str| args.iter().take_while(|arg| *arg != "--").any(|arg| arg == flag);
    let verb = args.get(1).and_then(|word| Verb::named(word.to_str()?));
    has("--json") && (verb.unwrap_or(Verb::Deploy).takes("json") || has("--release-lock"))
}

fn refuse_misplaced(verb: Verb, flags: &Flags, given: &[OsString]) -> Result<()> {
    for name in given.iter().map(|word| split::name_of(word)) {
        // --release-lock is often added to a deploy's command line, so it takes both sets.
        let is_taken = verb.takes(&name) || (flags.release_lock && Verb::Release.takes(&name));
        if !is_taken && !Verb::all_ignore(&name) {
            let call = verb.name().map_or("a deploy".into(), |name| format!("`{name}`"));
            bail!("{call} does not take --{name}");
        }
    }
    Ok(())
}

fn read_task(verb: Verb, flags: &Flags, rest: &[OsString]) -> Result<(Task, Selection)> {
    let verb = if flags.release_lock { Verb::Release } else { verb };
    let (rest, command) = match rest.iter().position(|arg| arg == "--") {
        Some(dashes) if verb == Verb::Run => (&rest[..dashes], &rest[dashes + 1..]),
        _ => (rest, &[][..]),
    };
    let reading = deploy_rs::read(rest);
    let unselective = |task| Ok((task, Selection::default()));
    let theirs = match reading.flags {
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            return unselective(Task::Help { subcommand: verb.name() });
        }
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            return unselective(Task::Version);
        }
        Err(_) if verb == Verb::Deploy => return unselective(Task::Rejected),
        _ if verb == Verb::Run && command.is_empty() => bail!("`run` needs a command after --"),
        theirs => theirs.map_err(plain)?,
    };
    if let Some(flag) = reading.unknown.first() {
        ensure!(verb == Verb::Deploy, "unknown flag {flag}");
    }

    let task = match verb {
        Verb::Deploy if theirs.dry_activate => Task::DryActivate,
        Verb::Deploy => {
            let activation = match (theirs.boot, theirs.test) {
                (true, _) => Activation::Boot,
                (_, true) => Activation::Test,
                _ => Activation::Switch,
            };
            Task::Deploy { activation, doubt: reading.doubt }
        }
        Verb::Run => Task::Run { command: command.to_vec() },
        Verb::Acquire => Task::Acquire,
        Verb::Release => Task::Release,
        Verb::Renew => Task::Renew,
        Verb::Status => Task::Status,
        Verb::Log => {
            let since = flags.since.as_deref().map(|text| values::moment(text.trim()));
            Task::Log { since: since.transpose().context("--since")?, lines: flags.lines }
        }
        Verb::Verify => Task::Verify,
        Verb::Reconcile => Task::Reconcile { accept: flags.accept },
        Verb::Completions => return unselective(Task::Completions(read_shell(rest)?)),
    };

    let hosts: Vec<String> = flags.host.iter().map(|host| host.trim().to_owned()).collect();
    for host in &hosts {
        Destination::from_address(host, None, Vec::new()).check().context("--host")?;
    }
    let selection = Selection { hosts, local: flags.local, ..theirs.into_selection() };
    if let (Verb::Acquire | Verb::Run, Some(name)) = (verb, verb.name()) {
        ensure!(!selection.is_empty(), "`{name}` needs a selection: a target, --host or --local");
    }
    Ok((task, selection))
}

fn read_shell(rest: &[OsString]) -> Result<Shell> {
    let shell = rest.first().and_then(|name| Shell::from_str(name.to_str()?, false).ok());
    shell.context("`completions` needs a shell: bash, zsh or fish")
}

/// clap's complaint without its usage line, which would describe only half of the command line.
fn plain(error: clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let complaint = text.lines().next().unwrap_or_default();
    anyhow!("{}", complaint.trim_start_matches("error: "))
}

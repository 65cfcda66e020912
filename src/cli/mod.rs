//! From the command line and the environment to an [`Invocation`].
//!
//! Nothing later reads a flag, or a variable that stands for one.

mod bare_word;
mod command_line;
mod deploy_rs;
mod flag;
mod flags;
mod given;
mod help;
mod keys;
mod launcher;
mod moment;
#[cfg(test)]
mod reference;
pub mod rewrite;
mod settings;
mod split;
#[cfg(test)]
mod tests;
mod values;
mod verbs;

use std::ffi::{OsStr, OsString};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use clap::error::ErrorKind;

pub use command_line::CommandLine;
use given::Given;
pub use help::definition;
pub use keys::setting_names;
pub use settings::Settings;
use verbs::Verb;

use crate::fleet::{Destination, Selection};
use crate::journal::Activation;
use crate::model::Ttl;

#[derive(Debug)]
pub struct Invocation {
    pub task: Task,
    pub selection: Selection,
    pub settings: Settings,
    pub command_line: CommandLine,
}

#[derive(Debug)]
pub enum Task {
    /// `doubt` is a flag unknown to the guard, whose value may have been taken for a target.
    Deploy {
        activation: Activation,
        doubt: Option<String>,
    },
    DryActivate,
    /// deploy-rs will most likely reject its arguments, and says why better than the guard could.
    Unparsed,
    Help {
        subcommand: Option<&'static str>,
    },
    Version,
    Completions(Shell),
    Run {
        command: Vec<OsString>,
    },
    Rollback,
    Acquire,
    Release {
        to: Option<String>,
    },
    Forget,
    Renew,
    Freeze {
        length: Ttl,
    },
    Thaw,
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

impl Task {
    pub fn runs_deploy_rs(&self) -> bool {
        matches!(self, Self::Deploy { .. } | Self::DryActivate | Self::Unparsed)
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    let (program, args) = args.split_first().context("there is no command line")?;
    let Some(first) = args.first().and_then(|word| word.to_str()) else {
        return parse_for(program, Verb::Deploy, args);
    };
    match Verb::named(first) {
        Some(Verb::Help) => parse_for(program, help_topic(&args[1..])?, &["--help".into()]),
        Some(verb) => parse_for(program, verb, &args[1..]),
        None => {
            let parsed = parse_for(program, Verb::Deploy, args);
            // A call that makes sense as a deploy may name a flake in the registry.
            if matches!(parsed, Err(_) | Ok(Invocation { task: Task::Unparsed, .. }))
                && deploy_rs::is_word(first.as_ref())
                && let Some(advice) = verbs::did_you_mean(first)
            {
                bail!("there is no command '{first}'; {advice}");
            }
            parsed
        }
    }
}

fn parse_for(program: &OsStr, verb: Verb, args: &[OsString]) -> Result<Invocation> {
    let mut split = split::split(verb, args)?;
    let given = Given::parse(&split.guard)?;
    refuse_misplaced(verb, &given)?;
    if given.has("reboot") && !given.has("release-lock") {
        add_boot(&given, &mut split.rest)?;
    }

    let (task, selection) = read_task(verb, &given, &split.rest)?;
    let mut settings = match task {
        // A bad variable must not keep anyone from the help that explains it.
        Task::Help { .. } | Task::Version | Task::Completions(_) => {
            Settings::new(&given).unwrap_or_default()
        }
        _ => Settings::new(&given)?,
    };
    settings.terms.changes_freeze = matches!(task, Task::Freeze { .. } | Task::Thaw);
    let (launcher, holder) = (launcher::words(program), settings.holder.as_deref());
    let command_line = CommandLine::new(launcher, verb, split, holder, &selection);
    Ok(Invocation { task, selection, settings, command_line })
}

impl Invocation {
    /// The short help, if `-h` asked for it.
    pub fn summary(&self) -> Option<String> {
        let Task::Help { subcommand } = self.task else { return None };
        let is_long = self.command_line.passed_on().iter().any(|arg| arg == "--help");
        (!is_long).then(|| help::summary(subcommand.and_then(Verb::named).unwrap_or(Verb::Deploy)))
    }
}

/// The command that `help` is asked about.
fn help_topic(args: &[OsString]) -> Result<Verb> {
    let topic = args.first().map_or("deploy".into(), |word| word.to_string_lossy());
    match &*topic {
        "-h" | "--help" => Ok(Verb::Help),
        topic if topic == "deploy" || topic.starts_with('-') => Ok(Verb::Deploy),
        topic => Verb::named(topic).with_context(|| {
            let advice = verbs::did_you_mean(topic).unwrap_or("`help` lists them".to_owned());
            format!("there is no command '{topic}'; {advice}")
        }),
    }
}

pub fn is_subcommand(word: &str) -> bool {
    Verb::named(word).is_some()
}

/// Whether errors are to be reported as JSON too. Works on a command line that does not parse.
pub fn asks_for_json(args: &[OsString]) -> bool {
    let verb = args.get(1).and_then(|word| Verb::named(word.to_str()?));
    let takes_json = |verb| flags::find("json").is_some_and(|flag| flag.is_used_by(verb));
    has_flag(args, "--json") && takes_json(verb.unwrap_or(Verb::Deploy))
}

fn has_flag(args: &[OsString], flag: &str) -> bool {
    args.iter().take_while(|arg| *arg != "--").any(|arg| arg == flag)
}

fn refuse_misplaced(verb: Verb, given: &Given) -> Result<()> {
    for flag in flags::FLAGS.iter().filter(|flag| given.has(flag.name)) {
        // --release-lock is often added to a deploy's command line, so it takes both sets.
        let is_for_release = given.has("release-lock") && flag.is_used_by(Verb::Release);
        if !flag.is_accepted_by(verb) && !is_for_release {
            let call = verb.name().map_or("a deploy".into(), |name| format!("`{name}`"));
            bail!("{call} does not take --{}", flag.name);
        }
    }
    Ok(())
}

/// `--reboot` has deploy-rs deploy with `--boot`.
fn add_boot(given: &Given, args: &mut Vec<OsString>) -> Result<()> {
    ensure!(!given.has("no-lock"), "--reboot needs the lease, so it takes no --no-lock");
    for flag in ["--test", "--dry-activate"] {
        ensure!(!has_flag(args, flag), "--reboot deploys with --boot, so it takes no {flag}");
    }
    if !has_flag(args, "--boot") {
        args.insert(0, "--boot".into());
    }
    Ok(())
}

fn read_task(verb: Verb, given: &Given, rest: &[OsString]) -> Result<(Task, Selection)> {
    let verb = if given.has("release-lock") { Verb::Release } else { verb };
    let (rest, command) = match rest.iter().position(|arg| arg == "--") {
        Some(dashes) if verb == Verb::Run => (&rest[..dashes], &rest[dashes + 1..]),
        _ => (rest, &[][..]),
    };
    let parsed = deploy_rs::read(verb, rest);
    let without_selection = |task| Ok((task, Selection::default()));
    let theirs = match parsed.flags {
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            return without_selection(Task::Help { subcommand: verb.name() });
        }
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            return without_selection(Task::Version);
        }
        // These two need the selection before deploy-rs starts.
        Err(_) if verb == Verb::Deploy && !given.has("exclude") && !given.has("rolling") => {
            return without_selection(Task::Unparsed);
        }
        _ if verb == Verb::Run && command.is_empty() => bail!("`run` needs a command after --"),
        theirs => theirs.map_err(first_line_of)?,
    };
    if let Some(flag) = parsed.unknown.first() {
        ensure!(verb == Verb::Deploy, "unknown flag {flag}");
    }

    let task = match verb {
        Verb::Deploy if theirs.dry_activate => Task::DryActivate,
        Verb::Deploy if theirs.boot && given.has("rolling") && !given.has("reboot") => {
            bail!("--boot starts nothing that --rolling could validate; use --reboot in its place")
        }
        Verb::Deploy => {
            let activation = match (theirs.boot, theirs.test) {
                (true, _) => Activation::Boot,
                (_, true) => Activation::Test,
                _ => Activation::Switch,
            };
            if let Some(flag) = parsed.doubt.as_ref().filter(|_| given.has("reboot")) {
                bail!(
                    "--reboot must be sure of its targets, and {flag} is unknown to the guard; \
                     write {flag}=VALUE, or put it last"
                );
            }
            Task::Deploy { activation, doubt: parsed.doubt }
        }
        Verb::Run => Task::Run { command: command.to_vec() },
        Verb::Rollback => Task::Rollback,
        Verb::Acquire => Task::Acquire,
        Verb::Release if given.has("to") => {
            ensure!(
                !given.has("forget") && !given.has("force-lock"),
                "--to hands over a lease of your own, so it takes no --forget or --force-lock"
            );
            Task::Release { to: given.value("to", values::holder)? }
        }
        Verb::Release if given.has("forget") => {
            ensure!(
                !given.has("force-lock"),
                "--forget touches no host, so it takes no --force-lock"
            );
            Task::Forget
        }
        Verb::Release => Task::Release { to: None },
        Verb::Renew => Task::Renew,
        Verb::Freeze => Task::Freeze {
            length: given.value("for", values::freeze_length)?.unwrap_or(Ttl::Never),
        },
        Verb::Thaw => Task::Thaw,
        Verb::Status => Task::Status,
        Verb::Log => Task::Log {
            since: given.value("since", moment::moment)?,
            lines: given.value("lines", values::count)?,
        },
        Verb::Verify => Task::Verify,
        Verb::Reconcile => Task::Reconcile { accept: given.has("accept") },
        Verb::Completions => return without_selection(Task::Completions(read_shell(rest)?)),
        Verb::Help => Task::Help { subcommand: None },
    };

    let hosts = given.all("host");
    for host in &hosts {
        Destination::from_address(host, None, Vec::new()).check().context("--host")?;
    }
    let excluded = given.all("exclude");
    ensure!(excluded.iter().all(|name| !name.is_empty()), "--exclude needs the name of a node");
    let selection = Selection {
        hosts,
        local: given.has("local"),
        excluded,
        skip_unreachable: given.has("skip-unreachable"),
        ..theirs.into_selection()
    };
    if let Some(name) = verb.name().filter(|_| verb.needs_selection()) {
        ensure!(!selection.is_empty(), "`{name}` needs a selection: a target, --host or --local");
    }
    Ok((task, selection))
}

fn read_shell(rest: &[OsString]) -> Result<Shell> {
    let shell = rest.first().and_then(|name| Shell::from_str(name.to_str()?, false).ok());
    shell.context("`completions` needs a shell: bash, zsh or fish")
}

/// clap's error without its usage line, which would describe only half of the command line.
fn first_line_of(error: clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let line = text.lines().next().unwrap_or_default();
    anyhow!("{}", line.trim_start_matches("error: "))
}

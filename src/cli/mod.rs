//! From the command line and the environment to an [`Invocation`].
//!
//! Nothing later reads a flag, or a variable that stands for one.

pub mod bare_word;
mod command_line;
mod deploy_rs;
mod flags;
mod help;
mod keys;
mod launcher;
mod moment;
mod read;
#[cfg(test)]
mod reference;
pub mod rewrite;
mod settings;
mod split;
#[cfg(test)]
mod table;
mod task;
#[cfg(test)]
mod tests;
mod values;
mod verbs;

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::error::ErrorKind;

pub use command_line::CommandLine;
use deploy_rs::Parsed;
pub use deploy_rs::advice_on_targets;
use flags::Flags;
pub use flags::Hazard;
pub use help::definition;
pub use keys::setting_names;
use read::Environment;
pub use settings::Settings;
pub use task::{Shell, Task};
use verbs::Verb;

use crate::fleet::Selection;

#[derive(Debug)]
pub struct Invocation {
    pub task: Task,
    pub selection: Selection,
    pub settings: Settings,
    pub command_line: CommandLine,
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    parse_in(&|name| std::env::var_os(name), args)
}

fn parse_in(environment: Environment, args: &[OsString]) -> Result<Invocation> {
    let (program, args) = args.split_first().context("there is no command line")?;
    let parse_as = |verb, args| parse_for(environment, program, verb, args);
    let Some(first) = args.first().and_then(|word| word.to_str()) else {
        return parse_as(Verb::Deploy, args);
    };
    match Verb::named(first) {
        Some(Verb::Help) => parse_as(help_topic(&args[1..])?, &["--help".into()]),
        Some(verb) => parse_as(verb, &args[1..]),
        None => {
            let parsed = parse_as(Verb::Deploy, args);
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

fn parse_for(
    environment: Environment,
    program: &OsStr,
    typed_verb: Verb,
    args: &[OsString],
) -> Result<Invocation> {
    let mut split = split::split(typed_verb, args)?;
    let is_release_lock = typed_verb == Verb::Deploy && has_flag(&split.guard, "--release-lock");
    let verb = if is_release_lock { Verb::Release } else { typed_verb };
    let (rest, command) = match split.rest.iter().position(|arg| arg == "--") {
        Some(dashes) if verb == Verb::Run => (&split.rest[..dashes], &split.rest[dashes + 1..]),
        _ => (&split.rest[..], &[][..]),
    };
    let parsed = deploy_rs::read(verb, rest);
    let explanation = match parsed.flags.as_ref().map_err(clap::Error::kind) {
        Err(ErrorKind::DisplayHelp) => Some(Task::Help { subcommand: verb.name() }),
        Err(ErrorKind::DisplayVersion) => Some(Task::Version),
        _ => None,
    };

    let flags = read::flags(verb, is_release_lock, &split.guard, environment);
    let (task, selection, flags) = match explanation {
        // A bad value must not keep anyone from the help that explains it.
        Some(task) => (task, Selection::default(), flags.unwrap_or_default()),
        None => {
            let mut flags = flags?;
            refuse_ignored(typed_verb, verb, &parsed)?;
            // Without deploy-rs, a dry activation is the dry run. A rollback adds the switch's own.
            let is_dry = parsed.flags.as_ref().is_ok_and(|theirs| theirs.dry_activate);
            flags.acting.guard_dry_run |= is_dry && verb != Verb::Deploy;
            if verb == Verb::Rollback {
                flags.rollback.dry_activate = is_dry;
                flags.rollback.boot = parsed.flags.as_ref().is_ok_and(|theirs| theirs.boot);
            }
            let advice = parsed.flags.is_err().then(|| advice_on_targets(rest)).flatten();
            let (task, selection) =
                task::read(verb, &flags, parsed, command).map_err(|why| match advice {
                    Some(advice) => anyhow!("{why:#}; {advice}"),
                    None => why,
                })?;
            if flags.deploy.reboot || flags.rollback.reboot {
                refuse_beside_reboot(&flags, &split.rest)?;
            }
            if flags.deploy.reboot {
                add_boot(&mut split.rest);
            }
            (task, selection, flags)
        }
    };

    let mut settings = Settings::new(flags, environment);
    settings.plans = verb == Verb::Plan && !settings.dry_run;
    settings.dry_run |= settings.plans;
    settings.terms.changes_freeze = matches!(task, Task::Freeze { .. } | Task::Thaw);
    settings.terms.rolls_back = matches!(task, Task::Rollback);
    settings.terms.undoes_own_turn =
        settings.terms.rolls_back && settings.flags.rollback.to.is_none();
    let (launcher, holder) = (launcher::words(program), settings.holder.as_deref());
    let command_line = CommandLine::new(launcher, typed_verb, split, holder, &selection);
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
    has_flag(args, "--json") && verb.is_none_or(Verb::takes_selection)
}

fn has_flag(args: &[OsString], flag: &str) -> bool {
    args.iter().take_while(|arg| *arg != "--").any(|arg| arg == flag)
}

fn refuse_beside_reboot(flags: &Flags, args: &[OsString]) -> Result<()> {
    ensure!(!flags.changing.no_lock, "--reboot needs the lease, so it takes no --no-lock");
    for flag in ["--test", "--dry-activate"] {
        ensure!(!has_flag(args, flag), "--reboot deploys with --boot, so it takes no {flag}");
    }
    Ok(())
}

/// `--reboot` has deploy-rs deploy with `--boot`.
fn add_boot(args: &mut Vec<OsString>) {
    if !has_flag(args, "--boot") {
        args.insert(0, "--boot".into());
    }
}

/// Refuses what only deploy-rs could obey, where it will not run. The two verbs differ for
/// `--release-lock`, which takes a deploy's command line.
fn refuse_ignored(typed_verb: Verb, verb: Verb, parsed: &Parsed) -> Result<()> {
    if let Some(flag) = parsed.unknown.first() {
        ensure!(verb.runs_deploy_rs(), "unknown flag {flag}");
    }
    if let Some(flag) = parsed.given.iter().find(|flag| !deploy_rs::is_obeyed(typed_verb, flag)) {
        let why = if verb == Verb::Plan { "activates nothing" } else { "does not run deploy-rs" };
        bail!("{verb} does not take --{}: it {why}", read::long(flag));
    }
    Ok(())
}

//! The command line as people are shown it: `-h`, `--help`, and the source for completions.

use clap::{Arg, ArgAction, Command, CommandFactory};

use super::deploy_rs::DeployRsFlags;
use super::flag::Flag;
use super::flags::{FLAGS, GENERAL, SELECTION};
use super::verbs::{SUBCOMMANDS, Subcommand, Verb};

const ABOUT: &str = "Deploy with deploy-rs, and keep others off the host until you are done";

const EVERYDAY_CALLS: &str = "\
deploy-guard .#web               # take the lease, deploy, keep it
deploy-guard release             # give it back once you have validated
deploy-guard rollback .#web      # or first go back to what ran before
deploy-guard status              # what runs where, and who holds it
deploy-guard --lock-wait .#web   # queue behind the holder
deploy-guard --force-lock .#web  # steal an abandoned lease
deploy-guard [OPTIONS] [DEPLOY-RS ARGUMENTS]
deploy-guard COMMAND [OPTIONS] [SELECTION]";

const NOTES: &str = "\
A duration D is 90 (seconds), 45m or 1h30m. What is recorded shows in `deploy-guard log`.
`deploy-guard help COMMAND` lists a command's options. Other arguments go to deploy-rs.";

/// `verify` reaches no host. It accepts these with the rest of a selection, and does not list them.
const WAYS_TO_A_HOST: [&str; 6] =
    ["host", "local", "hostname", "ssh_user", "ssh_opts", "connect-timeout"];

/// The whole command line. deploy-rs's own help explains the flags that the guard only passes on,
/// so those are left out unless `with_passed_flags`.
pub fn definition(with_passed_flags: bool) -> Command {
    let subcommands = SUBCOMMANDS.iter().map(|subcommand| {
        let command = without_arguments(subcommand).args(arguments(subcommand.verb, false));
        command.args(operand(subcommand.verb)).arg(help_flag())
    });
    let version = Arg::new("version").short('V').long("version").action(ArgAction::Version);
    let mut command = top_level()
        .version(env!("CARGO_PKG_VERSION"))
        .after_help(NOTES)
        .max_term_width(100)
        .disable_help_subcommand(true)
        .disable_version_flag(true)
        .args(arguments(Verb::Deploy, with_passed_flags))
        .args([help_flag(), version.help("Print the version").help_heading(GENERAL)])
        .subcommands(subcommands);
    command.build();
    command
}

/// The text of `-h`: only the flags that are marked for it, so that it stays on one screen.
pub fn summary(verb: Verb) -> String {
    let flags = FLAGS.iter().filter(|flag| flag.is_in_summary && flag.is_used_by(verb));
    let command = match verb.subcommand() {
        Some(subcommand) => {
            let mut footer = format!("`deploy-guard help {}` lists every option.", subcommand.name);
            if verb.takes_selection() {
                footer.insert_str(0, "A SELECTION is one or more targets, such as .#web.\n");
            }
            without_arguments(subcommand).args(operand(verb)).after_help(footer)
        }
        None => {
            let names: Vec<_> = SUBCOMMANDS.iter().map(|subcommand| subcommand.name).collect();
            let footer = "`deploy-guard help [COMMAND]` lists every option, deploy-rs's too.";
            top_level().after_help(format!("Commands: {}\n\n{footer}", names.join(", ")))
        }
    };
    let flags = flags.map(|flag| flag.arg().help_heading(None)).filter(|arg| is_listed(arg, verb));
    command.args(flags).term_width(80).render_help().ansi().to_string()
}

fn top_level() -> Command {
    let usage = EVERYDAY_CALLS.replace('\n', "\n       ");
    Command::new("deploy-guard").about(ABOUT).override_usage(usage).disable_help_flag(true)
}

fn without_arguments(Subcommand { verb, name, operands, about }: &Subcommand) -> Command {
    let options = if verb.takes_selection() { " [OPTIONS]" } else { "" };
    let usage = format!("deploy-guard {name}{options} {operands}");
    Command::new(name).about(about).override_usage(usage).disable_help_flag(true)
}

/// The positional argument that a subcommand has besides its targets.
fn operand(verb: Verb) -> Option<Arg> {
    let operand = |name, help| Arg::new("operand").value_name(name).help(help);
    let names = SUBCOMMANDS.iter().map(|subcommand| subcommand.name);
    Some(match verb {
        Verb::Completions => operand("SHELL", "The shell that will load them")
            .value_parser(["bash", "zsh", "fish"])
            .required(true),
        Verb::Help => operand("COMMAND", "The command to explain")
            .value_parser(names.collect::<Vec<_>>())
            .hide_possible_values(true),
        Verb::Run => operand("COMMAND", "The command and its arguments")
            .action(ArgAction::Append)
            .required(true)
            .last(true),
        _ => return None,
    })
}

fn arguments(verb: Verb, with_passed_flags: bool) -> Vec<Arg> {
    let deploy_rs = DeployRsFlags::command();
    let theirs = deploy_rs.get_arguments().filter(|arg| {
        let selects = arg.get_help_heading() == Some(SELECTION) && verb.takes_selection();
        selects || (with_passed_flags && arg.get_help().is_some())
    });
    // Only a deploy is limited to one target without --targets.
    let theirs = theirs.cloned().map(|arg| match arg.is_positional() && verb == Verb::Deploy {
        true => arg.num_args(1).action(ArgAction::Set),
        false => arg,
    });
    let ours = FLAGS.iter().filter(|flag| flag.is_used_by(verb)).map(Flag::arg);
    let listed = theirs.chain(ours).filter(|arg| is_listed(arg, verb));
    listed.enumerate().map(|(place, arg)| arg.display_order(place)).collect()
}

fn is_listed(arg: &Arg, verb: Verb) -> bool {
    verb != Verb::Verify || !WAYS_TO_A_HOST.contains(&arg.get_id().as_str())
}

fn help_flag() -> Arg {
    let flag = Arg::new("help").short('h').long("help").action(ArgAction::Help);
    flag.help("Print this help; -h prints a summary").help_heading(GENERAL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_summary_fits_one_screen_with_the_prompt() {
        for verb in SUBCOMMANDS.iter().map(|subcommand| subcommand.verb).chain([Verb::Deploy]) {
            let text = anstream::adapter::strip_str(&summary(verb)).to_string();
            assert!(text.lines().count() < 24, "{text}");
            assert!(text.lines().all(|line| line.len() <= 80), "{text}");
        }
    }
}

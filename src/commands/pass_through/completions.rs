//! Completion scripts. clap_complete's for zsh and fish offer nothing after a deploy's target, so
//! those two are written here.

use clap::{Arg, Command};

/// `command` is built, and has the name that is to be completed.
pub fn bash(command: &Command) -> String {
    // clap_complete's script finds no subcommand if the program's name has a hyphen.
    let (name, mut script) = (command.get_name(), Vec::new());
    let stand_in = name.replace('-', "_");
    let mut command = command.clone().mut_subcommands(|sub| {
        let path = format!("{stand_in} {sub}");
        sub.bin_name(path)
    });
    clap_complete::generate(clap_complete::Shell::Bash, &mut command, &stand_in, &mut script);
    String::from_utf8_lossy(&script).replace(&format!(" {stand_in}\n"), &format!(" {name}\n"))
}

pub fn zsh(command: &Command) -> String {
    let name = command.get_name();
    let action = |choices: Vec<String>| {
        if choices.is_empty() { "_default".to_owned() } else { format!("({})", choices.join(" ")) }
    };
    let arguments = |command: &Command| {
        let flags = flags(command).map(|(long, flag)| {
            let help = flag.get_help().unwrap_or_default();
            quoted(&if needs_value(flag) {
                format!("*--{long}=[{help}]: :{}", action(choices(flag)))
            } else if takes_value(flag) {
                format!("--{long}=-[{help}]:: : ")
            } else {
                format!("--{long}[{help}]")
            })
        });
        let rest = action(command.get_positionals().flat_map(choices).collect());
        let specs: Vec<_> = flags.chain([quoted(&format!("*: :{rest}"))]).collect();
        format!("_arguments -S \\\n      {}", specs.join(" \\\n      "))
    };
    let subcommands: String = command
        .get_subcommands()
        .map(|sub| format!("    {}\n", quoted(&format!("{sub}:{}", about(sub)))))
        .collect();
    let cases: String = command
        .get_subcommands()
        .map(|sub| format!("    *:{sub}) {} ;;\n", arguments(sub)))
        .collect();
    let deploy = arguments(command);
    format!(
        r#"#compdef {name}
_{name}() {{
  local subcommands=(
{subcommands}  )
  case $CURRENT:$words[2] in
    2: | 2:[^-]*) _describe command subcommands || _default ;;
{cases}    *) {deploy} ;;
  esac
}}
if [[ $funcstack[1] == _{name} ]]; then _{name} "$@"; else compdef _{name} {name}; fi
"#
    )
}

pub fn fish(command: &Command) -> String {
    let complete = |when: &str| format!("complete -c {} -n {}", command.get_name(), quoted(when));
    let offers = |command: &Command, when: &str| {
        let mut lines = String::new();
        for (long, flag) in flags(command) {
            let help = quoted(&flag.get_help().unwrap_or_default().to_string());
            let value = match choices(flag).join(" ") {
                _ if !needs_value(flag) => String::new(),
                words if words.is_empty() => " -r".to_owned(),
                words => format!(" -x -a '{words}'"),
            };
            lines += &format!("{} -l {long} -d {help}{value}\n", complete(when));
        }
        for word in command.get_positionals().flat_map(choices) {
            lines += &format!("{} -f -a {word}\n", complete(when));
        }
        lines
    };
    let seen = "__fish_seen_subcommand_from";
    let mut script = offers(command, &format!("not {seen} {}", subcommand_names(command)));
    for sub in command.get_subcommands() {
        let about = quoted(&about(sub));
        script += &format!("{} -a {sub} -d {about}\n", complete("__fish_is_first_arg"));
        script += &offers(sub, &format!("{seen} {sub}"));
    }
    script
}

fn flags(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    command.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)))
}

fn takes_value(flag: &Arg) -> bool {
    flag.get_num_args().is_some_and(|count| count.takes_values())
}

fn needs_value(flag: &Arg) -> bool {
    takes_value(flag) && !flag.is_require_equals_set()
}

fn choices(arg: &Arg) -> Vec<String> {
    arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()
}

fn subcommand_names(command: &Command) -> String {
    command.get_subcommands().map(Command::get_name).collect::<Vec<_>>().join(" ")
}

fn about(command: &Command) -> String {
    command.get_about().unwrap_or_default().to_string()
}

fn quoted(text: &str) -> String {
    crate::ui::text::command_line([text])
}

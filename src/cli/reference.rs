//! Keeps the reference and the man page in docs/ equal to the definition in `flags`.

use std::path::{Path, PathBuf};

use clap::Arg;

use super::flag::Flag;
use super::flags::{self, FLAGS, SELECTION};
use super::help::definition;
use super::keys::{self, KEYS};
use super::verbs::{SUBCOMMANDS, Verb};

const START: &str = "<!-- Generated from src/cli/flags.rs: UPDATE_DOCS=1 cargo test -->\n";
const END: &str = "<!-- End of the generated part. -->\n";

/// Each `@NAME@` is filled in from the definition.
const MAN_PAGE: &str = include_str!("man-page.in");

#[test]
fn the_reference_is_current() {
    let page = std::fs::read_to_string(docs("reference.md")).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let (_, after) = rest.split_once(END).unwrap();
    assert_current("reference.md", &format!("{before}{START}{}{END}{after}", tables()));
}

#[test]
fn the_man_page_is_current() {
    assert_current("deploy-guard.1", &man_page());
}

#[test]
fn every_flake_key_is_in_the_reference_and_every_flags_key_exists() {
    let page = std::fs::read_to_string(docs("reference.md")).unwrap();
    for key in KEYS {
        assert!(page.contains(&format!("\n| `{}` |", key.name)), "{} is not documented", key.name);
    }
    for key in FLAGS.iter().filter_map(|flag| flag.key) {
        assert!(keys::find(key).is_some(), "{key} is not in KEYS");
    }
}

fn tables() -> String {
    let mut text = "\n## Subcommands\n\n| subcommand | does |\n| --- | --- |\n".to_owned();
    for command in definition(false).get_subcommands() {
        text += &format!("| `{}` | {} |\n", command.get_name(), command.get_about().unwrap());
    }
    text += "\n## Flags\n";
    for (heading, flags) in groups() {
        text += &format!("\n### {heading}\n\n");
        text += "| flag | variable | for | meaning |\n| --- | --- | --- | --- |\n";
        for flag in flags {
            let (name, help) = (spelling(&flag.arg()), flag.arg().get_help().unwrap().to_string());
            let users = users(flag) + if flag.is_ignored_elsewhere { " †" } else { "" };
            text += &format!("| `{name}` | {} | {users} | {help} |\n", variables(flag));
        }
    }
    text + "\n"
}

fn man_page() -> String {
    let command = definition(false);
    let usage = command.get_overridden_usage().unwrap().to_string();
    let synopsis: Vec<_> = usage.lines().map(str::trim_start).collect();
    let subcommands = command
        .get_subcommands()
        .map(|subcommand| entry(subcommand.get_name(), &sentence(subcommand.get_about())));
    let option = |flag: &Flag| {
        let mut text = format!("{}\n.br\nFor: {}.", sentence(flag.arg().get_help()), users(flag));
        if !variables(flag).is_empty() {
            text += &format!("\nEnvironment: {}.", variables(flag));
        }
        entry(&spelling(&flag.arg()), &text)
    };
    let options = groups().map(|(heading, flags)| {
        format!(".SS {heading}\n{}", flags.iter().map(option).collect::<String>())
    });
    let selection = command
        .get_arguments()
        .filter(|arg| arg.get_help_heading() == Some(SELECTION))
        .filter(|arg| flags::find(arg.get_id().as_str()).is_none())
        .map(|arg| entry(&spelling(arg), &sentence(arg.get_help())));

    let page = MAN_PAGE
        .replace("@VERSION@", command.get_version().unwrap())
        .replace("@ABOUT@", &command.get_about().unwrap().to_string())
        .replace("@SYNOPSIS@", &synopsis.join("\n"))
        .replace("@COMMANDS@\n", &subcommands.collect::<String>())
        .replace("@OPTIONS@\n", &options.collect::<String>())
        .replace("@SELECTION@\n", &selection.collect::<String>());
    // What stands in backticks is bold. A bare hyphen could be typeset as one that no shell reads.
    let fonts = [r"\fR", r"\fB"].into_iter().cycle();
    let page: String = fonts.zip(page.split('`')).flat_map(<[&str; 2]>::from).collect();
    page.strip_prefix(r"\fR").unwrap().replace('-', r"\-")
}

fn entry(term: &str, text: &str) -> String {
    format!(".TP\n`{term}`\n{text}\n")
}

fn sentence(help: Option<&clap::builder::StyledStr>) -> String {
    format!("{}.", help.unwrap())
}

fn spelling(arg: &Arg) -> String {
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let name = arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name);
    let is_list = arg.get_num_args().is_some_and(|count| count.max_values() > 1);
    match arg.get_long() {
        None => name.to_owned(),
        Some(long) if arg.is_require_equals_set() => format!("{short}--{long}[={name}]"),
        Some(long) if is_list => format!("{short}--{long} {name}..."),
        Some(long) if arg.get_action().takes_values() => format!("{short}--{long} {name}"),
        Some(long) => format!("{short}--{long}"),
    }
}

/// The flags under each heading. Both pages have a section of their own called "Selection".
fn groups() -> impl Iterator<Item = (String, &'static [Flag])> {
    let heading =
        |flag: &Flag| flag.arg().get_help_heading().unwrap().replace(SELECTION, "Choosing hosts");
    let groups = FLAGS.chunk_by(move |one, next| heading(one) == heading(next));
    groups.map(move |flags| (heading(&flags[0]), flags))
}

fn variables(flag: &Flag) -> String {
    let names: Vec<_> = flag.variable_names().iter().map(|name| format!("`{name}`")).collect();
    names.join(", ")
}

/// The commands that use `flag`, in the shortest wording.
fn users(flag: &Flag) -> String {
    let verbs = [Verb::Deploy].into_iter().chain(SUBCOMMANDS.iter().map(|command| command.verb));
    let (with, without): (Vec<Verb>, Vec<Verb>) =
        verbs.filter(|verb| verb.takes_selection()).partition(|verb| flag.is_used_by(*verb));
    let list = |verbs: &[Verb]| {
        let names: Vec<_> = verbs.iter().map(|verb| verb.name().unwrap_or("a deploy")).collect();
        names.join(", ")
    };
    match without.len() {
        0 => "all".to_owned(),
        1..=3 => format!("all but {}", list(&without)),
        _ => list(&with),
    }
}

fn docs(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)
}

fn assert_current(name: &str, expected: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(docs(name), expected).unwrap();
    }
    let found = std::fs::read_to_string(docs(name)).unwrap();
    assert!(found == expected, "docs/{name} is stale: run UPDATE_DOCS=1 cargo test");
}

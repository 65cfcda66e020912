//! Keeps the reference and the man page in docs/ equal to the definition in `flags`.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, CommandFactory};

use super::flags::{Flags, Verb, definition};
use super::settings::WITH_VARIABLES;

const START: &str = "<!-- Generated from src/cli/flags.rs: UPDATE_DOCS=1 cargo test -->\n";
const END: &str = "<!-- End of the generated part. -->\n";

#[test]
fn the_reference_is_current() {
    let page = std::fs::read_to_string(docs("reference.md")).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let (_, after) = rest.split_once(END).unwrap();
    assert_current("reference.md", &format!("{before}{START}{}{END}{after}", tables()));
}

#[test]
fn the_man_page_is_current() {
    let mut command = definition(false);
    command.build();
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).render(&mut page).unwrap();
    let mut page = String::from_utf8(page).unwrap();
    // One page: clap_mangen would refer to one more for each subcommand.
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        page = page.replace(&format!("deploy\\-guard\\-{name}(1)"), name);
    }
    page += ".SH \"SUBCOMMAND OPTIONS\"\n";
    for flag in Flags::command().get_arguments() {
        if !Verb::Deploy.takes(flag.get_long().unwrap()) {
            let (name, help) = (spelling(flag).replace('-', "\\-"), flag.get_help().unwrap());
            writeln!(page, ".TP\n\\fB{name}\\fR\n{help} ({})", takers(flag)).unwrap();
        }
    }
    assert_current("deploy-guard.1", &page);
}

fn tables() -> String {
    let mut text = "\n## Subcommands\n\n| subcommand | does |\n| --- | --- |\n".to_owned();
    for command in definition(false).get_subcommands() {
        writeln!(text, "| `{}` | {} |", command.get_name(), command.get_about().unwrap()).unwrap();
    }
    text += "\n## Flags\n\n| flag | variable | for | meaning |\n| --- | --- | --- | --- |\n";
    for flag in Flags::command().get_arguments() {
        let long = format!("--{}", flag.get_long().unwrap());
        let names = WITH_VARIABLES.iter().filter(|names| names.flag == long);
        let variables = names.flat_map(|names| names.variables).map(|name| format!("`{name}`"));
        let variables = variables.collect::<Vec<_>>().join(", ");
        let (name, help) = (spelling(flag), flag.get_help().unwrap());
        writeln!(text, "| `{name}` | {variables} | {} | {help} |", takers(flag)).unwrap();
    }
    text + "\n"
}

fn spelling(flag: &Arg) -> String {
    let short = flag.get_short().map(|letter| format!("-{letter}, "));
    let value = match flag.get_value_names() {
        Some([name]) if flag.is_require_equals_set() => format!("[={name}]"),
        Some([name]) if flag.get_action().takes_values() => format!(" {name}"),
        _ => String::new(),
    };
    format!("{}--{}{value}", short.unwrap_or_default(), flag.get_long().unwrap())
}

fn takers(flag: &Arg) -> String {
    let command = definition(false);
    let subcommands = command.get_subcommands().filter_map(|sub| Verb::named(sub.get_name()));
    let verbs = [Verb::Deploy].into_iter().chain(subcommands);
    let (with, without): (Vec<Verb>, Vec<Verb>) = verbs
        .filter(|verb| *verb != Verb::Completions)
        .partition(|verb| verb.takes(flag.get_long().unwrap()));
    let list = |verbs: &[Verb]| {
        let names: Vec<_> = verbs.iter().map(|verb| verb.name().unwrap_or("a deploy")).collect();
        names.join(", ")
    };
    match without.len() {
        0 => "all".to_owned(),
        1 | 2 => format!("all but {}", list(&without)),
        _ => list(&with),
    }
}

fn docs(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)
}

fn assert_current(name: &str, expected: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(docs(name), expected).unwrap();
    }
    let found = std::fs::read_to_string(docs(name)).unwrap();
    assert!(found == expected, "docs/{name} is stale: run UPDATE_DOCS=1 cargo test");
}

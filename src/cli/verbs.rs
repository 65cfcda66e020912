//! The subcommands.

use crate::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// No subcommand was given.
    Deploy,
    Acquire,
    Release,
    Renew,
    Run,
    Rollback,
    Freeze,
    Thaw,
    Status,
    Log,
    Verify,
    Reconcile,
    Completions,
    Help,
}

pub struct Subcommand {
    pub verb: Verb,
    pub name: &'static str,
    /// What follows the options in its usage line.
    pub operands: &'static str,
    pub about: &'static str,
}

const fn subcommand(
    verb: Verb,
    name: &'static str,
    operands: &'static str,
    about: &'static str,
) -> Subcommand {
    Subcommand { verb, name, operands, about }
}

/// In the order that the help lists them.
#[rustfmt::skip]
pub const SUBCOMMANDS: &[Subcommand] = &[
    subcommand(Verb::Status, "status", "[SELECTION]", "Show what each host runs, who holds it, and any trouble"),
    subcommand(Verb::Acquire, "acquire", "SELECTION", "Reserve hosts without deploying"),
    subcommand(Verb::Release, "release", "[SELECTION]", "Give leases back; with no selection, all that you took"),
    subcommand(Verb::Renew, "renew", "[SELECTION]", "Restart the clock of leases that are still yours"),
    subcommand(Verb::Run, "run", "SELECTION -- COMMAND...", "Take the leases and run any command in deploy-rs's place"),
    subcommand(Verb::Rollback, "rollback", "SELECTION", "Go back to where your lease began, or undo the last deploy"),
    subcommand(Verb::Freeze, "freeze", "SELECTION", "Keep everyone off hosts, you too, until a thaw"),
    subcommand(Verb::Thaw, "thaw", "SELECTION", "End a freeze, whoever made it"),
    subcommand(Verb::Log, "log", "[SELECTION]", "Show the hosts' journals and this machine's, oldest first"),
    subcommand(Verb::Verify, "verify", "[SELECTION]", "Run each node's guard.verify command and record the result"),
    subcommand(Verb::Reconcile, "reconcile", "[SELECTION]", "Compare what each host really runs with its journal"),
    subcommand(Verb::Completions, "completions", "SHELL", "Print shell completions"),
    subcommand(Verb::Help, "help", "[COMMAND]", "Show the full help, or a command's"),
];

/// What other tools call the same things.
const SYNONYMS: [(&str, &str); 8] = [
    ("undo", "rollback"),
    ("revert", "rollback"),
    ("lock", "acquire"),
    ("unlock", "release"),
    ("unfreeze", "thaw"),
    ("history", "log"),
    ("journal", "log"),
    ("version", "--version"),
];

impl Verb {
    pub fn named(word: &str) -> Option<Self> {
        SUBCOMMANDS.iter().find(|subcommand| subcommand.name == word).map(|found| found.verb)
    }

    pub fn name(self) -> Option<&'static str> {
        self.subcommand().map(|subcommand| subcommand.name)
    }

    pub fn subcommand(self) -> Option<&'static Subcommand> {
        SUBCOMMANDS.iter().find(|subcommand| subcommand.verb == self)
    }

    /// Whether it acts on hosts.
    pub fn takes_selection(self) -> bool {
        !matches!(self, Self::Completions | Self::Help)
    }

    /// Whether it refuses to default to the whole flake. Its usage line says which.
    pub fn needs_selection(self) -> bool {
        self.subcommand().is_some_and(|subcommand| subcommand.operands.starts_with("SELECTION"))
    }
}

/// A question for whoever typed `word` where a subcommand goes, if it resembles one.
pub fn did_you_mean(word: &str) -> Option<String> {
    let names = SUBCOMMANDS.iter().map(|subcommand| subcommand.name);
    let synonym = SYNONYMS.iter().find(|(synonym, _)| word.eq_ignore_ascii_case(synonym));
    match synonym.map(|(_, name)| *name).or_else(|| suggest::closest(word, names)) {
        Some(name) => Some(format!("did you mean `{name}`?")),
        None => (word == "deploy").then(|| "to deploy, leave that word out".to_owned()),
    }
}

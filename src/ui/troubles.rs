//! Hosts that could not be resolved, reached or locked, and how to mend that.

use super::banner::title;
use super::{Topic, warn};
use crate::cli::is_subcommand;
use crate::fleet::Unresolved;
use crate::lease::Host;
use crate::model::{DirProblem, Outcome, Unwritable};

const POINTER: &str = "docs/hosts.md#accounts-that-are-not-root";

/// Names each, followed by `consequence`. A target with none is an error: nothing goes on without it.
pub fn all(unresolved: &[Unresolved], hosts: &[Host], consequence: &str) {
    for target in unresolved {
        let (reference, why) = (&target.flake.reference, &target.why);
        let news = if target.did_evaluate() {
            format!("flake '{reference}': {why}{consequence}")
        } else {
            format!("flake '{reference}' did not evaluate ({why}){consequence}")
        };
        if consequence.is_empty() {
            Topic::of("other").error(news);
        } else {
            warn(news);
        }
        if is_subcommand(reference) {
            warn(format!("`{reference}` counts as a subcommand only as the first argument"));
        }
    }
    let (skipped, others): (Vec<_>, Vec<_>) = hosts.iter().partition(|host| host.is_skipped());
    super::skipped::skipping(skipped);
    of_hosts(others, consequence);
}

pub fn of_hosts<'a>(hosts: impl IntoIterator<Item = &'a Host>, consequence: &str) {
    for host in hosts {
        if !matches!(host.outcome(), Outcome::Unreachable | Outcome::CannotLock) {
            fixes([host]);
            continue;
        }
        let trouble = match host.logins.lacks_password().filter(|_| host.is_forbidden()) {
            Some(why) => format!("cannot lock ({why})"),
            None => host.trouble().unwrap_or_default(),
        };
        let unwritable = host.reply().and_then(|reply| reply.unwritable.as_ref());
        let is_forbidden = host.is_forbidden() && unwritable.is_some_and(|it| it.holds_lease);
        let pointer = if is_forbidden { format!("; see {POINTER}") } else { String::new() };
        Topic::of("no-lease").warn(format!("{}: {trouble}{consequence}{pointer}", title(host)), []);
        if !is_forbidden {
            fixes([host]);
        }
    }
}

pub fn fixes<'a>(hosts: impl IntoIterator<Item = &'a Host>) {
    let hosts = hosts.into_iter().filter(|host| !host.would_ask_password());
    for (host, reply) in hosts.filter_map(|host| Some((host, host.reply()?))) {
        if let Some(unwritable) = &reply.unwritable {
            Topic::of("other").on([host.name()]).warn(fix(unwritable, &reply.account), []);
        }
    }
}

fn fix(Unwritable { dir, holds_lease, problem }: &Unwritable, account: &str) -> String {
    let aim = if *holds_lease { "take leases" } else { "change freezes and kept leases" };
    let parent = dir.rsplit_once('/').map_or(&**dir, |(parent, _)| parent);
    match problem {
        DirProblem::Full | DirProblem::ReadOnly | DirProblem::NoParent => {
            format!("to {aim} there, the host's {parent} must be writable and have room")
        }
        DirProblem::NotADirectory => format!("to {aim} there, remove {dir} on the host"),
        DirProblem::Forbidden if *holds_lease => {
            format!("for an account that cannot lock, see {POINTER}")
        }
        DirProblem::Forbidden => format!(
            "freezes and kept leases are stored in {dir}, which '{account}' has to be able to \
             write; the NixOS module's `deployers` can"
        ),
    }
}

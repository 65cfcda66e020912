//! What the checks have to say.

mod downgrade;

use super::text::counted;
use super::{say, say_block, suggestion, warn};
use crate::checks::{Findings, Override, Refusal, Warning};
use crate::cli::CommandLine;
use crate::fleet::Node;

pub fn evaluating_labels(count: usize) {
    say(format!("evaluating {}, to rule out a downgrade", counted(count, "NixOS label")));
}

pub fn refused(refusals: &[&(Node, Refusal)], command_line: &CommandLine) {
    let mut body = vec![String::new()];
    for (node, refusal) in refusals {
        let name = format!("'{}' ({})", node.name, node.destination.host());
        match refusal {
            Refusal::Downgrade(why) => body.extend(downgrade::refusal(&name, why)),
            Refusal::Unverified(why) => body.push(format!("{name} is not verified: {why}")),
            Refusal::CannotReboot(why) => body.push(format!("{name} cannot be rebooted: {why}")),
            Refusal::WrongMachine(why) => body.push(format!("{name} is the wrong machine: {why}")),
        }
    }
    body.push(String::new());

    let needs = |flag| refusals.iter().any(|(_, refusal)| refusal.lifted_by() == Some(flag));
    let again = |with: Override| command_line.again_adding(with.flag());
    if needs(Override::AllowDowngrade) {
        body.extend(suggestion("If you mean to go backward", &again(Override::AllowDowngrade)));
    }
    if needs(Override::ForceUnverified) {
        body.extend(suggestion("Verify it", &command_line.same_hosts(&["verify"])));
        let forced = again(Override::ForceUnverified);
        body.extend(suggestion("Or deploy without, on the record", &forced));
    }
    if needs(Override::AllowRename) {
        body.extend(suggestion("If the address is right", &again(Override::AllowRename)));
    }
    if refusals.iter().any(|(_, refusal)| matches!(refusal, Refusal::CannotReboot(_))) {
        body.push(
            "To reboot by hand, use --boot --keep-on-reboot in place of --reboot.".to_owned(),
        );
    }
    say_block("DEPLOY REFUSED", body);
}

/// What was found in a deploy that goes ahead.
pub fn passed(findings: &Findings) {
    warnings(&findings.warnings);
    for (node, refusal) in &findings.refusals {
        let Some(flag) = refusal.lifted_by().map(Override::flag) else { continue };
        warn(format!("'{}' goes ahead by {flag}, on the record: {refusal}", node.name));
    }
}

fn warnings(warnings: &[(Vec<Node>, Warning)]) {
    for (nodes, warning) in warnings {
        let name = match nodes.len() - 1 {
            0 => format!("'{}'", nodes[0].name),
            more => format!("'{}' (like {})", nodes[0].name, counted(more, "other node")),
        };
        warn(format!("{name} {}", what_is_amiss(warning)));
    }
}

fn what_is_amiss(warning: &Warning) -> String {
    match warning {
        Warning::Drops(work) => downgrade::dropped(work),
        Warning::Unchecked(why) => downgrade::unchecked(why),
        Warning::UnknownSystem { system, why } => {
            format!("runs a system called '{system}', and whose that is could not be read: {why}")
        }
        Warning::NoLabel(why) => {
            format!("may go backward, since your NixOS label did not evaluate: {why}")
        }
    }
}

//! What the downgrade and verification checks have to say.

mod downgrade;

use super::text::counted;
use super::{say, say_block, suggestion, warn};
use crate::checks::downgrade::Downgrade;
use crate::checks::verification::{Unverified, Verification};
use crate::checks::{Override, Refusal, Warning};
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
            Refusal::Unverified(why) => {
                body.push(format!("{name} is not verified: {}", why_unverified(why)));
            }
        }
    }
    body.push(String::new());

    let needs = |flag| refusals.iter().any(|(_, refusal)| refusal.lifted_by() == flag);
    let again = |with: Override| command_line.again_adding(with.flag());
    if needs(Override::AllowDowngrade) {
        body.extend(suggestion("If you mean to go backward", &again(Override::AllowDowngrade)));
    }
    if needs(Override::ForceUnverified) {
        body.extend(suggestion("Verify it", &command_line.same_hosts(&["verify"])));
        let forced = again(Override::ForceUnverified);
        body.extend(suggestion("Or deploy without, on the record", &forced));
    }
    say_block("DEPLOY REFUSED", body);
}

pub fn overridden(node: &Node, refusal: &Refusal) {
    let (flag, why) = (refusal.lifted_by().flag(), summary(refusal));
    warn(format!("'{}' goes ahead by {flag}, on the record: {why}", node.name));
}

pub fn summary(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Downgrade(Downgrade { profile, host_has, deploying, .. }) => {
            format!("{profile} goes back from {host_has} to {deploying}")
        }
        Refusal::Unverified(why) => why_unverified(why),
    }
}

fn why_unverified(why: &Unverified) -> String {
    match why {
        Unverified::Never => "it has never been verified on this machine".to_owned(),
        Unverified::Changed => {
            "the profile or its verify command has changed since the last verification".to_owned()
        }
        Unverified::Latest(result) => format!("its latest verification {}", ending(*result)),
        Unverified::Unreadable(error) => format!("its profiles did not evaluate ({error})"),
    }
}

pub fn ending(result: Verification) -> &'static str {
    match result {
        Verification::Passed => "passed",
        Verification::Failed => "failed",
        Verification::ChangedMeanwhile => {
            "does not count, because the profile changed while it ran"
        }
        Verification::Started => "was interrupted, or is still running",
    }
}

pub fn warnings(warnings: &[(Vec<Node>, Warning)]) {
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
        Warning::NoLabel(why) => {
            format!("may go backward, since your NixOS label did not evaluate: {why}")
        }
    }
}

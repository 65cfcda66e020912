//! What the downgrade and verification checks have to say.

use super::text::counted;
use super::{say, say_block, suggestion, warn};
use crate::checks::downgrade::Downgrade;
use crate::checks::verification::{Unverified, Verification};
use crate::checks::{Caveat, Objection, Override};
use crate::cli::Typed;
use crate::fleet::Node;

const MOST_COMMITS: usize = 10;

pub fn evaluating_labels(count: usize) {
    say(format!("evaluating {}, to rule out a downgrade", counted(count, "NixOS label")));
}

pub fn refused(objections: &[&(&Node, Objection)], typed: &Typed) {
    let mut body = vec![String::new()];
    for (node, objection) in objections {
        let name = format!("'{}' ({})", node.name, node.destination.host());
        match objection {
            Objection::Downgrade(downgrade) => body.extend(going_backward(&name, downgrade)),
            Objection::Unverified(why) => {
                body.push(format!("{name} is not verified: {}", why_unverified(why)));
            }
        }
    }
    body.push(String::new());

    let needs = |flag| objections.iter().any(|(_, objection)| objection.lifted_by() == flag);
    let again = |with: Override| typed.again_adding(with.flag());
    if needs(Override::AllowDowngrade) {
        body.extend(suggestion("If you mean to go backward", &again(Override::AllowDowngrade)));
    }
    if needs(Override::ForceUnverified) {
        body.extend(suggestion("Verify it", &typed.same_hosts(&["verify"])));
        let forced = again(Override::ForceUnverified);
        body.extend(suggestion("Or deploy without, on the record", &forced));
    }
    say_block("DEPLOY REFUSED", body);
}

fn going_backward(name: &str, downgrade: &Downgrade) -> Vec<String> {
    let Downgrade { profile, host_has, deploying, reason, commits } = downgrade;
    let mut lines = vec![
        format!("{name} would go backward: {reason}"),
        format!("  profile:   {profile}"),
        format!("  host has:  {host_has}"),
        format!("  deploying: {deploying}"),
    ];
    let (listed, more) = commits.split_at(commits.len().min(MOST_COMMITS));
    lines.extend(listed.iter().map(|commit| format!("  loses:     {commit}")));
    if !more.is_empty() {
        lines.push(format!("             and {} more", more.len()));
    }
    lines
}

pub fn overridden(node: &Node, objection: &Objection) {
    let (flag, why) = (objection.lifted_by().flag(), summary(objection));
    warn(format!("'{}' goes ahead by {flag}, on the record: {why}", node.name));
}

pub fn summary(objection: &Objection) -> String {
    match objection {
        Objection::Downgrade(Downgrade { profile, host_has, deploying, .. }) => {
            format!("{profile} goes back from {host_has} to {deploying}")
        }
        Objection::Unverified(why) => why_unverified(why),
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

pub fn caveats(caveats: &[(Vec<&Node>, Caveat)]) {
    for (nodes, caveat) in caveats {
        let name = match nodes.len() - 1 {
            0 => format!("'{}'", nodes[0].name),
            more => format!("'{}' (like {})", nodes[0].name, counted(more, "other node")),
        };
        warn(format!("{name} {}", what_is_amiss(caveat)));
    }
}

fn what_is_amiss(caveat: &Caveat) -> String {
    const UNKNOWN: &str = "which is not known here; fetch to have it checked";
    match caveat {
        Caveat::Loses(commits) => {
            let (count, newest) = (counted(commits.len(), "commit"), &commits[0]);
            let such_as = if commits.len() == 1 { ":" } else { ", the newest:" };
            format!("runs a history that differs from yours, and loses {count}{such_as} {newest}")
        }
        Caveat::UnknownHostRevision(revision) => format!("runs revision {revision}, {UNKNOWN}"),
        Caveat::UnknownSourceRevision(revision) => format!("gets revision {revision}, {UNKNOWN}"),
        Caveat::NoRevision(why) => {
            format!("may go backward, since your revision could not be read: {why}")
        }
        Caveat::NoLabel(why) => {
            format!("may go backward, since your NixOS label did not evaluate: {why}")
        }
    }
}

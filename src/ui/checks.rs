//! What the downgrade and verification checks have to say.

use super::text::counted;
use super::{say_block, suggestion, warn};
use crate::checks::downgrade::Downgrade;
use crate::checks::verification::{Unverified, Verification};
use crate::cli::Typed;

const MOST_COMMITS: usize = 10;

/// Each with the name of the node that it is about.
pub fn refused(
    downgrades: &[(&str, &Downgrade)],
    unverified: &[(&str, &Unverified)],
    typed: &Typed,
) {
    let mut body = vec![String::new()];
    for (node, downgrade) in downgrades {
        body.push(format!("'{node}' would go backward: {}", downgrade.reason));
        body.push(format!("  host has:  {}", downgrade.host_has));
        body.push(format!("  deploying: {}", downgrade.deploying));
        body.extend(
            downgrade
                .commits
                .iter()
                .take(MOST_COMMITS)
                .map(|commit| format!("  loses:     {commit}")),
        );
        let more = downgrade.commits.len().saturating_sub(MOST_COMMITS);
        body.extend((more > 0).then(|| format!("             and {more} more")));
    }
    body.extend(
        unverified
            .iter()
            .map(|(node, why)| format!("'{node}' is not verified: {}", why_unverified(why))),
    );
    body.push(String::new());
    if !downgrades.is_empty() {
        body.extend(suggestion(
            "If you mean to go backward",
            &typed.again_adding("--allow-downgrade"),
        ));
    }
    if !unverified.is_empty() {
        body.extend(suggestion("Verify it", &typed.same_hosts(&["verify"])));
        body.extend(suggestion(
            "Or deploy without, on the record",
            &typed.again_adding("--force-unverified"),
        ));
    }
    say_block("DEPLOY REFUSED", body);
}

pub fn why_unverified(why: &Unverified) -> String {
    match why {
        Unverified::Never => "it has never been verified on this machine".to_owned(),
        Unverified::Changed => {
            "the profile or its verify command has changed since it was verified".to_owned()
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

pub fn why_downgrade(downgrade: &Downgrade) -> String {
    format!("it goes back from {} to {}", downgrade.host_has, downgrade.deploying)
}

pub fn loses(node: &str, commits: &[String]) {
    let (count, newest) =
        (counted(commits.len(), "commit"), commits.first().map_or("", String::as_str));
    let such_as = if commits.len() == 1 { ":" } else { ", the newest:" };
    warn(format!(
        "'{node}' runs a history that differs from yours, and loses {count}{such_as} {newest}"
    ));
}

pub fn unknown_revision(node: &str, revision: &str) {
    warn(format!(
        "'{node}' runs revision {revision}, which is not known here; fetch to have it checked"
    ));
}

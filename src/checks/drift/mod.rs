//! A deploy that would replace a change made outside the guard, such as a hot fix.

mod messages;

pub use messages::would_undo;

use super::same_system::builds;
use super::{Finding, Scope};
use crate::fleet::{Detail, Node, Profile, ProfileDetails};
use crate::journal::{self, Entry, Event, OutsideChange};
use crate::source::{CommitLoss, History, Revisions};

pub const OVERRIDE: &str = "--allow-drift";
pub const CHECK: &str = "drift";

struct Suspect<'a> {
    node: &'a Node,
    profile: &'a Profile,
    change: OutsideChange,
}

pub async fn check(scope: &Scope<'_>) -> Vec<Finding> {
    let mut suspects = Vec::new();
    for (node, profile, path, facts) in scope.profiles() {
        if !node.policy.check_drift {
            continue;
        }
        for change in OutsideChange::all(path, facts) {
            if !change.may_be_upgrade
                && !is_in_source(&change, node, scope.revisions).await
                && !was_deployed_from_here(&change, path)
            {
                suspects.push(Suspect { node, profile, change });
            }
        }
    }

    let wanted: Vec<_> = suspects.iter().map(|it| (it.node, it.profile)).collect();
    let derivations = ProfileDetails::read(&wanted, Detail::Derivation).await;
    let mut findings = Vec::new();
    for Suspect { node, profile, change } in suspects {
        let is_same = match derivations.of(node, profile) {
            Ok(new) => builds(new, &change.system).await.map_err(|why| format!("{why:#}")),
            Err(why) => Err(why.to_owned()),
        };
        if is_same != Ok(true) {
            findings.push(messages::refusal(node, profile, &change, is_same.err()));
        }
    }
    findings
}

/// Whether the changed system was built from a commit whose work is all in what is being deployed.
async fn is_in_source(change: &OutsideChange, node: &Node, sources: &Revisions) -> bool {
    let built_from = change.revision().filter(|revision| !revision.dirty);
    let (Some(built_from), Ok(Some(source))) = (built_from, sources.of(node)) else { return false };
    if source.commit.starts_with(&built_from.commit) {
        return true;
    }
    let Ok(Some(history)) = History::of(node).await else { return false };
    matches!(history.loss(source, &built_from).await, Ok(CommitLoss::Nothing))
}

/// A note keeps only the last few deploys, and none by an account that may not write it.
fn was_deployed_from_here(change: &OutsideChange, path: &str) -> bool {
    let is_relevant = |entry: &Entry| match &entry.event {
        Event::DeployStarted(_) => true,
        Event::DeployFinished(finish) => {
            finish.profiles.iter().any(|profile| profile.target.as_ref() == Some(&change.target))
        }
        _ => false,
    };
    let entries: Vec<_> = journal::read_local().filter(is_relevant).collect();
    journal::deploy_of(&entries, path, &change.target).is_some()
}

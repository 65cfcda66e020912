//! Activations that deploy-rs reports as done, and that the host does not have.
//!
//! A canary file left by an earlier run makes deploy-rs confirm before there is anything to confirm.
//! The host then rolls back for want of a confirmation, and deploy-rs exits 0. So it does where
//! a `sudo` setting succeeds without running its command.

use crate::deploy::progress::{Outcome, Progress};
use crate::fleet::{Node, Profile};
use crate::lease::Host;
use crate::model::{HostResult, SYSTEM_PROFILE};
use crate::ui::Topic;

/// Tells of each such activation, and counts it as failed. Returns true if there is one.
pub(super) fn notice(host: &Host, progress: &mut Progress) -> bool {
    if progress.result() != HostResult::Deployed {
        return false;
    }
    for (node, profile) in host.nodes().flat_map(Node::with_profiles) {
        let Some(found) = found_instead(host, profile, progress) else { continue };
        let attempt = progress.attempts.iter_mut().rfind(|attempt| {
            let is_unnamed = attempt.closure.is_none() || profile.closure.is_none();
            is_unnamed || attempt.closure.as_deref() == profile.store_path()
        });
        // Under `--rolling`, this profile's turn may be yet to come.
        let Some(attempt) = attempt else { continue };
        attempt.outcome = Some(Outcome::Failed);
        let details = if found.is_empty() {
            [
                format!("its profile {} does not exist", profile.name),
                "see that the login and the `sudo` setting run the command they are given".into(),
            ]
        } else {
            [
                format!("its profile {} is {found}", profile.name),
                "the host may have rolled back for want of a confirmation; deploy again".into(),
            ]
        };
        Topic::of("activation").say(
            format!("'{}' activation FAILED, though deploy-rs reported a success", node.name),
            details,
        );
    }
    progress.result() == HostResult::Failed
}

/// What `profile` points to, where that shows that the deploy has not held. Empty if it is
/// seen to be missing.
fn found_instead<'a>(host: &'a Host, profile: &Profile, progress: &Progress) -> Option<&'a str> {
    let facts = host.facts.as_ref()?;
    let path = facts.paths.get(&profile.location)?;
    let link = facts.links.get(path)?;
    let found = &*link.target;
    let before = progress.before.facts.as_ref().and_then(|facts| facts.links.get(path));
    let Some(closure) = profile.store_path() else {
        let has_stayed = path == SYSTEM_PROFILE
            && before.is_some_and(|old| old.target == found)
            && progress.changes.copied_closure(profile).is_some_and(|copied| copied != found);
        return (found.is_empty() || has_stayed).then_some(found);
    };
    // Where several nodes set the one profile, any of them may have been the last.
    let mut all = host.nodes().flat_map(|node| &node.profiles);
    let is_deployed = all.any(|other| {
        facts.paths.get(&other.location) == Some(path)
            && other.store_path().is_none_or(|closure| closure == found)
    });
    // Other activations may move their own profile, as home-manager's always does. A rollback goes
    // to what was there, or further back if that was the same closure.
    let has_gone_back = before.is_some_and(|old| {
        if path.ends_with("/home-manager") {
            // Even an activation that ends on the same target leaves deploy-rs's generation behind.
            old.target == found && old.newest == link.newest && old.newest > 0
        } else {
            [found, closure].contains(&&*old.target)
        }
    });
    (found.is_empty() || (!is_deployed && (path == SYSTEM_PROFILE || has_gone_back)))
        .then_some(found)
}

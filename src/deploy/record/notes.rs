//! What a deploy writes in its profiles' notes: before it, after it, and after its validation.

use std::time::Duration;

use crate::clock::now_ms;
use crate::deploy::progress::{Progress, Step};
use crate::deploy::targets::Targets;
use crate::fleet::{Node, Profile};
use crate::journal::{
    Activation, Deployed, Failure, Note, OutsideChange, Provenance, Reactivation, Validation,
};
use crate::lease::Host;
use crate::model::{Facts, HostResult, Link};

/// Each is a profile's path and its new note.
type Notes = Vec<(String, String)>;

/// How many store paths one deploy may leave in place of its own.
const MOST_ALTERNATIVES: usize = 6;

/// Names what is about to be deployed, so that it is known as the guard's should this call die.
pub(super) fn before(host: &Host, targets: &Targets) -> Notes {
    let notes = selected(host).map(|(node, profile, path, link)| {
        let listed = &with_outside_changes(link, path, host.facts.as_ref());
        let note = match profile.store_path() {
            Some(closure) => Note::with_next(listed, closure, &deploy_by(host, node, targets)),
            None => Note::settled(listed),
        };
        (path, link, note)
    });
    changed(notes)
}

/// `host` has the facts from after the deploy.
pub(super) fn after_deploy(
    host: &Host,
    before: Option<&Facts>,
    targets: &Targets,
    activation: Activation,
    progress: &Progress,
) -> Notes {
    let result = progress.result();
    let Some(now) = &host.facts else { return Notes::new() };
    let notes = selected(host).map(|(node, profile, path, link)| {
        let old = before.and_then(|facts| facts.links.get(path));
        let is_new = match profile.store_path() {
            Some(closure) => closure == link.target,
            None => Note::entry_of(link).is_none(),
        };
        let is_left = is_new && old.is_some_and(|old| old.target != link.target);
        // A hot fix may have come during the build.
        let listed = &with_outside_changes(link, path, before);
        let note = match result {
            HostResult::Unchanged => Note::settled(link),
            _ if result == HostResult::Deployed || is_left => {
                let deployed = Deployed {
                    has_failed: result == HostResult::Failed
                        && !progress.has_activated(&link.target),
                    reactivation: before
                        .filter(|_| activation == Activation::Boot)
                        .and_then(|before| Note::doubt_until_boot(before, path, &link.target)),
                    is_boot: activation == Activation::Boot,
                    made_in_boot: (activation == Activation::Boot).then(|| now.boot.clone()),
                    also: alternatives(path, before, now, activation, result),
                    ..deploy_by(host, node, targets)
                };
                Note::with_entry(listed, &deployed)
            }
            _ => {
                let note = adopted(path, before, now, &Deployed::default());
                let left = Link { note: note.unwrap_or(Note::settled(link)), ..link.clone() };
                let mut left = with_outside_changes(&left, path, before);
                let reactivation = reactivation(profile, &left, activation, progress);
                left.note = Note::with_reactivation(&left, reactivation);
                match profile.store_path().filter(|it| !is_new && progress.has_failed_with(it)) {
                    Some(it) => Failure::noted_in(&left, it, deploy_by(host, node, targets)).note,
                    None => left.note,
                }
            }
        };
        (path, link, note)
    });
    changed(notes)
}

/// What a deploy that has failed, or was revoked, tells of what is in the profile at its end.
fn reactivation(
    profile: &Profile,
    link: &Link,
    activation: Activation,
    progress: &Progress,
) -> Option<Reactivation> {
    let known = Note::entry_of(link).and_then(|it| it.reactivation);
    let mut activated = progress.moves.closures_in(&profile.location);
    if progress.has_activated(&link.target) {
        known.filter(|_| activation == Activation::Boot)
    } else if progress.has_failed_with(&link.target)
        || activated.any(|closure| progress.has_failed_at(Step::Revocation, closure))
    {
        Some(Reactivation::Failed)
    } else if progress.result() != HostResult::RolledBack
        && progress.may_have_tried(profile.store_path())
    {
        known.filter(|it| *it == Reactivation::Failed).or(Some(Reactivation::Unseen))
    } else {
        known
    }
}

/// What a command under `run` has changed is no drift. Its revision is not known.
pub(super) fn after_command(host: &Host, before: Option<&Facts>, result: HostResult) -> Notes {
    let Some(now) = &host.facts else { return Notes::new() };
    let by = Deployed {
        holder: Some(host.holder.name.clone()),
        time: Some(now_ms()),
        ..Deployed::default()
    };
    let doubt = (result != HostResult::Deployed).then_some(Reactivation::Unseen);
    let note = |(path, link): (&str, &Link)| {
        let link = Link { note: adopted(path, before, now, &by)?, ..link.clone() };
        Some((path.to_owned(), Note::with_reactivation(&link, doubt)))
    };
    now.profiles().filter_map(note).collect()
}

/// `soak` is how long the host stayed healthy, if that was required.
pub(super) fn after_validation(host: &Host, passed: bool, soak: Option<Duration>) -> Notes {
    let validation = if passed { Validation::Passed } else { Validation::Failed };
    changed(selected(host).filter_map(|(_, _, path, link)| {
        Some((path, link, Note::with_validation(link, validation, soak)?))
    }))
}

/// A note that takes the profile as it is, if it changed during this call and its note does not
/// account for that. A guard that this call started has written its own.
fn adopted(path: &str, before: Option<&Facts>, now: &Facts, by: &Deployed) -> Option<String> {
    let state = |facts: &Facts| (facts.target(path).to_owned(), running(facts, path));
    let is_explained = Provenance::of(path, now).drift.is_some_and(|drift| drift.is_empty());
    (state(before?) != state(now) && !is_explained).then(|| Provenance::accept(path, now, by))?
}

fn with_outside_changes(link: &Link, path: &str, facts: Option<&Facts>) -> Link {
    facts.map_or_else(|| link.clone(), |facts| OutsideChange::listed_in(link, path, facts))
}

/// Other store paths that may be running, or come back into the profile, without being drift.
fn alternatives(
    path: &str,
    before: Option<&Facts>,
    now: &Facts,
    activation: Activation,
    result: HostResult,
) -> Vec<String> {
    let old = before.and_then(|facts| facts.links.get(path));
    let mut also = Vec::from_iter(running(now, path));
    if result != HostResult::Deployed {
        // deploy-rs may yet roll back.
        also.extend(old.into_iter().flat_map(|old| [old.target.clone(), old.system.clone()]));
    } else if activation == Activation::Test {
        // The next boot starts what it would have started before, which may be several tests ago.
        also.extend(old.and_then(Note::entry_of).into_iter().flat_map(|old| old.also));
        also.extend(
            old.map(|old| old.system.clone())
                .into_iter()
                .chain(before.and_then(|facts| running(facts, path))),
        );
    }
    also.retain(|other| *other != now.links[path].system);
    also.dedup();
    also.truncate(MOST_ALTERNATIVES);
    also
}

fn running(facts: &Facts, path: &str) -> Option<String> {
    facts.running_for(path).map(String::from)
}

fn deploy_by(host: &Host, node: &Node, targets: &Targets) -> Deployed {
    Deployed {
        revision: targets.revision_of(node).cloned(),
        holder: Some(host.holder.name.clone()),
        node: Some(node.name.clone()),
        needs_validation: node.policy.requires_validation(),
        time: Some(now_ms()),
        ..Deployed::default()
    }
}

/// The profiles of this call that the host has described, each with its path.
fn selected(host: &Host) -> impl Iterator<Item = (&Node, &Profile, &str, &Link)> {
    host.nodes().flat_map(Node::with_profiles).filter_map(|(node, profile)| {
        let facts = host.facts.as_ref()?;
        let (path, link) = facts.links.get_key_value(facts.paths.get(&profile.location)?)?;
        Some((node, profile, path.as_str(), link))
    })
}

fn changed<'a>(notes: impl Iterator<Item = (&'a str, &'a Link, String)>) -> Notes {
    let changed = notes.filter(|(_, link, note)| link.note != *note);
    changed.map(|(path, _, note)| (path.to_owned(), note)).collect()
}

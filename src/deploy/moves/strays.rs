//! The rollbacks that deploy-rs was asked for, where one generation back is the wrong place and no
//! task has seen to it: behind a wrapper, or through a login that cannot be detached.

use super::held_back::HeldBack;
use super::is_settled;
use crate::checkpoint::WayBack;
use crate::context::Context;
use crate::deploy::changes;
use crate::deploy::end::End;
use crate::deploy::hosts::Hosts;
use crate::deploy::progress::Progress;
use crate::helper::Records;
use crate::lease::{Host, HostSet, RunEnd, Stage, heartbeat};
use crate::model::{Facts, HostResult, Phase, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::rollback::{When, on_fail};
use crate::ui::say;

/// After deploy-rs has failed, takes those profiles of `batch` to where they were, and no others.
pub async fn finish_rollbacks(context: &Context, hosts: &mut Hosts, batch: &HostSet, end: &End) {
    let changed = hosts.narrow(batch, |host, progress| {
        let is_seen = progress.moves.was_seen_after && is_settled(host);
        is_seen && (progress.has_changed(host) || has_lost_trial(host, progress))
    });
    if changed.is_empty() || !end.is_childs_failure() || context.call.signals.check().await.is_err()
    {
        return;
    }
    if hosts.among(&changed).any(|(_, progress)| needs_closures(progress)) {
        changes::evaluate_closures(hosts).await;
    }
    let due = hosts.narrow(&changed, |host, progress| !strays(host, progress).is_empty());
    let roll_back = hosts.each(Some("rolling back"), &due, async |host, progress| {
        say(format!("'{}' is not where it was, and deploy-rs cannot take it there", host.name()));
        // Its run has ended, and it needs heartbeats again.
        host.stage = Stage::Validating;
        progress.reading = None;
        let result = go_back(context, host, progress).await;
        let has_worked = result == Some(HostResult::RolledBack);
        progress.changes.made.take_if(|_| has_worked);
        // As where deploy-rs has managed alone, the host whose activation failed counts as failed.
        if !has_worked || progress.result() == HostResult::Deployed {
            progress.rollback.result = result;
        }
    });
    roll_back.await;
}

async fn go_back(context: &Context, host: &mut Host, progress: &Progress) -> Option<HostResult> {
    let (before, now) = (progress.before.facts.as_ref()?, host.facts.as_ref()?);
    let strays = strays(host, progress);
    let wanted = wanted_state(before, now, &strays);
    if before.trial.is_none() || !strays.contains(&SYSTEM_PROFILE) {
        return on_fail::go_back(context, host, Some(&wanted), When::Now, Stage::Over).await;
    }
    let has_moved = strays.iter().any(|path| differs(before, now, path));
    let mut result = None;
    // Without a way to hold it back, the system that comes back into the profile would be the default.
    if let Some(trial) = HeldBack::find(host, before).await {
        result = if has_moved {
            on_fail::go_back(context, host, Some(&wanted), When::Now, Stage::Validating).await
        } else {
            Some(HostResult::RolledBack)
        };
        if !trial.hold_again(host).await {
            result = result.and(Some(HostResult::Failed));
        }
    }
    heartbeat::finish(host, RunEnd::new(Phase::Failed, Stage::Over), Records::default()).await;
    result
}

/// `now`, but with the profiles at `strays` as they were.
fn wanted_state(before: &Facts, now: &Facts, strays: &[&str]) -> Facts {
    let mut wanted = now.clone();
    let has_system = strays.contains(&SYSTEM_PROFILE);
    for (path, link) in &before.links {
        if strays.contains(&path.as_str()) || (has_system && path == RUNNING_SYSTEM) {
            wanted.links.insert(path.clone(), link.clone());
        }
    }
    if has_system {
        wanted.specialisation_of.clone_from(&before.specialisation_of);
    }
    wanted
}

/// The paths of the profiles that were to go back, and are not as they were.
fn strays<'a>(host: &Host, progress: &'a Progress) -> Vec<&'a str> {
    let (Some(before), Some(now)) = (&progress.before.facts, &host.facts) else {
        return Vec::new();
    };
    let has_strayed = |location: &str, path: &str| {
        let Some((link, old)) = now.links.get(path).zip(before.links.get(path)) else {
            return false;
        };
        let is_astray = WayBack::to(before, path).is_some()
            && (differs(before, now, path)
                || (path == SYSTEM_PROFILE && has_lost_trial(host, progress)));
        if !is_unseen(progress) {
            return is_astray && was_to_go_back(progress, location, &link.target);
        }
        // A deploy that stays has made a generation, unless the newest had its closure already.
        let profile = host.nodes().flat_map(|it| &it.profiles).find(|it| it.location == location);
        let deployed = profile.and_then(|profile| changes::closure_of(profile, progress));
        let is_undone = link.newest <= old.newest && deployed.is_some_and(|it| it != link.target);
        link.has_fallen_below(old) || (is_astray && is_undone)
    };
    let paths = before.paths.iter().filter(|(location, path)| has_strayed(location, path));
    paths.map(|(_, path)| path.as_str()).collect()
}

/// Whether deploy-rs was asked to undo an activation of the profile at `location`, now on `target`.
fn was_to_go_back(progress: &Progress, location: &str, target: &str) -> bool {
    let mut own = progress.moves.activations.iter().filter(|it| it.profile == location);
    own.any(|it| {
        let is_spared = it.has_nothing_to_revoke || progress.moves.must_stay == Some(true);
        let is_asked = it.has_auto_rollback || target != it.to;
        (it.is_revoked && !is_spared) || (progress.has_failed_with(&it.to) && is_asked)
    })
}

fn differs(before: &Facts, now: &Facts, path: &str) -> bool {
    now.target(path) != before.target(path) || now.running_for(path) != before.running_for(path)
}

fn has_lost_trial(host: &Host, progress: &Progress) -> bool {
    let both = progress.before.facts.as_ref().zip(host.facts.as_ref());
    both.is_some_and(|(before, now)| before.trial.is_some() && now.trial.is_none())
}

/// Whether deploy-rs has not shown what it activated.
fn is_unseen(progress: &Progress) -> bool {
    progress.attempts.iter().any(|it| it.closure.is_none())
}

/// Whether only the closures can tell a deploy that has stayed from one that has strayed.
fn needs_closures(progress: &Progress) -> bool {
    let has_way_back = |it: &Facts| it.paths.values().any(|path| WayBack::to(it, path).is_some());
    is_unseen(progress) && progress.before.facts.as_ref().is_some_and(has_way_back)
}

//! Where a rollback goes: to where the caller's turn began, or the last holder's.

#[cfg(test)]
mod tests;

use super::store::{Generations, StoredHistory};
use super::turns::{PastRun, Turns, target};
use super::{Obstacle, Targets};
use crate::journal::{Deployed, Event, Snapshot};
use crate::model::{RUNNING_SYSTEM, SYSTEM_PROFILE};

/// Profiles that moved within so many seconds of each other are taken for one deploy.
const ONE_DEPLOY: u64 = 600;

pub struct ProfileHistory<'a> {
    /// The paths of the selected profiles.
    pub profiles: &'a [&'a str],
    pub now: &'a Snapshot,
    pub turns: &'a Turns<'a>,
    pub stored: &'a StoredHistory,
    /// What the note of the profile at a path says of a store path.
    pub noted: &'a dyn Fn(&str, &str) -> Option<Deployed>,
}

/// Someone who rolls back with no lease. Times are by the host's clock.
pub struct Caller<'a> {
    pub holder: &'a str,
    /// When they were granted a lease that has ended without a release.
    pub lost_lease_ms: Option<u64>,
    /// One TTL ago. Whoever has deployed since is taken to mean that deploy.
    pub lately_ms: u64,
}

impl ProfileHistory<'_> {
    /// For the lease that is on the host. The journal stands in where that has no origin stored.
    pub fn at_lease(&self) -> Targets {
        let grant = self.turns.open_grant();
        if grant.is_none() && self.stored.origin.is_empty() {
            return self.before_last_turn();
        }
        let mut targets = self.now.targets.clone();
        targets.extend(grant.map(|grant| self.turns.origin(grant.turn)).unwrap_or_default());
        // A lease that was taken again after a reboot has stored what its own turn had deployed.
        if grant.is_some_and(|grant| grant.is_retaken) {
            return targets;
        }
        targets.extend(self.stored.origin.clone());
        if let Some(system) = self.stored.origin.get(SYSTEM_PROFILE) {
            targets.entry(RUNNING_SYSTEM.into()).and_modify(|running| {
                if running.is_empty() {
                    running.clone_from(system);
                }
            });
        }
        targets
    }

    /// A caller who has just had the host means to undo their own work, and neither a later
    /// holder's nor an earlier deploy. Anyone else undoes the last turn.
    pub fn without_lease(&self, caller: &Caller) -> Result<Targets, Obstacle> {
        let is_own_deploy = |run: &&PastRun| {
            run.holder() == caller.holder && !run.is_rollback() && self.has_changed(run)
        };
        let deployed_ms = self.turns.runs.iter().rfind(is_own_deploy).map(|run| run.entry.ms);
        let since_ms = caller.lost_lease_ms.or(deployed_ms.filter(|ms| *ms >= caller.lately_ms));
        if let Some(obstacle) = since_ms.and_then(|ms| self.superseded(caller.holder, ms)) {
            return Err(obstacle);
        }
        let own = caller.lost_lease_ms.and_then(|ms| self.before_lost_lease(caller.holder, ms));
        Ok(own.unwrap_or_else(|| self.before_last_turn()))
    }

    /// The obstacle, if another holder has replaced what `holder` left since `since_ms`.
    pub fn superseded(&self, holder: &str, since_ms: u64) -> Option<Obstacle> {
        let (holder, deploy) = self.successor(holder, since_ms)?;
        Some(Obstacle::Superseded { holder, deploy: Box::new(deploy) })
    }

    /// Whether `run` brought some of what the host has now.
    pub fn is_still_there(&self, run: &PastRun) -> bool {
        self.watched().any(|path| run.has_brought(path, target(self.now, path)))
    }

    /// Has only the profiles that the last turn moved. A turn that was undone does not count.
    pub fn before_last_turn(&self) -> Targets {
        let runs = &self.turns.runs;
        let moved = |path: &&str| self.has_moved_since_last_run(path);
        let outside: Vec<&str> = self.profiles.iter().copied().filter(moved).collect();
        if !outside.is_empty() {
            return self.by_generations(&outside, &[]);
        }
        let last = runs.last();
        last.and_then(|last| self.unfinished_rollback(last))
            .or_else(|| self.before_outside_switch(last?))
            .or_else(|| runs.iter().rev().find_map(|run| self.before_turn_of(run)))
            .unwrap_or_else(|| self.by_generations(self.profiles, runs))
    }

    /// The nearest store path, from `closure` backward, that is not known to have failed.
    pub fn last_sound(&self, path: &str, closure: &str) -> Option<String> {
        let (mut closure, mut failed) = (closure.to_owned(), Vec::new());
        while self.has_failed(path, &closure) {
            let earlier = self.predecessor(path, &closure);
            failed.push(std::mem::replace(&mut closure, earlier));
            if closure.is_empty() || closure == target(self.now, path) || failed.contains(&closure)
            {
                return None;
            }
        }
        Some(closure)
    }

    /// A note blames every profile of a call that failed, so the journal is believed first.
    fn has_failed(&self, path: &str, closure: &str) -> bool {
        let noted = (self.noted)(path, closure).unwrap_or_default();
        let Some(index) = self.turns.runs.iter().rposition(|run| run.has_brought(path, closure))
        else {
            return noted.failed_validation() || noted.has_failed;
        };
        let has_passed = |run: &PastRun| {
            run.passed == Some(true) && run.after().is_some_and(|it| target(it, path) == closure)
        };
        let runs = &self.turns.runs[index..];
        (runs[0].passed == Some(false) || noted.has_failed) && !runs.iter().any(has_passed)
    }

    fn predecessor(&self, path: &str, closure: &str) -> String {
        if let Some(run) = self.turns.runs.iter().rfind(|run| run.has_brought(path, closure)) {
            let origin = self.turns.origin(run.turn).remove(path).filter(|it| it != closure);
            return origin.unwrap_or_else(|| target(run.before, path).to_owned());
        }
        let generations = self.stored.profiles.get(path);
        generations.map(|all| previous_generation(all, closure, true)).unwrap_or_default()
    }

    /// The other holder who has replaced what `holder` left since `since_ms`, and with what.
    fn successor(&self, holder: &str, since_ms: u64) -> Option<(String, Deployed)> {
        let mut runs = self.turns.runs.iter().filter(|run| run.entry.ms >= since_ms);
        let own = runs.clone().rfind(|run| run.holder() == holder);
        let left = own.and_then(PastRun::after);
        if left.is_some_and(|left| self.selected(left) == self.selected(self.now)) {
            return None;
        }
        let other = runs.rfind(|run| run.holder() != holder && self.has_changed(run));
        let journalled = other.map(|run| (run.holder().to_owned(), deploy_in(run)));
        // A journal that was wiped at a boot does not have them.
        journalled.or_else(|| {
            self.profiles.iter().find_map(|path| {
                let now = Some(target(self.now, path));
                let now = now.filter(|now| left.is_some_and(|it| target(it, path) != *now))?;
                let noted = (self.noted)(path, now).filter(|it| !it.is_restored)?;
                let is_later = noted.time? >= own?.entry.ms;
                Some((noted.holder.clone().filter(|it| it != holder && is_later)?, noted))
            })
        })
    }

    /// Has only the profiles that the lease's turn moved. `None` if the journal does not tell.
    fn before_lost_lease(&self, holder: &str, since_ms: u64) -> Option<Targets> {
        let grant = self.turns.grants.iter().find(|grant| grant.entry.ms >= since_ms)?;
        let runs: Vec<_> = self.turns.runs_in(grant.turn).collect();
        let is_its = |path: &str| {
            let is_restoring = |run: &PastRun| {
                run.start.rolls_back_to.as_ref().is_some_and(|to| to.contains_key(path))
            };
            runs.iter().any(|run| run.has_moved(path) || is_restoring(run))
        };
        let targets = self.origin_where(grant.turn, is_its);
        let is_known = match &grant.entry.event {
            // Until its new holder has deployed, it stands for the giver's work.
            Event::HandedOver { to } => to == holder && !targets.is_empty(),
            _ => grant.entry.stamp.holder == holder,
        };
        is_known.then_some(targets)
    }

    /// Where the turn of `run` began, if `run` brought some of what the host has now.
    fn before_turn_of(&self, run: &PastRun) -> Option<Targets> {
        let has_brought = |run: &PastRun, path: &str| run.has_brought(path, target(self.now, path));
        if !self.is_still_there(run) {
            return None;
        }
        let origin = self.turns.origin(run.turn);
        let is_its = |path: &str| {
            origin.get(path).map_or("", String::as_str) != target(self.now, path)
                && self.turns.runs_in(run.turn).any(|run| has_brought(run, path))
        };
        Some(self.origin_where(run.turn, is_its)).filter(|targets| !targets.is_empty())
    }

    /// Where `turn` began, for the selected profiles that `is_wanted` picks by their paths. The
    /// running system goes with the system profile.
    fn origin_where(&self, turn: usize, is_wanted: impl Fn(&str) -> bool) -> Targets {
        let origin = Snapshot { targets: self.turns.origin(turn), ..Snapshot::default() };
        let is_due =
            |path: &&str| is_wanted(path) || (*path == SYSTEM_PROFILE && is_wanted(RUNNING_SYSTEM));
        let paths: Vec<&str> = self.profiles.iter().copied().filter(is_due).collect();
        let running = (!paths.is_empty()).then_some(RUNNING_SYSTEM);
        pick(&origin, paths.into_iter().chain(running))
    }

    /// The selected profiles, and with the system profile the running system.
    fn watched(&self) -> impl Iterator<Item = &str> {
        let running = self.profiles.contains(&SYSTEM_PROFILE).then_some(RUNNING_SYSTEM);
        self.profiles.iter().copied().chain(running)
    }

    fn selected(&self, state: &Snapshot) -> Targets {
        pick(state, self.watched())
    }

    pub fn has_changed(&self, run: &PastRun) -> bool {
        self.watched().any(|path| run.has_moved(path))
    }

    /// Whether something that the journal lacks has moved the profile since its last entry.
    fn has_moved_since_last_run(&self, path: &str) -> bool {
        let now = target(self.now, path);
        let Some(last) = self.turns.runs.last() else { return false };
        let is_undone = !last.has_succeeded() && target(last.before, path) == now;
        let then = last.after().and_then(|after| after.targets.get(path));
        then.is_some_and(|then| then != now) && !is_undone
    }

    /// The targets of a rollback that failed. Looking further back would undo one turn too many.
    fn unfinished_rollback(&self, last: &PastRun) -> Option<Targets> {
        let targets = last.start.rolls_back_to.as_ref().filter(|_| !last.has_succeeded())?;
        self.profiles.iter().any(|path| targets.contains_key(*path)).then(|| targets.clone())
    }

    /// `nixos-rebuild test` changes what runs, and moves no profile.
    fn before_outside_switch(&self, last: &PastRun) -> Option<Targets> {
        let after =
            last.after().filter(|after| last.has_succeeded() && after.boot == self.now.boot)?;
        let has_switched = target(after, RUNNING_SYSTEM) != target(self.now, RUNNING_SYSTEM);
        (has_switched && self.profiles.contains(&SYSTEM_PROFILE))
            .then(|| pick(after, [SYSTEM_PROFILE, RUNNING_SYSTEM]))
    }

    /// For deploys that the guard did not see. `runs` may show that a profile was rolled back.
    fn by_generations(&self, paths: &[&str], runs: &[PastRun]) -> Targets {
        let known = paths.iter().filter_map(|path| Some((*path, self.stored.profiles.get(*path)?)));
        let newest = known.clone().map(|(_, profile)| profile.changed).max().unwrap_or(0);
        let recent = known.filter(|(_, profile)| profile.changed + ONE_DEPLOY >= newest);
        let previous = recent.map(|(path, generations)| {
            let now = target(self.now, path);
            let mut rollbacks = runs.iter().filter_map(|run| run.start.rolls_back_to.as_ref());
            let was_rolled_back = (self.noted)(path, now).is_some_and(|it| it.is_restored)
                || rollbacks.any(|to| to.get(path).is_some_and(|to| to == now));
            (path.to_owned(), previous_generation(generations, now, was_rolled_back))
        });
        previous.collect()
    }
}

/// What the journal says of `run`, in the terms of a note.
pub fn deploy_in(run: &PastRun) -> Deployed {
    Deployed {
        revision: run.start.deployed_revision(),
        time: Some(run.entry.ms),
        is_restored: run.is_rollback(),
        ..Deployed::default()
    }
}

/// A rollback adds a generation, and the one before that is what it undid.
fn previous_generation(generations: &Generations, now: &str, was_rolled_back: bool) -> String {
    let first = generations.targets.iter().find(|(_, target)| was_rolled_back && *target == now);
    let current = first.map_or(generations.current, |(number, _)| *number);
    let mut earlier = generations.targets.range(..current).rev().map(|(_, target)| target);
    earlier.find(|target| *target != now).cloned().unwrap_or_default()
}

fn pick<'a>(state: &Snapshot, paths: impl IntoIterator<Item = &'a str>) -> Targets {
    paths.into_iter().map(|path| (path.to_owned(), target(state, path).to_owned())).collect()
}

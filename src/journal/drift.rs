//! Comparing a profile with its note: whose work is there, and whether the guard put it there.

use super::deployed::Deployed;
use super::note::Note;
use super::outside::OutsideChange;
use super::snapshot::Change;
use crate::model::{Facts, Link, RUNNING_SYSTEM, SYSTEM_PROFILE};

/// What a profile's note says of the host as it is now.
#[derive(Debug, Default)]
pub struct Provenance {
    /// The deploy that is in effect, or that awaits a boot, if the guard made it.
    pub deployed: Option<Deployed>,
    /// What has changed outside the guard. `None` if the guard has left no record to go by.
    pub drift: Option<Vec<Change>>,
    /// The profile holds a system that only the next boot will start.
    pub awaits_boot: bool,
}

impl Provenance {
    /// `path` is where the host keeps the profile.
    pub fn of(path: &str, facts: &Facts) -> Self {
        let Some(link) = facts.links.get(path) else { return Self::default() };
        let (note, deployed) = (Note::of(link), Note::entry_of(link));
        let Some(last) = note.last_deploy() else { return Self::default() };
        let is_expected = |store_path: &str| last.also.iter().any(|also| also == store_path);
        let change = |path: &str, from: &str, to: &str| Change {
            path: path.to_owned(),
            from: from.to_owned(),
            to: to.to_owned(),
        };
        let has_moved = link.target != last.target && !is_expected(&link.target);
        let mut drift = Vec::from_iter(has_moved.then(|| change(path, &last.target, &link.target)));
        // A hot fix stays one when a rollback, the guard's or deploy-rs's, has brought it back.
        if let Some(fix) = OutsideChange::standing(&note, &link.target).filter(|_| !has_moved) {
            drift.push(change(path, &fix.over, &link.target));
        }

        // Older notes do not say which system is to run.
        let other = other_system(path, link, facts).filter(|_| !last.system.is_empty());
        let Some(running) = other else {
            return Self { deployed, drift: Some(drift), awaits_boot: false };
        };
        let has_fallen_back = facts.trial.as_ref().is_some_and(|trial| trial.fallback == running);
        let is_known = running == last.system || is_expected(running) || has_fallen_back;
        if !is_known {
            drift.push(change(RUNNING_SYSTEM, &last.system, running));
        } else if (last.restored || last.failed)
            && let Some(fix) = OutsideChange::standing(&note, running)
        {
            drift.push(change(RUNNING_SYSTEM, &fix.over, running));
        }
        let awaits_boot = is_known && if has_moved { running == last.system } else { last.is_boot };
        // A wrapper of an unknown kind hides which system it holds.
        let is_opaque = is_known && !has_moved && link.system == link.target;
        let deployed =
            if awaits_boot || is_opaque { deployed } else { note.deploy_of_system(running) };
        Self { deployed, drift: Some(drift), awaits_boot }
    }

    /// The deploy of the system that runs, if the guard made it.
    pub fn of_running(facts: &Facts) -> Option<Deployed> {
        Note::of(facts.links.get(SYSTEM_PROFILE)?).deploy_of_system(facts.running_system()?)
    }

    /// A note by which the profile at `path`, as it is now, is no drift. `by` becomes its deploy,
    /// unless the note knows better.
    pub fn accept(path: &str, facts: &Facts, by: &Deployed) -> Option<String> {
        let link = facts.links.get(path)?;
        let also = Vec::from_iter(other_system(path, link, facts).map(String::from));
        let is_boot = Self::of(path, facts).awaits_boot;
        let deployed = Note::entry_of(link).unwrap_or(by.clone());
        Some(Note::with_entry(link, &Deployed { also, is_boot, ..deployed }))
    }

    /// The path and the new note of each profile that has drifted.
    pub fn accept_all(facts: &Facts) -> Vec<(String, String)> {
        let has_drifted =
            |path: &&str| Self::of(path, facts).drift.is_some_and(|it| !it.is_empty());
        let accept = |path: &str| {
            let note = Self::accept(path, facts, &Deployed::default())?;
            let link = Link { note, ..facts.links.get(path)?.clone() };
            Some((path.into(), OutsideChange::accepted_in(&link, facts.running_for(path)).note))
        };
        facts.profiles().map(|(path, _)| path).filter(has_drifted).filter_map(accept).collect()
    }

    /// Whether `change` is the start of the system that the last deploy set for the next boot.
    pub fn is_awaited_boot(change: &Change, facts: &Facts) -> bool {
        let last = facts.links.get(SYSTEM_PROFILE).and_then(|link| Note::of(link).last_deploy());
        change.path == RUNNING_SYSTEM
            && last.is_some_and(|last| last.is_boot && last.system == change.to)
    }

    /// Whether `change` is deploy-rs undoing an activation that had failed.
    pub fn is_late_rollback(change: &Change, facts: &Facts) -> bool {
        let path = if change.path == RUNNING_SYSTEM { SYSTEM_PROFILE } else { &change.path };
        let last = facts.links.get(path).and_then(|link| Note::of(link).last_deploy());
        last.is_some_and(|last| last.failed && last.also.contains(&change.to))
    }
}

/// The running system, if `link` is the system profile and no profile holds what runs.
fn other_system<'a>(path: &str, link: &Link, facts: &'a Facts) -> Option<&'a str> {
    let running = facts.running_for(path)?;
    let is_held = facts.profiles().any(|(_, profile)| profile.system == running);
    (!is_held && link.target != running).then_some(running)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(name: &str, note: &str) -> Link {
        let (target, system) = (format!("/wrapped-{name}"), format!("/{name}"));
        Link { target, system, note: note.into(), ..Link::default() }
    }

    /// Deploys `old`, then `new` as `last` says, and describes a host with this profile and system.
    fn judge(last: Deployed, profile: &str, running: &str) -> String {
        let by = |holder: &str, deployed| Deployed { holder: Some(holder.into()), ..deployed };
        let note = Note::with_entry(&link("old", ""), &by("old", Deployed::default()));
        let note = Note::with_entry(&link("new", &note), &by("new", last));
        let running = Link { target: format!("/{running}"), ..link(running, "") };
        let links = [(SYSTEM_PROFILE, link(profile, &note)), (RUNNING_SYSTEM, running)];
        let links = links.map(|(path, link)| (path.to_owned(), link)).into();
        let found = Provenance::of(SYSTEM_PROFILE, &Facts { links, ..Facts::default() });
        let holder = found.deployed.and_then(|deployed| deployed.holder).unwrap_or("?".into());
        let drift = if found.drift.unwrap().is_empty() { "" } else { " drift" };
        format!("{holder}{drift}{}", if found.awaits_boot { " boot" } else { "" })
    }

    #[test]
    fn only_what_the_last_deploy_cannot_explain_is_drift() {
        let switch = Deployed::default;
        let test = || Deployed { also: vec!["/old".into()], ..switch() };
        let boot = || Deployed { is_boot: true, ..test() };
        let failed = Deployed { also: vec!["/old".into(), "/wrapped-old".into()], ..switch() };
        for (case, last, profile, running, expected) in [
            ("as deployed", switch(), "new", "new", "new"),
            ("nixos-rebuild switch", switch(), "fix", "fix", "? drift"),
            ("nixos-rebuild test", switch(), "new", "fix", "? drift"),
            ("nixos-rebuild boot", switch(), "fix", "new", "? drift boot"),
            ("rolled back by hand", switch(), "old", "old", "old drift"),
            ("an old generation booted", switch(), "new", "old", "old drift"),
            ("--boot", boot(), "new", "old", "new boot"),
            ("--boot, rebooted", boot(), "new", "new", "new"),
            ("--test, rebooted", test(), "new", "old", "old"),
            ("rolled back late", failed, "old", "old", "old"),
        ] {
            assert_eq!(judge(last, profile, running), expected, "{case}");
        }
    }
}

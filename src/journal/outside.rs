//! Systems that were put on a host outside the guard. A deploy lists them in the profile's note, so
//! that a hot fix is still known as one when a rollback has brought it back.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::deployed::{Deployed, LAST_TIME};
use super::note::Note;
use super::{Entry, Event, Provenance, utc};
use crate::model::{Facts, Link, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::source::Revision;

const KEY: &str = "outside";
const MOST_LISTED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct OutsideChange {
    pub target: String,
    /// The system inside the target, or else the target.
    pub system: String,
    /// `None` if it was started without being put in the profile.
    pub generation: Option<u64>,
    /// In milliseconds since 1970.
    time: Option<u64>,
    /// What the system says of itself.
    revision: Option<String>,
    /// The target of the deploy that it replaced.
    pub(super) over: String,
    #[serde(rename = "accepted")]
    is_accepted: bool,
    /// The host upgrades itself, and nothing shows that this was not such an upgrade.
    pub may_be_upgrade: bool,
}

impl OutsideChange {
    /// What the profile at `path` holds or runs that the guard has never deployed or accepted.
    pub fn all(path: &str, facts: &Facts) -> Vec<Self> {
        let Some(link) = facts.links.get(path) else { return Vec::new() };
        let (note, mut found) = (Note::of(link), Vec::<Self>::new());
        for change in Provenance::of(path, facts).drift.unwrap_or_default() {
            let Some(changed) = facts.links.get(&change.path) else { continue };
            let is_running = change.path == RUNNING_SYSTEM;
            let system = if is_running { &change.to } else { &changed.system };
            let listed = list(&note).into_iter().find(|it| it.target == change.to);
            let is_the_guards = match &listed {
                Some(listed) => !listed.stands(&note),
                None => note.deploy_of(&change.to).or(note.deploy_of(system)).is_some(),
            };
            if change.to.is_empty() || is_the_guards {
                continue;
            }
            let version = if facts.running_system() == Some(system) {
                &facts.nixos_version
            } else {
                &changed.version
            };
            let seen = || Self {
                target: change.to.clone(),
                system: system.clone(),
                generation: changed.generation,
                time: changed.changed_s.map(|seconds| seconds.saturating_mul(1000)),
                revision: Revision::from_version(version).map(|it| it.to_string()),
                over: last_with_revision(&note).map(|(target, _)| target).unwrap_or_default(),
                is_accepted: false,
                may_be_upgrade: path == SYSTEM_PROFILE
                    && may_be_upgrade(link, facts, &found, is_running),
            };
            let change = listed.unwrap_or_else(seen);
            found.push(change);
        }
        found
    }

    pub fn time(&self) -> Option<u64> {
        self.time.filter(|time| *time <= LAST_TIME)
    }

    pub fn revision(&self) -> Option<Revision> {
        Revision::parse(self.revision.as_ref()?)
    }

    /// Such as "generation 3".
    pub fn place(&self) -> String {
        let numbered = self.generation.map(|number| format!("generation {number}"));
        numbered.unwrap_or_else(|| "a system with no generation".to_owned())
    }

    /// Whether it was built, with no other change, from a commit that the guard has deployed to `link`.
    pub fn has_deployed_commit(&self, link: &Link) -> bool {
        let Some(own) = self.revision().filter(|it| !it.dirty) else { return false };
        let note = Note::of(link);
        let mut deployed = note.entries().filter_map(|(_, deployed)| deployed.revision);
        deployed.any(|it| it.commit.starts_with(&own.commit))
    }

    /// `link`, with the changes that `facts` show at `path` listed in its note.
    pub fn listed_in(link: &Link, path: &str, facts: &Facts) -> Link {
        let new = Self::all(path, facts);
        if new.is_empty() {
            return link.clone();
        }
        let mut old = list(&Note::of(link));
        old.retain(|old| !new.iter().any(|new| new.target == old.target));
        with_list(link, new.into_iter().chain(old).take(MOST_LISTED).collect())
    }

    /// Whether a rollback has brought back at `path` something that the note neither has a deploy of
    /// nor lists. It predates the guard, or is a change that version 0.1 did not list.
    pub fn may_be_unlisted(path: &str, facts: &Facts) -> bool {
        let Some(link) = facts.links.get(path) else { return false };
        let note = Note::of(link);
        let is_unknown = |store_path: &str| {
            let is_deployed = note.deploy_of(store_path).is_some_and(|it| it.holder.is_some());
            !is_deployed && list(&note).iter().all(|it| it.target != store_path)
        };
        let running = facts.running_for(path).filter(|running| *running != link.system);
        note.last_deploy().is_some_and(|last| last.restored && last.target == link.target)
            && (is_unknown(&link.target) || running.is_some_and(is_unknown))
    }

    /// The link at `path`, with those of its store paths listed that `journal` last knew as drift.
    pub fn listed_from(journal: &[Entry], path: &str, facts: &Facts) -> Option<Link> {
        let link = facts.links.get(path)?;
        let (note, running) = (Note::of(link), facts.running_for(path));
        let mut all = list(&note);
        let is_accepted = |entry: &&Entry| matches!(entry.event, Event::Reconciled { .. });
        for entry in journal.iter().rev().take_while(|entry| !is_accepted(entry)) {
            let Event::Drift { changes } = &entry.event else { continue };
            for change in changes {
                let is_in_profile = change.path == path && change.to == link.target;
                let is_running = change.path == RUNNING_SYSTEM && running == Some(&change.to);
                let is_known = note.deploy_of(&change.to).is_some_and(|it| it.holder.is_some())
                    || all.iter().any(|it| it.target == change.to);
                if (is_in_profile || is_running) && !is_known {
                    all.push(Self {
                        target: change.to.clone(),
                        system: if is_running { &change.to } else { &link.system }.clone(),
                        generation: Some(link.newest).filter(|_| is_in_profile),
                        revision: Revision::reported_in(facts)
                            .filter(|_| is_running || running == Some(&link.system))
                            .map(|it| it.to_string()),
                        over: change.from.clone(),
                        may_be_upgrade: facts.upgrades_itself && path == SYSTEM_PROFILE,
                        ..Self::default()
                    });
                }
            }
        }
        Some(with_list(link, all))
    }

    /// The last deploy with a revision that what is in `link` was put on top of.
    pub fn deploy_beneath(link: &Link) -> Option<Deployed> {
        let note = Note::of(link);
        match list(&note).into_iter().find(|it| it.target == link.target) {
            Some(listed) => note.deploy_of(&listed.over),
            None => last_with_revision(&note).map(|(_, deployed)| deployed),
        }
    }

    /// `link`, with the listed changes that are in effect marked as accepted.
    pub(super) fn accepted_in(link: &Link, running: Option<&str>) -> Link {
        let mut all = list(&Note::of(link));
        if all.is_empty() {
            return link.clone();
        }
        for change in &mut all {
            change.is_accepted |= change.target == link.target || Some(&*change.system) == running;
        }
        with_list(link, all)
    }

    /// The change that `note` lists for `store_path`, unless that is no longer an outside one.
    pub(super) fn standing(note: &Note, store_path: &str) -> Option<Self> {
        list(note).into_iter().find(|it| it.target == store_path && it.stands(note))
    }

    /// A rollback gives an entry to whatever it restores, but only a deploy names its node.
    fn stands(&self, note: &Note) -> bool {
        let is_deployed =
            |(target, deployed): (&str, Deployed)| target == self.target && deployed.node.is_some();
        !self.is_accepted && !note.entries().any(is_deployed)
    }
}

impl fmt::Display for OutsideChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let made = self.time().map(|ms| format!(" of {}", utc(ms))).unwrap_or_default();
        write!(f, "{}{made} ({})", self.place(), self.target)
    }
}

/// An upgrade always makes a generation, and only while its service runs. `in_profile` has the outside
/// change to the system `profile`, if there is one.
fn may_be_upgrade(
    profile: &Link,
    facts: &Facts,
    in_profile: &[OutsideChange],
    is_running: bool,
) -> bool {
    if is_running {
        // One upgrade may run while a later one waits for a boot.
        return facts.upgrades_itself && !in_profile.is_empty();
    }
    let times = profile.changed_s.zip(profile.no_upgrade_since_s);
    facts.upgrades_itself && times.is_none_or(|(changed, since)| changed <= since)
}

/// Deploys that a rollback has undone do not count, though they are newer than what it restored.
fn last_with_revision(note: &Note) -> Option<(String, Deployed)> {
    let listed = list(note);
    for (target, deployed) in note.entries() {
        if deployed.revision.is_some() {
            return Some((target.to_owned(), deployed));
        }
        if deployed.is_restored {
            let over = &listed.iter().find(|it| it.target == target)?.over;
            return Some((over.clone(), note.deploy_of(over)?));
        }
    }
    None
}

fn list(note: &Note) -> Vec<OutsideChange> {
    note.other.get(KEY).and_then(|list| Vec::deserialize(list).ok()).unwrap_or_default()
}

fn with_list(link: &Link, list: Vec<OutsideChange>) -> Link {
    let mut note = Note::of(link);
    note.other.insert(KEY.to_owned(), serde_json::json!(list));
    Link { note: note.encode(), ..link.clone() }
}

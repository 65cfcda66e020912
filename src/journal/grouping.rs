//! Folds the entries of each deploy into one group, so that a history has one line for it.

use std::collections::{HashMap, VecDeque};

use super::{Entry, Event};

/// How many groups wait for their later entries. One that ends later still is told in two parts.
const WINDOW: usize = 4000;

/// A deploy or a `run` with what followed from it, or else a single entry.
pub struct EntryGroup {
    pub first: Entry,
    pub follow_ups: Vec<Entry>,
}

/// Takes entries oldest first, and gives groups in the order in which they began.
#[derive(Default)]
pub struct Grouper {
    /// `None` where a lease turned out to be part of a deploy, or was never used.
    waiting: VecDeque<Option<EntryGroup>>,
    /// How many have left `waiting`.
    given: usize,
    /// For each call on each host, the number of its deploy, or until then of its `acquired`.
    latest: HashMap<Key, usize>,
}

type Key = (String, String, String);

/// Whether `event` is told as part of the deploy that the same call made. Overrides never are.
fn is_follow_up(event: &Event) -> bool {
    matches!(
        event,
        Event::DeployFinished(_)
            | Event::Refused { .. }
            | Event::Declined
            | Event::RolledBack { .. }
            | Event::Rebooted { .. }
            | Event::Unhealthy { .. }
            | Event::Validated { .. }
            | Event::Released { .. }
    )
}

/// A deploy may be refused before its start is written.
fn begins_deploy(event: &Event) -> bool {
    matches!(event, Event::DeployStarted(_) | Event::Refused { .. } | Event::Declined)
}

impl Grouper {
    /// Returns a group that waits no longer, if there is one.
    pub fn push(&mut self, entry: Entry) -> Option<EntryGroup> {
        let key = key_of(&entry);
        let earlier = self.latest.get(&key).map(|number| &mut self.waiting[number - self.given]);
        match (earlier, &entry.event) {
            (Some(Some(deploy)), event) if deploy.is_deploy() && is_follow_up(event) => {
                deploy.follow_ups.push(entry);
                return None;
            }
            // A lease that was never used is no news, as when a call gives way to another.
            (Some(lease @ Some(_)), Event::Released { undone: true }) => {
                *lease = None;
                self.latest.remove(&key);
                return None;
            }
            (Some(lease), event) if begins_deploy(event) => {
                lease.take_if(|it| !it.is_deploy());
            }
            _ => {}
        }
        let number = self.given + self.waiting.len();
        match entry.event {
            _ if entry.stamp.call.is_empty() => {}
            _ if begins_deploy(&entry.event) => drop(self.latest.insert(key, number)),
            Event::Acquired => drop(self.latest.entry(key).or_insert(number)),
            _ => {}
        }
        self.waiting.push_back(Some(EntryGroup { first: entry, follow_ups: Vec::new() }));
        (self.waiting.len() > WINDOW).then(|| self.pop()).flatten()
    }

    pub fn finish(self) -> impl Iterator<Item = EntryGroup> {
        self.waiting.into_iter().flatten()
    }

    fn pop(&mut self) -> Option<EntryGroup> {
        self.given += 1;
        let group = self.waiting.pop_front()??;
        let key = key_of(&group.first);
        if self.latest.get(&key).is_some_and(|number| *number < self.given) {
            self.latest.remove(&key);
        }
        Some(group)
    }
}

impl EntryGroup {
    fn is_deploy(&self) -> bool {
        begins_deploy(&self.first.event)
    }
}

fn key_of(Entry { stamp, .. }: &Entry) -> Key {
    (stamp.call.clone(), stamp.host.clone(), stamp.node.clone())
}

//! Folds the entries of each deploy into one episode, so that a history has one line for it.

use std::collections::{HashMap, VecDeque};

use super::{Entry, Event};

/// How many episodes wait for their later entries. One that ends later still is told in two parts.
const WINDOW: usize = 4000;

/// A deploy or a `run` with what followed from it, or else a single entry.
pub struct Episode {
    pub first: Entry,
    pub sequels: Vec<Entry>,
}

/// Takes entries oldest first, and gives episodes in the order in which they began.
#[derive(Default)]
pub struct Episodes {
    /// `None` where a lease turned out to be part of a deploy.
    waiting: VecDeque<Option<Episode>>,
    /// How many have left `waiting`.
    given: usize,
    /// For each call on each host, the number of its deploy, or until then of its `acquired`.
    latest: HashMap<Key, usize>,
}

type Key = (String, String, String);

/// Whether `event` is told as part of the deploy that the same call made. Overrides never are.
fn is_sequel(event: &Event) -> bool {
    matches!(
        event,
        Event::DeployFinished(_)
            | Event::RolledBack { .. }
            | Event::Rebooted { .. }
            | Event::Unhealthy { .. }
            | Event::Validated { .. }
            | Event::Released { .. }
    )
}

impl Episodes {
    /// Returns an episode that waits no longer, if there is one.
    pub fn push(&mut self, entry: Entry) -> Option<Episode> {
        let key = key_of(&entry);
        let earlier = self.latest.get(&key).map(|number| &mut self.waiting[number - self.given]);
        match (earlier, &entry.event) {
            (Some(Some(deploy)), event) if deploy.is_deploy() && is_sequel(event) => {
                deploy.sequels.push(entry);
                return None;
            }
            (Some(lease), Event::DeployStarted(_)) => drop(lease.take_if(|it| !it.is_deploy())),
            _ => {}
        }
        let number = self.given + self.waiting.len();
        match entry.event {
            _ if entry.stamp.call.is_empty() => {}
            Event::DeployStarted(_) => drop(self.latest.insert(key, number)),
            Event::Acquired => drop(self.latest.entry(key).or_insert(number)),
            _ => {}
        }
        self.waiting.push_back(Some(Episode { first: entry, sequels: Vec::new() }));
        (self.waiting.len() > WINDOW).then(|| self.pop()).flatten()
    }

    pub fn finish(self) -> impl Iterator<Item = Episode> {
        self.waiting.into_iter().flatten()
    }

    fn pop(&mut self) -> Option<Episode> {
        self.given += 1;
        let episode = self.waiting.pop_front()??;
        let key = key_of(&episode.first);
        if self.latest.get(&key).is_some_and(|number| *number < self.given) {
            self.latest.remove(&key);
        }
        Some(episode)
    }
}

impl Episode {
    fn is_deploy(&self) -> bool {
        matches!(self.first.event, Event::DeployStarted(_))
    }
}

fn key_of(Entry { stamp, .. }: &Entry) -> Key {
    (stamp.call.clone(), stamp.host.clone(), stamp.node.clone())
}

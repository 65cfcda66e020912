//! What each profile is on when a deploy ends.

use serde::Serialize;

use crate::deploy::hosts::Hosts;
use crate::deploy::progress::{Outcome, Progress};
use crate::fleet::{Node, Profile};
use crate::lease::Host;
use crate::model::{Facts, HostResult};
use crate::ui::say;
use crate::ui::text::short_path;

#[derive(Serialize)]
pub struct ProfileEnd {
    name: String,
    on: On,
    target: Option<String>,
    /// For the system profile, the running system.
    running: Option<String>,
    /// Another system runs than before, though none that this call has put in the profile.
    #[serde(skip)]
    runs_other: bool,
    #[serde(skip)]
    is_as_before: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum On {
    /// What it had before this call, unless an activation of the same has succeeded and stands.
    Previous,
    Deployed,
    Other,
    Unknown,
}

pub fn of_node(host: &Host, progress: &Progress, node: &Node) -> Vec<ProfileEnd> {
    let logins = host.nodes().filter(|own| own.is_same(node));
    logins.flat_map(|node| &node.profiles).map(|profile| end_of(host, progress, profile)).collect()
}

/// Whether [`tell`] says what the profiles of these hosts are on.
pub fn are_told<'a>(all: impl Iterator<Item = &'a Progress>) -> bool {
    let mut attempts = all.flat_map(|progress| &progress.attempts);
    attempts.any(|it| it.closure.is_some() && it.outcome == Some(Outcome::Failed))
}

/// After a failed activation, tells of each profile that deploy-rs had come to.
pub fn tell(hosts: &Hosts) {
    if !are_told(hosts.iter().map(|(_, progress)| progress)) {
        return;
    }
    for (host, progress) in hosts.iter().filter(|(host, _)| !host.is_lost()) {
        for node in host.nodes() {
            for profile in &node.profiles {
                if let Some(closure) = progress.moves.closures_in(&profile.location).last() {
                    let news = end_of(host, progress, profile).in_words(closure);
                    say(format!("'{}' {} {news}", node.name, profile.name));
                }
            }
        }
    }
}

fn end_of(host: &Host, progress: &Progress, profile: &Profile) -> ProfileEnd {
    let is_lost_from_sight =
        !progress.moves.was_seen_after || progress.rollback.result == Some(HostResult::Unknown);
    let is_settled = !progress.is_touched() || !(is_lost_from_sight || host.is_activating());
    let now = host.facts.as_ref().filter(|_| is_settled);
    let path = now.and_then(|facts| facts.paths.get(&profile.location));
    let link_in = |facts: Option<&Facts>| facts?.links.get(path?).cloned();
    let running_in = |facts: Option<&Facts>| facts?.running_for(path?).map(String::from);
    let before = if progress.is_touched() { progress.before.facts.as_ref() } else { now };
    let is_deployed = |target: &str| {
        let mut activated = progress.moves.closures_in(&profile.location);
        profile.store_path() == Some(target) || activated.any(|closure| closure == target)
    };
    let (link, running) = (link_in(now), running_in(now));
    let is_as_before =
        link.as_ref().zip(link_in(before)).is_some_and(|(link, old)| link.target == old.target);
    let stands = |target: &str| {
        progress.result() == HostResult::Deployed && is_deployed(target)
            || progress.has_activated(target) && progress.rollback.result.is_none()
    };
    let on = match (&link, link_in(before)) {
        (Some(link), _) if is_as_before && !stands(&link.target) => On::Previous,
        (Some(link), _) if is_deployed(&link.target) => On::Deployed,
        (Some(link), Some(old)) if profile.closure.is_some() || link.has_fallen_below(&old) => {
            On::Other
        }
        _ => On::Unknown,
    };
    let is_profiles = running.as_ref() == link.as_ref().map(|link| &link.system);
    ProfileEnd {
        name: profile.name.clone(),
        on,
        target: link.map(|link| link.target).filter(|target| !target.is_empty()),
        runs_other: (!is_profiles || on == On::Previous) && running != running_in(before),
        is_as_before,
        running,
    }
}

impl ProfileEnd {
    fn in_words(&self, deployed: &str) -> String {
        let target = short_path(self.target.as_deref().unwrap_or("nothing"));
        let news = match self.on {
            _ if self.is_as_before && self.target.as_deref() == Some(deployed) => {
                "stays on what it already had".to_owned()
            }
            On::Previous => "is on what it had before".to_owned(),
            On::Deployed => "is on what was deployed".to_owned(),
            On::Other => format!("is on NEITHER what it had nor what was deployed: {target}"),
            On::Unknown => "could not be seen after the failure".to_owned(),
        };
        match self.running.as_ref().filter(|_| self.runs_other) {
            Some(running) => format!("{news}, but {} RUNS", short_path(running)),
            None => news,
        }
    }
}

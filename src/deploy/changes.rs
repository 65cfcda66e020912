//! What a deploy changes on each host: foreseen once all is copied, and told as it turned out.

use std::collections::HashMap;

use super::Job;
use super::hosts::Hosts;
use super::progress::Progress;
use super::targets::Targets;
use crate::change::profiles::{Replacement, closures_of, replacements};
use crate::change::{self, CommitCache, Comparison, Inspected};
use crate::checkpoint::ActivateCall;
use crate::checks::{self, Finding, hazards};
use crate::fleet::{Detail, Node, Profile, ProfileDetails, Role};
use crate::journal::Activation;
use crate::lease::{Host, HostSet};
use crate::model::changes::{Changes, Commits, UnitChanges};
use crate::model::label::SystemText;
use crate::model::{Facts, HostResult};
use crate::rollback::on_fail;
use crate::source::Revision;
use crate::ui::warnings::Topic;

#[derive(Default)]
pub struct HostChanges {
    inspected: Inspected,
    /// By each profile's location, where deploy-rs's evaluation has not told them.
    closures: HashMap<String, String>,
    /// What the hazards were looked for in.
    foreseen: Vec<Replacement>,
    pub hazards: Vec<Finding>,
    /// Those lack what [`foresee_way_back`] finds.
    is_way_back_unchecked: bool,
    commits: Option<Commits>,
    /// Such as `777163b -> 9c01b2e`.
    pub revisions: Option<String>,
    /// What a plan has shown.
    pub planned: Option<Changes>,
    /// What the call has changed. `None` if that is nothing, or was not seen.
    pub made: Option<Changes>,
}

impl HostChanges {
    /// What the guard has evaluated for `profile`, if that was then seen on the host. A wrapper may
    /// deploy something else, but it would not have copied this.
    pub fn copied_closure(&self, profile: &Profile) -> Option<&str> {
        let closure = self.closures.get(&profile.location)?;
        self.inspected.has_seen(closure).then_some(closure)
    }
}

/// A content-addressed system has no path until it is built, and a wrapper may hide the evaluation.
/// Its activation names it.
pub fn note_system(hosts: &mut Hosts, turn: &HostSet, call: &ActivateCall) {
    if !call.is_forward() || SystemText::of(&call.closure).is_none() {
        return;
    }
    hosts.update(turn, |host, progress| {
        let all = Vec::from_iter(host.nodes().flat_map(|node| &node.profiles));
        // A wait names no profile, and another one may hold a container's system.
        let is_surely_not =
            |other: &Profile| other.store_path().is_some_and(|it| it != call.closure);
        let is_activated = |profile: &&&Profile| match &call.profile {
            Some(named) => *named == profile.location,
            None => all.iter().all(|it| it.location == profile.location || is_surely_not(it)),
        };
        let is_system = |profile: &&&Profile| {
            host.facts.as_ref().is_some_and(|facts| Role::of(profile, facts) == Role::System)
        };
        for profile in all.iter().filter(is_activated).filter(is_system) {
            progress.changes.closures.insert(profile.location.clone(), call.closure.clone());
        }
    });
}

/// Has the next request to each host of `turn` bring what [`foresee`] needs.
pub fn ask_ahead(hosts: &mut Hosts, turn: &HostSet) {
    let untouched = hosts.narrow(turn, |_, progress| !progress.is_touched());
    hosts.update(&untouched, |host, progress| {
        let planned = planned(host, progress);
        progress.changes.inspected.ask_with_next_request(host, &closures_of(&planned));
    });
}

/// Decides what `--reboot-if-needed` reboots, and looks for hazards, on every host that is still to be
/// changed. deploy-rs copies to all hosts before it activates any, so at the first turn a hazard on
/// the last host still leaves all untouched.
pub async fn foresee(job: &Job<'_>, hosts: &mut Hosts) {
    let due = hosts.pick(|host, it| !it.is_touched() && planned(host, it) != it.changes.foreseen);
    let look = hosts.each(None, &due, async |host, progress| {
        let planned = planned(host, progress);
        let comparisons =
            change::compare_all(host, &mut progress.changes.inspected, &planned).await;
        if let Some(facts) = host.facts.as_ref().filter(|_| job.decides_reboots()) {
            progress.reboot.is_wanted = change::sum_up(&comparisons, facts).reboot == Some(true);
        }
        let (activation, changes) = (job.activation(progress), &mut progress.changes);
        let systems = comparisons.iter().filter(|(replacement, _)| replacement.is_system);
        let found = systems.flat_map(|(it, change)| hazards_of(it, change, activation));
        changes.hazards = found.collect();
        changes.is_way_back_unchecked = true;
        (changes.foreseen, changes.commits) = (planned, None);
    });
    look.await;
}

/// Adds a warning of each database that `--rollback-on-fail` would not take back from what was foreseen.
pub async fn foresee_way_back(hosts: &mut Hosts) {
    let due = hosts.pick(|host, it| on_fail::is_wanted(host) && it.changes.is_way_back_unchecked);
    let look = hosts.each(None, &due, async |host, Progress { changes, .. }| {
        changes.is_way_back_unchecked = false;
        let all = change::compare_all(host, &mut changes.inspected, &changes.foreseen).await;
        for (it, change) in all {
            if let Ok(change) = change {
                changes.hazards.extend(on_fail::foresee_databases(host, &it.node, &change).await);
            }
        }
    });
    look.await;
}

/// For a deploy-rs that has built and copied without showing its evaluation.
pub async fn evaluate_closures(hosts: &mut Hosts) {
    let nodes: Vec<Node> = hosts.leases.nodes().cloned().collect();
    let wanted: Vec<_> = nodes.iter().flat_map(Node::with_profiles).collect();
    let paths = hosts.leases.during(ProfileDetails::read(&wanted, Detail::Path)).await;
    hosts.update(&hosts.all(), |host, progress| {
        let closures = host.nodes().flat_map(Node::with_profiles).filter_map(|(node, profile)| {
            Some((profile.location.clone(), paths.of(node, profile).ok()?.to_owned()))
        });
        progress.changes.closures = closures.collect();
    });
}

/// Sums up what [`foresee`] has read, and asks the new systems what they would do to the units.
pub async fn plan(hosts: &mut Hosts, targets: &mut Targets<'_>) {
    let due = hosts.pick(|_, progress| !progress.changes.foreseen.is_empty());
    read_commits(hosts, targets).await;
    let plan = hosts.each(Some("planning"), &due, async |host, progress| {
        let (activation, changes) = (targets.job.activation(progress), &mut progress.changes);
        let all = change::compare_all(host, &mut changes.inspected, &changes.foreseen).await;
        let mut planned = change::sum_up(&all, &host.facts.clone().unwrap_or_default());
        planned.units = match all.iter().find(|(it, _)| it.is_system) {
            _ if all.is_empty() || activation == Activation::Boot => Some(UnitChanges::default()),
            Some((system, Ok(change))) if change.new.is_nixos => {
                let units = change::units::foresee(host, system, change).await;
                let name = host.name();
                let warn = |why: &String| {
                    Topic::of("units").warn(format!("'{name}' does not tell its units: {why}"), []);
                };
                units.inspect_err(warn).ok()
            }
            _ => None,
        };
        changes.revisions =
            leading(all.iter().map(|(it, _)| *it)).and_then(|it| revisions(it, targets));
        changes.planned = Some(Changes { commits: changes.commits.clone(), ..planned });
    });
    plan.await;
}

/// The profile whose history stands for the host's. One with a known revision comes first, then one
/// that changes, and then the system.
fn leading<'a>(all: impl Iterator<Item = &'a Replacement>) -> Option<&'a Replacement> {
    all.min_by_key(|it| (it.old_revision.is_none(), it.is_in_place, !it.is_system))
}

fn revisions(replacement: &Replacement, targets: &Targets) -> Option<String> {
    let short = |it: &Revision| format!("{:.7}{}", it.commit, if it.dirty { "-dirty" } else { "" });
    let old = replacement.old_revision.as_ref().map_or("unknown".to_owned(), short);
    Some(format!("{old} -> {}", short(targets.revision_of(&replacement.node)?)))
}

/// Reads the commits that each untouched host's [`leading`] profile gains and loses.
pub async fn read_commits(hosts: &mut Hosts, targets: &mut Targets<'_>) {
    let mut cache = CommitCache::default();
    targets.revisions(hosts).await;
    for one in hosts.pick(|_, it| !it.is_touched() && it.changes.commits.is_none()).one_by_one() {
        let profiles = hosts.among(&one).filter_map(|(host, progress)| {
            // A profile whose new closure is unknown counts as changing.
            let new = |profile: &Profile, _: &str| {
                Some(closure_of(profile, progress).unwrap_or_default().to_owned())
            };
            Some(replacements(host, host.facts.as_ref()?, new))
        });
        let profiles: Vec<_> = profiles.flatten().collect();
        let Some(profile) = leading(profiles.iter()) else { continue };
        let Some(new) = targets.revision_of(&profile.node) else { continue };
        let commits = hosts.leases.during(cache.read(profile, new)).await;
        hosts.update(&one, |_, progress| progress.changes.commits.clone_from(&commits));
    }
}

/// Compares what the host had with `now`. That takes a request only for what was not foreseen.
pub async fn note_made(host: &mut Host, progress: &mut Progress, now: &Facts) {
    let is_in_effect = match progress.result() {
        HostResult::Deployed => true,
        HostResult::Unchanged => false,
        _ => progress.has_changed(host),
    };
    let Some(before) = progress.before.facts.as_ref().filter(|_| is_in_effect) else { return };
    let held = |path: &str| Some(now.target(path).to_owned()).filter(|it| !it.is_empty());
    let (made, changes) = (replacements(host, before, |_, path| held(path)), &mut progress.changes);
    for system in made.iter().filter(|it| it.is_system && !it.is_in_place) {
        if !changes.foreseen.iter().any(|it| it.path == system.path) {
            let why = "this deploy-rs did not show the new system before it activated it";
            checks::tell_passed(&[&hazards::unchecked(&system.node, why)]);
        }
    }
    changes.inspected.forget_failures();
    let comparisons = change::compare_all(host, &mut changes.inspected, &made).await;
    let commits = changes.commits.clone();
    let units = changes.planned.as_ref().and_then(|planned| planned.units.clone());
    changes.made =
        (!made.is_empty()).then(|| Changes { units, commits, ..change::sum_up(&comparisons, now) });
}

fn planned(host: &Host, progress: &Progress) -> Vec<Replacement> {
    let Some(facts) = &host.facts else { return Vec::new() };
    replacements(host, facts, |profile, _| closure_of(profile, progress).map(String::from))
}

/// What is deployed to `profile`, if deploy-rs or the guard has evaluated that.
pub fn closure_of<'a>(profile: &'a Profile, progress: &'a Progress) -> Option<&'a str> {
    let evaluated = || progress.changes.closures.get(&profile.location).map(String::as_str);
    profile.store_path().or_else(evaluated)
}

fn hazards_of(
    system: &Replacement,
    change: &Result<Comparison, String>,
    activation: Activation,
) -> Vec<Finding> {
    match change {
        Ok(change) => hazards::check(&system.node, change, activation),
        Err(why) => vec![hazards::unchecked(&system.node, why)],
    }
}

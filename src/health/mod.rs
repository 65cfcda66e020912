//! Whether a deploy has harmed a host, judging by its units before and after.

mod check;
mod listing;
mod messages;
mod monitor;
mod problem;
mod recovery;
mod rules;
mod saved_units;
#[cfg(test)]
mod tests;
mod units;

use std::time::Duration;

pub use check::{After, Occasion, check, early_obstacle, obstacle};
pub use listing::UnitsAnswer;
pub use messages::refusals;
pub use problem::Problem;
use problem::{Demand, Fault};
pub use recovery::{after_rollback, broken_in};
pub use rules::wrong_system;
use saved_units::SavedUnits;

use crate::clock::Stopwatch;
use crate::helper::{Op, Records, Reply, Request};
use crate::journal::{Event, Note};
use crate::lease::Host;
use crate::model::{Facts, RUNNING_SYSTEM};

/// A reading is of no use once the guard has waited for something.
const FRESH_FOR: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// This call has done it no harm.
    Healthy,
    Unhealthy(Vec<Problem>),
    /// Why the host could not be asked.
    Unknown(String),
}

/// What a [`check`] has come to.
pub struct Assessment {
    pub health: Health,
    pub has_failed: bool,
    /// The unhealthy units, with those that earlier deploys have left.
    pub units: Option<Vec<String>>,
}

/// A host's units, as they came with a request that was made anyway.
pub struct Reading(UnitsAnswer, Stopwatch);

impl Reading {
    pub fn of(reply: Reply) -> Option<Self> {
        Some(Self(listing::parse(&reply.units?), Stopwatch::start()))
    }
}

/// Reads what a later [`check`] compares with. `reading` saves the request, if it is fresh.
/// With `will_switch`, the next call answers for this one's harm if this one ends before its check.
pub async fn baseline(host: &mut Host, reading: Option<Reading>, will_switch: bool) -> UnitsAnswer {
    let mut units = read_unless_fresh(host, reading).await?;
    if let Some(lease) = host.own_lease().filter(|_| !units.is_empty()) {
        let boot = host.facts.as_ref().map_or("", |facts| &facts.boot);
        let noted = noted_units(host);
        let saved = saved_units(host).apply((&lease.id, boot), &noted, &mut units, will_switch);
        host.call.check_stored(saved);
    }
    Ok(units)
}

async fn read_unless_fresh(host: &mut Host, reading: Option<Reading>) -> UnitsAnswer {
    match reading {
        Some(Reading(units, age)) if age.elapsed() < FRESH_FOR => units,
        _ => read(host, Vec::new()).await,
    }
}

/// With the details of `unit_names`. Also refreshes [`Host::facts`].
async fn read(host: &mut Host, unit_names: Vec<String>) -> UnitsAnswer {
    ask(host, unit_names).await?
}

/// As [`read`]. The outer error says why the host did not answer, and the inner why systemd did not.
async fn ask(host: &mut Host, unit_names: Vec<String>) -> Result<UnitsAnswer, String> {
    let request = Request { units: true, unit_names, ..host.request_with_facts(Op::READ) };
    let reply = host.ask(request).await.map_err(|failure| failure.cause.to_string())?;
    Ok(listing::parse(&reply.units.expect("they were asked for")))
}

pub fn is_required(host: &Host) -> bool {
    host.nodes().any(|node| node.policy.requires_health())
}

fn demand(host: &Host) -> Demand {
    if is_required(host) {
        Demand::Healthy
    } else if host.nodes().all(|node| node.policy.require_healthy == Some(false)) {
        Demand::Nothing
    } else {
        Demand::Unharmed
    }
}

pub fn soak_of(host: &Host) -> Duration {
    host.nodes().map(|node| node.policy.soak).max().unwrap_or_default()
}

/// Compares what `host` runs with the system that this call has deployed there, if it has one.
pub fn undeployed_system(host: &Host) -> Option<Problem> {
    let facts = host.facts.as_ref()?;
    let profiles = host.nodes().flat_map(|node| &node.profiles);
    let systems: Vec<_> = profiles.filter(|profile| profile.is_system_profile()).collect();
    // Where several nodes set the one profile, any of them may have been the last.
    let closure = systems.first()?.store_path().filter(|_| systems.len() == 1);
    wrong_system(facts, closure)
}

/// Journals `problems`, and brings the note that `status` shows up to date.
pub async fn record(host: &mut Host, problems: &[Problem]) {
    let earlier = unhealthy_units(host).await;
    note(host, problems, earlier).await;
}

/// As [`record`], given the units that are unhealthy from `earlier`. Returns all that are.
async fn note(host: &mut Host, problems: &[Problem], earlier: Vec<String>) -> Vec<String> {
    let units: Vec<_> = problems.iter().filter_map(Problem::unit).map(String::from).collect();
    let mut unhealthy = [earlier, units.clone()].concat();
    unhealthy.sort();
    unhealthy.dedup();
    if problems.is_empty() && noted_units(host) == unhealthy {
        return unhealthy;
    }
    let running = host.facts.as_ref().and_then(|facts| facts.links.get(RUNNING_SYSTEM));
    let note =
        running.map(|link| (RUNNING_SYSTEM.to_owned(), Note::with_unhealthy(link, &unhealthy)));
    let problems: Vec<_> = problems.iter().map(Problem::to_string).collect();
    let events =
        Vec::from_iter((!problems.is_empty()).then_some(Event::Unhealthy { units, problems }));
    let _ = host.record(Records { notes: Vec::from_iter(note), ..host.entries(&events) }).await;
    unhealthy
}

/// The units that a deploy left unhealthy, without those that are known to have recovered.
pub async fn unhealthy_units(host: &mut Host) -> Vec<String> {
    lingering(host).await.into_iter().map(|(name, _)| name).collect()
}

async fn lingering(host: &mut Host) -> Vec<(String, Fault)> {
    let noted = noted_units(host);
    if noted.is_empty() {
        return Vec::new();
    }
    match read(host, noted.clone()).await {
        Ok(now) => rules::still_unhealthy(&noted, &now, &ignored_units(host)),
        Err(_) => noted.into_iter().map(|name| (name, Fault::NotRecovered)).collect(),
    }
}

/// As [`unhealthy_units`], where that takes no request: on a host that has none noted.
pub fn known_unhealthy(host: &Host) -> Option<Vec<String>> {
    Some(noted_units(host)).filter(|noted| noted.is_empty() && host.facts.is_some())
}

/// Whether an earlier call under this lease changed the host, and ended before it had judged it.
pub fn awaits_check(host: &Host) -> bool {
    host.lease.as_ref().is_some_and(|lease| saved_units(host).awaits_check(&lease.id))
}

fn saved_units(host: &Host) -> SavedUnits {
    SavedUnits::of(&host.holder, host.destination())
}

fn noted_units(host: &Host) -> Vec<String> {
    noted_in(host.facts.as_ref())
}

fn noted_in(facts: Option<&Facts>) -> Vec<String> {
    let running = facts.and_then(|facts| facts.links.get(RUNNING_SYSTEM));
    running.map(Note::unhealthy_of).unwrap_or_default()
}

fn ignored_units(host: &Host) -> Vec<glob::Pattern> {
    host.nodes().flat_map(|node| node.policy.ignore_units.clone()).collect()
}

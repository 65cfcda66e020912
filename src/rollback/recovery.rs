//! Whether a host that has gone back is well, as far as going back could make it so.

use super::turns::{Turns, target};
use super::{Prepared, messages};
use crate::health::{self, Health};
use crate::lease::Host;
use crate::model::RUNNING_SYSTEM;

/// Warns of the units that are down. Returns true if they, or the `health` that was found after the
/// rollback, fail the `rollback` command that had `plan`.
pub async fn is_left_unwell(
    host: &mut Host,
    health: Option<&Health>,
    plan: Option<&Prepared>,
) -> bool {
    let broken_before = plan.and_then(|plan| broken_before(host, plan)).unwrap_or_default();
    let (units, has_failed) = health::after_rollback(host, health, &broken_before).await;
    if !units.is_empty() {
        messages::still_unhealthy(host, &units);
    }
    has_failed
}

/// Whether the caller's lease has seen a run begin on what the host has, so that a rollback with
/// nothing to undo still answers for the units.
pub fn is_back_already(host: &Host, prepared: &Prepared) -> bool {
    let Prepared { plan, journal, .. } = prepared;
    let turns = Turns::read(journal);
    let has_run = turns.open_grant().is_some_and(|it| turns.runs_in(it.turn).next().is_some());
    let is_own = host.found.as_ref().is_some_and(|lease| lease.is_mine());
    is_own && has_run && plan.steps.is_empty() && plan.obstacles.is_empty() && !plan.is_bystander
}

/// The units that were already down when a deploy last began on what the host has now.
fn broken_before(host: &Host, Prepared { plan, journal, .. }: &Prepared) -> Option<Vec<String>> {
    let (facts, turns) = (host.facts.as_ref()?, Turns::read(journal));
    let paths = || plan.steps.iter().map(|step| &*step.path).chain([RUNNING_SYSTEM]);
    let run = turns.runs.iter().rfind(|run| {
        !run.is_rollback() && paths().all(|path| target(run.before, path) == facts.target(path))
    })?;
    Some(run.finish?.broken_before.clone())
}

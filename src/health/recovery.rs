//! What a rollback answers for: its own harm, and that of the deploys which it undoes.

use super::problem::Demand;
use super::saved_units::is_broken;
use super::{Health, Problem, UnitsAnswer, demand, lingering, noted_in};
use crate::lease::Host;
use crate::model::Facts;

/// So many names fit in a journal entry without crowding out the rest.
const MOST_RECORDED: usize = 100;

/// The units of a [`super::baseline`] that are broken, or that `facts` show a deploy to have stopped.
pub fn broken_in(baseline: Option<&UnitsAnswer>, facts: Option<&Facts>) -> Vec<String> {
    let noted = noted_in(facts);
    let units = baseline.into_iter().flatten().flatten();
    let broken = units
        .filter(|(name, unit)| is_broken(unit) || (noted.contains(name) && !unit.is_running()));
    broken.map(|(name, _)| name.clone()).take(MOST_RECORDED).collect()
}

/// The units that are down, and whether the host fails for them or for the `health` that a check has
/// found. That check compares with the time just before the rollback, so it misses what stays down.
pub async fn after_rollback(
    host: &mut Host,
    health: Option<&Health>,
    broken_before: &[String],
) -> (Vec<String>, bool) {
    let (down, demand) = (lingering(host).await, demand(host));
    let units = down.iter().map(|(name, _)| name.clone()).collect();
    let found = match health {
        Some(Health::Unknown(_)) => return (units, demand == Demand::Healthy),
        Some(Health::Unhealthy(problems)) => problems.clone(),
        Some(Health::Healthy) | None => Vec::new(),
    };
    let is_excused = |problem: &Problem| {
        demand != Demand::Healthy
            && broken_before.iter().any(|name| problem.unit() == Some(name.as_str()))
    };
    let mut problems = down.into_iter().map(|(name, it)| Problem::Unit(name, it)).chain(found);
    (units, problems.any(|problem| problem.fails(demand) && !is_excused(&problem)))
}

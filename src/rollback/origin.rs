//! Where a lease's starting point moves although the lease stays: after a hand-over, a rollback
//! or its TTL.

use super::plan::{Plan, Step};
use super::store::StoredHistory;
use super::{Targets, messages};
use crate::journal::Snapshot;
use crate::lease::Host;
use crate::model::{Lease, Phase, RUNNING_SYSTEM, SYSTEM_PROFILE};

/// Among the stored origins, and not empty, while the new holder's commands have changed nothing.
const UNUSED: &str = "/unused";

/// The starting point that came with a lease that was handed over.
pub struct Inherited(Targets);

/// Whether the caller's lease had run out on a sound deploy. Whoever never releases would otherwise
/// have one turn of many weeks. After a failure, the way back to what worked is kept.
pub fn begins_turn(host: &Host) -> bool {
    found(host).is_some_and(|it| it.expired && it.phase == Phase::Validating && !it.interrupted)
}

pub fn was_handed_over(host: &Host) -> bool {
    found(host).is_some_and(|lease| lease.id.was_handed_over())
}

/// The origins that make what the host has now the starting point.
pub fn from_here(host: &Host) -> Vec<(String, String)> {
    let targets = host.facts.iter().flat_map(|facts| Snapshot::of(facts).targets);
    let used = was_handed_over(host).then(|| (UNUSED.to_owned(), String::new()));
    targets.chain(used).collect()
}

/// The origins that make the end of `plan` the starting point, or a second rollback would undo it.
pub(super) fn after(plan: &Plan) -> Vec<(String, String)> {
    let mut targets = plan.targets();
    let runs_profile =
        |step: &Step| step.path == SYSTEM_PROFILE && step.running.as_ref() == Some(&step.system);
    // As at a grant, this needs no link of its own.
    if plan.steps.iter().any(runs_profile) {
        targets.insert(RUNNING_SYSTEM.to_owned(), String::new());
    }
    targets.into_iter().collect()
}

impl Inherited {
    /// `None` if the new holder has changed the host already, or got the lease as `failed`.
    /// Where the host does not answer, it warns and goes by the lease's phase alone.
    pub async fn read(host: &mut Host) -> Option<Self> {
        let (lease, login) = (found(host)?.clone(), host.destination().clone());
        let stored = StoredHistory::read(host, &login, lease.id.as_str(), &[]).await;
        let stored = stored.inspect_err(|why| messages::origin_unread(host, why));
        let origin = stored.unwrap_or_default().origin;
        let is_marked = origin.get(UNUSED).is_some_and(|it| !it.is_empty());
        (is_marked || lease.phase == Phase::Reserved).then_some(Self(origin))
    }

    /// The origins that put it back, after a run that has changed nothing.
    pub fn restored(self) -> Vec<(String, String)> {
        let Self(mut origin) = self;
        let any = origin.values().find(|target| !target.is_empty()).cloned();
        origin.extend(any.map(|target| (UNUSED.to_owned(), target)));
        origin.into_iter().collect()
    }
}

fn found(host: &Host) -> Option<&Lease> {
    host.found.as_ref().filter(|lease| lease.is_mine())
}

//! Where a lease's starting point moves although the lease stays: after a hand-over, or its TTL.

use super::Targets;
use super::store::StoredHistory;
use crate::journal::Snapshot;
use crate::lease::Host;
use crate::model::{Lease, Phase};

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

impl Inherited {
    /// `None` if the new holder has changed the host already, or got the lease as `failed`.
    pub async fn read(host: &mut Host) -> Option<Self> {
        let (lease, login) = (found(host)?.clone(), host.destination().clone());
        let stored = StoredHistory::read(host, &login, lease.id.as_str(), &[]).await;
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

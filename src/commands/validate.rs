//! `--release-if`: validate under the lease, and give it back where that passes.

use std::collections::HashSet;

use super::session::Session;
use super::{hook, release};
use crate::exit::{Exit, Stop};
use crate::fleet::Node;
use crate::helper::Mode;
use crate::journal::Event;
use crate::lease::{Answered, Claim, Keeper, Tenure, ask_each, phase};
use crate::ui;

#[derive(Default)]
struct Results<'a>(Vec<(&'a Node, bool)>);

impl Results<'_> {
    /// `None` where nothing failed, but a node has no validation or did not get to run it.
    fn on(&self, claim: &Claim) -> Option<bool> {
        let of = |node: &Node| {
            self.0.iter().find(|(done, _)| done.is_same(node)).map(|(_, passed)| *passed)
        };
        let all: Vec<Option<bool>> = claim.nodes.iter().map(of).collect();
        if all.contains(&Some(false)) {
            Some(false)
        } else {
            all.iter().all(Option::is_some).then_some(true)
        }
    }
}

/// Leaves in `closed` the hosts whose leases were not released.
pub async fn release_if<'a>(
    session: &Session,
    keeper: &Keeper<'a>,
    closed: &mut Vec<Answered<'a>>,
) -> Exit {
    if !keeper.will_validate() {
        if session.settings.release_if.is_some() {
            ui::warn("nothing was validated: --release-if runs for each node, and none is known");
        }
        return Exit::OK;
    }
    let mut results = Results::default();
    let stopped = keeper.during(phase::VALIDATING, run_all(session, keeper, &mut results)).await;

    // One machine may stand under several names, and their results count together.
    let leases_where = |is_so: fn(Option<bool>) -> bool| -> HashSet<String> {
        let claims = keeper.tenures.iter().map(|tenure| tenure.claim);
        claims.filter(|claim| is_so(results.on(claim))).filter_map(Claim::granted).collect()
    };
    let failed = leases_where(|result| result == Some(false));
    let record = |tenure: &Tenure| {
        Vec::from_iter(results.on(tenure.claim).map(|passed| Event::Validated { passed }))
    };
    let (reached, unreached) = keeper.by_reach();
    unreached.iter().for_each(|tenure| tenure.record_locally(&record(tenure)));
    let exchanges = reached.into_iter().map(|tenure| {
        let has_failed = tenure.claim.granted().is_some_and(|lease| failed.contains(&lease));
        let request =
            tenure.hold(if has_failed { phase::FAILED } else { phase::VALIDATING }, false);
        (tenure.claim, async move { tenure.record(&record(tenure), request).await })
    });
    let recorded = ask_each("recording the validation", exchanges).await;

    let unproven = leases_where(|result| result != Some(true));
    let is_proven = |view: &Answered| {
        let may_hold = view.own_lease().is_some() || view.answer.is_err();
        may_hold && view.claim.granted().is_some_and(|lease| !unproven.contains(&lease))
    };
    let (proven, kept): (Vec<_>, Vec<_>) = recorded.into_iter().partition(is_proven);
    let released = release::release_all(proven.iter().map(|view| view.claim), Mode::Apply).await;
    ui::leases::outcomes(&released);
    ui::leases::troubles(&[], &released, "; its lease is left to expire");
    *closed = kept;

    match stopped {
        Err(stop) => stop.exit(),
        Ok(()) if results.0.iter().all(|(_, passed)| *passed) => Exit::OK,
        Ok(()) => Exit::CHECK_FAILED,
    }
}

async fn run_all<'a>(
    session: &Session,
    keeper: &Keeper<'a>,
    results: &mut Results<'a>,
) -> Result<(), Stop> {
    for ways in hook::by_node(keeper.tenures.iter().flat_map(|tenure| &tenure.claim.nodes)) {
        let node = ways[0];
        if let Some(script) = &node.policy.release_if {
            ui::say(format!("'{}' validating: {script}", node.name));
            let passed = hook::run(session, script, node).await?;
            ui::say(format!(
                "'{}' validation {}",
                node.name,
                if passed { "passed" } else { "FAILED" }
            ));
            results.0.push((node, passed));
        }
    }
    Ok(())
}

//! The `rollback` command on one host, whose plan is [`Prepared::for_command`].

use super::perform::{begin, perform};
use super::plan::Plan;
use super::{Obstacle, Prepared, messages, origin};
use crate::checks::Finding;
use crate::context::Context;
use crate::exit::Exit;
use crate::health::{self, Reading, UnitsAnswer};
use crate::helper::Records;
use crate::journal::Event;
use crate::lease::{Host, RunEnd, Stage};
use crate::model::{HostResult, Lease, Phase};

pub struct Performed {
    pub result: HostResult,
    /// The units before it.
    pub baseline: UnitsAnswer,
    /// The units after it, where the health check follows at once.
    pub reading: Option<Reading>,
}

pub fn findings(Prepared { plan, .. }: &Prepared) -> Vec<Finding> {
    let downgrades = plan.downgrades.iter().map(|(node, why)| messages::downgrade(node, why));
    let inhibitors = plan.inhibitors.iter().map(|(node, which)| messages::inhibitor(node, which));
    let unchecked = plan.unchecked.iter().map(|(node, why)| messages::unchecked(node, why));
    let hot_fixes = plan.hot_fixes.iter().map(messages::hot_fix);
    downgrades.chain(hot_fixes).chain(inhibitors).chain(unchecked).collect()
}

/// Whether the deploy that is undone on one of `all` has left the host of `own` as it was.
pub fn is_bystander<'a>(own: &Prepared, mut all: impl Iterator<Item = &'a Prepared>) -> bool {
    all.any(|other| own.plan.calls.stood_by(&other.plan.calls))
}

pub fn is_possible(Prepared { plan, .. }: &Prepared) -> bool {
    plan.is_possible()
}

pub fn leave_alone(Prepared { plan, .. }: &mut Prepared) {
    *plan = Plan { calls: plan.calls.clone(), is_bystander: true, ..Plan::default() };
}

pub fn predict(host: &Host, Prepared { plan, .. }: &Prepared) {
    messages::predict(host, plan);
}

/// Says what will not be done. Returns true if there is something left to do.
pub fn announce(host: &Host, Prepared { plan, .. }: &Prepared) -> bool {
    let is_own = host.found.as_ref().is_some_and(Lease::is_mine);
    if is_own && plan.obstacles.is_empty() && plan.steps.is_empty() {
        messages::at_origin(host);
    } else {
        messages::what_is_not_done(host, plan);
    }
    plan.is_possible()
}

/// `overrides` are journalled along with the start. Returns `None` if the lease is lost.
pub async fn run(
    context: &Context,
    host: &mut Host,
    prepared: &Prepared,
    overrides: &[Event],
) -> Option<Performed> {
    let settings = &context.settings;
    let opening = Records { origins: origin::after(&prepared.plan), ..host.entries(overrides) };
    let reading = begin(host, prepared, opening, true).await;
    if host.is_lost_or_gone() {
        return None;
    }
    let baseline = health::baseline(host, reading, false).await;
    let stage = if settings.reboot { Stage::Validating } else { Stage::Over };
    let then = RunEnd::new(Phase::Validating, stage);
    let is_judged_next = !settings.reboot && !settings.flags.rollback.boot;
    let (result, reading) = perform(context, host, prepared, then, is_judged_next).await;
    if result == HostResult::RolledBack && settings.flags.rollback.boot {
        messages::awaits_boot(host);
    }
    Some(Performed { result, baseline, reading })
}

/// The status that one host gives the command.
pub fn exit(prepared: Option<&Prepared>, result: HostResult) -> Exit {
    let obstacles = prepared.map_or(&[][..], |prepared| &prepared.plan.obstacles);
    let is_new = |obstacle: &Obstacle| matches!(obstacle, Obstacle::NothingBefore { .. });
    let is_barred = |obstacle: &Obstacle| matches!(obstacle, Obstacle::CannotBecome { .. });
    match result {
        HostResult::RolledBack if obstacles.iter().all(is_new) => Exit::OK,
        HostResult::Unchanged if obstacles.is_empty() => Exit::OK,
        HostResult::Failed | HostResult::Unknown => Exit::CHECK_FAILED,
        _ if obstacles.iter().any(is_barred) => Exit::CHECK_FAILED,
        _ if matches!(obstacles, [Obstacle::Superseded { .. } | Obstacle::Frozen]) => Exit::HELD,
        _ => Exit::UNAVAILABLE,
    }
}

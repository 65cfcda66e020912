//! `--rollback-on-fail`: back to what a host had before this call.

use super::hot_fixes::HotFix;
use super::limits::{self, Downgrade};
use super::offer::Offer;
use super::past::Past;
use super::perform::{begin, perform};
use super::plan::{Plan, PlanOptions, Selected, When};
use super::prepare::Prepared;
use super::turns::Turns;
use super::{Targets, messages};
use crate::change::Comparison;
use crate::checks::{self, Finding};
use crate::context::Context;
use crate::fleet::Node;
use crate::helper::Records;
use crate::journal::{Event, Snapshot};
use crate::lease::{Host, RunEnd, Stage, heartbeat};
use crate::model::label::{Label, SystemText};
use crate::model::{Facts, HostResult, Phase, RUNNING_SYSTEM, SYSTEM_PROFILE};

pub fn is_wanted(host: &Host) -> bool {
    host.nodes().any(|node| node.policy.rollback_on_fail)
}

/// Before the activation: warns of what would keep the host from coming back to what it has now.
pub async fn foresee(context: &Context, host: &mut Host) {
    let targets = host.facts.as_ref().map(|facts| targets_of(host, facts)).unwrap_or_default();
    let Prepared { plan, .. } = Prepared::in_place(host, &targets).await;
    plan.obstacles.iter().for_each(|obstacle| messages::foreseen_obstacle(host, obstacle));
    if let Some(why) = coming_downgrade(host).filter(|_| !context.settings.allow_downgrade) {
        messages::foreseen_downgrade(host, &why);
    }
    protect(host, &plan).await;
}

/// Once the new closure is on the host: warnings of the databases that could not go back from it.
pub async fn foresee_databases(host: &mut Host, node: &Node, change: &Comparison) -> Vec<Finding> {
    if !node.policy.check_downgrade {
        return Vec::new();
    }
    let back = Comparison { old: change.new.clone(), new: change.old.clone() };
    match limits::databases(host, &back).await {
        Ok(found) => found.iter().map(|why| messages::foreseen_database(node, why)).collect(),
        Err(why) => vec![messages::unforeseen_databases(node, &why)],
    }
}

/// Rolls the host back to `before`, and leaves it at `stage` of the run. Returns `None` if nothing
/// was done.
pub async fn go_back(
    context: &Context,
    host: &mut Host,
    before: Option<&Facts>,
    when: When,
    stage: Stage,
) -> Option<HostResult> {
    go_back_redoing(context, host, before, (when, &[]), stage).await
}

/// The same, and the profiles at the paths in `redone` are activated even if they are already back.
pub async fn go_back_redoing(
    context: &Context,
    host: &mut Host,
    before: Option<&Facts>,
    (when, redone): (When, &[String]),
    stage: Stage,
) -> Option<HostResult> {
    heartbeat::confirm_lease(host).await;
    if host.is_lost_or_gone() {
        return None;
    }
    let mut prepared = match (before, host.read_facts().await) {
        (_, Err(why)) => Prepared::unreachable(host, why.to_string()),
        (None, _) => Prepared::unreachable(host, "it did not answer before the deploy".into()),
        (Some(facts), _) => {
            Prepared::to(host, &targets_of(host, facts), PlanOptions { when, redone }).await
        }
    };
    prepared.plan.hot_fixes = hot_fixes_since_the_run(host, &prepared.plan, when).await;
    let (plan, end) = (&prepared.plan, RunEnd::new(Phase::Failed, stage));
    messages::what_is_not_done(host, plan);
    let is_refused = refuse(context, host, plan);
    if !plan.is_possible() || is_refused {
        heartbeat::finish(host, end, Records::default()).await;
        return None;
    }
    tell_unchecked(plan);
    begin(host, &prepared, host.entries(&overrides(plan)), false).await;
    if host.is_lost_or_gone() {
        return None;
    }
    Some(perform(context, host, &prepared, end, false).await.0)
}

/// Whether deploy-rs must not take the host back to `before`, as that would cross a line. Says so,
/// or records the override.
pub async fn refuses_revocation(context: &Context, host: &mut Host, before: &Facts) -> bool {
    if host.read_facts().await.is_err() {
        return false;
    }
    let options = PlanOptions { when: When::Now, redone: &[] };
    let Prepared { mut plan, .. } = Prepared::to(host, &targets_of(host, before), options).await;
    plan.hot_fixes = hot_fixes_during_the_run(host, &plan);
    if refuse(context, host, &plan) {
        return true;
    }
    tell_unchecked(&plan);
    let overrides = overrides(&plan);
    if !overrides.is_empty() {
        let _ = host.record(host.entries(&overrides)).await;
    }
    false
}

fn refuse(context: &Context, host: &Host, plan: &Plan) -> bool {
    messages::refuse(host, plan, &checks::overrides(&context.settings), &context.command_line)
}

fn tell_unchecked(plan: &Plan) {
    let unchecked = plan.unchecked.iter().map(|(node, why)| messages::unchecked(node, why));
    checks::tell_passed(&Vec::from_iter(&Vec::from_iter(unchecked)));
}

/// Someone may have mended the host by hand while it was being validated.
async fn hot_fixes_since_the_run(host: &mut Host, plan: &Plan, when: When) -> Vec<HotFix> {
    let Some(facts) = &host.facts else { return Vec::new() };
    let mut found = HotFix::lost_by(&plan.steps, when, facts);
    if found.is_empty() {
        return found;
    }
    // Only the journal can show that such a change is the guard's own.
    match Past::read(host, &[], None).await {
        Ok(past) => {
            let turns = Turns::read(&past.journal);
            found.retain(|fix| !fix.is_journalled(&turns));
        }
        Err(why) => messages::journal_unread(host, &why),
    }
    found
}

/// What this call has left is not recorded yet, and is known only for the system: any other
/// activation may move its own profile.
fn hot_fixes_during_the_run(host: &Host, plan: &Plan) -> Vec<HotFix> {
    let Some(facts) = &host.facts else { return Vec::new() };
    let mut found = HotFix::lost_by(&plan.steps, When::Now, facts);
    found.retain(|fix| {
        let mut profiles = host.nodes().flat_map(|node| &node.profiles);
        fix.path == SYSTEM_PROFILE
            && profiles.all(|it| it.store_path().is_some_and(|own| own != fix.change.target))
    });
    found
}

/// A selected profile that `facts` lack did not exist.
fn targets_of(host: &Host, facts: &Facts) -> Targets {
    let mut targets = Snapshot::of(facts).targets;
    for Selected { path, .. } in Selected::all(host.nodes(), facts) {
        targets.entry(path).or_default();
    }
    targets
}

/// What going back would be, once the host runs what deploy-rs has evaluated.
fn coming_downgrade(host: &Host) -> Option<Downgrade> {
    let label = Label::of_host(&host.facts.as_ref()?.links.get(RUNNING_SYSTEM)?.label)?;
    let checked = host.nodes().filter(|node| node.policy.check_downgrade);
    checked.flat_map(|node| &node.profiles).find_map(|profile| {
        let coming = Label::of_host(SystemText::of(&profile.closure.as_ref()?.path)?.text)?;
        Downgrade::of_release(&coming, &label)
    })
}

/// Keeps the plan's targets from the garbage collector, beside the lease's own origin.
async fn protect(host: &mut Host, plan: &Plan) {
    let origins: Vec<_> =
        plan.targets().into_iter().map(|(path, to)| (format!("/this-call{path}"), to)).collect();
    if !origins.is_empty() {
        let _ = host.record(Records { origins, ..Records::default() }).await;
    }
}

fn overrides(plan: &Plan) -> Vec<Event> {
    let losses = Offer::of(plan).losses.into_iter();
    losses.map(|it| Event::Override { flag: it.flag.to_owned(), detail: Some(it.what) }).collect()
}

//! One host's rollback: journal the start, run it, log in again, check, and journal the end.

use std::time::Duration;

use super::messages;
use super::plan::{Plan, Step};
use super::prepare::Prepared;
use crate::context::Context;
use crate::exit::Exit;
use crate::health::Reading;
use crate::helper::{Op, Records};
use crate::journal::{
    Activation, Deployed, DeployedProfile, Event, Finish, Note, Reactivation, Restored, Snapshot,
    Start, Undone, deploy_of,
};
use crate::lease::{Also, Host, Pass, RunEnd, heartbeat};
use crate::model::{Facts, HostResult, Link, Phase, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::task::{self, CommandResult, LastLines, Unfinished};

/// A switch may leave sshd or the network restarting.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(20);
/// The status of a NixOS switch that has done all its work, but left a unit failed.
const UNITS_FAILED: i32 = 4;

pub(super) enum Failure<'a> {
    Task {
        steps: &'a [Step],
        why: Unfinished,
    },
    Command {
        step: &'a Step,
        result: CommandResult,
        log: String,
    },
    Unreachable(String),
    Interrupted,
    /// A profile or the running system is not what the rollback set.
    Differs {
        path: String,
        actual: String,
    },
}

impl Failure<'_> {
    fn concerns(&self, step: &Step) -> bool {
        match self {
            Self::Task { steps, .. } => steps.iter().any(|it| it.path == step.path),
            Self::Command { step: failed, .. } => failed.path == step.path,
            Self::Differs { path, .. } if path == RUNNING_SYSTEM => step.path == SYSTEM_PROFILE,
            Self::Differs { path, .. } => *path == step.path,
            _ => true,
        }
    }
}

/// Journals the start along with `opening`, unless the lease turns out to be lost or gone.
/// `with_units` reads the units too.
pub(super) async fn begin(
    host: &mut Host,
    prepared: &Prepared,
    mut opening: Records,
    with_units: bool,
) -> Option<Reading> {
    let (plan, facts) = (&prepared.plan, host.facts.as_ref());
    opening.entries.extend(host.entries(&[start(plan, facts)]).entries);
    opening.notes = facts.map(|facts| notes_ahead(prepared, facts)).unwrap_or_default();
    host.pass.name(plan.steps.iter().filter_map(Step::gated_closure));
    let also = Also { facts: false, units: with_units };
    let reply = heartbeat::record_if_held(host, opening, also).await;
    if host.is_lost_or_gone() {
        host.pass = Pass::Nothing;
    }
    reply.and_then(Reading::of)
}

/// Follows [`begin`]. `then` is how the run goes on after a success. `with_units` reads the units
/// along with the outcome.
pub(super) async fn perform(
    context: &Context,
    host: &mut Host,
    prepared: &Prepared,
    then: RunEnd,
    with_units: bool,
) -> (HostResult, Option<Reading>) {
    let (plan, before) = (&prepared.plan, host.facts.clone());
    messages::starting(host, plan);
    let checked = context.unless_stopped(run_and_check(host, plan, with_units)).await;
    let (failures, reading) = checked.unwrap_or_else(|_| (vec![Failure::Interrupted], None));
    let result = match failures.last() {
        None => HostResult::RolledBack,
        Some(Failure::Interrupted | Failure::Unreachable(_)) => HostResult::Unknown,
        Some(_) => HostResult::Failed,
    };
    record_end(host, prepared, before.as_ref(), (result, &failures), then).await;
    if failures.is_empty() {
        messages::done(host);
    } else {
        messages::failed(host, plan, &failures, &context.command_line);
    }
    (result, reading)
}

async fn run_and_check<'p>(
    host: &mut Host,
    plan: &'p Plan,
    with_units: bool,
) -> (Vec<Failure<'p>>, Option<Reading>) {
    let mut failures = Vec::new();
    for steps in plan.steps.chunk_by(|one, next| one.login == next.login) {
        failures.extend(run_steps(host, steps).await.unwrap_or_else(|why| vec![why]));
        if let Some(Failure::Unreachable(_)) = failures.last() {
            return (failures, None);
        }
    }
    // Over a new login: the old one would outlive a rollback that has locked everyone out.
    host.logins.preferred_client().log_out();
    let request = host.request_and(Op::READ, Also { facts: true, units: with_units });
    let answer = host.ask_within(TIME_TO_COME_BACK, request).await;
    match &answer {
        Ok(_) => failures.extend(host.facts.iter().flat_map(|facts| differences(plan, facts))),
        Err(why) => failures.push(Failure::Unreachable(why.to_string())),
    }
    (failures, answer.ok().and_then(Reading::of))
}

/// `steps` share a login.
async fn run_steps<'p>(
    host: &mut Host,
    steps: &'p [Step],
) -> Result<Vec<Failure<'p>>, Failure<'p>> {
    let (login, mut last_lines) = (&steps[0].login, LastLines::default());
    let commands = steps.iter().filter_map(|step| step.command.clone()).collect();
    let task = task::prepare(host, login, &steps[0].account.sudo, commands);
    let ended = task::run(host, login, &task, |index, _, text| last_lines.add(index, text)).await;
    let ended = ended.map_err(|why| match why {
        Unfinished::Unreachable(why) => Failure::Unreachable(why.to_string()),
        why => Failure::Task { steps, why },
    })?;
    let mut failures = Vec::new();
    for (index, (step, result)) in steps.iter().zip(last_lines.with(&ended.statuses)).enumerate() {
        let log = ended.log(index);
        match result.status {
            0 => {}
            // They may have been broken then too, so the health check decides.
            UNITS_FAILED if step.running.is_some() => {
                messages::units_failed(host, &log);
            }
            _ => failures.push(Failure::Command { step, result, log }),
        }
    }
    Ok(failures)
}

/// An end that nobody saw is not journalled, so that `reconcile` shows the rollback as open.
async fn record_end(
    host: &mut Host,
    prepared: &Prepared,
    before: Option<&Facts>,
    (result, failures): (HostResult, &[Failure<'_>]),
    then: RunEnd,
) {
    let facts = host.facts.clone().filter(|_| result != HostResult::Unknown);
    let has_worked = result == HostResult::RolledBack;
    let events = facts.as_ref().map(|facts| end(&prepared.plan, facts, has_worked));
    let events = events.unwrap_or_default();
    let notes = facts.as_ref().map(|facts| notes(prepared, before, facts, failures));
    let notes = notes.unwrap_or_default();
    host.pass = Pass::Nothing;
    let end = RunEnd {
        phase: if has_worked { then.phase } else { Phase::Failed },
        interrupted: facts.is_none(),
        baseline: facts.map(|facts| Snapshot::of(&facts).encode()),
        stage: then.stage,
        may_undo: false,
    };
    heartbeat::finish_or_journal(host, end, Records { notes, ..host.entries(&events) }, events)
        .await;
}

fn differences(plan: &Plan, facts: &Facts) -> Vec<Failure<'static>> {
    let is_reached = |path: &str| {
        plan.steps.iter().any(|it| it.path == path && it.is_reached(facts.target(path)))
    };
    let differs = |(path, to): &(String, String)| facts.target(path) != to && !is_reached(path);
    let differing = plan.targets().into_iter().filter(differs);
    let failure =
        |(path, _): (String, _)| Failure::Differs { actual: facts.target(&path).into(), path };
    differing.map(failure).collect()
}

/// A rollback is journalled as a deploy too, which is how `reconcile` and the next rollback follow it.
fn start(plan: &Plan, facts: Option<&Facts>) -> Event {
    let targets = plan.targets();
    let switches = targets.contains_key(RUNNING_SYSTEM);
    let restored = |step: &Step| (step.path.clone(), Restored::of(&step.version.deployed));
    Event::DeployStarted(Start {
        activation: if switches { Activation::Switch } else { Activation::Boot },
        profiles: profiles(plan, |step| &step.from),
        state: facts.map(Snapshot::of),
        rolls_back_to: Some(targets),
        restores: plan.steps.iter().map(restored).collect(),
        ..Start::default()
    })
}

fn end(plan: &Plan, facts: &Facts, has_worked: bool) -> Vec<Event> {
    let finish = Event::DeployFinished(Finish {
        exit: if has_worked { Exit::OK } else { Exit::CHECK_FAILED }.code(),
        result: Some(
            if has_worked { HostResult::RolledBack } else { HostResult::Failed }.name().into(),
        ),
        profiles: profiles(plan, |step| facts.target(&step.path)),
        state: Some(Snapshot::of(facts)),
        ..Finish::default()
    });
    let undone = plan.steps.iter().map(|Step { name, path, from, to, version, .. }| Undone {
        name: name.clone(),
        path: path.clone(),
        from: from.clone(),
        to: to.clone(),
        restores: Some(Restored::of(&version.deployed)),
    });
    let rolled_back = has_worked.then(|| Event::RolledBack { profiles: undone.collect() });
    [finish].into_iter().chain(rolled_back).collect()
}

fn profiles<'a>(plan: &'a Plan, target: impl Fn(&'a Step) -> &'a str) -> Vec<DeployedProfile> {
    let profile = |step: &'a Step| DeployedProfile {
        name: step.name.clone(),
        path: step.path.clone(),
        target: Some(target(step).to_owned()).filter(|target| !target.is_empty()),
    };
    plan.steps.iter().map(profile).collect()
}

/// Names the targets, so that they are no drift should this call die.
fn notes_ahead(prepared: &Prepared, facts: &Facts) -> Vec<(String, String)> {
    let notes = prepared.plan.steps.iter().filter_map(|step| {
        let link = facts.links.get(&step.path)?;
        let deployed =
            old_deploy(prepared, step, link, step.running.as_deref().or(facts.running_system()));
        Some((step.path.clone(), Note::with_next(link, &step.to, &deployed)))
    });
    notes.collect()
}

/// Each profile's note, with what is known of its old deploy in front again.
fn notes(
    prepared: &Prepared,
    before: Option<&Facts>,
    facts: &Facts,
    failures: &[Failure],
) -> Vec<(String, String)> {
    let notes = prepared.plan.steps.iter().filter_map(|step| {
        let link = facts.links.get(&step.path).filter(|link| step.is_reached(&link.target))?;
        let running = facts.running_system().filter(|running| *running != link.system);
        let reactivation = if failures.iter().any(|it| it.concerns(step)) {
            Some(Reactivation::Failed)
        } else {
            let before = before.filter(|_| step.is_boot);
            before.and_then(|before| Note::doubt_until_boot(before, &step.path, &link.target))
        };
        let made_in_boot = step.is_boot.then(|| facts.boot.clone());
        let deployed =
            Deployed { reactivation, made_in_boot, ..old_deploy(prepared, step, link, running) };
        Some((step.path.clone(), Note::with_entry(link, &deployed)))
    });
    notes.collect()
}

/// The deploy that `step` brings back. `running` may run beside it, and be no drift.
fn old_deploy(prepared: &Prepared, step: &Step, link: &Link, running: Option<&str>) -> Deployed {
    let noted = Note::entry_of(&Link { target: step.to.clone(), ..link.clone() });
    let deployed = noted.or_else(|| deploy_of(&prepared.journal, &step.path, &step.to));
    let also = Vec::from_iter(running.filter(|_| step.path == SYSTEM_PROFILE).map(String::from));
    Deployed { is_boot: step.is_boot, is_restored: true, also, ..deployed.unwrap_or_default() }
}

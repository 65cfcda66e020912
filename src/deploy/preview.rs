//! `plan` and `--ask`: what a deploy would do, once everything is built and copied.

use super::admit::Decision;
use super::child::Child;
use super::end::Halt;
use super::hosts::Hosts;
use super::progress::Progress;
use super::targets::Targets;
use super::{Launch, changes, head_start, messages};
use crate::checkpoint::{Checkpoint, Checkpoints, Instruction};
use crate::checks::{Finding, tell_passed};
use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::lease::Host;
use crate::model::Outcome;
use crate::ui::plan::HostPlan;
use crate::ui::{self, dry_run::prediction};

/// Puts the new closures on the hosts, with no lease, and looks for hazards in them.
pub async fn prepare(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    checkpoints: Option<Checkpoints>,
) -> Result<(), Halt> {
    if let Err(why) = targets.settle(hosts) {
        why.tell();
        return Err(Halt::deny(context, hosts, why.decision()));
    }
    if hosts.unresolved.iter().any(|target| target.is_absent) {
        return Err(Halt::deny(context, hosts, Decision::NoSuchTarget));
    }
    messages::starting(context, targets.job, hosts);
    match build_and_copy(context, hosts, targets, checkpoints).await? {
        Exit::OK => Ok(context.unless_stopped(changes::foresee(targets.job, hosts)).await?),
        exit => Err(Halt::NotBuilt(exit)),
    }
}

/// Has deploy-rs build and copy, and activate nothing. Returns its status.
async fn build_and_copy(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    checkpoints: Option<Checkpoints>,
) -> Result<Exit, Halt> {
    let job = targets.job;
    if targets.catch_up(hosts, head_start::Work::Evaluation).await?.is_some() {
        return Ok(head_start::FAILED);
    }
    if checkpoints.is_some() {
        // Or deploy-rs would ask for the password that the guard has just been given.
        context.call.check_stored(context.sudo.take_over(&context.call, &hosts.leases));
    }
    let launch = Launch::DryActivation(targets.selection().targets);
    let mut child = Child::start(context, job, hosts, launch, checkpoints).await?;
    let signals = &context.call.signals;
    let ending = match &mut child.checkpoints {
        None => Ok(child.process.wait(signals).await),
        Some(checkpoints) => tokio::select! {
            biased;
            exit = child.process.wait(signals) => Ok(exit),
            // deploy-rs is stopped there: it would run the dry activations one after another.
            copied = until_copied(hosts, targets, checkpoints) => {
                Err(copied.map_or_else(Halt::from, |()| Halt::Denied(Decision::GoAhead)))
            }
        },
    };
    let exit = child.end(context, job, hosts, ending).await.into_ending()?;
    if exit == Exit::OK && !job.is_watched() {
        context.unless_stopped(changes::evaluate_closures(hosts)).await?;
        context.unless_stopped(hosts.leases.survey(hosts.survey, |_| true)).await?;
    }
    Ok(exit)
}

async fn until_copied(
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
    checkpoints: &mut Checkpoints,
) -> Result<(), Stop> {
    loop {
        match checkpoints.next().await {
            Checkpoint::Evaluating { flake, node } => {
                checkpoints.answer(targets.before_evaluation(&flake, node.as_deref()));
                targets.read_revisions_beside_nix(hosts).await;
            }
            Checkpoint::Evaluated { flake, json } => {
                checkpoints.answer(targets.after_evaluation(flake, &json).0);
            }
            Checkpoint::Activating(call) => {
                return targets.hosts_for(hosts, &call, true).await.map(drop);
            }
            _ => checkpoints.answer(Instruction::Go),
        }
    }
}

/// `--ask` with a deploy-rs that may pass no checkpoint, and so cannot be held for the answer.
pub async fn ask_ahead(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
) -> Result<(), Halt> {
    if !context.settings.asks || targets.job.is_watched() {
        return Ok(());
    }
    ui::say("this deploy-rs cannot be held for an answer, so it first runs with --dry-activate");
    prepare(context, hosts, targets, None).await?;
    ask(context, hosts, targets).await
}

/// `--ask`. A refused deploy is not worth a question. After a yes it looks at the hosts again.
pub async fn ask(
    context: &Context,
    hosts: &mut Hosts,
    targets: &mut Targets<'_>,
) -> Result<(), Halt> {
    context.unless_stopped(changes::foresee(targets.job, hosts)).await?;
    if !hosts.refusals(context).is_empty() {
        return Err(Halt::deny(context, hosts, Decision::Refuse));
    }
    context.unless_stopped(changes::plan(hosts, targets)).await?;
    tell_passed(&hosts.findings());
    let plan = |(host, progress): (&Host, &Progress)| {
        of_host(host, progress, hosts.leases.outcome(host), &[])
    };
    ui::plan::to_stderr(&Vec::from_iter(hosts.iter().map(plan)));
    if !hosts.leases.wait_for(ui::question::confirm("deploy this?")).await? {
        return Err(Halt::Denied(Decision::Refuse));
    }
    Ok(context.unless_stopped(hosts.refresh(&hosts.all())).await?)
}

/// The host's name and its plan. `outcome` is that of asking for its lease.
pub fn of_host(
    host: &Host,
    progress: &Progress,
    outcome: Outcome,
    refusals: &[Finding],
) -> (String, HostPlan) {
    let own = refusals.iter().filter(|it| host.nodes().any(|node| node.is_same(&it.node)));
    let mut obstacles: Vec<_> = own.flat_map(rows_of).collect();
    if [Outcome::Held, Outcome::Forced].contains(&outcome) && host.own_lease().is_none() {
        obstacles.push(("lease", prediction(host, outcome)));
    }
    if host.is_activating() {
        obstacles.push(("waits", "for an activation that is under way".to_owned()));
    }
    let unknown = || host.trouble().unwrap_or("its new closure is not known yet".to_owned());
    let plan = HostPlan {
        revisions: progress.changes.revisions.clone(),
        changes: progress.changes.planned.clone().ok_or_else(unknown),
        will_reboot: progress.reboot.is_wanted,
        obstacles,
    };
    (host.name(), plan)
}

fn rows_of(refusal: &Finding) -> impl Iterator<Item = (&'static str, String)> {
    let labels = ["refused"].into_iter().chain(std::iter::repeat(""));
    labels.zip(refusal.lines.iter().map(|line| ui::drift::short_paths(line.trim())))
}

//! `--dry-activate`: takes no lease, and must never end in a rollback.

use std::convert::Infallible;
use std::ffi::OsString;

use super::pass_through::{deploy_rs, deploy_rs_command, run_to_end};
use crate::checkpoint::{Checkpoint, Checkpoints, Instruction, rehearsal};
use crate::child::DeployRs;
use crate::cli::rewrite;
use crate::context::Context;
use crate::deploy::{self, NoTargets};
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::{ExplicitTarget, Fleet, Node, SharedEvaluations};
use crate::lease::{Leases, Survey, passwords};
use crate::model::Lease;
use crate::ui;

pub async fn dry_activate(context: &Context) -> Ending {
    let command_line = &context.command_line;
    let args = rewrite::without_revocation(command_line.passed_on());
    if DeployRs::is_relay(command_line.passed_on()) {
        return deploy_rs(context, &args).await;
    }
    deploy_rs_command(context, &args)?;
    let survey =
        Survey { is_read_only: true, with_facts: context.settings.json, ..Survey::default() };
    let Fleet { nodes, unresolved } = context.fleet().await?;
    let mut leases = context.survey(nodes.clone(), survey).await?;
    ui::skipped::skipping(leases.set_skipped_aside());
    for host in &leases.hosts {
        let consequence = "a dry activation changes nothing, so it goes on";
        ui::freeze::mention_freeze(host, consequence);
        if !host.found.as_ref().is_some_and(Lease::is_mine) {
            ui::leases::mention(host, consequence);
        }
    }
    let exit =
        match deploy::targets_without(&context.selection, &nodes, &unresolved, &leases.skipped) {
            Ok(targets) => {
                Box::pin(run(context, &mut leases, args, &targets.unwrap_or_default())).await?
            }
            Err(why) => give_up(context, &why),
        };
    if context.settings.json {
        deploy::dry_activation(&leases, context.settings.dry_run);
    }
    Ok(exit)
}

/// `targets` take the place of the user's, unless there are none.
async fn run(
    context: &Context,
    leases: &mut Leases,
    mut args: Vec<OsString>,
    targets: &[ExplicitTarget],
) -> Ending {
    let needs_password =
        !context.settings.dry_run && leases.nodes().any(Node::activates_with_password);
    let checkpoints = (needs_password || !targets.is_empty())
        .then(|| context.call.check_stored(Checkpoints::open(&context.call.pool)))
        .flatten();
    let is_watched = match &checkpoints {
        Some(checkpoints) => stops_at(context, checkpoints).await?,
        None => false,
    };
    if let Some(why) = NoTargets::for_unwatched(targets).filter(|_| !is_watched) {
        return Ok(give_up(context, &why));
    }
    if !targets.is_empty() {
        args = rewrite::with_targets(&args, &context.selection.targets, &deploy::texts(targets));
    }
    ui::skipped::about_to_fail(&leases.hosts, &context.command_line);
    let Some(mut checkpoints) = checkpoints else { return deploy_rs(context, &args).await };
    if needs_password && is_watched && !supply_password(context, leases).await? {
        return Ok(Exit::REFUSED);
    }
    let args = if context.sudo.is_on() { rewrite::without_prompts(&args) } else { args };
    let mut command = deploy_rs_command(context, &args)?;
    context.sudo.share_with(&mut command);
    // Even if unwatched: the shims keep a password that deploy-rs asks for from the activation.
    checkpoints.put_on_path(&mut command);
    let shared = if is_watched { targets } else { &[] };
    tokio::select! {
        ending = run_to_end(context, command) => ending,
        never = share_evaluations(&mut checkpoints, shared) => match never {},
    }
}

fn give_up(context: &Context, why: &NoTargets) -> Exit {
    why.tell();
    if context.settings.dry_run { Exit::OK } else { Exit::UNAVAILABLE }
}

/// Whether deploy-rs is seen to stop at `checkpoints`.
async fn stops_at(context: &Context, checkpoints: &Checkpoints) -> Result<bool, Stop> {
    let rehearsed = deploy_rs_command(context, &rehearsal::ARGUMENTS.map(OsString::from))?;
    Ok(context.unless_stopped(rehearsal::stops_at(checkpoints, rehearsed)).await?.is_some())
}

/// Has the shims give sudo its password, as in a deploy. Says so and returns false if one is lacking.
async fn supply_password(context: &Context, leases: &mut Leases) -> Result<bool, Stop> {
    context.call.activates.set(true);
    context.unless_stopped(passwords::get(&mut leases.hosts)).await?;
    if let Some((node, why)) =
        leases.hosts.iter().flat_map(|host| host.logins.nodes_lacking_password()).next()
    {
        ui::say(format!("'{}' cannot be dry-activated: {why}", node.name));
        return Ok(false);
    }
    context.call.check_stored(context.sudo.take_over(&context.call, leases));
    context.unless_stopped(context.sudo.update(leases)).await?;
    Ok(true)
}

/// Lets one evaluation serve all of `targets`, and every other call pass.
async fn share_evaluations(
    checkpoints: &mut Checkpoints,
    targets: &[ExplicitTarget],
) -> Infallible {
    let mut shared = SharedEvaluations::new(targets);
    loop {
        let instruction = match checkpoints.next().await {
            Checkpoint::Evaluating { flake, node } => shared.before(&flake, node.as_deref()).into(),
            Checkpoint::Evaluated { flake, json } => {
                shared.after(&flake, &json).map_or(Instruction::Go, Instruction::Answer)
            }
            _ => Instruction::Go,
        };
        checkpoints.answer(instruction);
    }
}

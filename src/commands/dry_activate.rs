//! `--dry-activate`: takes no lease, and must never end in a rollback.

use std::ffi::OsString;

use super::pass_through::{deploy_rs, deploy_rs_command, run_to_end};
use crate::checkpoint::{Checkpoints, Instruction, rehearsal};
use crate::child::DeployRs;
use crate::cli::rewrite;
use crate::context::Context;
use crate::exit::{Ending, Exit};
use crate::fleet::{Fleet, Node};
use crate::lease::{Host, Leases, Survey};
use crate::model::Lease;
use crate::{deploy, ui};

pub async fn dry_activate(context: &Context) -> Ending {
    let command_line = &context.command_line;
    let mut args = rewrite::without_revocation(command_line.passed_on());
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
    let targets = deploy::targets_without(&context.selection, &nodes, &unresolved, &leases.skipped)
        .and_then(|targets| targets.as_deref().map(deploy::unaided_texts).transpose());
    let exit = match targets {
        Ok(targets) => {
            if let Some(targets) = targets {
                args = rewrite::with_targets(&args, &context.selection.targets, &targets);
            }
            ui::skipped::about_to_fail(&leases.hosts, command_line);
            if nodes.iter().any(Node::activates_with_password) && !context.settings.dry_run {
                Box::pin(with_password(context, &mut leases, &args)).await?
            } else {
                deploy_rs(context, &args).await?
            }
        }
        Err(why) => {
            why.tell();
            if context.settings.dry_run { Exit::OK } else { Exit::UNAVAILABLE }
        }
    };
    if context.settings.json {
        deploy::dry_activation(&leases, context.settings.dry_run);
    }
    Ok(exit)
}

/// Runs deploy-rs behind the shims, through which sudo's password goes as it does in a deploy.
async fn with_password(context: &Context, leases: &mut Leases, args: &[OsString]) -> Ending {
    let Some(mut checkpoints) = context.call.check_stored(Checkpoints::open(&context.call.pool))
    else {
        return deploy_rs(context, args).await;
    };
    let rehearsed = deploy_rs_command(context, &rehearsal::ARGUMENTS.map(OsString::from))?;
    if context.unless_stopped(rehearsal::stops_at(&checkpoints, rehearsed)).await?.is_some() {
        context.call.activates.set(true);
        context.unless_stopped(leases.get_passwords()).await?;
        if let Some((node, why)) = leases.hosts.iter().flat_map(Host::nodes_lacking_password).next()
        {
            ui::say(format!("'{}' cannot be dry-activated: {why}", node.name));
            return Ok(Exit::REFUSED);
        }
        context.call.check_stored(context.sudo.take_over(&context.call, leases));
        context.unless_stopped(context.sudo.update(leases)).await?;
    }
    let args = if context.sudo.is_on() { rewrite::without_prompts(args) } else { args.to_vec() };
    let mut command = deploy_rs_command(context, &args)?;
    context.sudo.share_with(&mut command);
    checkpoints.put_on_path(&mut command);
    let let_all_pass = async {
        loop {
            checkpoints.next().await;
            checkpoints.answer(Instruction::Go);
        }
    };
    tokio::select! {
        ending = run_to_end(context, command) => ending,
        never = let_all_pass => never,
    }
}

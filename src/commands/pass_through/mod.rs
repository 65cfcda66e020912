//! What deploys nothing, and so takes no lease and is never blocked.

mod completions;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::child::{DeployRs, Supervised};
use crate::cli::{CommandLine, Shell, definition, rewrite};
use crate::deploy::Context;
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::Fleet;
use crate::lease::Survey;
use crate::model::Lease;
use crate::ui;

pub fn deploy_rs_command(context: &Context, args: &[OsString]) -> Result<Command, Stop> {
    let deploy_rs = DeployRs::find(context.settings.deploy_rs.as_deref());
    Ok(deploy_rs.map_err(Stop::NotFound)?.command(args))
}

pub async fn deploy_rs(context: &Context, args: &[OsString]) -> Ending {
    let (mut command, signals) = (deploy_rs_command(context, args)?, &context.call.signals);
    if context.settings.dry_run && !context.settings.json {
        ui::print("decision: go ahead with no lease, since nothing is deployed");
        ui::print(format!("command: {}", ui::text::command_of(&command)));
    }
    if context.settings.dry_run {
        return Ok(Exit::OK);
    }
    if context.settings.json {
        command.stdout(std::io::stderr());
    }
    signals.check().await?;
    Ok(Supervised::start(command).map_err(Stop::NotFound)?.wait(signals).await)
}

pub async fn dry_activate(context: &Context, command_line: &CommandLine) -> Ending {
    let mut args = rewrite::without_revocation(command_line.passed_on());
    if DeployRs::is_relay(command_line.passed_on()) {
        return deploy_rs(context, &args).await;
    }
    deploy_rs_command(context, &args)?;
    let survey = Survey { is_read_only: true, ..Survey::default() };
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
    let exit = match context.targets_without(&nodes, &unresolved, &leases.skipped) {
        Ok(targets) => {
            if let Some(targets) = targets {
                let targets: Vec<_> = targets.into_iter().map(|target| target.text).collect();
                args = rewrite::with_targets(&args, &context.selection.targets, &targets);
            }
            ui::skipped::about_to_fail(&leases.hosts, command_line);
            deploy_rs(context, &args).await?
        }
        Err(why) => {
            ui::skipped::no_targets(why);
            if context.settings.dry_run { Exit::OK } else { Exit::UNAVAILABLE }
        }
    };
    if context.settings.json {
        ui::outcomes::dry_activation(&leases, exit, context.settings.dry_run);
    }
    Ok(exit)
}

pub async fn help(
    context: &Context,
    command_line: &CommandLine,
    subcommand: Option<&str>,
) -> Ending {
    let mut command = definition(false);
    match subcommand.and_then(|name| command.find_subcommand_mut(name)) {
        Some(subcommand) => {
            ui::print_raw(&subcommand.render_help().ansi().to_string());
            Ok(Exit::OK)
        }
        None => {
            let ours = format!("{}\n", command.render_help().ansi());
            ours_then_theirs(context, command_line.passed_on(), &ours).await
        }
    }
}

pub async fn version(context: &Context, command_line: &CommandLine) -> Ending {
    ours_then_theirs(context, command_line.passed_on(), &definition(false).render_version()).await
}

async fn ours_then_theirs(context: &Context, args: &[OsString], ours: &str) -> Ending {
    if !DeployRs::is_relay(args) {
        ui::print_raw(ours);
    }
    match deploy_rs(context, args).await {
        Err(Stop::NotFound(error)) => ui::warn(format!("{error:#}")),
        ending => drop(ending?),
    }
    Ok(Exit::OK)
}

pub fn completions(shell: Shell) -> Ending {
    // Each name completes only itself: `deploy` may still be deploy-rs's.
    let is_link = env::args_os().next().is_some_and(|name| Path::new(&name).ends_with("deploy"));
    let command = definition(true).name(if is_link { "deploy" } else { "deploy-guard" });
    ui::print_raw(&match shell {
        Shell::Bash => completions::bash(&command),
        Shell::Zsh => completions::zsh(&command),
        Shell::Fish => completions::fish(&command),
    });
    Ok(Exit::OK)
}

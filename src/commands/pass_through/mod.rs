//! What deploys nothing, and so takes no lease and is never blocked.

mod completions;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::child::{DeployRs, Supervised};
use crate::cli::{Shell, definition};
use crate::context::Context;
use crate::exit::{Ending, Exit, Stop};
use crate::ui;

pub fn deploy_rs_command(context: &Context, args: &[OsString]) -> Result<Command, Stop> {
    let deploy_rs = DeployRs::find(context.settings.deploy_rs.as_deref());
    Ok(deploy_rs.map_err(Stop::NotFound)?.command(args))
}

pub async fn deploy_rs(context: &Context, args: &[OsString]) -> Ending {
    run_to_end(context, deploy_rs_command(context, args)?).await
}

pub async fn run_to_end(context: &Context, mut command: Command) -> Ending {
    let signals = &context.call.signals;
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

pub async fn help(context: &Context, subcommand: Option<&str>) -> Ending {
    let command_line = &context.command_line;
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

pub async fn version(context: &Context) -> Ending {
    let command_line = &context.command_line;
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

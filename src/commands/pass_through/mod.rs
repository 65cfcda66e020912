//! What deploys nothing, and so takes no lease and is never blocked.

mod completions;

use std::env;
use std::path::Path;
use std::process::Command;

use super::session::Session;
use crate::child::{DeployRs, Running};
use crate::cli::{Shell, definition};
use crate::exit::{Ending, Exit, Stop};
use crate::lease::ask_each;
use crate::ui;

pub fn deploy_rs_command(session: &Session) -> Result<Command, Stop> {
    let deploy_rs =
        DeployRs::find(session.settings.deploy_rs.as_deref()).map_err(Stop::NotFound)?;
    Ok(deploy_rs.command(session.command_line.passed_on()))
}

pub async fn deploy_rs(session: &Session) -> Ending {
    let command = deploy_rs_command(session)?;
    if session.settings.dry_run {
        ui::print("decision: go ahead with no lease, since nothing is deployed");
        ui::print(format!("command: {}", ui::text::command_of(&command)));
        return Ok(Exit::OK);
    }
    session.signals.check().await?;
    Ok(Running::start(command).map_err(Stop::NotFound)?.wait(&session.signals).await)
}

pub async fn dry_activate(session: &Session) -> Ending {
    deploy_rs_command(session)?;
    if !DeployRs::is_relay(session.command_line.passed_on()) {
        let hosts = session.hosts().await?;
        let looks = hosts.claims.iter().map(|claim| (claim, claim.ask(claim.look())));
        for view in session.unless_stopped(ask_each("contacting hosts", looks)).await? {
            ui::leases::mention(&view, "a dry activation changes nothing, so it goes on");
        }
    }
    deploy_rs(session).await
}

pub async fn help(session: &Session, subcommand: Option<&str>) -> Ending {
    let mut command = definition(false);
    match subcommand.and_then(|name| command.find_subcommand_mut(name)) {
        Some(subcommand) => {
            ui::print_raw(&subcommand.render_help().ansi().to_string());
            Ok(Exit::OK)
        }
        None => ours_then_theirs(session, &format!("{}\n", command.render_help().ansi())).await,
    }
}

pub async fn version(session: &Session) -> Ending {
    ours_then_theirs(session, &definition(false).render_version()).await
}

async fn ours_then_theirs(session: &Session, ours: &str) -> Ending {
    if !DeployRs::is_relay(session.command_line.passed_on()) {
        ui::print_raw(ours);
    }
    match deploy_rs(session).await {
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

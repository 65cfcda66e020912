//! A deploy, or `run` with another command in deploy-rs's place.

use std::ffi::OsString;
use std::path::Path;

use super::pass_through;
use crate::child::{DeployRs, DeployRsVersion, find_command};
use crate::cli::{CommandLine, rewrite};
use crate::deploy::{Context, Engine, Job, Launch, MakeCommand};
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::Fleet;
use crate::journal::Activation;
use crate::ui;

pub async fn deploy(
    context: &Context,
    command_line: &CommandLine,
    activation: Activation,
    doubt: Option<String>,
) -> Ending {
    if let Some(flag) = doubt.filter(|_| !DeployRs::is_relay(command_line.passed_on())) {
        let targets = context.selection.flake_targets().join(" ");
        ui::warn(format!(
            "{flag} is unknown to the guard, so the targets are uncertain; taking them to be {targets}"
        ));
    }
    deploy_rs(context, command_line.passed_on(), activation, true).await
}

/// For arguments that the guard cannot parse. deploy-rs will most likely reject them too. If not,
/// the checkpoints still guard.
pub async fn unparsed(context: &Context, command_line: &CommandLine) -> Ending {
    if context.settings.dry_run && !context.settings.json {
        return pass_through::deploy_rs(context, command_line.passed_on()).await;
    }
    deploy_rs(context, command_line.passed_on(), Activation::Unknown, false).await
}

pub async fn run(context: &Context, words: &[OsString]) -> Ending {
    let command = || find_command(&words[0], &words[1..]).map_err(Stop::NotFound);
    command()?;
    let program = Path::new(&words[0]).file_name().unwrap_or_default().display().to_string();
    guard(context, Job::Command { program }, context.fleet().await?, &|_| command()).await
}

async fn deploy_rs(
    context: &Context,
    args: &[OsString],
    activation: Activation,
    is_selection_known: bool,
) -> Ending {
    if DeployRs::is_relay(args) {
        return pass_through::deploy_rs(context, args).await;
    }
    let command = |launch: Launch| {
        let with = |targets| rewrite::with_targets(args, &context.selection.targets, targets);
        let args = match launch {
            Launch::AsTyped => args.to_vec(),
            Launch::Targets(targets) => with(targets),
            Launch::DryActivation(targets) => rewrite::as_dry_activation(&with(targets)),
            Launch::Part(targets) => rewrite::without_checks(&with(targets)),
        };
        pass_through::deploy_rs_command(context, &args)
    };
    let typed = command(Launch::AsTyped)?;
    let fleet =
        async { if is_selection_known { context.fleet().await } else { Ok(Fleet::default()) } };
    let (fleet, version) =
        tokio::join!(biased; fleet, DeployRsVersion::of(typed.get_program().as_ref()));
    guard(context, Job::Deploy { activation, version, is_selection_known }, fleet?, &command).await
}

async fn guard(context: &Context, job: Job, fleet: Fleet, command: MakeCommand<'_>) -> Ending {
    let (settings, is_deploy) = (&context.settings, matches!(job, Job::Deploy { .. }));
    let mut engine = Engine::plan_for(context, job, fleet).await?;
    let exit = match settings.dry_run {
        true => {
            let decision = engine.predict().await?;
            if !settings.json {
                ui::dry_run::prediction(&engine, decision, &command(engine.launch())?);
            }
            Exit::OK
        }
        false => engine.run(command).await?,
    };
    if is_deploy && exit == Exit::Status(1) && engine.denial.is_none() {
        // deploy-rs's long error has pushed the first warning off the screen.
        for target in engine.unresolved.iter().filter(|target| target.is_absent) {
            ui::say(format!("flake '{}': {}", target.flake.reference, target.why));
        }
    }
    if settings.json {
        ui::outcomes::deploy(&engine, exit, settings.dry_run);
    }
    Ok(exit)
}

//! The commands that take leases: a deploy, `run`, `rollback` and `acquire`.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::pass_through::{self, deploy_rs_command};
use crate::checkpoint::{Checkpoints, rehearsal};
use crate::child::{DeployRs, find_command};
use crate::cli::{advice_on_targets, rewrite};
use crate::context::Context;
use crate::deploy::{DeployRsJob, HeadStart, Job, Launch, Recipe, carry_out};
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::Fleet;
use crate::journal::Activation;
use crate::ui;

/// How well the guard has understood what deploy-rs is to deploy.
#[derive(Clone, Copy, PartialEq)]
enum Targets {
    Known,
    Guessed,
    Unknown,
}

pub async fn deploy(context: &Context, activation: Activation, doubt: Option<String>) -> Ending {
    let targets = if doubt.is_some() { Targets::Guessed } else { Targets::Known };
    if let Some(flag) = doubt.filter(|_| !DeployRs::is_relay(context.command_line.passed_on())) {
        let targets = context.selection.flake_targets().join(" ");
        ui::warn(format!(
            "{flag} is unknown to the guard, so the targets are uncertain; taking them to be {targets}"
        ));
    }
    deploy_rs(context, activation, targets).await
}

/// For arguments that the guard cannot parse. deploy-rs will most likely reject them too. If not,
/// the checkpoints still guard.
pub async fn unparsed(context: &Context) -> Ending {
    if context.settings.dry_run && !context.settings.json {
        return pass_through::deploy_rs(context, context.command_line.passed_on()).await;
    }
    let exit = deploy_rs(context, Activation::Unknown, Targets::Unknown).await?;
    if exit == Exit::USAGE
        && let Some(advice) = advice_on_targets(context.command_line.passed_on())
    {
        ui::say(advice);
    }
    Ok(exit)
}

pub async fn run(context: &Context, words: &[OsString]) -> Ending {
    let command = |_| find_command(&words[0], &words[1..]).map_err(Stop::NotFound);
    command(Launch::AsTyped)?;
    let program = Path::new(&words[0]).file_name().unwrap_or_default().display().to_string();
    let fleet = context.fleet().await?;
    context.call.activates.set(fleet.nodes.iter().any(|node| node.policy.rollback_on_fail));
    carry_out(context, &Job::Run { program, command: &command }, fleet, None).await
}

pub async fn rollback(context: &Context) -> Ending {
    context.call.pool.expects_more_shells.set(true);
    context.call.activates.set(true);
    carry_out(context, &Job::Rollback, context.fleet().await?, None).await
}

pub async fn acquire(context: &Context) -> Ending {
    carry_out(context, &Job::Reserve, context.fleet().await?, None).await
}

async fn deploy_rs(context: &Context, activation: Activation, targets: Targets) -> Ending {
    let (args, settings) = (context.command_line.passed_on(), &context.settings);
    if DeployRs::is_relay(args) {
        return pass_through::deploy_rs(context, args).await;
    }
    context.call.activates.set(true);
    let command = |launch: Launch| {
        let with = |targets: Vec<String>| {
            rewrite::with_targets(args, &context.selection.targets, &targets)
        };
        let args = match launch {
            Launch::AsTyped => args.to_vec(),
            Launch::Targets(targets) => with(targets),
            Launch::DryActivation(targets) => rewrite::as_dry_activation(&with(targets)),
            Launch::Checked(targets) => rewrite::without_checks(&with(targets)),
        };
        let args = if context.sudo.is_on() { rewrite::without_prompts(&args) } else { args };
        deploy_rs_command(context, &args)
    };
    let rehearsed = deploy_rs_command(context, &rehearsal::ARGUMENTS.map(OsString::from))?;
    let is_selection_known = targets != Targets::Unknown;
    let fleet =
        async { if is_selection_known { context.fleet().await } else { Ok(Fleet::default()) } };
    let watch = async {
        let Some(checkpoints) = open_checkpoints(context) else { return (None, false, None) };
        let seen = context.unless_stopped(rehearsal::stops_at(&checkpoints, rehearsed)).await;
        let Ok(Some(seen)) = seen else { return (Some(checkpoints), false, None) };
        let function = seen.function.filter(|_| targets == Targets::Known);
        (Some(checkpoints), true, begin_head_start(context, function).await)
    };
    let (fleet, (checkpoints, is_watched, head_start)) = tokio::join!(biased; fleet, watch);
    let (is_rolling, reboots) = (settings.flags.deploy.rolling, settings.reboot);
    let job = DeployRsJob {
        command: &command,
        activation,
        is_selection_known,
        is_watched,
        is_rolling,
        reboots,
        head_start: Cell::new(head_start.map(Box::new)),
    };
    // A rolling deploy that cannot count on the checkpoints runs deploy-rs once for each host.
    let checkpoints = checkpoints.filter(|_| is_watched || !is_rolling);
    carry_out(context, &Job::Deploy(job), fleet?, checkpoints).await
}

/// `function` is what deploy-rs applies to `deploy`.
async fn begin_head_start(context: &Context, function: Option<String>) -> Option<HeadStart> {
    let (args, settings) = (context.command_line.passed_on(), &context.settings);
    let for_nix = args.iter().skip_while(|arg| *arg != "--").skip(1);
    // Releases of deploy-rs differ in what they make of a target after `--`.
    let has_late_target = for_nix.count() != context.selection.nix_args.len();
    if has_late_target || (settings.dry_run && !settings.plans) {
        return None;
    }
    let flags = rewrite::flags_in(args)?;
    let recipe = Recipe {
        function: function?,
        skips_checks: flags.skip_checks,
        builds_remotely: flags.remote_build,
        folder: context.call.pool.folder().ok()?.to_owned(),
    };
    context.unless_stopped(HeadStart::begin(recipe, context.selection.clone())).await.ok()?
}

fn open_checkpoints(context: &Context) -> Option<Checkpoints> {
    let warn = |why: &io::Error| {
        ui::warn(format!("deploy-rs cannot be watched, so all is checked before it starts: {why}"))
    };
    Checkpoints::open(&context.call.pool).inspect_err(warn).ok()
}

//! deploy-guard stands in for deploy-rs's `deploy`. docs/architecture.md maps the folders.

mod change;
mod checkpoint;
mod checks;
mod child;
mod cli;
mod clock;
mod commands;
mod context;
mod debug_log;
mod deploy;
mod exit;
mod fleet;
mod group;
mod health;
mod helper;
mod hook;
mod inventory;
mod journal;
mod json;
mod lease;
mod machine;
mod memo;
mod model;
mod notice;
#[cfg(test)]
mod properties;
mod reboot;
mod rollback;
mod socket;
mod source;
mod ssh;
mod state;
mod sudo;
mod suggest;
mod task;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use exit::Stop;

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    if let Some(exit) = sudo::shim::run(&args).or_else(|| checkpoint::shim::run(&args)) {
        return exit.conclude();
    }
    let invocation = debug_log::start(ui::say).and_then(|()| cli::parse(&args));
    let ending = invocation.map_err(Stop::Usage).and_then(run);
    let exit = ending.unwrap_or_else(|stop| ui::report_stop(stop, cli::asks_for_json(&args)));
    ui::report::conclude(exit);
    ui::report_lost_output(exit).conclude()
}

/// Separate from `main`, so that child processes and temporary files are cleaned up before
/// `conclude` raises a signal.
#[tokio::main(flavor = "current_thread")]
async fn run(mut invocation: cli::Invocation) -> exit::Ending {
    if let Some(summary) = invocation.summary() {
        ui::print_raw(&summary);
        return Ok(exit::Exit::OK);
    }
    cli::bare_word::take_for_nodes(&mut invocation).await;
    cli::bare_word::refuse_mistyped(&invocation).await.map_err(Stop::Usage)?;
    mention_deploy_script(&invocation);
    commands::dispatch(invocation).await
}

fn mention_deploy_script(invocation: &cli::Invocation) {
    if invocation.task.runs_deploy_rs()
        && invocation.settings.deploy_rs.is_none()
        && let Some(script) = child::DeployRs::doubtful_script(invocation.command_line.passed_on())
    {
        ui::say(format!(
            "taking the script {} for deploy-rs; set DEPLOY_GUARD_DEPLOY_RS to the program to run",
            script.display()
        ));
    }
}

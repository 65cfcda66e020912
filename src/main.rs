//! Stands in for deploy-rs's `deploy`.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let error = Command::new("deploy")
        .args(std::env::args_os().skip(1))
        .exec();
    eprintln!("deploy-guard: cannot run deploy-rs: {error}");
    ExitCode::from(127)
}

//! Other programs: the one that the guard stands in front of, and the ones that it asks things.

mod locate;
mod signal_probe;
mod signals;
mod supervise;

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use anyhow::{Context, Result, bail};

pub use locate::{DeployRs, find_command};
pub use signals::Signals;
pub use supervise::Running;

/// Puts `command` in a session of its own, with no terminal and out of Ctrl-C's reach.
pub fn detach(command: &mut std::process::Command) -> &mut std::process::Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }
}

/// What a command prints if it succeeds; otherwise its own complaint.
pub async fn output_of(command: &mut tokio::process::Command) -> Result<String> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        match complaint(&String::from_utf8_lossy(&output.stderr)) {
            complaint if complaint.is_empty() => bail!("{program} ended with {}", output.status),
            complaint => bail!(complaint),
        }
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// Nix ends a trace with the error that matters, and the place where it arose.
fn complaint(stderr: &str) -> String {
    let last_error = stderr.rsplit("error:").next().unwrap_or_default();
    let mut lines = last_error.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    match lines.next().filter(|line| line.starts_with("at /")) {
        Some(place) => format!("{first} {}", place.trim_end_matches(':')),
        None => first.to_owned(),
    }
}

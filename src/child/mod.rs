//! Child processes: deploy-rs or the user's command, and tools such as nix and git.

mod error_text;
mod hidden;
mod locate;
mod logged;
mod signal_probe;
mod signals;
mod supervise;
mod terminal_modes;

use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, bail};

pub use error_text::cause_in;
pub use hidden::Hidden;
pub use locate::{DeployRs, find_command};
pub use logged::{capture, capture_blocking};
pub use signals::Signals;
pub use supervise::Supervised;
pub use terminal_modes::{TerminalModes, own_terminal};

/// Puts `command` in a session of its own, with no terminal and out of Ctrl-C's reach.
pub fn detach(command: &mut std::process::Command) -> &mut std::process::Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }
}

/// What a command prints if it succeeds; otherwise an error with the cause from its stderr.
pub async fn output_of(command: &mut tokio::process::Command) -> Result<String> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let output = capture(command).await.with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        match cause_in(&String::from_utf8_lossy(&output.stderr)) {
            cause if cause.is_empty() => bail!("{program} ended with {}", output.status),
            cause => bail!(cause),
        }
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

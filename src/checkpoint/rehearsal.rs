//! Finds out whether a deploy-rs stops at the checkpoints, by watching it start on a flake that does
//! not exist. No real program runs: the shims answer everything.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Checkpoints, REHEARSING};
use crate::clock;

/// What deploy-rs is given. No program can find a flake below a device.
pub const ARGUMENTS: [&str; 2] = ["--skip-checks", "/dev/null/deploy-guard"];
const LONGEST: Duration = Duration::from_secs(10);

/// What was seen of a deploy-rs that stops.
#[derive(Serialize, Deserialize)]
pub struct Rehearsal {
    /// The Nix function that it applies to `deploy`. `None` if it gives Nix arguments of its own.
    pub function: Option<String>,
}

/// `None` unless `deploy_rs` came to its evaluation, and would have found the guard's `ssh`.
pub async fn stops_at(checkpoints: &Checkpoints, mut deploy_rs: Command) -> Option<Rehearsal> {
    // A script may deploy whatever its arguments are, so it is run only under the leases.
    let marker = checkpoints.folder().join(REHEARSING);
    if is_script(deploy_rs.get_program().as_ref()) || File::create(&marker).is_err() {
        return None;
    }
    checkpoints.put_on_path(&mut deploy_rs);
    deploy_rs.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut deploy_rs = tokio::process::Command::from(deploy_rs);
    clock::timeout(LONGEST, deploy_rs.kill_on_drop(true).status()).await;
    let seen = fs::read(&marker).ok().and_then(|seen| serde_json::from_slice(&seen).ok());
    let has_ended = fs::remove_file(&marker).is_ok();
    tracing::debug!(has_stopped = seen.is_some(), "rehearsed deploy-rs");
    seen.filter(|_| has_ended)
}

/// A script is text, and a compiled program has a NUL in its header.
fn is_script(program: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(program).and_then(|file| file.take(64).read_to_end(&mut start));
    !start.contains(&0)
}

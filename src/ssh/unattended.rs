//! A login that nobody has to help, so that many can run at once.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::master::Master;
use super::program::Ssh;
use super::unreachable::{PROXY_ASKS, link_in};
use super::{Cause, Pool, Unreachable};
use crate::child::detach;
use crate::notice::Notice;

/// sshd's own default for how long a login may take.
const LOGIN_GRACE: Duration = Duration::from_secs(120);
/// How long a link may stand before it counts as a sign-in, and not as part of a banner.
const LINK_GRACE: Duration = Duration::from_secs(2);
const MOST_RETRIES: u32 = 6;
const MOST_STDERR: usize = 1 << 20;

/// With `person_near`, it gives up early on what they could do for it on the terminal.
pub async fn log_in(pool: &Pool, ssh: &Ssh, person_near: bool) -> Result<Master, Unreachable> {
    let first_hop = pool.first_hop(ssh.first_hop());
    let (mut retries, mut first_try) = (0, None);
    loop {
        let attempt = async {
            first_try.get_or_insert_with(Instant::now);
            attempt(pool, ssh, person_near).await
        };
        let result = first_hop.in_turn(attempt).await;
        let is_busy = result.as_ref().is_err_and(|failure| failure.cause == Cause::TurnedAway);
        let has_time = first_try.is_some_and(|began| began.elapsed() < ssh.timeout);
        if !is_busy || !has_time || retries == MOST_RETRIES {
            return result;
        }
        retries += 1;
        sleep(Duration::from_millis(fastrand::u64(10..=40) << retries)).await;
    }
}

async fn attempt(pool: &Pool, ssh: &Ssh, person_near: bool) -> Result<Master, Unreachable> {
    let socket = pool.new_socket()?;
    let log = socket.with_extension("log");
    let mut command = command(pool.folder()?, ssh, &socket, person_near);
    let started = File::create(&log).and_then(|file| {
        detach(&mut command).stderr(file);
        Master::start(command, socket)
    });
    let mut master = started.map_err(Unreachable::cannot_run_ssh)?;

    let printed = || String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
    let is_stuck = || {
        let printed = printed();
        printed.len() > MOST_STDERR || (person_near && link_in(&printed).is_some())
    };
    // ssh's timeout ends at the host's greeting. This one is for whatever hangs after it.
    let limit = ssh.timeout * 2 + Duration::from_secs(2);
    if timeout(limit, master.settle_unless(is_stuck)).await.is_err() && person_near {
        (pool.tell)(Notice::SlowLogin { host: &ssh.login.host });
        let _ = timeout(LOGIN_GRACE, master.settle_unless(is_stuck)).await;
    }
    if person_near && link_in(&printed()).is_some() {
        let _ = timeout(LINK_GRACE, master.settle()).await;
    }

    let result = match master.exit() {
        None if master.is_ready() => Ok(master),
        None => Err(Unreachable::from_stalled_ssh(&printed())),
        Some(_) => Err(Unreachable::from_ssh(&printed())),
    };
    let _ = fs::remove_file(&log);
    result
}

fn command(folder: &Path, ssh: &Ssh, socket: &Path, person_near: bool) -> Command {
    let timeout = format!("ConnectTimeout={}", ssh.timeout.as_secs_f64().ceil().min(1e6));
    // An askpass that the user insists on is how their scripts give ssh a password.
    let askpass = std::env::var("SSH_ASKPASS_REQUIRE").unwrap_or_default();
    if !person_near && ["force", "prefer"].contains(&askpass.as_str()) {
        return ssh.master(socket, &[&timeout]);
    }
    let mut command = ssh.master(socket, &[&timeout, "BatchMode=yes"]);
    if ssh.proxy().is_some() {
        // Unlike SSH_ASKPASS_REQUIRE, a DISPLAY leaves a proxy such as sshpass its own terminal.
        command.env("SSH_ASKPASS", refusing_askpass(folder)).env_remove("SSH_ASKPASS_REQUIRE");
        command.env("DISPLAY", std::env::var("DISPLAY").unwrap_or("none".into()));
    }
    if person_near {
        // A key that wants a touch fails at once, and has its turn on the terminal.
        command.env("SSH_SK_HELPER", "/nonexistent");
    }
    command
}

/// BatchMode does not reach the ssh that goes to a jump host. Left alone, that one would send
/// three empty passwords, which is enough to lock an account.
fn refusing_askpass(folder: &Path) -> PathBuf {
    let script = format!(
        r#"#!/bin/sh
case $SSH_ASKPASS_PROMPT$1 in none* | confirm* | *passphrase* | *fingerprint*) exit 1 ;; esac
echo "{PROXY_ASKS} \"$1\"" >&2
kill "$PPID"
"#
    );
    let path = folder.join("askpass");
    let created = File::options().write(true).create_new(true).mode(0o700).open(&path);
    let _ = created.and_then(|mut file| file.write_all(script.as_bytes()));
    path
}

//! A second login to a host, made before it is needed and shared through a control socket.

use std::io::{self, PipeReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::process::Child;
use tokio::time::sleep;

use super::process::end_group;
use super::program::Ssh;
use super::scripts::users_askpass;
use super::{Pool, unattended};
use crate::child::detach;

const POLL: Duration = Duration::from_millis(10);

/// Not yet made.
pub struct Spare {
    command: Command,
    socket: PathBuf,
}

/// A login that is given up if this is dropped before it has been let in.
struct Pending<'a> {
    ssh: Child,
    socket: &'a Path,
}

impl Spare {
    /// `None` where it would differ from deploy-rs's own login, or could open a dialog.
    pub(super) fn plan(pool: &Pool, ssh: &Ssh) -> Option<Self> {
        if !ssh.is_plain() || users_askpass().is_some() {
            return None;
        }
        let socket = pool.new_path().ok()?;
        let log_in = |options: &[&str]| ssh.spare(&socket, options);
        let command = unattended::command(pool, ssh, pool.has_terminal, ssh.timeout, log_in);
        Some(Self { command, socket })
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// Returns once it is open or has failed. It then stays open until `lifeline` and its last
    /// session have both ended, so the guard's death neither cuts a session nor leaves it open.
    pub async fn log_in(mut self, lifeline: PipeReader) -> io::Result<()> {
        detach(&mut self.command).stdin(lifeline);
        self.command.stdout(Stdio::null()).stderr(Stdio::null());
        let ssh = tokio::process::Command::from(self.command).spawn()?;
        let mut pending = Pending { ssh, socket: &self.socket };
        while !self.socket.exists() && pending.ssh.try_wait()?.is_none() {
            sleep(POLL).await;
        }
        Ok(())
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(pid) = self.ssh.id().filter(|_| !self.socket.exists()) {
            end_group(pid);
        }
    }
}

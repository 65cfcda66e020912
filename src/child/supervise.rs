//! A child that shares the guard's terminal and process group, and gets each signal once.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, Command};

use super::{Signals, output_of};
use crate::exit::Exit;

/// How long a signal to the whole group may take to reach the witness.
const WITNESS_DELAY: Duration = Duration::from_millis(150);

pub struct Running {
    child: Child,
    /// Dies of any signal to our process group, such as Ctrl-C, which the child then has as well.
    witness: Option<(Child, ChildStdin)>,
    /// The first signal that asked the guard to stop, whatever the child made of it.
    pub stopped_by: Option<i32>,
}

impl Running {
    pub fn start(command: std::process::Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let child =
            Command::from(command).spawn().with_context(|| format!("cannot run {program}"))?;
        Ok(Self { child, witness: start_witness(), stopped_by: None })
    }

    pub async fn wait(&mut self, signals: &Signals) -> Exit {
        loop {
            tokio::select! {
                biased;
                signal = signals.next() => self.pass_on(signal, signals).await,
                status = self.child.wait() => return status.map_or(Exit::Status(1), Exit::from),
            }
        }
    }

    async fn pass_on(&mut self, signal: i32, signals: &Signals) {
        self.stopped_by.get_or_insert(signal);
        if let Some((witness, _)) = &mut self.witness
            && tokio::time::timeout(WITNESS_DELAY, witness.wait()).await.is_ok()
        {
            // timeout(1) signals the guard and then its group: that is one signal, not two.
            let _ = signals.check().await;
            self.witness = start_witness();
            return;
        }
        match (Signal::try_from(signal), self.child.id()) {
            (Ok(Signal::SIGINT), _) => self.interrupt().await,
            (Ok(signal), Some(pid)) => drop(kill(Pid::from_raw(pid as i32), signal)),
            _ => {}
        }
    }

    /// As Ctrl-C would: the child, and the builds and logins that it has started.
    pub async fn interrupt(&self) {
        let Some(child) = self.child.id() else { return };
        let mut ps = Command::new("ps");
        let listing =
            output_of(ps.args(["-A", "-o", "pid=", "-o", "ppid="])).await.unwrap_or_default();
        let numbers: Vec<u32> = listing.split_whitespace().filter_map(|n| n.parse().ok()).collect();
        let mut family = vec![child];
        while let Some(parent) = family.pop() {
            family.extend(numbers.chunks_exact(2).filter(|row| row[1] == parent).map(|row| row[0]));
            let pid = Pid::from_raw(parent as i32);
            // What has left our process group would not get Ctrl-C either.
            if parent == child || nix::unistd::getpgid(Some(pid)) == Ok(nix::unistd::getpgrp()) {
                let _ = kill(pid, Signal::SIGINT);
            }
        }
    }
}

/// It lives as long as its stdin is held, which `Child::wait` would close.
fn start_witness() -> Option<(Child, ChildStdin)> {
    let mut sh = Command::new("/bin/sh");
    sh.args(["-c", "read -r _", "deploy-guard-witness"]);
    sh.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut witness = sh.spawn().ok()?;
    let stdin = witness.stdin.take()?;
    Some((witness, stdin))
}

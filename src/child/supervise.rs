//! A child that shares the guard's terminal and process group, and gets each signal once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid, getpgrp};
use tokio::process::{Child, Command};

use super::signal_probe::SignalProbe;
use super::{Signals, TerminalModes, logged, output_of, own_terminal};
use crate::debug_log::Timed;
use crate::exit::Exit;
use crate::state;

pub struct Supervised {
    child: Child,
    probe: Option<SignalProbe>,
    modes: Option<TerminalModes>,
    timed: Timed,
    /// The first signal that asked the guard to stop, whatever the child made of it.
    pub stopped_by: Option<i32>,
}

impl Supervised {
    pub fn start(command: std::process::Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let modes = own_terminal().and_then(|terminal| TerminalModes::save(terminal).ok());
        let mut timed = logged::start(&command);
        let child = Command::from(command).spawn();
        let child = child.inspect_err(|error| logged::end(&mut timed, Err(error)));
        let child = child.with_context(|| format!("cannot run {program}"))?;
        Ok(Self { child, probe: SignalProbe::start(), modes, timed, stopped_by: None })
    }

    pub async fn wait(&mut self, signals: &Signals) -> Exit {
        let status = loop {
            tokio::select! {
                biased;
                signal = signals.next() => self.pass_on(signal, signals).await,
                status = self.child.wait() => break status,
            }
        };
        logged::end(&mut self.timed, status.as_ref().copied());
        let exit = status.map_or(Exit::Status(1), Exit::from);
        // A shell does this after a job that died by a signal, but the guard may exit with a status.
        if let (Exit::Signal(_), Some(modes)) = (exit, &self.modes) {
            modes.restore();
        }
        exit
    }

    async fn pass_on(&mut self, signal: i32, signals: &Signals) {
        self.stopped_by.get_or_insert(signal);
        if let Some(probe) = &mut self.probe
            && probe.got(signal).await
        {
            // timeout(1) signals the guard and then its group: that is one signal, not two.
            signals.forget(signal).await;
            self.probe = SignalProbe::start();
            if self.child.id().is_some_and(is_in_our_group) {
                return;
            }
        }
        match (Signal::try_from(signal), self.child.id()) {
            (Ok(Signal::SIGINT), _) => self.interrupt().await,
            (Ok(signal), Some(pid)) => send(pid, signal),
            _ => {}
        }
    }

    /// As Ctrl-C would: the child, and the builds and logins that it has started.
    pub async fn interrupt(&self) {
        let Some(child) = self.child.id() else { return };
        let (all, mut family) = (processes().await, vec![child]);
        while let Some(parent) = family.pop() {
            family.extend(all.iter().filter(|(_, its)| *its == parent).map(|(pid, _)| pid));
            // What has left our process group would not get Ctrl-C either.
            if parent == child || is_in_our_group(parent) {
                send(parent, Signal::SIGINT);
            }
        }
    }
}

/// Each process's id, and its parent's. A Linux container may have no `ps`, and macOS has no /proc.
async fn processes() -> Vec<(u32, u32)> {
    let read = |folder: PathBuf| {
        let stat = std::fs::read(folder.join("stat")).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let parent = String::from_utf8_lossy(&stat).rsplit(") ").next()?.split(' ').nth(1)?.parse();
        Some((folder.file_name()?.to_str()?.parse().ok()?, parent.ok()?))
    };
    let from_proc: Vec<_> = state::files_in(Path::new("/proc")).filter_map(read).collect();
    if !from_proc.is_empty() {
        return from_proc;
    }
    let listing = output_of(Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="])).await;
    let listing = listing.unwrap_or_default();
    let numbers: Vec<u32> = listing.split_whitespace().filter_map(|n| n.parse().ok()).collect();
    numbers.chunks_exact(2).map(|row| (row[0], row[1])).collect()
}

fn is_in_our_group(pid: u32) -> bool {
    getpgid(Some(Pid::from_raw(pid as i32))) == Ok(getpgrp())
}

fn send(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

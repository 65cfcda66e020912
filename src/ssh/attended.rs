//! A login that has the terminal and all the time it wants, one host at a time.
//!
//! ssh runs as a shell would run it: a job of its own, in the foreground until it is logged in.
//! So Ctrl-C at a prompt ends it and its proxy, and Ctrl-C later leaves it for the guard's clean-up.

use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{self, SigHandler, SigSet, Signal};
use nix::unistd::{getpgrp, tcsetpgrp};

use super::greeting::Greeting;
use super::process::Process;
use super::program::Ssh;
use super::scripts::Jumps;
use super::{Pool, Unreachable};
use crate::child::TerminalModes;
use crate::notice::{Notice, PromptOver};

/// `None` if ssh failed, which it has told the person.
pub async fn log_in(pool: &Pool, ssh: &Ssh) -> Result<Option<Process>, Unreachable> {
    let _mutex = pool.terminal.lock().await;
    let path = pool.new_path()?;
    // Below INFO, ssh does not show a host's sign-in link.
    let mut command = ssh.log_in(&path, &["LogLevel=INFO"], Greeting::OnRequest);
    if let Some(scripts) = pool.scripts().filter(|_| ssh.proxy().is_some()) {
        scripts.unshare_jumps(&mut command, Jumps::Attended);
    }
    let mut timed = ssh.time_login("on the terminal");
    (pool.tell)(Notice::Prompting { host: &ssh.login.to_string() });
    let login = async {
        let _over = PromptOver(pool.tell);
        let _loan = TerminalLoan::to(&mut command)?;
        let mut process = Process::start(command, path, ssh.mode(), Greeting::OnRequest)?;
        process.settle().await;
        Ok(process)
    };
    let process = login.await;

    let process = process.map_err(Unreachable::cannot_run_ssh);
    let mut process = process.inspect_err(|failure| timed.end(|| failure.for_log()))?;
    let exit = process.exit();
    timed.end(|| exit.map_or("ok".into(), |exit| format!("failed: {exit}")));
    let Some(exit) = exit else { return Ok(Some(process)) };
    if exit.signal() == Some(Signal::SIGINT as i32) {
        // That Ctrl-C was meant for us too. The pause lets it act before the next host prompts.
        let _ = signal::killpg(getpgrp(), Signal::SIGINT);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(None)
}

/// Takes the terminal back when dropped, as it was: a prompt may have turned its echo off.
struct TerminalLoan(TerminalModes);

impl TerminalLoan {
    fn to(command: &mut Command) -> io::Result<Self> {
        let terminal = File::open("/dev/tty")?;
        // If we have since been put in the background, this stops us until we are back.
        tcsetpgrp(&terminal, getpgrp())?;
        let theirs = terminal.try_clone()?;
        let take_foreground = move || {
            // No shell knows of this job, so nothing would wake it if it stopped.
            for stop in [Signal::SIGTSTP, Signal::SIGTTOU] {
                // SAFETY: ignoring a signal installs no handler.
                unsafe { signal::signal(stop, SigHandler::SigIgn) }?;
            }
            Ok(tcsetpgrp(&theirs, getpgrp())?)
        };
        // SAFETY: the closure makes only async-signal-safe calls.
        unsafe { command.process_group(0).pre_exec(take_foreground) };
        TerminalModes::save(terminal).map(Self)
    }
}

impl Drop for TerminalLoan {
    fn drop(&mut self) {
        // Asking from the background would otherwise stop us.
        let stop = SigSet::from(Signal::SIGTTOU);
        let _ = stop.thread_block();
        let _ = tcsetpgrp(self.0.terminal(), getpgrp());
        self.0.restore();
        let _ = stop.thread_unblock();
    }
}

//! A login that has no terminal, so that many can run at once.

use std::cell::Cell;
use std::fs::{self, File};
use std::future::pending;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tokio::sync::Notify;

use super::first_hop::FirstHop;
use super::greeting::Greeting;
use super::penalty::Penalty;
use super::process::Process;
use super::program::{Mode, Ssh};
use super::scripts::{Jumps, users_askpass};
use super::unreachable::REASON_IS_ABOVE;
use super::watch::Watch;
use super::{Cause, Pool, Unreachable};
use crate::child::detach;
use crate::clock;

const MOST_RETRIES: u32 = 6;

/// What a login can count on. One that is made in the middle of a deploy has none of it.
#[derive(Clone, Copy, Default)]
pub struct Situation {
    /// If this login fails, a person can be asked on the terminal.
    pub has_terminal: bool,
    /// There is another way in, so a login that was refused a moment ago is not tried.
    pub has_other_way: bool,
    /// A person at a sign-in link or an askpass dialog is waited for beyond the timeout.
    pub may_wait: bool,
}

struct Attempts<'a> {
    pool: &'a Pool,
    ssh: &'a Ssh,
    situation: Situation,
    first_hop: &'a FirstHop,
    started: Notify,
    /// The connect timeout has passed since the first attempt started.
    is_late: Cell<bool>,
    was_stopped: Cell<bool>,
    /// ssh is run with no timeout of its own, because the proxy is waiting for a person.
    is_patient: Cell<bool>,
    /// That of the next attempt.
    greeting: Cell<Greeting>,
}

pub async fn log_in(pool: &Pool, ssh: &Ssh, situation: Situation) -> Result<Process, Unreachable> {
    let attempts = Attempts {
        pool,
        ssh,
        situation,
        first_hop: &pool.first_hop(ssh.first_hop()),
        started: Notify::new(),
        is_late: Cell::new(false),
        was_stopped: Cell::new(false),
        is_patient: Cell::new(false),
        greeting: Cell::new(usual_greeting(ssh)),
    };
    let deadline = async {
        attempts.started.notified().await;
        clock::sleep_while_running(ssh.timeout).await;
        attempts.is_late.set(true);
        pending().await
    };
    tokio::select! {
        result = attempts.until_final() => result,
        never = deadline => never,
    }
}

fn usual_greeting(ssh: &Ssh) -> Greeting {
    if ssh.mode() == Mode::Bare { Greeting::OnRequest } else { Greeting::Unasked }
}

impl Attempts<'_> {
    async fn until_final(&self) -> Result<Process, Unreachable> {
        let mut retries = 0;
        loop {
            let failure = match self.first_hop.throttle(self.within_penalty()).await {
                Ok(process) => return Ok(process),
                Err(failure) => failure,
            };
            let was_stopped = self.was_stopped.take();
            // A forced command may allow `bash -s` alone. A prompt would not have ended by itself.
            let may_allow_plain_shell =
                failure.cause == Cause::Dropped && self.greeting.get() == Greeting::Unasked;
            let is_worth_retrying = match failure.cause {
                Cause::Dropped => may_allow_plain_shell,
                Cause::TurnedAway => was_stopped || !self.is_late.get(),
                Cause::NoConnection | Cause::Stalled => was_stopped,
                Cause::SshFailed => self.ssh.fall_back(),
                // On a terminal, the retry is the attended login.
                Cause::SignIn if self.proxy_lacks_time() && !self.situation.has_terminal => {
                    self.is_patient.set(true);
                    true
                }
                _ => false,
            };
            if !is_worth_retrying || retries == MOST_RETRIES {
                return Err(failure);
            }
            self.greeting.set(if may_allow_plain_shell {
                Greeting::OnRequest
            } else {
                usual_greeting(self.ssh)
            });
            retries += 1;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..=40) << retries)).await;
        }
    }

    /// Whether ssh's timeout would cut off a person whom a proxy or a jump host is waiting for.
    /// That timeout runs until the host itself greets.
    fn proxy_lacks_time(&self) -> bool {
        self.ssh.proxy().is_some() && self.situation.may_wait && !self.is_patient.get()
    }

    async fn within_penalty(&self) -> Result<Process, Unreachable> {
        let penalty = Penalty::of(self.ssh);
        if let Some(cause) = penalty.recent_refusal().filter(|_| self.situation.has_other_way) {
            return Err(cause.because(REASON_IS_ABOVE));
        }
        let _mutex = penalty.wait_for_room(&self.first_hop.penalty_mutex).await;
        self.started.notify_one();
        let mut timed = self.ssh.time_login("unattended");
        let result = self.attempt().await;
        timed.end(|| result.as_ref().map_or_else(Unreachable::for_log, |_| "ok".into()));
        result.inspect_err(|failure| penalty.charge(failure))
    }

    async fn attempt(&self) -> Result<Process, Unreachable> {
        let path = self.pool.new_path()?;
        let log = path.with_extension("log");
        let mut command = self.command(&path);
        let started = File::create(&log).and_then(|file| {
            detach(&mut command).stderr(file);
            Process::start(command, path, self.ssh.mode(), self.greeting.get())
        });
        let watch = Watch {
            pool: self.pool,
            ssh: self.ssh,
            situation: self.situation,
            log: &log,
            stops_at_link: self.proxy_lacks_time(),
            was_stopped: &self.was_stopped,
        };
        let result = watch.until_ready(started.map_err(Unreachable::cannot_run_ssh)?).await;
        let _ = fs::remove_file(&log);
        result
    }

    fn command(&self, socket: &Path) -> Command {
        let timeout = if self.is_patient.get() { Duration::ZERO } else { self.ssh.timeout };
        let log_in = |options: &[&str]| self.ssh.log_in(socket, options, self.greeting.get());
        command(self.pool, self.ssh, self.situation.has_terminal, timeout, log_in)
    }
}

/// The ssh that `log_in` makes of some options, kept from the terminal.
///
/// Not with `BatchMode`, which would also turn off askpass, sshpass and a keyboard-interactive
/// login that asks nothing, all of which let deploy-rs in without a person.
pub fn command(
    pool: &Pool,
    ssh: &Ssh,
    has_terminal: bool,
    timeout: Duration,
    log_in: impl FnOnce(&[&str]) -> Command,
) -> Command {
    let (scripts, askpass) = (pool.scripts(), users_askpass());
    let timeout = format!("ConnectTimeout={}", timeout.as_secs_f64().ceil().min(1e6));
    let mut options = vec!["LogLevel=VERBOSE", &timeout];
    if ssh.allows_prompts() {
        // A stored password that is wrong would be wrong three times, and lock the account.
        options.push("NumberOfPasswordPrompts=1");
    }
    if scripts.is_none() && askpass.is_none() {
        // Nothing else would keep ssh from sending an empty password.
        options.push("BatchMode=yes");
    }
    let mut command = log_in(&options);
    if has_terminal {
        // A key that wants a touch fails at once, and is tried again on the terminal.
        command.env("SSH_SK_HELPER", "/nonexistent");
    }
    if let Some(scripts) = scripts {
        scripts.catch_prompts(&mut command, askpass);
        if ssh.proxy().is_some() {
            scripts.unshare_jumps(&mut command, Jumps::Unattended);
        }
    }
    command
}

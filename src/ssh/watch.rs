//! Waiting for an unattended login, and reading what ssh prints meanwhile.

use std::cell::Cell;
use std::fs::File;
use std::future::pending;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tokio::time::sleep;

use super::process::{LONGEST_PROMPT, Process};
use super::program::{Mode, Ssh};
use super::unattended::Situation;
use super::{Cause, Pool, Unreachable, stderr};
use crate::clock::sleep_while_running;
use crate::notice::Notice;

/// How long a person is waited for: sshd's own default for how long a login may take.
const LOGIN_GRACE: Duration = Duration::from_secs(120);
/// How long a login must stand still at a link before that counts as a sign-in, not as a banner.
const LINK_GRACE: Duration = Duration::from_millis(1500);
/// A master opens its socket as soon as it is authenticated.
const SOCKET_GRACE: Duration = Duration::from_secs(3);
/// A gap between two polls that shows that the guard was stopped or the machine asleep.
const LONG_GAP: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);
const MOST_STDERR: usize = 1 << 20;
const MOST_LINES_SHOWN: usize = 60;

pub struct Watch<'a> {
    pub pool: &'a Pool,
    pub ssh: &'a Ssh,
    pub situation: Situation,
    /// ssh's stderr.
    pub log: &'a Path,
    /// Give up at a sign-in link without showing it, because the login will be made again.
    pub stops_at_link: bool,
    /// Set if the guard was stopped meanwhile. ssh's own timeout runs on through that.
    pub was_stopped: &'a Cell<bool>,
}

/// A login that is not ready. However the wait for it ends, one that was let in is left open.
struct Pending<'a> {
    process: Option<Process>,
    watch: &'a Watch<'a>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let Some(process) = &mut self.process else { return };
        let printed = self.watch.printed();
        if process.exit().is_none()
            && self.watch.has_shell(&printed)
            && printed.len() < LONGEST_PROMPT
        {
            let _ = process.leave_open();
        }
    }
}

impl Watch<'_> {
    pub async fn until_ready(&self, process: Process) -> Result<Process, Unreachable> {
        let mut pending = Pending { process: None, watch: self };
        self.wait_for(pending.process.insert(process)).await?;
        Ok(pending.process.take().expect("it was just put there"))
    }

    async fn wait_for(&self, process: &mut Process) -> Result<(), Unreachable> {
        tokio::select! {
            biased;
            () = self.notice_stops() => {}
            () = process.settle() => {}
            () = self.until(|printed| printed.len() >= MOST_STDERR) => {}
            () = self.run_out_of_time() => {}
            () = self.show_links() => {}
            () = self.miss_socket() => {
                return Err(Cause::SshFailed.because("ssh opened no control socket"));
            }
        }
        let exit = process.exit();
        if exit.is_none() && process.is_ready() {
            return Ok(());
        }
        let printed = self.printed();
        let has_shell = self.has_shell(&printed);
        let exit = match exit {
            Some(_) if has_shell => return Err(Unreachable::from_session(&printed)),
            Some(exit) => exit,
            None if has_shell => {
                return Err(Unreachable::from_no_greeting(&process.last_output(), &printed));
            }
            None => return Err(Unreachable::from_stalled_ssh(&printed)),
        };
        if stderr::is_waiting_for_askpass(&printed) {
            // The dialog would stay open with nobody to read its answer, and hold up the next.
            process.end_group();
        }
        let failure = match self.ssh.mode() {
            Mode::Master => Unreachable::from_ssh(&printed),
            Mode::Direct | Mode::Bare => Unreachable::from_direct_ssh(&printed),
        };
        Err(failure.or_from_sshpass(exit.code()))
    }

    /// From then on it is the host that prints, and its words must not be taken for ssh's.
    fn has_shell(&self, printed: &str) -> bool {
        self.ssh.mode() != Mode::Master && stderr::is_authenticated(printed, self.ssh.hostname())
    }

    async fn notice_stops(&self) {
        loop {
            let before = SystemTime::now();
            sleep(POLL).await;
            if before.elapsed().is_ok_and(|gap| gap > LONG_GAP) {
                self.was_stopped.set(true);
            }
        }
    }

    /// ssh's timeout ends at the host's greeting. This one is for whatever hangs after it.
    async fn run_out_of_time(&self) {
        sleep_while_running(self.ssh.time_to_start()).await;
        let printed = self.printed();
        let has_link = stderr::link_in(&printed).is_some();
        let may_be_a_person =
            self.situation.has_terminal || has_link || stderr::is_waiting_for_askpass(&printed);
        if self.situation.may_wait && may_be_a_person {
            if !has_link {
                (self.pool.tell)(Notice::SlowLogin { host: &self.ssh.login.host });
            }
            sleep_while_running(LOGIN_GRACE).await;
        }
    }

    /// Shows a sign-in link with the lines around it, which may hold a code to enter.
    async fn show_links(&self) {
        self.until(|printed| stderr::link_in(printed).is_some()).await;
        sleep_while_running(LINK_GRACE).await;
        if self.stops_at_link {
            return;
        }
        let (host, mut shown) = (&self.ssh.login.host, 0);
        loop {
            let printed = self.printed();
            let lines: Vec<_> =
                stderr::lines(&printed).take(MOST_LINES_SHOWN).skip(shown).collect();
            if !lines.is_empty() && !stderr::is_authenticated(&printed, self.ssh.hostname()) {
                (self.pool.tell)(Notice::SignIn { host, lines: &lines });
                shown += lines.len();
            }
            sleep(POLL).await;
        }
    }

    /// Ends if a master is logged in and has no socket, as with an ssh that cannot multiplex.
    async fn miss_socket(&self) {
        if self.ssh.mode() != Mode::Master {
            return pending().await;
        }
        self.until(|printed| stderr::is_authenticated(printed, self.ssh.hostname())).await;
        sleep_while_running(SOCKET_GRACE).await;
    }

    async fn until(&self, is_there: impl Fn(&str) -> bool) {
        loop {
            sleep(POLL).await;
            if is_there(&self.printed()) {
                return;
            }
        }
    }

    fn printed(&self) -> String {
        let mut bytes = Vec::new();
        let read = |file: File| file.take(MOST_STDERR as u64).read_to_end(&mut bytes);
        let _ = File::open(self.log).and_then(read);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

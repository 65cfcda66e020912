//! Getting into one host: unattended if that works, else through the user's own master, else with
//! their help on the terminal.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::greeting::SHELL;
use super::penalty::Penalty;
use super::process::Process;
use super::program::Ssh;
use super::unattended::{self, Situation};
use super::unreachable::REASON_IS_ABOVE;
use super::{Cause, Pool, Shell, Unreachable, attended, first_session};
use crate::clock;
use crate::debug_log::Timed;
use crate::fleet::Login;

pub struct Access {
    pub ssh: Ssh,
    /// A login that can serve another shell.
    master: Option<OpenLogin>,
    history: LoginHistory,
}

/// A way into the host.
enum OpenLogin {
    Unattended(Process),
    Attended(Process),
    /// The socket of the user's own ControlMaster.
    Borrowed(PathBuf),
}

/// How unattended logins have gone in this call.
enum LoginHistory {
    Untried,
    NeverWorked,
    HasWorked,
    /// Not tried again: a run of refusals gets an address banned, for deploy-rs too.
    Refused(Unreachable),
}

impl Access {
    pub async fn new(
        login: &Login,
        folder: Option<PathBuf>,
        pool: &Pool,
    ) -> Result<Self, Unreachable> {
        login.check().map_err(|error| Cause::SshFailed.because(error))?;
        let ssh = Ssh::configure(login.clone(), folder, pool);
        // The login will need the scripts, and there is time to write them while `ssh -G` runs.
        let (ssh, _) = tokio::join!(biased; ssh, async { pool.scripts() });
        Ok(Self { ssh, master: None, history: LoginHistory::Untried })
    }

    /// Logs in first, unless the last login still stands.
    pub async fn open_shell(&mut self, pool: &Pool) -> Result<Shell, Unreachable> {
        if self.master.take_if(|master| !master.is_open()).is_some() {
            self.distrust();
        }
        let host = self.ssh.login.to_string();
        let socket = match &self.master {
            Some(master) => master.socket(),
            None => {
                let mut login = self.log_in(pool).await?;
                let stream = login.process().and_then(Process::take_stream);
                let mut master = match (login, stream) {
                    (OpenLogin::Unattended(ssh) | OpenLogin::Attended(ssh), Some(stream)) => {
                        return Ok(Shell::of_login(host, stream, ssh));
                    }
                    (master, _) => master,
                };
                let socket = master.socket().to_owned();
                let first = first_session::open(pool, &self.ssh, &socket, master.process()).await?;
                let master = self.master.insert(master);
                match first {
                    Some(shell) => return Ok(shell),
                    None => master.socket(),
                }
            }
        };
        let dropped = |error| Cause::Dropped.because(format!("{error:#}"));
        let mut timed = Timed::start(|| format!("open a shell on {host}"));
        // The openssh crate cannot ask for the agent, which sudo may need, or send variables.
        let opened = if self.ssh.forwards_agent() || self.ssh.sends_variables() {
            Some(Shell::through_command(host, self.ssh.session(socket, SHELL)))
        } else {
            clock::timeout(self.ssh.timeout, Shell::through_master(host, socket)).await
        };
        let opened = opened.ok_or_else(|| Cause::NoReply.because("no session was opened"));
        let opened = opened.and_then(|shell| shell.map_err(dropped));
        timed.end(|| opened.as_ref().map_or_else(Unreachable::for_log, |_| "ok".into()));
        opened.inspect_err(|_| self.distrust())
    }

    /// Drops the login after a session has failed, unless it is one that cannot be made again.
    pub fn distrust(&mut self) {
        self.master.take_if(|master| matches!(master, OpenLogin::Unattended(_)));
    }

    pub fn is_unattended(&self) -> bool {
        matches!(self.history, LoginHistory::HasWorked)
    }

    /// Where the first login needed a person, lets the next one ask again.
    pub fn allow_prompts(&mut self) {
        if !matches!(self.history, LoginHistory::HasWorked) {
            self.history = LoginHistory::Untried;
        }
    }

    async fn log_in(&mut self, pool: &Pool) -> Result<OpenLogin, Unreachable> {
        let result = match &self.history {
            LoginHistory::Refused(refusal) => return Err(refusal.clone()),
            LoginHistory::Untried => {
                self.history = LoginHistory::NeverWorked;
                self.first_login(pool).await
            }
            // By now the terminal is deploy-rs's, and so may be a master at the user's path.
            _ => {
                let login = unattended::log_in(pool, &self.ssh, Situation::default());
                login.await.map(OpenLogin::Unattended)
            }
        };
        match (&result, &self.history) {
            (Ok(OpenLogin::Unattended(_)), _) => self.history = LoginHistory::HasWorked,
            (Err(failure), LoginHistory::NeverWorked) if failure.is_refusal() => {
                self.history = LoginHistory::Refused(failure.clone());
            }
            _ => {}
        }
        result
    }

    async fn first_login(&self, pool: &Pool) -> Result<OpenLogin, Unreachable> {
        let users_master = || self.ssh.control_path().filter(|socket| is_listening(socket));
        let situation = Situation {
            has_terminal: pool.has_terminal,
            has_other_way: pool.has_terminal || users_master().is_some(),
            // Without a terminal, a timeout that the user has chosen is kept to.
            may_wait: pool.has_terminal || pool.timeout.is_none(),
        };
        let failure = match unattended::log_in(pool, &self.ssh, situation).await {
            Ok(process) => return Ok(OpenLogin::Unattended(process)),
            Err(failure) => failure,
        };
        // They have logged in already, and deploy-rs will get in the same way.
        if let Some(socket) = users_master() {
            tracing::debug!("using the user's own ssh master for {}", self.ssh.login);
            return Ok(OpenLogin::Borrowed(socket));
        }
        if !(pool.has_terminal && self.could_a_person_help(failure.cause)) {
            return Err(failure);
        }
        let (penalty, first_hop) = (Penalty::of(&self.ssh), pool.first_hop(self.ssh.first_hop()));
        let _mutex = penalty.wait_for_room(&first_hop.penalty_mutex).await;
        // Nobody should have to answer twice.
        self.ssh.prefer_master(pool).await;
        if let Some(process) = attended::log_in(pool, &self.ssh).await? {
            return Ok(OpenLogin::Attended(process));
        }
        // They may have got past `failure`, and been stopped by something else.
        let unknown = Cause::LoginRefused.because(REASON_IS_ABOVE);
        match failure.cause {
            Cause::TurnedAway => return Err(failure),
            Cause::JumpRefused => penalty.charge(&failure),
            _ => penalty.charge(&unknown),
        }
        Err(if failure.cause == Cause::LoginRefused { failure } else { unknown })
    }

    fn could_a_person_help(&self, cause: Cause) -> bool {
        match cause {
            Cause::LoginRefused | Cause::HostKeyRefused | Cause::JumpRefused | Cause::SignIn => {
                true
            }
            // A proxy command that wanted the terminal shows only as a closed connection.
            Cause::TurnedAway => self.ssh.proxy().is_some(),
            Cause::NoConnection | Cause::SshFailed | Cause::Stalled => false,
            Cause::NoBash | Cause::NoShell | Cause::AtPrompt | Cause::InInitrd => false,
            Cause::NoReply | Cause::Dropped => false,
        }
    }
}

impl OpenLogin {
    fn socket(&self) -> &Path {
        match self {
            Self::Unattended(process) | Self::Attended(process) => process.socket(),
            Self::Borrowed(socket) => socket,
        }
    }

    fn process(&mut self) -> Option<&mut Process> {
        match self {
            Self::Unattended(process) | Self::Attended(process) => Some(process),
            Self::Borrowed(_) => None,
        }
    }

    fn is_open(&mut self) -> bool {
        match self {
            Self::Unattended(process) | Self::Attended(process) => process.exit().is_none(),
            Self::Borrowed(socket) => is_listening(socket),
        }
    }
}

fn is_listening(socket: &Path) -> bool {
    UnixStream::connect(socket).is_ok()
}

//! A connection to one host, and typed requests to the helper that runs there.

mod helper;
mod login;
mod master;
mod pool;
mod reaper;
mod reply;
mod request;
mod ssh;
mod unreachable;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedSemaphorePermit};

use helper::Helper;
use master::{Master, State};
pub use pool::Pool;
pub use reply::{
    Facts, Lease, Link, Outcome, RUNNING_SYSTEM, Reply, SYSTEM_PROFILE, Standing, Waiter,
};
pub use request::{Action, Mode, Request};
use ssh::Ssh;
pub use unreachable::{Cause, Unreachable};

use crate::fleet::Destination;

/// The helper may wait nearly this long for its turn. A new session gets the connect timeout too.
const TIME_TO_ANSWER: Duration = Duration::from_secs(7);
const TIME_FOR_HISTORY: Duration = Duration::from_secs(60);

pub type Answer = Result<Reply, Unreachable>;

/// Logs in at the first request, and again if the login is lost.
pub struct Connection {
    destination: Destination,
    folder: Option<PathBuf>,
    sudo: Option<String>,
    line: Mutex<Line>,
    pool: Rc<Pool>,
}

#[derive(Default)]
struct Line {
    helper: Option<Helper>,
    /// The right to leave the helper running between requests.
    keep: Option<OwnedSemaphorePermit>,
    master: Option<Master>,
    ssh: Option<Ssh>,
    /// Only the first login may prompt: later, the terminal is deploy-rs's.
    has_tried: bool,
    is_answering: bool,
}

impl Connection {
    pub fn new(
        destination: Destination,
        folder: Option<PathBuf>,
        sudo: Option<String>,
        pool: Rc<Pool>,
    ) -> Self {
        Self { destination, folder, sudo, line: Mutex::default(), pool }
    }

    pub async fn ask(&self, request: &Request) -> Answer {
        let mut line = self.line.lock().await;
        let _active = self.pool.active.acquire().await;
        let had_answered = line.is_answering;
        let mut answer = self.ask_once(&mut line, request).await;
        // Every request is safe to repeat, and an activation may have restarted sshd since the last.
        let is_session_lost =
            |failure: &Unreachable| matches!(failure.cause, Cause::Dropped | Cause::NoReply);
        if had_answered && answer.as_ref().is_err_and(is_session_lost) {
            answer = self.ask_once(&mut line, request).await;
        }
        line.is_answering = answer.is_ok();
        if line.keep.is_none() && answer.is_ok() {
            line.keep = self.pool.kept.clone().try_acquire_owned().ok();
        }
        if line.keep.is_none() {
            line.helper = None;
        }
        answer
    }

    async fn ask_once(&self, line: &mut Line, request: &Request) -> Answer {
        let socket = match line.helper {
            None => self.log_in(line).await?,
            Some(_) => None,
        };
        let timeout = line
            .ssh
            .as_ref()
            .filter(|_| socket.is_some())
            .map(|ssh| ssh.timeout)
            .unwrap_or_default()
            + if request.history.is_some() { TIME_FOR_HISTORY } else { TIME_TO_ANSWER };
        let exchange = async {
            let helper = match &mut line.helper {
                Some(helper) => helper,
                none => {
                    none.insert(self.start_helper(line.ssh.as_ref().zip(socket.as_deref())).await?)
                }
            };
            helper.ask(request).await
        };
        let silence = || Cause::NoReply.because(format!("silent for {}s", timeout.as_secs()));
        let answer =
            tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| Err(silence()));
        if answer.is_err() {
            line.helper = None;
            // A login that took a person is given the chance to recover.
            line.master.take_if(|master| !master.attended);
        }
        answer
    }

    /// Returns the socket to open sessions through, or none for this machine.
    async fn log_in(&self, line: &mut Line) -> Result<Option<PathBuf>, Unreachable> {
        let Destination::Ssh(login) = &self.destination else {
            return Ok(None);
        };
        login.check().map_err(|error| Cause::NoConnection.because(error))?;
        line.master.take_if(|master| matches!(master.state(), State::Ended));
        if let Some(master) = &line.master {
            return Ok(Some(master.socket().into()));
        }
        let pool = &self.pool;
        let ssh = match &mut line.ssh {
            Some(ssh) => ssh,
            none => {
                none.insert(Ssh::configure(login.clone(), self.folder.clone(), pool.timeout).await)
            }
        };
        let person_near = pool.has_terminal && !std::mem::replace(&mut line.has_tried, true);
        let master = match login::unattended(pool, ssh, person_near).await {
            Err(failure) if failure.needs_a_person() => match ssh.users_master() {
                // They have logged in already, and deploy-rs will get in the same way.
                Some(socket) => return Ok(Some(socket)),
                None if person_near => login::attended(pool, ssh, failure).await?,
                None => return Err(failure),
            },
            result => result?,
        };
        Ok(Some(line.master.insert(master).socket().into()))
    }

    async fn start_helper(&self, through: Option<(&Ssh, &Path)>) -> Result<Helper, Unreachable> {
        let sudo = self.sudo.as_deref();
        let (started, cause) = match through {
            // The openssh crate cannot ask for the agent, which sudo may need.
            Some((ssh, socket)) if ssh.forwards_agent() => {
                (Helper::through_command(ssh.session(socket), sudo), Cause::Dropped)
            }
            Some((_, socket)) => (Helper::through_master(socket, sudo).await, Cause::Dropped),
            None => {
                let mut bash = Command::new("bash");
                bash.arg("-s");
                (Helper::through_command(bash, sudo), Cause::NoBash)
            }
        };
        started.map_err(|error| cause.because(format!("{error:#}")))
    }
}

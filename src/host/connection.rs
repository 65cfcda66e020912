//! Requests to one host, over a session that is opened when needed and again when lost.

use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedSemaphorePermit};

use super::access::Access;
use super::helper::Helper;
use super::{Answer, Cause, Pool, Request, Unreachable};
use crate::fleet::Destination;

/// The helper may wait nearly this long for its turn.
const TIME_TO_ANSWER: Duration = Duration::from_secs(7);
const TIME_FOR_HISTORY: Duration = Duration::from_secs(60);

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
    /// None for this machine.
    access: Option<Access>,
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
        let mut answer = match line.helper {
            Some(_) => self.ask_once(&mut line, request).await,
            None => self.pool.in_turn(Box::pin(self.ask_once(&mut line, request))).await,
        };
        // Every request is safe to repeat, and an activation may have restarted sshd since the last.
        let is_session_lost =
            |failure: &Unreachable| matches!(failure.cause, Cause::Dropped | Cause::NoReply);
        if line.is_answering && answer.as_ref().is_err_and(is_session_lost) {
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
        let mut limit = if request.history.is_some() { TIME_FOR_HISTORY } else { TIME_TO_ANSWER };
        if let (None, Destination::Ssh(login)) = (&line.helper, &self.destination) {
            let access = match &mut line.access {
                Some(access) => access,
                none => none.insert(Access::new(login, self.folder.clone(), &self.pool).await?),
            };
            access.log_in(&self.pool).await?;
            limit += access.ssh.timeout;
        }

        let answer = tokio::time::timeout(limit, self.exchange(line, request)).await;
        let silence = |_| Err(Cause::NoReply.because(format!("silent for {}s", limit.as_secs())));
        let answer = answer.unwrap_or_else(silence);
        if answer.is_err() {
            line.helper = None;
            line.access.iter_mut().for_each(Access::distrust);
        }
        answer
    }

    async fn exchange(&self, line: &mut Line, request: &Request) -> Answer {
        let helper = match &mut line.helper {
            Some(helper) => helper,
            none => none.insert(self.start_helper(line.access.as_ref()).await?),
        };
        helper.ask(request).await
    }

    async fn start_helper(&self, access: Option<&Access>) -> Result<Helper, Unreachable> {
        let sudo = self.sudo.as_deref();
        let (started, cause) = match access {
            // The openssh crate cannot ask for the agent, which sudo may need.
            Some(access) if access.ssh.forwards_agent() => {
                (Helper::through_command(access.ssh.session(access.socket()), sudo), Cause::Dropped)
            }
            Some(access) => (Helper::through_master(access.socket(), sudo).await, Cause::Dropped),
            None => {
                let mut bash = Command::new("bash");
                bash.arg("-s");
                (Helper::through_command(bash, sudo), Cause::NoBash)
            }
        };
        started.map_err(|error| cause.because(format!("{error:#}")))
    }
}

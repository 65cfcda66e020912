//! Requests to one host, over a session that is opened when needed and again when lost.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedSemaphorePermit};

use super::session::Session;
use super::{Answer, Request};
use crate::clock;
use crate::fleet::Destination;
use crate::ssh::{Cause, Connection, Pool, Unreachable};

/// The helper may wait nearly this long for its turn.
const TIME_TO_ANSWER: Duration = Duration::from_secs(7);
const TIME_FOR_HISTORY: Duration = Duration::from_secs(60);

pub struct Client {
    sudo: Option<String>,
    line: Mutex<Line>,
    pool: Rc<Pool>,
}

struct Line {
    connection: Connection,
    helper: Option<Session>,
    /// The right to leave the helper running between requests.
    keep: Option<OwnedSemaphorePermit>,
    is_answering: bool,
}

impl Client {
    pub fn new(
        destination: Destination,
        folder: Option<PathBuf>,
        sudo: Option<String>,
        pool: Rc<Pool>,
    ) -> Self {
        let connection = Connection::new(destination, folder);
        let line = Line { connection, helper: None, keep: None, is_answering: false };
        Self { sudo, line: Mutex::new(line), pool }
    }

    pub async fn ask(&self, request: &Request) -> Answer {
        let mut line = self.line.lock().await;
        let _active = self.pool.active.acquire().await;
        let mut answer = match line.helper {
            Some(_) => self.ask_once(&mut line, request).await,
            None => self.pool.throttle(Box::pin(self.ask_once(&mut line, request))).await,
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
        let helper = match &mut line.helper {
            Some(helper) => helper,
            none => {
                let shell = line.connection.open_shell(&self.pool).await?;
                limit += line.connection.startup_time();
                none.insert(Session::new(shell, self.sudo.as_deref()))
            }
        };
        let answer = clock::timeout(limit, helper.ask(request)).await;
        let silence = || Err(Cause::NoReply.because(format!("silent for {}s", limit.as_secs())));
        let answer = answer.unwrap_or_else(silence);
        if answer.is_err() {
            line.helper = None;
            line.connection.distrust();
        }
        answer
    }
}

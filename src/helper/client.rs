//! Requests to one destination, over a session that is opened when needed and again when lost.

use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::OwnedSemaphorePermit;

use super::abandoned::Abandoned;
use super::session::Session;
use super::{Answer, Op, PasswordState, REFUSED, Reply, Request, RequestId, Sudo};
use crate::debug_log::Timed;
use crate::fleet::Destination;
use crate::ssh::{Cause, Connection, Pool, Shell, Spare, Unreachable};

pub struct Client {
    connection: Connection,
    sudo: Option<Sudo>,
    session: Option<Session>,
    /// The right to leave the session open between requests, within the file limit.
    permit: Option<OwnedSemaphorePermit>,
    is_answering: bool,
    abandoned: Abandoned,
    pool: Rc<Pool>,
}

impl Client {
    pub fn new(
        destination: Destination,
        folder: Option<PathBuf>,
        sudo: Option<Sudo>,
        pool: Rc<Pool>,
    ) -> Self {
        let abandoned = Abandoned::at(&destination);
        let connection = Connection::new(destination, folder);
        Self { connection, sudo, session: None, permit: None, is_answering: false, abandoned, pool }
    }

    /// `unanswered` lists the requests to this host that may yet change it. This one cancels them,
    /// and stays in the list itself if it gets no reply, or if the future is dropped.
    pub async fn ask(&mut self, request: &Request, unanswered: &mut Vec<RequestId>) -> Answer {
        let pool = self.pool.clone();
        let _active = pool.active.acquire().await;
        self.permit = self.permit.take().or_else(|| pool.keep_session());
        let mut answer = match self.session {
            Some(_) => self.ask_once(request, unanswered).await,
            None => pool.throttle(Box::pin(self.ask_once(request, unanswered))).await,
        };
        // Every request is safe to repeat, and an activation may have restarted sshd since the last.
        let is_session_lost = |failure: &Unreachable| {
            matches!(failure.cause, Cause::Dropped | Cause::NoReply) || failure.may_be_booting()
        };
        if self.is_answering && answer.as_ref().is_err_and(is_session_lost) {
            answer = Box::pin(self.ask_once(request, unanswered)).await;
        }
        self.is_answering = answer.is_ok();
        self.permit.take_if(|_| answer.is_err());
        if self.permit.is_none() {
            self.session = None;
        }
        answer
    }

    /// A shell beside the helper's, on the same login.
    pub async fn open_shell(&mut self) -> Result<Shell, Unreachable> {
        self.pool.throttle(self.connection.open_shell(&self.pool, false)).await
    }

    pub fn sudo(&self) -> Option<&Sudo> {
        self.sudo.as_ref()
    }

    pub fn password_state(&self) -> &PasswordState {
        self.sudo.as_ref().map_or(&PasswordState::Unknown, |sudo| &sudo.password)
    }

    /// With an accepted password, the next request starts a new helper.
    pub fn set_password_state(&mut self, state: PasswordState) {
        self.session.take_if(|_| state.accepted().is_some());
        self.sudo.iter_mut().for_each(|sudo| sudo.password = state.clone());
    }

    /// The next request starts a new helper, which may turn into root through one of these closures.
    pub fn offer_gates(&mut self, gates: Vec<String>) {
        if let Some(sudo) = &mut self.sudo {
            (sudo.gates, self.session) = (gates, None);
        }
    }

    /// Whether it has logged in with nobody's help, and is still answered.
    pub fn is_unattended(&self) -> bool {
        self.is_answering && self.connection.is_unattended()
    }

    /// `None` unless a second login can be counted on to need nobody either.
    pub fn plan_spare(&self) -> Option<Spare> {
        self.is_unattended().then(|| self.connection.plan_spare(&self.pool))?
    }

    pub fn allow_prompts(&mut self) {
        self.connection.allow_prompts();
    }

    /// The next request logs in again, unless that would need a person.
    pub fn log_out(&mut self) {
        self.session = None;
        self.connection.distrust();
    }

    async fn ask_once(&mut self, request: &Request, unanswered: &mut Vec<RequestId>) -> Answer {
        let session = match &mut self.session {
            Some(session) => session,
            none => {
                let needs_no_reopening =
                    self.permit.is_some() || self.pool.expects_one_request.get();
                let is_only_shell = needs_no_reopening && !self.pool.expects_more_shells.get();
                let shell = self.connection.open_shell(&self.pool, is_only_shell).await?;
                let startup_time = self.connection.startup_time();
                none.insert(Session::new(shell, self.sudo.as_ref(), startup_time))
            }
        };
        let id = RequestId::random();
        if request.op.opens_or_closes_host() {
            self.abandoned.load_into(unanswered);
            self.abandoned.add(id);
        }
        let earlier = unanswered.clone();
        unanswered.extend(request.writes().then_some(id));
        let host = self.connection.destination();
        let mut timed = Timed::start(|| format!("request {} to {host}", name_of(&request.op)));
        let answer = session.ask(request, id, &earlier).await;
        timed.end(|| answer.as_ref().map_or_else(Unreachable::for_log, outcome_of));
        match &answer {
            Ok(reply) if reply.cannot_lock.is_none() => unanswered.clear(),
            // An account that cannot write has cancelled nothing.
            Ok(_) => *unanswered = earlier,
            Err(_) => self.log_out(),
        }
        // A deploy can change the password, and the old one must not be tried at each new login.
        let why = answer.as_ref().ok().and_then(|reply| reply.cannot_lock.as_ref());
        if why.is_some_and(|why| why.contains(REFUSED)) {
            self.set_password_state(PasswordState::Lacking(REFUSED));
        }
        self.abandoned.keep_only(unanswered);
        answer
    }
}

fn name_of(op: &Op) -> String {
    let fields = serde_json::to_value(op).unwrap_or_default();
    fields["op"].as_str().unwrap_or_default().to_owned()
}

/// Without the reason why it cannot lock, which may quote the `sudo` setting.
fn outcome_of(reply: &Reply) -> String {
    let outcome = reply.outcome.map_or("ok".into(), |outcome| format!("{outcome:?}"));
    outcome + if reply.cannot_lock.is_some() { ", read-only" } else { "" }
}

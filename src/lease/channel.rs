//! Gets a request to one host: by which login, and what this machine keeps of the answer.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::local_journal::{add_unwritten_notes, is_forbidden};
use super::login::{Login, wanted_keep};
use super::logins::Logins;
use super::{Call, Hold, Liveness, records};
use crate::helper::{Answer, Caller, Op, Reply, Request, RequestId};
use crate::journal;
use crate::model::{Force, Holder, Keep, LeaseId, Outcome, Owner, Ttl};
use crate::notice::Notice;
use crate::ssh::Cause;

const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// Heartbeats are as slow as the lease says, and that may be anything.
const LONGEST_WATCH: Duration = Duration::from_secs(30);

pub(super) struct Channel {
    call: Rc<Call>,
    holder: Holder,
    unanswered: Vec<RequestId>,
    may_hold: bool,
    has_answered: bool,
    /// The host fell silent while the guard was stopping, so it is asked no more.
    is_given_up: bool,
    /// A run of this holder's that was found to be dead.
    dead_run: Option<String>,
}

impl Channel {
    pub fn new(call: Rc<Call>, holder: Holder) -> Self {
        Self {
            call,
            holder,
            unanswered: Vec::new(),
            may_hold: false,
            has_answered: false,
            is_given_up: false,
            dead_run: None,
        }
    }

    /// Whether a `Take` was sent and not undone, answered or not.
    pub fn may_hold(&self) -> bool {
        self.may_hold
    }

    /// Who is asking, and on what terms.
    pub fn caller(&self, logins: &Logins, hold: &Hold) -> Caller {
        let terms = &self.call.terms;
        let (ttl, reason) = match hold {
            // It is taken again on the terms that it had.
            Hold::Gone(lease) => (Some(lease.ttl), &lease.reason),
            _ => (logins.nodes().map(|node| node.policy.ttl).max(), &terms.reason),
        };
        let keep = match hold {
            Hold::Gone(lease) if lease.keep == Some(Keep::Always) => lease.keep,
            _ => wanted_keep(logins.nodes(), terms),
        };
        Caller {
            call: self.call.id.clone(),
            parents: self.call.parents.clone(),
            dead: self.dead_run.clone(),
            holder: self.holder.name.clone(),
            workspace: self.holder.workspace.clone(),
            holder_key: records::key_of(&self.holder),
            reason: reason.clone(),
            ttl: ttl.unwrap_or(Ttl::DEFAULT).to_string(),
            ttl_given: terms.ttl.is_some(),
            keep,
            passes_freeze: hold.passes_freeze(terms),
            stamp: serde_json::json!(self.stamp(logins)),
        }
    }

    pub fn stamp(&self, logins: &Logins) -> journal::Stamp {
        self.call.stamp(logins.address(), &logins.name(), &self.holder.name)
    }

    /// Has the next request also cancel those of `other`, which leads to the same host.
    pub fn join(&mut self, other: Self) {
        self.unanswered.extend(other.unanswered);
    }

    /// Where another run of this holder's is in the way, this finds out whether it is dead.
    pub async fn ask(&mut self, logins: &mut Logins, mut request: Request) -> Answer {
        let may_watch = match &request.op {
            Op::Look { intent: Some(_), force, .. }
            | Op::Take { force, .. }
            | Op::Enqueue { force, .. }
            | Op::Release { force, .. } => *force == Force::No,
            Op::Renew => true,
            _ => return self.send(logins, &request).await,
        };
        let mut first_seen = None;
        loop {
            let reply = self.send(logins, &request).await?;
            let is_done = request.op.changes_lease() && reply.outcome != Some(Outcome::Held);
            let in_the_way = reply.found.as_ref().filter(|lease| lease.owner == Owner::OtherRun);
            let Some(lease) = in_the_way.filter(|_| !is_done) else { return Ok(reply) };
            let (renewed, when) = *first_seen.get_or_insert((lease.renewed_ms, Instant::now()));
            let is_in_doubt = renewed == lease.renewed_ms && when.elapsed() < LONGEST_WATCH;
            match Liveness::of(lease) {
                Liveness::Dead if self.dead_run.as_ref() != Some(&lease.call) => {
                    self.dead_run = Some(lease.call.clone());
                    request.caller.dead = self.dead_run.clone();
                }
                Liveness::Presumed if may_watch && is_in_doubt => {
                    tokio::time::sleep(WATCH_INTERVAL).await;
                }
                _ => return Ok(reply),
            }
        }
    }

    pub async fn ask_through(&mut self, login: &mut Login, request: &Request) -> Answer {
        let given_up = || Err(Cause::NoReply.because("not waited for, as the guard was stopped"));
        if self.is_given_up {
            return given_up();
        }
        let profiles = login.nodes.iter().flat_map(|node| &node.profiles).filter(|_| request.facts);
        let profiles = profiles.map(|profile| profile.location.clone()).collect();
        let request = Request { profiles, ..request.clone() };
        // A command that shrugs off a signal goes on, and so must its heartbeats.
        let is_heartbeat = matches!(request.op, Op::Heartbeat { .. });
        let answer = tokio::select! {
            answer = Box::pin(login.client.ask(&request, &mut self.unanswered)) => answer,
            () = self.call.grace_expired(), if !is_heartbeat => {
                self.is_given_up = self.has_answered;
                return given_up();
            }
        };
        login.trouble = trouble_with(&answer);
        if answer.is_ok() {
            (login.has_answered, self.has_answered) = (true, true);
            self.call.last_reply.set(Instant::now());
        }
        answer
    }

    /// Drops this machine's records of a lease there.
    pub fn forget(&self, logins: &Logins) {
        for login in logins.iter() {
            self.call.check_stored(records::forget(&self.holder, login.destination()));
        }
    }

    /// Tries the preferred login, and then each other one that has answered before.
    async fn send(&mut self, logins: &mut Logins, request: &Request) -> Answer {
        if matches!(request.op, Op::Take { .. }) && !self.may_hold {
            // First, so that `release` finds the lease even if its reply never gets here.
            self.may_hold = true;
            self.remember(logins, logins.remembered().next().unwrap_or(&LeaseId::default()));
        }
        let preferred = logins.destination().clone();
        let mut answer = self.ask_through(logins.at(&preferred), request).await;
        for other in logins.fallbacks() {
            if answer.is_err()
                && let Ok(reply) = self.ask_through(logins.at(&other), request).await
            {
                logins.prefer(&other);
                answer = Ok(reply);
            }
        }
        match &mut answer {
            Ok(reply) => {
                self.keep_records(logins, &request.op, reply);
                self.gather_facts(logins, request, reply).await;
            }
            Err(failure) if !request.records.entries.is_empty() => {
                let why = &failure.to_string();
                (self.call.tell)(Notice::NotJournalled { node: &logins.name(), why });
                self.call.check_stored(journal::append_locally(request.records.entries.clone()));
            }
            Err(_) => {}
        }
        answer
    }

    /// Adds what each other login says of its own profiles, which no other account may be able to see.
    async fn gather_facts(&mut self, logins: &mut Logins, request: &Request, reply: &mut Reply) {
        let Some(mut facts) = reply.facts.take() else { return };
        let is_ours =
            |reply: &Reply| reply.lease.as_ref().is_some_and(|l| l.owner == Owner::ThisCall);
        for other in logins.fallbacks() {
            let read = Request::new(Op::READ, request.caller.clone(), request.announcement.clone());
            let login = logins.at(&other);
            let Ok(seen) = self.ask_through(login, &Request { facts: true, ..read }).await else {
                continue;
            };
            login.is_elsewhere = is_ours(reply) && !is_ours(&seen);
            facts.extend(seen.facts.unwrap_or_default());
        }
        if is_forbidden(reply) {
            add_unwritten_notes(logins, &mut facts);
        }
        reply.facts = Some(facts);
    }

    fn keep_records(&mut self, logins: &Logins, op: &Op, reply: &Reply) {
        self.call.check_stored(journal::append_locally(reply.written.iter().cloned()));
        // An account that cannot lock has had its one warning.
        let is_news = !reply.written.is_empty() && !is_forbidden(reply);
        if let Some(why) = reply.journal_error.as_ref().filter(|_| is_news) {
            (self.call.tell)(Notice::NotJournalled { node: &logins.name(), why });
        }
        if let Some(why) = &reply.note_error {
            (self.call.tell)(Notice::NotNoted { node: &logins.name(), why });
        }
        if !op.changes_lease() {
            return;
        }
        let lease = reply.lease.as_ref().filter(|lease| lease.is_mine());
        self.may_hold = lease.is_some_and(|lease| lease.owner == Owner::ThisCall);
        match lease {
            Some(lease) => self.remember(logins, &lease.id),
            None => self.forget(logins),
        }
    }

    fn remember(&self, logins: &Logins, lease: &LeaseId) {
        for login in logins.iter().filter(|login| login.has_answered) {
            self.call.check_stored(records::remember(&self.holder, &login.nodes, lease));
        }
    }
}

pub(super) fn trouble_with(answer: &Answer) -> Option<String> {
    match answer {
        Ok(reply) => reply.cannot_lock.as_ref().map(|why| format!("cannot lock ({why})")),
        Err(failure) => Some(failure.to_string()),
    }
}

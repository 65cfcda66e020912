//! Asking one host: by which login, and what this machine keeps of the answer.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::host::{Hold, Host, trouble_with};
use super::local_journal::is_forbidden;
use super::{Liveness, records};
use crate::fleet::Destination;
use crate::helper::{Answer, Caller, Op, Records, Reply, Request};
use crate::journal::{self, Event};
use crate::model::{Force, LeaseId, Outcome, Owner, Ttl};
use crate::notice::Notice;
use crate::ssh::{Cause, Unreachable};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// Heartbeats are as slow as the lease says, and that may be anything.
const LONGEST_WATCH: Duration = Duration::from_secs(30);

/// What a request reads besides, which saves that a round trip of its own.
#[derive(Clone, Copy, Default)]
pub struct Also {
    pub facts: bool,
    pub units: bool,
}

impl Host {
    pub fn request(&self, op: Op) -> Request {
        Request {
            op,
            caller: self.caller(),
            announcement: self.announcement(),
            records: Records::default(),
            facts: false,
            profiles: Vec::new(),
            identify: false,
            check_room: false,
            units: false,
            unit_names: Vec::new(),
            inspect: Vec::new(),
            skips_packages: false,
            query: Vec::new(),
        }
    }

    /// A request that also refreshes [`Host::facts`].
    pub fn request_with_facts(&self, op: Op) -> Request {
        Request { facts: true, ..self.request(op) }
    }

    pub fn request_and(&self, op: Op, Also { facts, units }: Also) -> Request {
        Request { facts, units, ..self.request(op) }
    }

    pub async fn ask(&mut self, request: Request) -> Answer {
        let op = request.op.clone();
        let answer = self.ask_without_folding(request).await;
        self.fold(&op, &answer);
        answer
    }

    /// Asks the login at `login`, whose account may see what the others' cannot.
    pub async fn query<T: DeserializeOwned>(
        &mut self,
        login: &Destination,
        words: &[&str],
    ) -> Result<T, Unreachable> {
        let query = words.iter().map(|word| (*word).to_owned()).collect();
        let request = Request { query, ..self.request(Op::READ) };
        let reply = self.send_through(self.login_at(login), &request).await?;
        let garbled = |why| Cause::NoReply.because(format!("garbled: {why}"));
        serde_json::from_value(reply.result).map_err(garbled)
    }

    /// Refreshes [`Host::facts`], and changes nothing.
    pub async fn read_facts(&mut self) -> Answer {
        self.ask(self.request_with_facts(Op::READ)).await
    }

    /// Repeats a request until it is answered or `limit` has passed, since sshd may be restarting.
    pub async fn ask_within(&mut self, limit: Duration, request: Request) -> Answer {
        let began = Instant::now();
        loop {
            match self.ask(request.clone()).await {
                Err(_) if began.elapsed() <= limit => tokio::time::sleep(RETRY_INTERVAL).await,
                answer => return answer,
            }
        }
    }

    /// Journal entries for `events`, stamped as this host's.
    pub fn entries(&self, events: &[Event]) -> Records {
        let entries = events.iter().map(|event| journal::entry(&self.stamp(), event)).collect();
        Records { entries, ..Records::default() }
    }

    /// As [`Host::entries`], with a `lost` entry in front if the lease is lost.
    pub fn entries_with_loss(&self, mut events: Vec<Event>) -> Records {
        if let Hold::Lost(to) = &self.hold {
            events.insert(0, Event::Lost { to: to.clone() });
        }
        self.entries(&events)
    }

    /// Writes on the host and on this machine. A host that never answered is not waited for again.
    pub async fn record(&mut self, records: Records) -> Answer {
        self.record_and(records, Also::default()).await
    }

    pub async fn record_and(&mut self, records: Records, also: Also) -> Answer {
        if !self.was_reached {
            self.record_locally(records);
            return self.answer.clone();
        }
        self.ask(Request { records, ..self.request_and(Op::READ, also) }).await
    }

    pub fn record_locally(&self, records: Records) {
        self.call.check_stored(journal::append_locally(records.entries));
    }

    /// Drops this machine's records of a lease there.
    pub fn forget(&self) {
        for login in &self.logins {
            self.call.check_stored(records::forget(&self.holder, login.destination()));
        }
    }

    /// Where another run of this holder's is in the way, this finds out whether it is dead.
    pub(super) async fn ask_without_folding(&mut self, mut request: Request) -> Answer {
        let may_watch = match &request.op {
            Op::Look { intent: Some(_), force, .. }
            | Op::Take { force, .. }
            | Op::Enqueue { force, .. }
            | Op::Release { force, .. } => *force == Force::No,
            Op::Renew => true,
            _ => return self.send(&request).await,
        };
        let mut first_seen = None;
        loop {
            let reply = self.send(&request).await?;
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

    /// Tries the preferred login, and then each other one that has answered before.
    async fn send(&mut self, request: &Request) -> Answer {
        if matches!(request.op, Op::Take { .. }) && !self.may_hold {
            // First, so that `release` finds the lease even if its reply never gets here.
            self.may_hold = true;
            self.remember(self.remembered().next().unwrap_or(&LeaseId::default()));
        }
        let mut answer = self.send_through(self.preferred, request).await;
        for index in self.other_logins() {
            if answer.is_err()
                && let Ok(reply) = self.send_through(index, request).await
            {
                (self.preferred, answer) = (index, Ok(reply));
            }
        }
        match &answer {
            Ok(reply) => {
                self.keep_records(&request.op, reply);
                self.gather_facts(reply).await;
                self.keep_notes(&request.records, reply);
            }
            Err(failure) if !request.records.entries.is_empty() => {
                let why = &failure.to_string();
                (self.call.tell)(Notice::NotJournalled { node: &self.name(), why });
                self.record_locally(request.records.clone());
            }
            Err(_) => {}
        }
        answer
    }

    async fn send_through(&mut self, index: usize, request: &Request) -> Answer {
        let given_up = || Err(Cause::NoReply.because("not waited for, as the guard was stopped"));
        if self.is_given_up {
            return given_up();
        }
        let login = &mut self.logins[index];
        let profiles = login.nodes.iter().flat_map(|node| &node.profiles).filter(|_| request.facts);
        let profiles = profiles.map(|profile| profile.location.clone()).collect();
        let request =
            Request { profiles, inspect: self.inspection.wanted.clone(), ..request.clone() };
        // A command that shrugs off a signal goes on, and so must its heartbeats.
        let is_heartbeat = matches!(request.op, Op::Heartbeat { .. });
        let answer = tokio::select! {
            answer = Box::pin(login.client.ask(&request, &mut self.unanswered)) => answer,
            () = self.call.grace_expired(), if !is_heartbeat => {
                self.is_given_up = self.was_reached;
                return given_up();
            }
        };
        login.trouble = trouble_with(&answer);
        let mut reply = answer?;
        self.inspection.wanted.clear();
        self.inspection.listing.extend(reply.inspection.take());
        login.has_answered = true;
        self.call.last_reply.set(Instant::now());
        Ok(reply)
    }

    fn other_logins(&self) -> Vec<usize> {
        let is_usable =
            |index: &usize| *index != self.preferred && self.logins[*index].has_answered;
        (0..self.logins.len()).filter(is_usable).collect()
    }

    /// Each login is asked about its own profiles, which no other account may be able to see.
    async fn gather_facts(&mut self, reply: &Reply) {
        let Some(mut facts) = reply.facts.clone() else { return };
        let is_ours =
            |reply: &Reply| reply.lease.as_ref().is_some_and(|l| l.owner == Owner::ThisCall);
        for index in self.other_logins() {
            let request = self.request_with_facts(Op::READ);
            let Ok(other) = self.send_through(index, &request).await else { continue };
            self.logins[index].is_elsewhere = is_ours(reply) && !is_ours(&other);
            facts.extend(other.facts.unwrap_or_default());
        }
        if is_forbidden(reply) {
            self.add_unwritten_notes(&mut facts);
        }
        self.facts = Some(facts);
    }

    /// A host gathers its facts before it writes, so they lack the notes of the same request.
    fn keep_notes(&mut self, records: &Records, reply: &Reply) {
        if let Some(why) = &reply.note_error {
            (self.call.tell)(Notice::NotNoted { node: &self.name(), why });
        }
        for (path, note) in &records.notes {
            let link = self.facts.as_mut().and_then(|facts| facts.links.get_mut(path));
            link.into_iter().for_each(|link| link.note.clone_from(note));
        }
    }

    fn keep_records(&mut self, op: &Op, reply: &Reply) {
        self.call.check_stored(journal::append_locally(reply.written.iter().cloned()));
        // An account that cannot lock has had its one warning.
        let is_news = !reply.written.is_empty() && !is_forbidden(reply);
        if let Some(why) = reply.journal_error.as_ref().filter(|_| is_news) {
            (self.call.tell)(Notice::NotJournalled { node: &self.name(), why });
        }
        if !op.changes_lease() {
            return;
        }
        let lease = reply.lease.as_ref().filter(|lease| lease.is_mine());
        self.may_hold = lease.is_some_and(|lease| lease.owner == Owner::ThisCall);
        match lease {
            Some(lease) => self.remember(&lease.id),
            None => self.forget(),
        }
    }

    fn remember(&self, lease: &LeaseId) {
        for login in self.logins.iter().filter(|login| login.has_answered) {
            self.call.check_stored(records::remember(&self.holder, &login.nodes, lease));
        }
    }

    fn caller(&self) -> Caller {
        let terms = &self.call.terms;
        let (ttl, reason) = match &self.hold {
            // It is taken again on the terms that it had.
            Hold::Gone(lease) => (Some(lease.ttl), &lease.reason),
            _ => (self.nodes().map(|node| node.policy.ttl).max(), &terms.reason),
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
            keep: self.wanted_keep(),
            passes_freeze: self.passes_freeze(),
            stamp: serde_json::json!(self.stamp()),
        }
    }

    fn stamp(&self) -> journal::Stamp {
        self.call.stamp(self.logins[0].destination().host(), &self.name(), &self.holder.name)
    }
}

//! One machine, however many names it has: what this call knows of it, and asking it for more.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::channel::{Channel, trouble_with};
use super::extras::{Also, Inspection};
use super::local_journal::is_forbidden;
use super::login::Login;
use super::logins::Logins;
use super::run::Renewal;
use super::waiters::Waiters;
use super::{Call, Hold, HostId, Pass, Stage};
use crate::clock::Stopwatch;
use crate::fleet::{Destination, Node};
use crate::helper::{Answer, Op, Records, Reply, Request};
use crate::journal::{self, Event};
use crate::model::{Facts, Freeze, Holder, Lease, Outcome, Owner};
use crate::notice::Notice;
use crate::ssh::{Cause, Unreachable};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub struct Host {
    pub id: HostId,
    pub holder: Holder,
    pub hold: Hold,
    pub stage: Stage,
    pub pass: Pass,
    /// The survey's answer, or that to the last operation which asked for or gave up the lease.
    pub answer: Answer,
    /// The lease that was there before this call had it.
    pub found: Option<Lease>,
    /// The lease as it was last seen.
    pub lease: Option<Lease>,
    pub facts: Option<Facts>,
    pub inspection: Inspection,
    /// Whether it has answered at any time in this call.
    pub was_reached: bool,
    /// It is to be taken by force, but only when its own activation is about to start.
    pub is_force_deferred: bool,
    pub call: Rc<Call>,
    pub logins: Logins,
    pub waiters: Waiters,
    pub(super) renewal: Renewal,

    channel: Channel,
    /// Empty until it has answered.
    boot: String,
    machine: Option<String>,
    last_reply: Stopwatch,
}

impl Host {
    pub(super) fn new(login: Login, holder: Holder, hold: Hold, call: Rc<Call>) -> Self {
        Self {
            id: call.next_host_id(),
            hold,
            stage: Stage::Running,
            pass: Pass::Nothing,
            answer: Err(Cause::NoReply.because("it was not asked")),
            found: None,
            lease: None,
            facts: None,
            inspection: Inspection::default(),
            was_reached: false,
            is_force_deferred: false,
            logins: Logins::new(login),
            waiters: Waiters::new(&call.id, holder.clone()),
            renewal: Renewal { is_missing: false, ended: None, last_heartbeat: Stopwatch::start() },
            channel: Channel::new(call.clone(), holder.clone()),
            boot: String::new(),
            machine: None,
            last_reply: Stopwatch::start(),
            holder,
            call,
        }
    }

    /// Takes over the logins of `other`, which has turned out to be the same machine.
    pub(super) fn join(&mut self, other: Self, is_in_front: bool) {
        self.logins.join(other.logins, is_in_front);
        self.channel.join(other.channel);
        // The call may already know the host by the older id.
        self.id = self.id.min(other.id);
        if let Some((facts, more)) = self.facts.as_mut().zip(other.facts) {
            facts.extend(more);
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.logins.nodes()
    }

    pub fn distinct_nodes(&self) -> Vec<&Node> {
        self.logins.distinct_nodes()
    }

    pub fn name(&self) -> String {
        self.logins.name()
    }

    pub fn destination(&self) -> &Destination {
        self.logins.destination()
    }

    pub(super) fn boot_id(&self) -> &str {
        &self.boot
    }

    pub(super) fn machine_id(&self) -> Option<&String> {
        self.machine.as_ref()
    }

    pub(super) fn silent_for(&self) -> Duration {
        self.last_reply.elapsed()
    }

    pub(super) fn may_hold(&self) -> bool {
        self.channel.may_hold()
    }

    pub fn reply(&self) -> Option<&Reply> {
        self.answer.as_ref().ok()
    }

    /// As the host gave it. [`super::Leases::outcome`] also allows for the queue.
    pub fn outcome(&self) -> Outcome {
        self.reply().map_or(Outcome::Unreachable, |reply| reply.outcome.unwrap_or(Outcome::Skipped))
    }

    /// The lease that keeps others off the host, as it was found.
    pub fn lease_in_force(&self) -> Option<&Lease> {
        self.found.as_ref().filter(|lease| lease.is_in_force())
    }

    /// The lease, if this call took it and still has it. A run's lease is not its children's.
    pub fn own_lease(&self) -> Option<&Lease> {
        match &self.hold {
            Hold::Held(lease) if lease.owner == Owner::ThisCall => Some(lease),
            _ => None,
        }
    }

    /// After a release, the lease that it made for a recipient.
    pub fn handed_to(&self) -> Option<&Lease> {
        let theirs = self.reply()?.lease.as_ref().filter(|lease| !lease.is_mine());
        theirs.filter(|_| self.outcome() == Outcome::Released)
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.hold, Hold::Lost(_))
    }

    /// Whether the lease is known not to be this call's any more.
    pub fn is_lost_or_gone(&self) -> bool {
        matches!(self.hold, Hold::Lost(_) | Hold::Gone(_))
    }

    /// Whether its last facts showed an activation or a rollback under way.
    pub fn is_activating(&self) -> bool {
        self.facts.as_ref().is_some_and(|facts| !facts.activations.is_empty())
    }

    /// Why the host could not be reached, or cannot be locked.
    pub fn trouble(&self) -> Option<String> {
        trouble_with(&self.answer)
    }

    pub fn freeze(&self) -> Option<&Freeze> {
        self.reply()?.freeze.as_ref()
    }

    /// The freeze, if the host says that it keeps this call out, and the run there is not over.
    pub fn barring_freeze(&self) -> Option<&Freeze> {
        let reply = self.reply().filter(|reply| reply.is_barred && self.stage == Stage::Running)?;
        reply.freeze.as_ref()
    }

    pub fn ignores_freeze(&self) -> bool {
        self.call.terms.ignores_freeze
    }

    /// Whether the account was last found to have no right to the guard's directories.
    pub fn is_forbidden(&self) -> bool {
        self.reply().is_some_and(is_forbidden)
    }

    /// Whether it cannot be locked only because this call has not asked for sudo's password.
    pub fn would_ask_password(&self) -> bool {
        self.is_forbidden() && self.logins.iter().any(Login::may_need_password)
    }

    /// Whether it looks switched off. A host that refuses the login has answered.
    pub fn is_silent(&self) -> bool {
        self.answer.as_ref().is_err_and(|failure| failure.is_silence())
    }

    /// Whether it is silent, and `--skip-unreachable` or `optional` allows for that.
    pub fn is_skipped(&self) -> bool {
        self.is_silent()
            && (self.call.skips_unreachable || self.nodes().all(|node| node.policy.optional))
    }

    pub fn request(&self, op: Op) -> Request {
        Request::new(
            op,
            self.channel.caller(&self.logins, &self.hold),
            self.pass.announcement(&self.hold),
        )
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
        self.channel.ask_through(self.logins.at(login), &request).await?.queried()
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
        let entries = events
            .iter()
            .map(|event| journal::entry(&self.channel.stamp(&self.logins), event))
            .collect();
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
        self.channel.forget(&self.logins);
    }

    /// Keeps the facts, and leaves what the answer says of the lease to [`Host::fold`].
    pub(super) async fn ask_without_folding(&mut self, request: Request) -> Answer {
        let notes = request.records.notes.clone();
        let request = Request { inspect: self.inspection.wanted.clone(), ..request };
        let mut reply = self.channel.ask(&mut self.logins, request).await?;
        self.inspection.wanted.clear();
        self.inspection.listing.extend(reply.inspection.take());
        self.facts = reply.facts.clone().or(self.facts.take());
        // A host gathers its facts before it writes, so they lack the notes of the same request.
        for (path, note) in notes {
            if let Some(link) = self.facts.as_mut().and_then(|facts| facts.links.get_mut(&path)) {
                link.note = note;
            }
        }
        Ok(reply)
    }

    /// Brings everything that is known of the host in line with its answer to `op`.
    pub(super) fn fold(&mut self, op: &Op, answer: &Answer) {
        let is_about_the_lease = op.is_about_the_lease();
        if is_about_the_lease || !self.was_reached {
            self.answer = answer.clone();
        }
        if let Ok(reply) = answer {
            // A request that is sent again finds this call's own lease, which says nothing new.
            let is_own = reply.found.as_ref().is_some_and(|lease| lease.owner == Owner::ThisCall);
            if (is_about_the_lease && !is_own) || !self.was_reached {
                self.found.clone_from(&reply.found);
            }
            self.lease.clone_from(&reply.lease);
            self.waiters.update(&reply.queue);
            self.boot.clone_from(&reply.boot);
            self.machine = reply.machine.clone().or(self.machine.take());
            self.was_reached = true;
            self.last_reply = Stopwatch::start();
        }
        match (self.hold.after(op, answer), answer) {
            (Some(Hold::Lost(holder)), _) => self.lose(holder),
            (Some(hold @ Hold::Held(_)), Ok(reply)) => {
                (self.hold, self.renewal.ended) = (hold, reply.ended.clone());
                self.renewal.last_heartbeat = Stopwatch::start();
            }
            (Some(hold), _) => self.hold = hold,
            (None, _) => {}
        }
    }

    pub(super) fn lose(&mut self, holder: String) {
        (self.call.tell)(Notice::Lost { node: &self.name(), holder: &holder });
        self.hold = Hold::Lost(holder);
    }

    /// For a step that cannot wait: a lease that has vanished, and is not back by now, is lost.
    pub fn give_up_if_gone(&mut self) {
        if let Hold::Gone(_) = self.hold {
            (self.call.tell)(Notice::NotRegained { node: &self.name() });
            self.hold = Hold::Lost("unknown".to_owned());
        }
    }
}

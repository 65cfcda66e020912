//! One holder's business with one host, for the length of a call.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::{Call, Force, Holder, Liveness, Ttl, memory};
use crate::fleet::{Destination, Node, Profile};
use crate::helper::{Action, Answer, Client, Lease, Mode, Outcome, Reply, Request, Standing};
use crate::journal::{self, Event, Stamp};
use crate::model::Facts;
use crate::notice::Notice;
use crate::ssh::Pool;

const PULSE_WATCH: Duration = Duration::from_millis(250);
/// A pulse is as slow as the lease says, and that may be anything.
const LONGEST_WATCH: Duration = Duration::from_secs(30);

pub struct Claim {
    /// All reached in the same way.
    pub nodes: Vec<Node>,
    /// Their names together, for messages.
    pub name: String,
    pub holder: Holder,
    /// The lease that this machine remembered taking, when the call began.
    pub remembered: Option<String>,
    pub(super) call: Rc<Call>,
    connection: Client,
    granted: RefCell<Option<String>>,
    dead_run: RefCell<Option<String>>,
    /// The lease that was last seen there before this call had it.
    predecessor: RefCell<Option<Lease>>,
}

pub struct Answered<'a> {
    pub claim: &'a Claim,
    pub answer: Answer,
}

impl Claim {
    /// One claim, and so one login, for each destination.
    pub fn for_nodes(nodes: Vec<(Node, Holder)>, call: &Rc<Call>, pool: &Rc<Pool>) -> Vec<Self> {
        let mut groups: Vec<(Vec<Node>, Holder)> = Vec::new();
        let mut places: HashMap<Destination, usize> = HashMap::new();
        for (node, holder) in nodes {
            let place = *places.entry(node.destination.clone()).or_insert(groups.len());
            match groups.get_mut(place) {
                None => groups.push((vec![node], holder)),
                Some((nodes, _)) if nodes.iter().any(|known| known.is_same(&node)) => {}
                Some((nodes, _)) => nodes.push(node),
            }
        }
        let claim = |(nodes, holder): (Vec<Node>, Holder)| {
            let Node { destination, folder, .. } = nodes[0].clone();
            let sudo = nodes.iter().find_map(|node| node.sudo.clone());
            Self {
                name: nodes.iter().map(|node| node.name.as_str()).collect::<Vec<_>>().join(", "),
                remembered: memory::recall(&holder, &destination).map(|record| record.lease),
                connection: Client::new(destination, folder, sudo, pool.clone()),
                call: call.clone(),
                granted: RefCell::default(),
                dead_run: RefCell::default(),
                predecessor: RefCell::default(),
                nodes,
                holder,
            }
        };
        groups.into_iter().map(claim).collect()
    }

    pub fn destination(&self) -> &Destination {
        &self.nodes[0].destination
    }

    /// In the order of [`Facts::paths`].
    pub fn profiles(&self) -> impl Iterator<Item = (&Node, &Profile)> {
        self.nodes.iter().flat_map(Node::with_profiles)
    }

    /// The lease that this call was given, even if it has since ended.
    pub fn granted(&self) -> Option<String> {
        self.granted.borrow().clone()
    }

    pub fn requires_lock(&self) -> bool {
        self.nodes.iter().any(|node| node.policy.require_lock)
    }

    pub fn request(&self, action: Action, mode: Mode) -> Request {
        let terms = &self.call.terms;
        let ttl = self.nodes.iter().map(|node| node.policy.ttl).max();
        Request {
            action,
            mode,
            call: self.call.id.clone(),
            parents: self.call.parents.clone(),
            holder: self.holder.name.clone(),
            workspace: self.holder.workspace.clone(),
            reason: terms.reason.clone(),
            ttl: ttl.unwrap_or(Ttl::DEFAULT).to_string(),
            ttl_given: terms.ttl.is_some(),
            // Only the first grant is forced: a run that is robbed in turn must not rob back.
            force: terms.force != Force::No && self.granted.borrow().is_none(),
            force_from: match &terms.force {
                Force::From(holder) => Some(holder.clone()),
                _ => None,
            },
            stamp: serde_json::json!(self.stamp()),
            ..Request::default()
        }
    }

    /// Changes nothing.
    pub fn look(&self) -> Request {
        self.request(Action::Take, Mode::Read)
    }

    pub fn with_facts(&self, request: Request) -> Request {
        let profiles = self.profiles().map(|(_, profile)| profile.place.clone()).collect();
        Request { facts: true, profiles, ..request }
    }

    /// Asks, and where another run of this holder's is in the way, finds out whether it is dead.
    pub async fn ask(&self, mut request: Request) -> Answer {
        let mut first_pulse = None;
        let may_watch = request.mode != Mode::Read && !request.force;
        loop {
            request.dead = self.dead_run.borrow().clone();
            let mut reply = self.connection.ask(&request).await?;
            self.recall_predecessor(&mut reply);
            self.take_note(&request, &reply);
            let in_the_way = |lease: &&Lease| lease.standing == Standing::OtherRun;
            let is_done = request.mode == Mode::Apply && reply.outcome != Outcome::Held;
            let Some(lease) = reply.previous.as_ref().filter(in_the_way).filter(|_| !is_done)
            else {
                return Ok(reply);
            };
            let (pulse, seen) = *first_pulse.get_or_insert((lease.renewed_ms, Instant::now()));
            let is_in_doubt = pulse == lease.renewed_ms && seen.elapsed() < LONGEST_WATCH;
            match Liveness::of(lease) {
                Liveness::Dead if request.dead.as_ref() != Some(&lease.call) => {
                    self.dead_run.replace(Some(lease.call.clone()));
                }
                Liveness::Presumed if may_watch && is_in_doubt => {
                    tokio::time::sleep(PULSE_WATCH).await;
                }
                _ => return Ok(reply),
            }
            request.entries.clear();
        }
    }

    /// Asks, and journals `events` in the same step. What the host does not get is still kept here.
    pub async fn record(&self, events: &[Event], request: Request) -> Answer {
        let entries: Vec<_> =
            events.iter().map(|event| journal::entry(&self.stamp(), event)).collect();
        let answer = self.ask(Request { entries: entries.clone(), ..request }).await;
        if let Err(failure) = &answer {
            (self.call.tell)(Notice::NotJournalled { node: &self.name, why: &failure.to_string() });
            self.store(journal::append_locally(entries));
        }
        answer
    }

    pub fn record_locally(&self, events: &[Event]) {
        self.store(journal::append_locally(
            events.iter().map(|event| journal::entry(&self.stamp(), event)),
        ));
    }

    fn stamp(&self) -> Stamp {
        let reason = self.call.terms.reason.clone();
        Stamp::new(&self.call.id, self.destination().host(), &self.name, &self.holder.name, reason)
    }

    /// A takeover that is asked for again, because its reply was lost, finds only itself.
    fn recall_predecessor(&self, reply: &mut Reply) {
        if reply.previous.as_ref().is_none_or(|lease| lease.standing != Standing::ThisCall) {
            self.predecessor.replace(reply.previous.clone());
        } else if self.granted.borrow().is_none()
            && matches!(reply.outcome, Outcome::Forced | Outcome::BrokeStale)
            && let Some(predecessor) = self.predecessor.take()
        {
            reply.previous = Some(predecessor);
        }
    }

    /// Keeps this machine's records in step with the host.
    fn take_note(&self, request: &Request, reply: &Reply) {
        self.store(journal::append_locally(reply.written.iter().cloned()));
        if let Some(why) = reply.journal_error.as_ref().filter(|_| !reply.written.is_empty()) {
            (self.call.tell)(Notice::NotJournalled { node: &self.name, why });
        }
        if request.mode != Mode::Apply {
            return;
        }
        let lease = reply.lease.as_ref().filter(|lease| lease.is_mine());
        if request.action == Action::Undo {
            self.granted.take();
        }
        match lease {
            None => self.forget(),
            Some(lease) if lease.standing == Standing::ThisCall => {
                if self.granted.replace(Some(lease.id.clone())).as_ref() != Some(&lease.id) {
                    self.store(memory::remember(&self.holder, &self.nodes, &lease.id));
                }
            }
            Some(_) => {}
        }
    }

    pub fn forget(&self) {
        memory::forget(&self.holder, self.destination());
    }

    fn store(&self, result: std::io::Result<()>) {
        if let Err(why) = &result {
            (self.call.tell)(Notice::NotStored { why });
        }
    }
}

impl Answered<'_> {
    pub fn reply(&self) -> Option<&Reply> {
        self.answer.as_ref().ok()
    }

    pub fn outcome(&self) -> Outcome {
        self.reply().map_or(Outcome::Unreachable, |reply| reply.outcome)
    }

    /// The lease as it was found.
    pub fn found(&self) -> Option<&Lease> {
        self.reply()?.previous.as_ref()
    }

    /// The lease as it was left, if this call holds it.
    pub fn own_lease(&self) -> Option<&Lease> {
        self.reply()?.lease.as_ref().filter(|lease| lease.standing == Standing::ThisCall)
    }

    pub fn facts(&self) -> Option<&Facts> {
        self.reply()?.facts.as_ref()
    }

    /// Why the host could not be reached, or cannot be locked.
    pub fn trouble(&self) -> Option<String> {
        match &self.answer {
            Ok(reply) => reply.cannot_lock.as_ref().map(|why| format!("cannot lock ({why})")),
            Err(failure) => Some(failure.to_string()),
        }
    }
}

/// Runs the exchanges concurrently, and tells how far they have got.
pub async fn ask_each<'a>(
    doing: &str,
    exchanges: impl IntoIterator<Item = (&'a Claim, impl Future<Output = Answer>)>,
) -> Vec<Answered<'a>> {
    let exchanges: Vec<_> =
        exchanges.into_iter().map(|(claim, asking)| (claim, Box::pin(asking))).collect();
    let (done, of) = (&Cell::new(0), exchanges.len());
    join_all(exchanges.into_iter().map(async |(claim, asking)| {
        let answer = asking.await;
        done.set(done.get() + 1);
        (claim.call.tell)(Notice::Progress { doing, done: done.get(), of });
        Answered { claim, answer }
    }))
    .await
}

//! One machine, however many names it has, and whether this call holds its lease.

use std::rc::Rc;

use super::{Call, HostId, Pass, Stage, records};
use crate::clock::Stopwatch;
use crate::fleet::{Destination, Node};
use crate::helper::{Answer, Client, Ended, Intent, Op, Queue, Reply, RequestId, Sudo};
use crate::model::{Facts, Holder, Lease, LeaseId, Outcome, Owner};
use crate::notice::Notice;
use crate::ssh::Cause;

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
    /// The host's queue, as it was last seen.
    pub(super) queue: Queue,
    /// When this holder began to wait here, by the host's clock.
    pub(super) waiting_since_ms: Option<u64>,
    pub(super) logins: Vec<HostLogin>,
    /// The index of the login that requests go through.
    pub(super) preferred: usize,
    /// Empty until it has answered.
    pub(super) boot: String,
    pub(super) machine: Option<String>,
    pub(super) unanswered: Vec<RequestId>,
    /// A `Take` was sent and not undone, whether or not it was answered.
    pub(super) may_hold: bool,
    /// The run has gone on without its lease, and keeps trying for that.
    pub(super) is_missing: bool,
    /// It fell silent while the guard was stopping, so it is asked no more.
    pub(super) is_given_up: bool,
    /// A run of this holder's that was found to be dead.
    pub(super) dead_run: Option<String>,
    /// `Reply::ended`, as it was while this call last held the lease.
    pub(super) ended: Option<Ended>,
    pub(super) last_heartbeat: Stopwatch,
    pub(super) last_reply: Stopwatch,
}

/// A question about closures, which goes with whatever request comes next.
#[derive(Default)]
pub struct Inspection {
    /// Store paths, until they are answered for.
    pub wanted: Vec<String>,
    /// The answers that nobody has taken yet.
    pub listing: String,
}

/// One way to reach a host, with the nodes that use it.
pub(super) struct HostLogin {
    pub nodes: Vec<Node>,
    pub client: Client,
    /// The lease that this machine's records named when the call began.
    pub remembered: Option<LeaseId>,
    pub has_answered: bool,
    /// Why it got no answer or could not lock, when it was last used.
    pub trouble: Option<String>,
    /// It does not see the lease that another login took, so it leads to another machine.
    pub is_elsewhere: bool,
}

#[derive(Clone, Debug)]
pub enum Hold {
    /// Not taken yet, or given back.
    Wanted,
    Held(Lease),
    /// The lease has vanished. It is taken again, unless another has had the host since.
    Gone(Lease),
    /// It could not be reached or locked. The text is fit for the journal.
    Unguarded(String),
    /// `--no-lock`.
    Bypassed,
    /// The holder who has, or had, the host in this call's place. Final.
    Lost(String),
}

impl Hold {
    /// Whether the call has the lease, or is going to take it again.
    pub fn is_taken(&self) -> bool {
        matches!(self, Self::Held(_) | Self::Gone(_))
    }

    /// Whether the call wants the lease, and has not got it.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Wanted | Self::Unguarded(_))
    }
}

impl HostLogin {
    /// `nodes` share one destination.
    pub fn new(nodes: Vec<Node>, holder: &Holder, call: &Call) -> Self {
        Self {
            client: client_for(&nodes, call),
            remembered: records::lease_at(holder, &nodes[0].destination),
            has_answered: false,
            trouble: None,
            is_elsewhere: false,
            nodes,
        }
    }

    pub fn destination(&self) -> &Destination {
        &self.nodes[0].destination
    }
}

pub(super) fn client_for(nodes: &[Node], call: &Call) -> Client {
    let Node { destination, folder, .. } = nodes[0].clone();
    let needs_durable_dir = super::durable::needs_durable_dir(nodes, &call.terms);
    let setting = nodes.iter().find_map(|node| node.sudo.clone());
    let asks_password = nodes.iter().any(|node| node.asks_password);
    let sudo = setting.map(|setting| Sudo::new(setting, asks_password, needs_durable_dir));
    Client::new(destination, folder, sudo, call.pool.clone())
}

impl Host {
    pub(super) fn new(login: HostLogin, holder: Holder, hold: Hold, call: Rc<Call>) -> Self {
        Self {
            id: call.next_host_id(),
            holder,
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
            call,
            queue: Queue::default(),
            waiting_since_ms: None,
            logins: vec![login],
            preferred: 0,
            boot: String::new(),
            machine: None,
            unanswered: Vec::new(),
            may_hold: false,
            is_missing: false,
            is_given_up: false,
            dead_run: None,
            ended: None,
            last_heartbeat: Stopwatch::start(),
            last_reply: Stopwatch::start(),
        }
    }

    /// A node stands here once for each login that its profiles use.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.logins.iter().flat_map(|login| &login.nodes)
    }

    /// Each node once, with the login that is in use if it has that.
    pub fn distinct_nodes(&self) -> Vec<&Node> {
        let mut distinct: Vec<&Node> = Vec::new();
        for node in self.nodes() {
            match distinct.iter_mut().find(|known| known.is_same(node)) {
                Some(known) if node.destination == *self.destination() => *known = node,
                Some(_) => {}
                None => distinct.push(node),
            }
        }
        distinct
    }

    /// Its nodes' names together, for messages and the journal.
    pub fn name(&self) -> String {
        let mut names: Vec<_> = self.distinct_nodes().iter().map(|node| &*node.name).collect();
        names.dedup();
        names.join(", ")
    }

    pub fn destination(&self) -> &Destination {
        self.logins[self.preferred].destination()
    }

    pub fn is_at(&self, destination: &Destination) -> bool {
        self.logins.iter().any(|login| login.destination() == destination)
    }

    /// The index of the login at `destination`, or else of the one that is in use.
    pub(super) fn login_at(&self, destination: &Destination) -> usize {
        let index = self.logins.iter().position(|login| login.destination() == destination);
        index.unwrap_or(self.preferred)
    }

    /// The connection of that login.
    pub fn client(&mut self, destination: &Destination) -> &mut Client {
        let index = self.login_at(destination);
        &mut self.logins[index].client
    }

    /// The connection that requests go through.
    pub fn preferred_client(&mut self) -> &mut Client {
        &mut self.logins[self.preferred].client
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

    /// Why a deploy of `node` alone would have no lease, even if another node's login can take it.
    pub fn trouble_of(&self, node: &Node) -> Option<String> {
        let is_own = |login: &&HostLogin| login.nodes.iter().any(|own| own.is_same(node));
        let troubles = self.logins.iter().filter(is_own).map(|login| login.trouble.clone());
        troubles.collect::<Option<Vec<_>>>()?.pop()
    }

    /// The leases that this machine's records named when the call began.
    pub fn remembered(&self) -> impl Iterator<Item = &LeaseId> {
        self.logins.iter().filter_map(|login| login.remembered.as_ref())
    }

    /// Brings everything that is known of the host in line with its answer to `op`.
    pub(super) fn fold(&mut self, op: &Op, answer: &Answer) {
        let is_about_the_lease = matches!(
            op,
            Op::Look { intent: Some(_), .. }
                | Op::Enqueue { .. }
                | Op::Take { .. }
                | Op::Renew
                | Op::Freeze { .. }
                | Op::PredictFreeze { .. }
                | Op::Thaw
                | Op::Release { .. }
        );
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
            self.queue.clone_from(&reply.queue);
            self.boot.clone_from(&reply.boot);
            self.machine = reply.machine.clone().or(self.machine.take());
            self.was_reached = true;
            self.last_reply = Stopwatch::start();
        }
        match (next_hold(&self.hold, op, answer), answer) {
            (Some(Hold::Lost(holder)), _) => self.lose(holder),
            (Some(hold @ Hold::Held(_)), Ok(reply)) => {
                (self.hold, self.ended) = (hold, reply.ended.clone());
                self.last_heartbeat = Stopwatch::start();
            }
            (Some(hold), _) => self.hold = hold,
            (None, _) => {}
        }
    }

    pub(super) fn lose(&mut self, holder: String) {
        (self.call.tell)(Notice::Lost { node: &self.name(), holder: &holder });
        self.hold = Hold::Lost(holder);
    }
}

pub(super) fn trouble_with(answer: &Answer) -> Option<String> {
    match answer {
        Ok(reply) => reply.cannot_lock.as_ref().map(|why| format!("cannot lock ({why})")),
        Err(failure) => Some(failure.to_string()),
    }
}

/// What `hold` becomes by this answer, or `None` if it stays.
fn next_hold(hold: &Hold, op: &Op, answer: &Answer) -> Option<Hold> {
    use Outcome::{CannotLock, Held, NotHeld, Renewed};
    let wants_it = matches!(op, Op::Look { intent: Some(Intent::Take), .. } | Op::Take { .. });
    let is_pending = hold.is_pending();
    let reply = match answer {
        Ok(reply) => reply,
        // Only the kind of failure: ssh's own words can quote the user's options.
        Err(failure) if wants_it && is_pending => {
            return Some(Hold::Unguarded(failure.cause.to_string()));
        }
        Err(_) => return None,
    };
    match (hold, op, reply.outcome?) {
        (Hold::Bypassed | Hold::Lost(_), ..) => None,
        (_, Op::Release { .. } | Op::Undo, outcome) => {
            (outcome != CannotLock).then_some(Hold::Wanted)
        }
        (Hold::Held(lease), Op::Heartbeat { .. } | Op::Finish { .. }, outcome) => match outcome {
            Renewed => reply.lease.clone().map(Hold::Held),
            NotHeld => Some(Hold::Gone(lease.clone())),
            Held => reply.found.as_ref().map(|theirs| Hold::Lost(theirs.holder.clone())),
            _ => None,
        },
        (_, _, CannotLock) if wants_it && is_pending => {
            let why = reply.cannot_lock.as_deref().unwrap_or_default();
            Some(Hold::Unguarded(format!("cannot lock ({why})")))
        }
        (_, Op::Take { .. }, outcome) if is_pending && outcome.is_grant() => {
            reply.lease.clone().map(Hold::Held)
        }
        _ => (wants_it && is_pending).then_some(Hold::Wanted),
    }
}

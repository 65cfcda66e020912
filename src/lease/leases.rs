//! All the hosts of one call, asked together.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::channel::trouble_with;
use super::queue::QueuePosition;
use super::run::Run;
use super::selection::{self, Wanted};
use super::{Blocker, Call, Hold, Host, HostSet, machines, passwords, records, together};
use crate::exit::{Exit, Stop};
use crate::fleet::{Destination, Node, Unresolved};
use crate::helper::{Intent, Op, Request};
use crate::journal::Snapshot;
use crate::model::{Force, Holder, Outcome, Phase};
use crate::notice::Notice;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub struct Leases {
    pub hosts: Vec<Host>,
    /// The hosts that [`Leases::set_skipped_aside`] has taken out of the call.
    pub skipped: Vec<Host>,
    position: QueuePosition,
    call: Rc<Call>,
    is_bypassed: bool,
}

/// What a look at the hosts is for.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub intent: Option<Intent>,
    /// Leaves even dead waiters' files alone.
    pub is_read_only: bool,
    pub with_facts: bool,
    pub checks_room: bool,
    /// For how long a host that does not answer is tried again, as its sshd may be restarting.
    pub retry_for: Duration,
}

impl Leases {
    /// With `is_bypassed`, no lease is ever taken or obeyed.
    pub fn new(call: Rc<Call>, is_bypassed: bool) -> Self {
        let position = QueuePosition::new(&call.id);
        Self { hosts: Vec::new(), skipped: Vec::new(), position, call, is_bypassed }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.hosts.iter().flat_map(Host::nodes)
    }

    pub fn pick(&self, which: impl Fn(&Host) -> bool) -> HostSet {
        self.hosts.iter().filter(|host| which(host)).collect()
    }

    pub fn among<'a>(&'a self, hosts: &'a HostSet) -> impl Iterator<Item = &'a Host> {
        self.hosts.iter().filter(|host| hosts.contains(host))
    }

    pub fn among_mut<'a>(&'a mut self, hosts: &'a HostSet) -> impl Iterator<Item = &'a mut Host> {
        self.hosts.iter_mut().filter(|host| hosts.contains(host))
    }

    /// False if the selection matches no host, or all are skipped.
    pub fn has_hosts(&self) -> bool {
        !self.hosts.iter().all(Host::is_skipped)
    }

    /// Moves the skipped hosts to [`Leases::skipped`], and returns them.
    pub fn set_skipped_aside(&mut self) -> &[Host] {
        self.set_aside(Host::is_skipped)
    }

    /// Likewise for those that `which` picks, as far as no node ties them to a host that stays.
    pub fn set_aside(&mut self, which: impl Fn(&Host) -> bool) -> &[Host] {
        let (going, earlier) = (selection::separable(&self.hosts, which), self.skipped.len());
        self.skipped.extend(self.hosts.extract_if(.., |host| going.contains(host)));
        &self.skipped[earlier..]
    }

    /// From now on a lease is taken for a run, and gets heartbeats.
    pub fn begin_run(&mut self) {
        self.call.run.set(Some(Run::new(self.hosts.len())));
    }

    /// From now on the run keeps trying for the hosts that it could not reach or lock.
    pub fn take_missing_late(&mut self) {
        for host in &mut self.hosts {
            host.renewal.is_missing |=
                matches!(host.hold, Hold::Unguarded(_)) && !host.is_force_deferred;
        }
    }

    /// Stops the heartbeats, after which no vanished lease can be taken again.
    pub fn end_run(&mut self) {
        self.call.run.set(None);
        self.hosts.iter_mut().for_each(Host::give_up_if_gone);
    }

    /// Whether another holder has `host`, or others have waited longer for it.
    pub fn is_blocked(&self, host: &Host) -> bool {
        self.position.is_blocked(host)
    }

    /// The outcome of the last operation on `host`, or the predicted one after a `Look`.
    pub fn outcome(&self, host: &Host) -> Outcome {
        let is_only_queued = host.outcome() == Outcome::Held && host.lease_in_force().is_none();
        match &host.found {
            _ if host.barring_freeze().is_some() => Outcome::Held,
            _ if host.was_reached && matches!(host.hold, Hold::Bypassed) => Outcome::Skipped,
            // The host does not know which waiters this call may pass.
            None if is_only_queued && !self.is_blocked(host) => Outcome::Acquired,
            Some(_) if is_only_queued && !self.is_blocked(host) => Outcome::BrokeStale,
            _ => host.outcome(),
        }
    }

    pub fn is_any_blocked(&self) -> bool {
        self.hosts.iter().any(|host| self.is_blocked(host))
    }

    pub fn has_lost(&self) -> bool {
        self.hosts.iter().any(Host::is_lost)
    }

    /// The status of a command that needs every host, and counts `denials` as another's lease.
    pub fn exit(&self, unresolved: &[Unresolved], denials: &[Outcome]) -> Exit {
        let exits = self.hosts.iter().map(|host| match host.outcome() {
            _ if host.is_skipped() => Exit::OK,
            Outcome::Unreachable | Outcome::CannotLock => Exit::UNAVAILABLE,
            outcome if denials.contains(&outcome) => Exit::HELD,
            _ => Exit::OK,
        });
        let lacks_hosts = !self.has_hosts() || !unresolved.is_empty();
        Exit::worst(exits.chain(lacks_hosts.then_some(Exit::UNAVAILABLE)))
    }

    /// Makes these the nodes of the call. Logins that stay keep their sessions and leases, new ones
    /// are surveyed, and a host that no node leads to any more is given back.
    pub async fn select(&mut self, nodes: Vec<(Node, Holder)>, survey: Survey) {
        let wanted = Wanted::new(nodes);
        self.undo(|host| !wanted.leads_to(host)).await;
        let hold = if self.is_bypassed { Hold::Bypassed } else { Hold::Wanted };
        let changed = wanted.apply(&mut self.hosts, &hold, &self.call);
        if !changed.is_empty() {
            let is_changed = |host: &Host| host.nodes().any(|n| changed.contains(&n.destination));
            self.survey(survey, |host| host.answer.is_ok() || is_changed(host)).await;
            self.identify().await;
            self.hosts = machines::merge(std::mem::take(&mut self.hosts));
            self.position.note_own_leases(&self.hosts);
            self.position.restore_number(&self.hosts);
        }
    }

    /// Looks at the hosts that `which` picks. A call that means to change them gets sudo's password.
    pub async fn survey(&mut self, survey: Survey, which: impl Fn(&Host) -> bool) {
        self.look(survey, which).await;
        if survey.intent.is_some() {
            Box::pin(self.use_passwords(survey)).await;
        }
    }

    /// Gets the sudo passwords that are needed, and looks again at the hosts that they open.
    pub async fn use_passwords(&mut self, survey: Survey) {
        let opened = passwords::get(&mut self.hosts).await;
        if !opened.is_empty() {
            self.look(survey, |host| opened.contains(host)).await;
        }
    }

    async fn look(&mut self, survey: Survey, which: impl Fn(&Host) -> bool) {
        let force = self.call.terms.force.clone();
        let look = Op::Look { intent: survey.intent, force, tidy: !survey.is_read_only };
        let began = Instant::now();
        self.each(Some("contacting hosts"), which, async |host| {
            let request = Request {
                facts: survey.with_facts,
                check_room: survey.checks_room,
                ..host.request(look.clone())
            };
            while let Err(failure) = host.ask(request.clone()).await
                && failure.may_pass()
                && began.elapsed() + RETRY_INTERVAL < survey.retry_for
            {
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
        })
        .await;
    }

    /// Asks those hosts which machine they are that may be the same as another.
    async fn identify(&mut self) {
        let due = machines::in_doubt(&self.hosts);
        let ask = async |host: &mut Host| {
            let _ = host.ask(Request { identify: true, ..host.request(Op::READ) }).await;
        };
        self.each(None, |host| due.contains(host), ask).await;
    }

    /// Forgets how the logins that `which` picks have failed, so that they are tried afresh.
    pub fn reconnect(&mut self, which: impl Fn(&Destination) -> bool) {
        let logins = self.hosts.iter_mut().flat_map(|host| host.logins.iter_mut());
        for login in logins.filter(|login| !login.has_answered && which(login.destination())) {
            login.reconnect(&self.call);
        }
    }

    /// Call this once the closures are on their hosts. Returns the hosts that could not be locked,
    /// and whose next request goes through a closure's gate.
    pub fn offer_gates(&mut self) -> HostSet {
        let mut offered = Vec::new();
        for host in self.hosts.iter_mut().filter(|host| host.is_forbidden()) {
            for login in host.logins.iter_mut() {
                offered.extend(login.offer_gates().then_some(host.id));
            }
        }
        self.pick(|host| offered.contains(&host.id))
    }

    pub fn has_waited(&self) -> bool {
        self.position.has_waited()
    }

    /// See [`QueuePosition::wait`].
    pub async fn wait(&mut self, deadline: Instant, show: impl Fn(&[&Blocker])) {
        self.position.wait(&mut self.hosts, deadline, show).await;
    }

    pub async fn leave_queue(&mut self) {
        self.position.leave([&mut self.hosts, &mut self.skipped]).await;
    }

    /// The hosts that a `Take` is still to be sent to. Where it would steal the lease or jump the
    /// queue, that is only those which `may_force` picks.
    pub fn untaken(&self, may_force: impl Fn(&Host) -> bool) -> HostSet {
        self.pick(|host| {
            matches!(host.hold, Hold::Wanted)
                && (may_force(host) || !self.position.needs_force(host))
        })
    }

    pub async fn take(&mut self, may_force: impl Fn(&Host) -> bool + Copy) {
        let force = self.call.terms.force.clone();
        let (due, position, run) =
            (self.untaken(may_force), self.position.clone(), self.call.run.get());
        let is_due = |host: &Host| due.contains(host);
        self.each(Some("taking leases"), is_due, async |host| {
            let take = Op::Take {
                force: if may_force(host) { force.clone() } else { Force::No },
                passing: position.passing(host),
                phase: run.as_ref().map(|_| Phase::Deploying),
                heartbeat_ms: run.as_ref().map(Run::interval_ms),
                baseline: host.facts.as_ref().map(|facts| Snapshot::of(facts).encode()),
            };
            let _ = host.ask(host.request_with_facts(take)).await;
        })
        .await;
        let others: Vec<_> = self.hosts.iter_mut().flat_map(machines::split).collect();
        self.hosts.extend(others);
    }

    /// Leaves the leases that `which` picks as this call found them.
    pub async fn undo(&mut self, which: impl Fn(&Host) -> bool) {
        let is_due = |host: &Host| host.may_hold() && which(host);
        self.each(Some("giving leases back"), is_due, async |host| {
            host.renewal.is_missing = false;
            if let Some(why) = &trouble_with(&host.ask(host.request(Op::Undo)).await) {
                (host.call.tell)(Notice::NotUndone { node: &host.name(), why });
            }
        })
        .await;
    }

    /// Releases, or by force breaks, the leases that were last seen on the hosts that `which` picks.
    pub async fn release(&mut self, force: &Force, which: impl Fn(&Host) -> bool) {
        self.end(force, None, which).await;
    }

    /// Gives this holder's leases to the holder that `to` names.
    pub async fn hand_over(&mut self, to: &str, which: impl Fn(&Host) -> bool) {
        self.end(&Force::No, Some(to), which).await;
    }

    async fn end(&mut self, force: &Force, to: Option<&str>, which: impl Fn(&Host) -> bool) {
        let ended = self.each(Some("releasing"), which, async |host| {
            let lease = host.lease.as_ref().map(|lease| lease.id.clone()).unwrap_or_default();
            let recipient = to.map(|to| host.waiters.recipient(to));
            let release = Op::Release { lease: lease.clone(), force: force.clone(), recipient };
            // Otherwise the host has just been surveyed, and nobody else can have changed it.
            let facts = *force != Force::No || host.own_lease().is_some();
            let _ = host.ask(Request { facts, ..host.request(release) }).await;
            (host.outcome() == Outcome::Released).then(|| (host.holder.clone(), lease))
        });
        let ended: Vec<_> = ended.await.into_iter().flatten().collect();
        records::forget_leases(&ended);
    }

    /// Runs `work` on the hosts that `which` picks, all at once. `doing` names it in a progress line.
    pub async fn each<T>(
        &mut self,
        doing: Option<&str>,
        which: impl Fn(&Host) -> bool,
        work: impl AsyncFn(&mut Host) -> T,
    ) -> Vec<T> {
        together::each(&mut self.hosts, doing, which, work).await
    }

    /// Waits for `work`, which touches no host. The heartbeats go on meanwhile, and a signal ends it.
    pub async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        self.call.clone().signals.unless_stopped(self.during(work)).await
    }

    /// As [`Leases::wait_for`], for work that sees to signals itself or has to be done in spite of one.
    pub fn during<T>(&mut self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        together::during(&mut self.hosts, Box::pin(work))
    }

    /// Sends heartbeats until a lease is lost.
    pub async fn until_lost(&mut self) {
        together::until_lost(&mut self.hosts).await;
    }
}

//! Waiting, first come first served.
//!
//! A waiter draws a number above all that it sees, and shows that one number on every host that it
//! wants. All hosts thus agree on the order, and a waiter holds nothing until it is first on all of
//! them, so overlapping sets can neither deadlock nor starve.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Notify;

use super::heartbeat::keep_alive;
use super::run::paced;
use super::waiters::Ticket;
use super::{Host, records, together};
use crate::helper::{Op, Passing, Waiter};
use crate::json;
use crate::model::{Freeze, Holder, Lease, LeaseId, Outcome};
use crate::state::FORMAT_VERSION;

const POLL_WHEN_NEXT: Duration = Duration::from_millis(50);
const POLL_OTHERWISE: Duration = Duration::from_millis(200);
/// No turn takes less, so a waiter that pauses this long for each one ahead misses none, and a long
/// queue asks the host little more than a short one.
const POLL_PER_WAITER_AHEAD: Duration = Duration::from_millis(100);
/// Well within the time for which a host saves a place.
const LONGEST_POLL: Duration = Duration::from_secs(30);
const POLL_WHEN_UNREACHABLE: Duration = Duration::from_secs(1);
/// How long a waiter may miss its polls before it counts as dead.
const TICKET_GRACE: Duration = Duration::from_secs(4);
const MOST_LEASES_IN_TICKET: usize = 200;

/// Where this call stands among the waiters.
#[derive(Clone)]
pub(super) struct QueuePosition {
    call: String,
    /// Drawn when it starts to wait, or restored from a saved ticket. Without one it is last.
    number: Option<u64>,
    is_queued: bool,
    has_waited: bool,
    /// A waiter for one of these cannot go before this holder is done, so it is passed.
    own_leases: RefCell<HashSet<LeaseId>>,
    /// The leases that it has seen on its hosts while it waited.
    awaited: RefCell<HashSet<LeaseId>>,
}

/// What keeps this call off one host.
#[derive(Clone)]
pub struct Blocker {
    pub name: String,
    pub waiter: Holder,
    /// `None` where the host is free, but others have waited longer.
    pub lease: Option<Lease>,
    pub freeze: Option<Freeze>,
    pub ahead: usize,
    behind: BTreeSet<LeaseId>,
}

impl QueuePosition {
    pub fn new(call: &str) -> Self {
        Self {
            call: call.to_owned(),
            number: None,
            is_queued: false,
            has_waited: false,
            own_leases: RefCell::default(),
            awaited: RefCell::default(),
        }
    }

    pub fn note_own_leases(&mut self, hosts: &[Host]) {
        let holders: HashSet<_> = hosts.iter().map(|host| &host.holder).collect();
        let seen = hosts.iter().flat_map(|host| &host.found).filter(|lease| lease.is_mine());
        let all = holders.into_iter().flat_map(records::leases).chain(seen.map(|l| l.id.clone()));
        self.own_leases.replace(all.filter(LeaseId::is_known).collect());
    }

    pub fn restore_number(&mut self, hosts: &[Host]) {
        self.number = self.number.or_else(|| old_number(hosts));
    }

    pub fn passing(&self, host: &Host) -> Passing {
        let ahead: HashSet<_> = self.ahead(host).map(|waiter| &waiter.call).collect();
        let passed = host.waiters.all().iter().filter(|waiter| !ahead.contains(&waiter.call));
        Passing::Calls(passed.map(|waiter| waiter.call.clone()).collect())
    }

    /// Whether taking `host` would steal its lease or jump its queue.
    pub fn needs_force(&self, host: &Host) -> bool {
        match host.outcome() {
            Outcome::Forced => true,
            Outcome::Acquired | Outcome::BrokeStale => self.ahead(host).next().is_some(),
            _ => false,
        }
    }

    pub fn is_blocked(&self, host: &Host) -> bool {
        self.blocker(host).is_some()
    }

    pub fn has_waited(&self) -> bool {
        self.has_waited
    }

    /// Queues until nothing blocks, until `deadline`, until a freeze is seen to outlast that, or
    /// until a lease is lost. `show` is told of every change.
    pub async fn wait(
        &mut self,
        hosts: &mut [Host],
        deadline: Instant,
        show: impl Fn(&[&Blocker]),
    ) {
        let last_number = hosts.iter().filter_map(|host| host.waiters.last_number()).max();
        self.number.get_or_insert(last_number.unwrap_or(0).saturating_add(1));
        (self.is_queued, self.has_waited) = (true, true);

        let (position, count) = (&*self, hosts.len());
        let blockers: Vec<_> = hosts.iter().map(|host| position.blocker(host)).collect();
        let (blockers, news) = (&RefCell::new(blockers), &Notify::new());
        let behind = &RefCell::new(BTreeSet::new());
        let visit = async |(index, host): (usize, &mut Host)| {
            // A host that this call has begun to deploy stays its own.
            if host.hold.is_taken() {
                return keep_alive(host).await;
            }
            // It is now queued for like any other, and must not be taken past the queue.
            host.renewal.is_missing = false;
            let update = |blocker| {
                blockers.borrow_mut()[index] = blocker;
                news.notify_one();
            };
            position.poll(host, count, behind, update).await;
        };
        let mut visits: FuturesUnordered<_> = hosts.iter_mut().enumerate().map(visit).collect();
        let is_blocked = || {
            let blockers = blockers.borrow();
            let blockers: Vec<_> = blockers.iter().flatten().collect();
            behind.replace(blockers.iter().flat_map(|blocker| blocker.behind.clone()).collect());
            show(&blockers);
            !blockers.is_empty() && !blockers.iter().any(|blocker| blocker.is_frozen_past(deadline))
        };
        tokio::select! {
            biased;
            () = async { while is_blocked() { news.notified().await } } => {}
            () = tokio::time::sleep_until(deadline.into()) => {}
            _ = visits.next() => {}
        }
    }

    /// Best effort: a ticket that is left behind dies within seconds.
    pub async fn leave(&mut self, sets: [&mut [Host]; 2]) {
        if std::mem::take(&mut self.is_queued) {
            let leave = async |host: &mut Host| host.ask(host.request(Op::Dequeue)).await;
            let leaving =
                sets.map(|it| together::each(it, None, |host| host.answer.is_ok(), leave));
            let _ = tokio::time::timeout(TICKET_GRACE, join_all(leaving)).await;
        }
    }

    fn blocker(&self, host: &Host) -> Option<Blocker> {
        let is_pending = host.hold.is_pending();
        let (lease, ahead) = (host.lease_in_force(), self.ahead(host).count());
        let freeze = host.barring_freeze().cloned();
        let has_obstacle = lease.is_some() || freeze.is_some() || ahead > 0;
        let is_blocked = is_pending && host.outcome() == Outcome::Held && has_obstacle;
        is_blocked.then(|| {
            let through_others = self.ahead(host).flat_map(|waiter| Ticket::of(waiter).behind);
            let behind = through_others.chain(lease.map(|lease| lease.id.clone())).collect();
            let (name, waiter) = (host.name(), host.holder.clone());
            Blocker { name, waiter, lease: lease.cloned(), freeze, ahead, behind }
        })
    }

    fn ahead<'a>(&self, host: &'a Host) -> impl Iterator<Item = &'a Waiter> {
        // Whoever passes a freeze also passes those who are waiting for it to end.
        let passes_all = host.freeze().is_some() && host.barring_freeze().is_none();
        // A rollback cannot wait for other hosts' holders to finish.
        let may_pass = host.call.terms.rolls_back && host.lease_in_force().is_none();
        let is_passed = move |waiter| passes_all || (may_pass && self.waits_elsewhere(waiter));
        host.waiters.others().filter(move |waiter| !is_passed(waiter) && self.is_ahead(waiter))
    }

    /// A ticket with no lease in it waits for a freeze.
    fn waits_elsewhere(&self, waiter: &Waiter) -> bool {
        let behind = Ticket::of(waiter).behind;
        behind.is_empty() || behind.iter().any(|lease| !self.awaited.borrow().contains(lease))
    }

    fn is_ahead(&self, waiter: &Waiter) -> bool {
        let ticket = Ticket::of(waiter);
        let came_first =
            self.number.is_none_or(|own| (ticket.number, &waiter.call) < (own, &self.call));
        came_first && !ticket.behind.iter().any(|lease| self.own_leases.borrow().contains(lease))
    }

    /// Shows the ticket on `host` again and again, and passes on what blocks it each time.
    async fn poll(
        &self,
        host: &mut Host,
        hosts: usize,
        behind: &RefCell<BTreeSet<LeaseId>>,
        update: impl Fn(Option<Blocker>),
    ) {
        let usual = paced(POLL_OTHERWISE, hosts, 100);
        let pause_behind = |blocker: Option<&Blocker>| {
            let ahead = blocker.map_or(0, |blocker| blocker.ahead as u32);
            (POLL_PER_WAITER_AHEAD * ahead).min(LONGEST_POLL).max(usual)
        };
        // The ticket has to outlast the pause that follows it.
        let mut longest_pause = pause_behind(self.blocker(host).as_ref());
        loop {
            let ticket = Ticket {
                version: FORMAT_VERSION,
                number: self.number.unwrap_or_default(),
                holder: host.holder.name.clone(),
                workspace: host.holder.workspace.clone(),
                reason: host.call.terms.reason.clone(),
                since_ms: host.was_reached.then(|| host.waiters.start_of_wait()),
                behind: behind.borrow().iter().take(MOST_LEASES_IN_TICKET).cloned().collect(),
            };
            self.awaited.borrow_mut().extend(host.found.iter().map(|lease| lease.id.clone()));
            let op = Op::Enqueue {
                ticket: json::line(&ticket),
                ticket_ms: (TICKET_GRACE + 2 * usual + longest_pause).as_millis() as u64,
                force: host.call.terms.force.clone(),
            };
            let answer = host.ask_without_folding(host.request(op.clone())).await;
            // The holder's activation may restart sshd, and that must not look like a free host.
            let silence = host.silent_for();
            if answer.is_ok() || self.blocker(host).is_none_or(|last| silence >= last.lasts()) {
                host.fold(&op, &answer);
            }
            // A lease may have been handed over to this holder.
            let own = host.found.iter().filter(|lease| lease.is_mine() && lease.id.is_known());
            self.own_leases.borrow_mut().extend(own.map(|lease| lease.id.clone()));
            let blocker = self.blocker(host);
            let pause = match &blocker {
                _ if answer.is_err() => POLL_WHEN_UNREACHABLE.max(silence / 4),
                Some(Blocker { ahead: 0, .. }) => paced(POLL_WHEN_NEXT, hosts, 100),
                blocker => pause_behind(blocker.as_ref()).min(longest_pause),
            };
            longest_pause = pause_behind(blocker.as_ref());
            update(blocker);
            tokio::time::sleep(pause).await;
        }
    }
}

impl Blocker {
    /// For how long it blocks if nothing more is heard. A waiter ahead has presumably taken the host.
    fn lasts(&self) -> Duration {
        let lease = self.lease.iter().map(Lease::time_left);
        let all = lease.chain(self.freeze.iter().map(Freeze::time_left));
        all.map(|left| left.unwrap_or(Duration::MAX)).max().unwrap_or(Duration::MAX)
    }

    fn is_frozen_past(&self, deadline: Instant) -> bool {
        let wait = deadline.saturating_duration_since(Instant::now());
        self.freeze.as_ref().is_some_and(|freeze| freeze.outlasts(wait))
    }
}

/// The number that this holder had. A ticket on one host is no reason to go first on another, so it
/// needs one wherever anybody is waiting.
fn old_number(hosts: &[Host]) -> Option<u64> {
    let mut saved_tickets = Vec::new();
    for host in hosts.iter().filter(|host| !host.found.as_ref().is_some_and(Lease::is_mine)) {
        match host.waiters.own_saved_ticket() {
            Some(saved) => saved_tickets.push(saved),
            None if host.waiters.others().next().is_some() => return None,
            None => {}
        }
    }
    saved_tickets.into_iter().map(|saved| saved.number).max()
}

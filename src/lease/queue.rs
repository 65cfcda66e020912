//! Waiting, first come first served.
//!
//! A waiter draws a number above all that it sees, and shows that one number on every host that it
//! wants. All hosts thus agree on the order, and a waiter holds nothing until it is first on all of
//! them, so overlapping sets can neither deadlock nor starve.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::call::paced;
use super::{Answered, Claim, memory};
use crate::helper::{Action, Mode, Outcome, Reply, Request, Waiter};
use crate::json;
use crate::state::FORMAT_VERSION;

const POLL_WHEN_NEXT: Duration = Duration::from_millis(50);
const POLL_OTHERWISE: Duration = Duration::from_millis(200);
const POLL_WHEN_UNREACHABLE: Duration = Duration::from_secs(1);
/// How long a waiter may miss its polls before it counts as dead.
const TICKET_GRACE: Duration = Duration::from_secs(4);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Ticket {
    version: u32,
    number: u64,
    holder: String,
    /// The leases that it is waiting for, itself or through those ahead of it.
    behind: BTreeSet<String>,
}

/// Where this call stands among the waiters.
pub struct Place {
    call: String,
    /// Drawn when it starts to wait. Until then it is behind everyone.
    number: Option<u64>,
    /// A waiter for one of these cannot go before this holder is done, so it is passed.
    own_leases: HashSet<String>,
}

impl Place {
    pub fn new(views: &[Answered]) -> Self {
        let holders: HashSet<_> = views.iter().map(|view| &view.claim.holder).collect();
        let remembered =
            holders.into_iter().flat_map(memory::recall_all).map(|record| record.lease);
        let seen = views.iter().filter_map(Answered::found).filter(|lease| lease.is_mine());
        let mut own_leases: HashSet<_> =
            remembered.chain(seen.map(|lease| lease.id.clone())).collect();
        own_leases.remove("");
        let call = views.first().map(|view| view.claim.call.id.clone());
        Self { call: call.unwrap_or_default(), number: None, own_leases }
    }

    /// The hosts that another holder has, or that others have waited longer for.
    pub fn blocked<'v, 'a>(&self, views: &'v [Answered<'a>]) -> Vec<&'v Answered<'a>> {
        let forced = views.iter().filter(|view| view.outcome() == Outcome::Forced);
        let forced: HashSet<_> =
            forced.filter_map(Answered::found).map(|lease| &lease.id).collect();
        // An account that cannot steal a lease may share its machine with one that can.
        let is_covered = |view: &Answered| {
            view.found().is_some_and(|l| !l.id.is_empty() && forced.contains(&l.id))
        };
        let blocked =
            views.iter().filter(|view| view.reply().is_some_and(|reply| self.is_blocked(reply)));
        blocked.filter(|view| !is_covered(view)).collect()
    }

    pub fn is_blocked(&self, reply: &Reply) -> bool {
        reply.outcome == Outcome::Held && (!reply.is_vacant() || self.ahead(reply) > 0)
    }

    pub fn ahead(&self, reply: &Reply) -> usize {
        reply.queue.iter().filter(|waiter| self.is_ahead(waiter)).count()
    }

    pub(super) fn passing(&self, reply: &Reply) -> String {
        let passed = reply.queue.iter().filter(|waiter| !self.is_ahead(waiter));
        passed.map(|waiter| waiter.call.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn is_ahead(&self, waiter: &Waiter) -> bool {
        let ticket = ticket_of(waiter);
        let came_first =
            self.number.is_none_or(|own| (ticket.number, &waiter.call) < (own, &self.call));
        came_first && !ticket.behind.iter().any(|lease| self.own_leases.contains(lease))
    }

    /// Returns whether nothing blocks any more by `deadline`. `show` is given the blocked hosts.
    pub async fn wait(
        &mut self,
        views: &mut Vec<Answered<'_>>,
        deadline: Instant,
        mut show: impl FnMut(&Self, &[&Answered]),
    ) -> bool {
        let waiters = views.iter().filter_map(Answered::reply).flat_map(|reply| &reply.queue);
        let highest = waiters.map(|waiter| ticket_of(waiter).number).max().unwrap_or(0);
        self.number.get_or_insert(highest.saturating_add(1));

        let hosts = views.len();
        let (views, news) = (RefCell::new(views), Notify::new());
        let behind = RefCell::new(BTreeSet::new());
        let polls = join_all((0..hosts).map(|index| self.poll(index, &views, &behind, &news)));
        let turn = async {
            loop {
                {
                    let views = views.borrow();
                    let blocked = self.blocked(&views);
                    if blocked.is_empty() {
                        return;
                    }
                    behind.replace(self.leases_in_the_way(&blocked));
                    show(self, &blocked);
                }
                news.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = turn => true,
            () = tokio::time::sleep_until(deadline.into()) => false,
            _ = polls => false,
        }
    }

    async fn poll(
        &self,
        index: usize,
        views: &RefCell<&mut Vec<Answered<'_>>>,
        behind: &RefCell<BTreeSet<String>>,
        news: &Notify,
    ) {
        let (claim, hosts) = (views.borrow()[index].claim, views.borrow().len());
        let slowest = paced(POLL_OTHERWISE, hosts, 100);
        let mut heard = Instant::now();
        loop {
            let ticket = Ticket {
                version: FORMAT_VERSION,
                number: self.number.unwrap_or_default(),
                holder: claim.holder.name.clone(),
                behind: behind.borrow().iter().take(200).cloned().collect(),
            };
            let request = Request {
                ticket: Some(json::line(&ticket)),
                ticket_life: Some((TICKET_GRACE + 3 * slowest).as_millis() as u64),
                ..claim.request(Action::Take, Mode::Plan)
            };
            let answer = claim.ask(request).await;
            let pause = match &answer {
                Ok(reply) if self.is_blocked(reply) && self.ahead(reply) == 0 => {
                    paced(POLL_WHEN_NEXT, hosts, 100)
                }
                Ok(_) => slowest,
                Err(_) => POLL_WHEN_UNREACHABLE.max(heard.elapsed() / 4),
            };
            if answer.is_ok() {
                heard = Instant::now();
            }
            // The holder's activation may restart sshd, and that must not look like a free host.
            let blocks_for = views.borrow()[index].reply().map(|last| self.time_blocked(last));
            if answer.is_ok() || heard.elapsed() >= blocks_for.unwrap_or_default() {
                views.borrow_mut()[index].answer = answer;
            }
            news.notify_one();
            tokio::time::sleep(pause).await;
        }
    }

    /// For how long `reply` keeps this call waiting, if nothing more is heard.
    fn time_blocked(&self, reply: &Reply) -> Duration {
        match &reply.previous {
            _ if !self.is_blocked(reply) => Duration::ZERO,
            Some(lease) if !reply.is_vacant() => lease.time_left().unwrap_or(Duration::MAX),
            // Whoever was ahead has presumably taken it.
            _ => Duration::MAX,
        }
    }

    fn leases_in_the_way(&self, blocked: &[&Answered]) -> BTreeSet<String> {
        let mut leases = BTreeSet::new();
        for reply in blocked.iter().filter_map(|view| view.reply()) {
            leases.extend(
                reply.previous.iter().filter(|_| !reply.is_vacant()).map(|lease| lease.id.clone()),
            );
            let ahead = reply.queue.iter().filter(|waiter| self.is_ahead(waiter));
            leases.extend(ahead.flat_map(|waiter| ticket_of(waiter).behind));
        }
        leases
    }

    pub fn has_waited(&self) -> bool {
        self.number.is_some()
    }

    /// Best effort: a ticket that is left behind dies within seconds.
    pub async fn leave(&self, views: &[Answered<'_>]) {
        if self.has_waited() {
            let leave =
                async |claim: &Claim| claim.ask(Request { leave: true, ..claim.look() }).await;
            let reached = views.iter().filter(|view| view.answer.is_ok());
            let _ =
                tokio::time::timeout(TICKET_GRACE, join_all(reached.map(|view| leave(view.claim))))
                    .await;
        }
    }
}

/// The other waiters, in the order in which they will be served.
pub fn waiting_holders(view: &Answered) -> Vec<String> {
    let waiters = view.reply().into_iter().flat_map(|reply| &reply.queue);
    let others = waiters.filter(|waiter| waiter.call != view.claim.call.id);
    let mut queue: Vec<_> = others.map(|waiter| (ticket_of(waiter), &waiter.call)).collect();
    queue.sort_by_key(|(ticket, call)| (ticket.number, *call));
    queue.into_iter().map(|(ticket, _)| ticket.holder).collect()
}

fn ticket_of(waiter: &Waiter) -> Ticket {
    serde_json::from_str(&waiter.ticket).unwrap_or_default()
}

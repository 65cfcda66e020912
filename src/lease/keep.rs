//! Keeping leases while a run lasts.

use std::cell::{Cell, OnceCell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::call::paced;
use super::{Answered, Claim, Ttl};
use crate::clock::sleep_across_suspend;
use crate::helper::{Action, Answer, Lease, Mode, Outcome, Request, Standing};
use crate::journal::Event;
use crate::notice::Notice;

const PULSE: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(15);

pub(super) fn pulse(hosts: usize) -> Duration {
    paced(PULSE, hosts, 20)
}

/// A claim during a run.
pub struct Tenure<'a> {
    pub claim: &'a Claim,
    pulse: Duration,
    /// Under `--no-lock` a host is only told things.
    wants_lease: bool,
    /// As it was last held, so that it is taken again on the same terms.
    lease: RefCell<Option<Lease>>,
    was_reached: Cell<bool>,
    is_held: Cell<bool>,
    lost_to: OnceCell<String>,
    is_loss_recorded: Cell<bool>,
}

pub struct Keeper<'a> {
    pub tenures: Vec<Tenure<'a>>,
    alarm: Notify,
}

impl<'a> Keeper<'a> {
    pub fn new(views: &[Answered<'a>], wants_lease: bool) -> Self {
        let tenure = |view: &Answered<'a>| Tenure {
            claim: view.claim,
            pulse: pulse(views.len()),
            wants_lease,
            lease: RefCell::new(
                view.reply().and_then(|reply| reply.lease.clone()).filter(Lease::is_mine),
            ),
            was_reached: Cell::new(view.answer.is_ok()),
            is_held: Cell::new(wants_lease && view.outcome().is_grant()),
            lost_to: OnceCell::new(),
            is_loss_recorded: Cell::new(false),
        };
        Self { tenures: views.iter().map(tenure).collect(), alarm: Notify::new() }
    }

    /// Renews every lease, and keeps trying for those that it lacks, until `work` is done.
    pub async fn during<T>(&self, phase: &'static str, work: impl Future<Output = T>) -> T {
        let wanted = self.tenures.iter().filter(|tenure| tenure.wants_lease);
        let renewals = async {
            join_all(wanted.map(async |tenure| {
                tenure.renew_until_lost(phase).await;
                self.alarm.notify_one();
            }))
            .await;
            std::future::pending().await
        };
        tokio::select! {
            result = work => result,
            never = renewals => never,
        }
    }

    /// Resolves once another holder has one of the hosts.
    pub async fn loss(&self) {
        self.alarm.notified().await;
    }

    /// The hosts that have answered at some time, and those that never have.
    pub fn by_reach(&self) -> (Vec<&Tenure<'a>>, Vec<&Tenure<'a>>) {
        self.tenures.iter().partition(|tenure| tenure.was_reached.get())
    }

    pub fn will_validate(&self) -> bool {
        let mut nodes = self.tenures.iter().flat_map(|tenure| &tenure.claim.nodes);
        nodes.any(|node| node.policy.release_if.is_some())
    }

    pub fn has_lost(&self) -> bool {
        self.tenures.iter().any(Tenure::is_lost)
    }
}

impl Tenure<'_> {
    pub fn is_lost(&self) -> bool {
        self.lost_to.get().is_some()
    }

    /// A request that renews the lease, or takes it again if it is merely gone.
    pub fn hold(&self, phase: &'static str, is_live: bool) -> Request {
        let mode = if self.wants_lease && !self.is_lost() { Mode::Apply } else { Mode::Read };
        let mut request = self.claim.request(Action::Take, mode);
        if let Some(lease) = &*self.lease.borrow() {
            request.ttl = lease.ttl_s.map_or(Ttl::Never, Ttl::Seconds).to_string();
            request.reason.clone_from(&lease.reason);
        }
        Request {
            phase: Some(phase),
            pulse: is_live.then_some(self.pulse.as_millis() as u64),
            // A run that is under way cannot stand in line.
            passing: "everyone".to_owned(),
            ..request
        }
    }

    /// Sends `request` with `events`, and with `lost` if that has happened.
    pub async fn record(&self, events: &[Event], request: Request) -> Answer {
        let events = [self.unrecorded_loss().as_slice(), events].concat();
        let answer = self.claim.record(&events, request.clone()).await;
        self.observe(&request, &answer);
        if let Some(lost) = self.unrecorded_loss() {
            let _ = self.claim.record(&[lost], self.claim.look()).await;
        }
        answer
    }

    pub fn record_locally(&self, events: &[Event]) {
        self.claim.record_locally(&[self.unrecorded_loss().as_slice(), events].concat());
    }

    fn unrecorded_loss(&self) -> Option<Event> {
        let to = self.lost_to.get()?.clone();
        (!self.is_loss_recorded.replace(true)).then_some(Event::Lost { to })
    }

    async fn renew_until_lost(&self, phase: &'static str) {
        let mut heard = Instant::now();
        while !self.is_lost() {
            let ttl = self.lease.borrow().as_ref().and_then(|lease| lease.ttl_s);
            let third_of_ttl = ttl.map_or(self.pulse, |ttl| Duration::from_secs(ttl) / 3);
            let backoff = (heard.elapsed() / 8).min(SLOWEST_RETRY);
            sleep_across_suspend(self.pulse.min(third_of_ttl).max(backoff)).await;
            let request = self.hold(phase, true);
            let answer = self.claim.ask(request.clone()).await;
            self.observe(&request, &answer);
            if answer.is_ok() {
                heard = Instant::now();
            }
        }
    }

    fn observe(&self, request: &Request, answer: &Answer) {
        let (tell, node) = (self.claim.call.tell, &self.claim.name);
        let out_of_touch = |why: &str| {
            if self.is_held.get() {
                tell(Notice::OutOfTouch { node, why });
            }
        };
        let reply = match answer {
            Ok(reply) => reply,
            Err(failure) => return out_of_touch(&failure.cause.to_string()),
        };
        self.was_reached.set(true);
        if (request.action, request.mode) != (Action::Take, Mode::Apply) {
            return;
        }
        match (reply.outcome, &reply.previous) {
            (Outcome::Held, Some(lease)) => {
                tell(Notice::Lost {
                    node,
                    holder: self.lost_to.get_or_init(|| lease.holder.clone()),
                });
            }
            (outcome, found) if outcome.is_grant() => {
                self.lease.replace(reply.lease.clone());
                let standing = found.as_ref().map(|lease| lease.standing);
                let was_ours = matches!(standing, Some(Standing::ThisCall | Standing::Nested));
                if !self.is_held.replace(true) || !was_ours {
                    tell(Notice::TakenLate { node });
                }
            }
            _ => out_of_touch(reply.cannot_lock.as_deref().unwrap_or_default()),
        }
    }
}

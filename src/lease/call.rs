//! One invocation of the guard, as hosts know it.

use std::cell::Cell;
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::HostId;
use super::run::Run;
use crate::child::Signals;
use crate::clock::now_ms;
use crate::journal::Stamp;
use crate::model::Terms;
use crate::notice::{Notice, Tell};
use crate::ssh::Pool;

/// The calls whose runs this process was started by.
const PARENTS: &str = "DEPLOY_GUARD_RUNS";
/// After a signal, the clean-up goes on only while some host keeps answering.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(3);

pub struct Call {
    /// Starts with the time, so that waiters who drew the same number go in order of arrival.
    pub id: String,
    pub terms: Terms,
    /// `--skip-unreachable`.
    pub skips_unreachable: bool,
    /// It is going to run something as a profile's user, and so needs sudo for more than the helper.
    pub activates: Cell<bool>,
    pub signals: Signals,
    pub pool: Rc<Pool>,
    pub tell: Tell,
    pub(super) parents: String,
    pub(super) last_reply: Cell<Instant>,
    /// While this is set, the leases get heartbeats whenever the guard waits for anything.
    pub(super) run: Cell<Option<Run>>,
    hosts_made: Cell<usize>,
}

impl Call {
    pub fn new(terms: Terms, connect_timeout: Option<Duration>, tell: Tell) -> Self {
        Self {
            id: format!("{:012x}{:016x}", now_ms(), fastrand::u64(..)),
            terms,
            skips_unreachable: false,
            activates: Cell::new(false),
            signals: Signals::listen(),
            pool: Rc::new(Pool::new(connect_timeout, tell)),
            tell,
            parents: std::env::var(PARENTS).unwrap_or_default(),
            last_reply: Cell::new(Instant::now()),
            run: Cell::new(None),
            hosts_made: Cell::new(0),
        }
    }

    /// Lets a guard that `command` starts pass through this call's leases.
    pub fn share_with(&self, command: &mut Command) {
        command.env(PARENTS, format!("{} {}", self.parents, self.id).trim());
    }

    pub fn stamp(&self, host: &str, node: &str, holder: &str) -> Stamp {
        let stamp = Stamp::new(&self.id, host, node, holder, self.terms.reason.clone());
        Stamp { parents: self.parents.clone(), ..stamp }
    }

    /// Warns if a write to this machine's records failed. That never stops a deploy.
    pub fn check_stored<T>(&self, result: std::io::Result<T>) -> Option<T> {
        result.inspect_err(|why| (self.tell)(Notice::NotStored { why })).ok()
    }

    /// This call, and the runs that started it.
    pub fn runs(&self) -> impl Iterator<Item = &str> {
        self.parents.split_whitespace().chain([&*self.id])
    }

    pub(super) fn next_host_id(&self) -> HostId {
        HostId(self.hosts_made.replace(self.hosts_made.get() + 1))
    }

    /// Whether any of `calls`, between spaces, is this call or a run that started it.
    pub(super) fn is_related_to(&self, calls: &str) -> bool {
        calls.split_whitespace().any(|call| self.runs().any(|own| own == call))
    }

    /// Resolves once a signal has asked the guard to stop, and no host has answered for a while.
    pub(super) async fn grace_expired(&self) {
        self.signals.stopped().await;
        let began = Instant::now();
        let quiet_for = || began.max(self.last_reply.get()).elapsed();
        while let Some(left) = GRACE_AFTER_SIGNAL.checked_sub(quiet_for()) {
            tokio::time::sleep(left).await;
        }
    }
}

//! The hosts of one call, each with its progress.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::end::Halt;
use super::progress::{Attempt, Outcome, Progress, Step};
use crate::checks::Finding;
use crate::context::Context;
use crate::fleet::Unresolved;
use crate::health::Reading;
use crate::helper::Intent;
use crate::lease::{Also, Host, HostId, HostSet, Leases, Survey, heartbeat};

pub struct Hosts {
    pub leases: Leases,
    /// The targets for which no host was found.
    pub unresolved: Vec<Unresolved>,
    /// The refusals that belong to no host.
    pub other_refusals: Vec<Finding>,
    /// How this call looks at a host before it takes it.
    pub survey: Survey,
    progress: HashMap<HostId, Progress>,
    /// That of a host with which nothing has happened yet.
    blank: Progress,
}

impl Hosts {
    pub fn new(context: &Context) -> Self {
        let settings = &context.settings;
        let is_read_only = settings.dry_run || settings.no_lock;
        Self {
            leases: Leases::new(context.call.clone(), settings.no_lock),
            unresolved: Vec::new(),
            other_refusals: Vec::new(),
            survey: Survey {
                intent: Some(Intent::Take),
                is_read_only,
                with_facts: true,
                ..Survey::default()
            },
            progress: HashMap::new(),
            blank: Progress::default(),
        }
    }

    pub fn progress(&self, host: &Host) -> &Progress {
        self.progress.get(&host.id).unwrap_or(&self.blank)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Host, &Progress)> {
        self.leases.hosts.iter().map(|host| (host, self.progress(host)))
    }

    pub fn among<'a>(&'a self, set: &'a HostSet) -> impl Iterator<Item = (&'a Host, &'a Progress)> {
        self.iter().filter(|(host, _)| set.contains(host))
    }

    pub fn all(&self) -> HostSet {
        self.leases.pick(|_| true)
    }

    pub fn pick(&self, which: impl Fn(&Host, &Progress) -> bool) -> HostSet {
        self.leases.pick(|host| which(host, self.progress(host)))
    }

    /// Those of `set` that `which` picks.
    pub fn narrow(&self, set: &HostSet, which: impl Fn(&Host, &Progress) -> bool) -> HostSet {
        self.pick(|host, progress| set.contains(host) && which(host, progress))
    }

    pub fn update(&mut self, set: &HostSet, mut change: impl FnMut(&mut Host, &mut Progress)) {
        for host in self.leases.among_mut(set) {
            let progress = self.progress.entry(host.id).or_default();
            change(host, progress);
        }
    }

    /// Runs `work` on all of `set` at once, while the other hosts get their heartbeats. `doing` names
    /// it in a progress line.
    pub async fn each<T>(
        &mut self,
        doing: Option<&str>,
        set: &HostSet,
        work: impl AsyncFn(&mut Host, &mut Progress) -> T,
    ) -> Vec<T> {
        if set.is_empty() {
            return Vec::new();
        }
        self.update(set, |_, _| {});
        let unlent = self.progress.iter_mut().map(|(id, progress)| (*id, progress));
        let unlent = RefCell::new(unlent.collect::<HashMap<_, _>>());
        let visit = async |host: &mut Host| {
            let progress = unlent.borrow_mut().remove(&host.id).expect("each host is visited once");
            work(host, progress).await
        };
        self.leases.each(doing, |host| set.contains(host), visit).await
    }

    /// Takes the hosts out, each with its progress.
    pub fn drain(&mut self) -> impl Iterator<Item = (Host, Progress)> {
        self.leases.hosts.drain(..).map(|host| {
            let progress = self.progress.remove(&host.id).unwrap_or_default();
            (host, progress)
        })
    }

    /// What the checks have found, each thing once: a node may be on several hosts.
    pub fn findings(&self) -> Vec<&Finding> {
        let on_hosts = self.iter().flat_map(|(_, it)| {
            let of_reboot = it.reboot.refusals.iter().filter(|_| it.reboot.is_wanted);
            let refusals = it.before.health_refusals.iter().flatten().chain(of_reboot);
            it.checked.findings.iter().chain(refusals).chain(&it.changes.hazards)
        });
        let mut seen = HashSet::new();
        let is_new = |finding: &&Finding| {
            let flake = finding.node.flake.as_ref().map(|flake| flake.reference.clone());
            seen.insert((finding.node.name.clone(), flake, finding.detail.clone()))
        };
        on_hosts.chain(&self.other_refusals).filter(is_new).collect()
    }

    /// The refusals that no override of this call lifts.
    pub fn refusals(&self, context: &Context) -> Vec<&Finding> {
        let overrides = crate::checks::overrides(&context.settings);
        self.findings().into_iter().filter(|finding| finding.stops(&overrides)).collect()
    }

    pub fn is_any_touched(&self) -> bool {
        self.iter().any(|(_, progress)| progress.is_touched())
    }

    pub fn is_any_started(&self) -> bool {
        self.iter().any(|(_, progress)| progress.journalled.start)
    }

    /// The child is let loose on `set`.
    pub fn begin_step(&mut self, set: &HostSet, step: Step, closure: Option<&str>) {
        let attempt = || Attempt { step, closure: closure.map(String::from), outcome: None };
        self.update(set, |_, progress| progress.attempts.push(attempt()));
    }

    /// Ends whatever the child had under way.
    pub fn end_steps(&mut self, outcome: Outcome) {
        for attempt in self.progress.values_mut().flat_map(|progress| &mut progress.attempts) {
            attempt.outcome.get_or_insert(outcome);
        }
    }

    /// For a child that did not show which hosts it changed.
    pub fn assume_everywhere(&mut self, outcome: Outcome) {
        self.begin_step(&self.all(), Step::Activation, None);
        self.end_steps(outcome);
    }

    /// Proves the leases of `turn`, and looks again at what those hosts run and whether they are
    /// frozen. What this call has changed itself is no news.
    pub async fn refresh(&mut self, turn: &HostSet) {
        let unleased = self.narrow(turn, |host, progress| {
            host.was_reached && !progress.is_touched() && !host.hold.is_taken()
        });
        let confirm = async |host: &mut Host, progress: &mut Progress| {
            let also =
                Also { facts: !progress.is_touched(), units: progress.before.units.is_none() };
            progress.reading = heartbeat::confirm_lease_and(host, also).await.and_then(Reading::of);
        };
        self.each(None, turn, confirm).await;
        if !unleased.is_empty() {
            self.leases.survey(self.survey, |host| unleased.contains(host)).await;
        }
    }

    /// The last word before `turn` is changed: a lease that has vanished, and is not back, is lost.
    pub fn insist_on_leases(&mut self, turn: &HostSet) -> Result<(), Halt> {
        self.leases.among_mut(turn).for_each(Host::give_up_if_gone);
        if self.leases.has_lost() {
            return Err(Halt::Lost);
        }
        self.leases.take_missing_late();
        Ok(())
    }

    /// Ends a call that has started nothing.
    pub async fn give_all_back(&mut self) {
        self.leases.end_run();
        self.leases.undo(|_| true).await;
        self.leases.leave_queue().await;
    }
}

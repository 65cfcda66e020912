//! Comparing each host's units before and after its activation.

mod check;

use std::time::Duration;

use check::{Check, TIME_FOR_JOBS};

use crate::checks::health::{Problem, SavedUnits, still_unhealthy, wrong_system};
use crate::deploy::supervise::ChildEnd;
use crate::deploy::{Engine, HostResult, Job};
use crate::exit::Stop;
use crate::helper::Records;
use crate::journal::{Event, Note};
use crate::lease::{Host, HostSet};
use crate::model::{RUNNING_SYSTEM, SYSTEM_PROFILE};

pub enum Health {
    Healthy,
    Unhealthy(Vec<Problem>),
    /// Why the host could not be asked.
    Unknown(String),
}

/// What has just happened to the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::deploy) enum After {
    Activation,
    /// deploy-rs has failed, and may have rolled back.
    Failure,
    /// The guard has rolled it back. There is nothing left to validate.
    Rollback,
}

impl Engine<'_> {
    /// Whether the job changes what runs, as a plain `--boot` does not.
    pub(super) fn checks_health(&self) -> bool {
        !matches!(self.job, Job::Reserve) && !self.awaits_reboot()
    }

    /// Lets the next request to each of these hosts do the work of [`Self::read_units_before`].
    pub(in crate::deploy) fn prefetch_units_before(&mut self, which: impl Fn(&Host) -> bool) {
        let hosts = self.leases.pick(|host| self.lacks_units_before(host) && which(host));
        self.leases.among_mut(&hosts).for_each(Host::prefetch_units);
    }

    /// Notes what [`Self::check_health`] will compare with, once for each host.
    pub(in crate::deploy) async fn read_units_before(&mut self, which: impl Fn(&Host) -> bool) {
        let hosts = self.leases.pick(|host| self.lacks_units_before(host) && which(host));
        let call = &self.context.call;
        let read = async |host: &mut Host| {
            let mut answer = host.units().await;
            let units = answer.as_mut().ok().filter(|units| !units.is_empty());
            if let Some((units, lease)) = units.zip(host.own_lease()) {
                let (boot, unhealthy) =
                    (host.facts.as_ref().map_or("", |it| &it.boot), noted_units(host));
                call.check_stored(saved_units(host).apply((&lease.id, boot), &unhealthy, units));
            }
            host.units_before = Some(answer);
        };
        self.leases.each(None, |host| hosts.contains(host), read).await;
    }

    /// A plain `--boot` reads them too, for the check that may follow its reboot.
    fn lacks_units_before(&self, host: &Host) -> bool {
        host.units_before.is_none() && host.was_reached
    }

    /// Whether this call may have changed what runs on `host`.
    pub(in crate::deploy) fn may_have_switched(&self, host: &Host) -> bool {
        self.checks_health() && self.activations.has_touched(host)
    }

    /// Those of `hosts` whose health can be checked: they were changed, and read beforehand.
    pub(in crate::deploy) fn to_judge(&self, hosts: &HostSet, end: &ChildEnd) -> HostSet {
        self.leases.pick(|host| {
            let is_ours = hosts.contains(host) && !host.is_lost() && !end.was_interrupted;
            is_ours && self.may_have_switched(host) && host.units_before.is_some()
        })
    }

    /// Judges `hosts` all at once, and tells and records what is wrong.
    /// Returns the healthy ones. A host that could not be asked is not among them.
    pub(in crate::deploy) async fn check_health(
        &mut self,
        hosts: &HostSet,
        after: After,
    ) -> Result<HostSet, Stop> {
        let (context, run) = (self.context, self.leases.run.clone());
        let got_system = self.leases.pick(|host| {
            self.is_deploy() && after != After::Failure && self.result(host) == HostResult::Deployed
        });
        let unchanged = self.leases.pick(|host| !self.rollbacks.has_changed(host));
        let has_soaked = self.leases.pick(|host| self.rolling.has_passed_before(host));
        let has_booted =
            self.leases.pick(|host| self.has_rebooted(host) && after != After::Failure);
        let check = async |host: &mut Host| {
            let mut check =
                Check::new(context, run.as_ref(), host, after, got_system.contains(host));
            if has_soaked.contains(host) {
                check.timing.soak = Duration::ZERO;
            }
            if has_booted.contains(host) {
                check.timing.settle = TIME_FOR_JOBS;
            }
            let health = check.judge(host, unchanged.contains(host)).await;
            (host.destination().clone(), health)
        };
        let checked = self.leases.each(None, |host| hosts.contains(host), check);
        let checked = context.unless_stopped(checked).await?;
        let with = |is_it: fn(&Health) -> bool| {
            self.leases
                .pick(|host| checked.iter().any(|(at, health)| is_it(health) && host.is_at(at)))
        };
        let unhealthy = with(|health| matches!(health, Health::Unhealthy(_)));
        self.leases.among(&unhealthy).for_each(|host| self.rollbacks.note_unhealthy(host));
        Ok(with(|health| matches!(health, Health::Healthy)))
    }
}

pub(in crate::deploy) fn requires_health(host: &Host) -> bool {
    host.nodes().any(|node| node.policy.requires_health())
}

pub(in crate::deploy) fn soak_of(host: &Host) -> Duration {
    host.nodes().map(|node| node.policy.soak).max().unwrap_or_default()
}

/// Compares what `host` runs with the system that this call has deployed there, if it has one.
pub(in crate::deploy) fn undeployed_system(host: &Host) -> Option<Problem> {
    let facts = host.facts.as_ref()?;
    let is_system = |location| facts.paths.get(location).is_some_and(|path| path == SYSTEM_PROFILE);
    let profiles = host.nodes().flat_map(|node| &node.profiles);
    let systems: Vec<_> = profiles.filter(|profile| is_system(&profile.location)).collect();
    // Where several nodes set the one profile, any of them may have been the last.
    let closure = systems.first()?.store_path().filter(|_| systems.len() == 1);
    wrong_system(facts, closure)
}

/// Journals `problems`, and brings the note that `status` shows up to date.
pub(in crate::deploy) async fn record(host: &mut Host, problems: &[Problem]) {
    let units: Vec<_> = problems.iter().filter_map(Problem::unit).map(String::from).collect();
    if problems.is_empty() && noted_units(host).is_empty() {
        return;
    }
    let mut unhealthy = [unhealthy_units(host).await, units.clone()].concat();
    unhealthy.sort();
    unhealthy.dedup();
    let running = host.facts.as_ref().and_then(|facts| facts.links.get(RUNNING_SYSTEM));
    let note =
        running.map(|link| (RUNNING_SYSTEM.to_owned(), Note::with_unhealthy(link, &unhealthy)));
    let problems: Vec<_> = problems.iter().map(Problem::to_string).collect();
    let events =
        Vec::from_iter((!problems.is_empty()).then_some(Event::Unhealthy { units, problems }));
    let _ = host.record(Records { notes: Vec::from_iter(note), ..host.entries(&events) }).await;
}

/// The units that a deploy left unhealthy, without those that are known to have recovered.
pub async fn unhealthy_units(host: &mut Host) -> Vec<String> {
    let noted = noted_units(host);
    if noted.is_empty() {
        return noted;
    }
    match host.units_with_details(noted.clone()).await {
        Ok(now) => still_unhealthy(&noted, &now, &ignored_units(host)),
        Err(_) => noted,
    }
}

fn saved_units(host: &Host) -> SavedUnits {
    SavedUnits::of(&host.holder, host.destination())
}

fn noted_units(host: &Host) -> Vec<String> {
    let running = host.facts.as_ref().and_then(|facts| facts.links.get(RUNNING_SYSTEM));
    running.map(Note::unhealthy_of).unwrap_or_default()
}

fn ignored_units(host: &Host) -> Vec<glob::Pattern> {
    host.nodes().flat_map(|node| node.policy.ignore_units.clone()).collect()
}

//! `--reboot`: find out beforehand whether each host can be rebooted, and then do so in turn.

mod permission;
mod wait;

use std::time::Duration;

use super::validate::health;
use super::{Engine, HostResult, Update};
use crate::checks::health::{Problem, wrong_system};
use crate::exit::{Exit, Stop};
use crate::journal::{Event, Snapshot};
use crate::lease::{Host, HostMap, HostSet, Run, RunEnd, Stage};
use crate::model::{Phase, SYSTEM_PROFILE};
use crate::rollback::When;
use crate::ssh::Unreachable;

#[derive(Default)]
pub(super) struct Reboots {
    /// For each host that has answered, its command, or why it has none.
    permissions: HostMap<Result<permission::RebootCommand, String>>,
    /// The hosts that this call has told to reboot, and that have come back.
    done: HostSet,
}

pub enum RebootUpdate<'a> {
    Starting(&'a Host),
    Waiting {
        host: &'a Host,
        state: &'a BootState,
        waited: Duration,
        limit: Duration,
    },
    Back {
        host: &'a Host,
        after: Duration,
    },
    Failed(&'a Host, &'a RebootFailure),
    /// They will start the new system at their next boot.
    LeftOut(&'a [&'a Host]),
}

/// How a rebooting host looked at the last poll.
pub enum BootState {
    StillUp,
    /// It has a new boot id, but no system yet.
    InInitrd,
    Silent(Unreachable),
}

pub enum RebootFailure {
    LeaseNotHeld,
    /// Why it was never told to reboot, or would not.
    NotRebooted(String),
    NotBack {
        state: BootState,
        limit: Duration,
    },
    BootedOther(Problem),
}

impl Engine<'_> {
    pub(super) fn reboots(&self) -> bool {
        self.is_deploy() && self.context.settings.reboot
    }

    pub(super) fn is_due_for_reboot(&self, host: &Host) -> bool {
        let is_new = !self.rolling.has_passed_before(host);
        self.reboots() && self.result(host) == HostResult::Deployed && is_new
    }

    pub(super) fn has_rebooted(&self, host: &Host) -> bool {
        self.reboots.done.contains(host)
    }

    /// Reboots the one host in `one` into its system profile. Tells and returns what went wrong.
    pub(super) async fn reboot(&mut self, one: &HostSet) -> Result<Option<RebootFailure>, Stop> {
        let is_deployed =
            self.leases.among(one).all(|host| self.result(host) == HostResult::Deployed);
        let (context, Reboots { permissions, .. }) = (self.context, &self.reboots);
        let run = self.leases.current_run();
        let reboot = async |host: &mut Host| {
            let reboot = wait::Reboot { context, run: &run };
            let failure = match reboot.perform(host, permissions.get(host)).await {
                Ok(()) => record(host, &run, is_deployed).await?,
                Err(failure) => failure,
            };
            if let RebootFailure::NotBack { .. } = failure {
                let problems = vec!["it did not come back from its reboot".to_owned()];
                host.record_locally(host.entries(&[Event::Unhealthy { units: vec![], problems }]));
            }
            context.report(Update::Reboot(RebootUpdate::Failed(host, &failure)));
            Some(failure)
        };
        let rebooting = self.leases.each(None, |host| one.contains(host), reboot);
        let ended = context.unless_stopped(rebooting).await.map(|mut all| all.pop().flatten());
        for host in self.leases.among_mut(one) {
            match &ended {
                Ok(None | Some(RebootFailure::BootedOther(_))) => {
                    self.reboots.done.insert(host);
                }
                Err(_) | Ok(Some(RebootFailure::NotBack { .. })) => {
                    // No `Finish` is sent: after that, the lease would not outlast the reboot.
                    host.stage = Stage::Over;
                    self.activations.set(host, HostResult::Unknown);
                }
                Ok(Some(_)) => {}
            }
        }
        ended
    }

    /// Rolls `hosts` back to what they had before this call, and ends the run there. Under
    /// `--reboot` they go back as they came, by a reboot. Returns the status of those reboots.
    pub(super) async fn go_back(&mut self, hosts: &HostSet) -> Exit {
        if !self.reboots() {
            self.roll_back_call(hosts, When::Now, Stage::Over).await;
            return Exit::OK;
        }
        self.roll_back_call(hosts, When::NextBoot, Stage::Validating).await;
        let due = self.leases.pick(|host| {
            let runs_other = host.facts.iter().any(|facts| {
                facts.running_system() != facts.links.get(SYSTEM_PROFILE).map(|link| &*link.system)
            });
            let is_set_back = hosts.contains(host) && self.result(host) == HostResult::RolledBack;
            is_set_back && self.has_rebooted(host) && runs_other
        });
        let mut exit = Exit::OK;
        for one in due.one_by_one() {
            exit = Exit::worst([exit, self.reboot_back(&one).await]);
        }
        self.stop_heartbeats(hosts).await;
        exit
    }

    async fn reboot_back(&mut self, one: &HostSet) -> Exit {
        match self.reboot(one).await {
            Err(stop) => stop.exit(),
            Ok(Some(failure)) => {
                for host in self.leases.among(one).filter(|host| host.stage != Stage::Over) {
                    self.activations.set(host, HostResult::Failed);
                }
                failure.exit()
            }
            Ok(None) => {
                self.check_health_after_rollback(one).await;
                Exit::OK
            }
        }
    }
}

/// Journals the reboot, and returns a failure if the lease is lost or the wrong system has booted.
/// `is_deployed` is false for the reboot after a rollback.
async fn record(host: &mut Host, run: &Run, is_deployed: bool) -> Option<RebootFailure> {
    let facts = host.facts.clone().unwrap_or_default();
    let rebooted = Event::Rebooted { system: facts.running_system().map(String::from) };
    let end = RunEnd {
        // Without a new baseline, `release` would report the new system as a change by others.
        baseline: Some(Snapshot::of(&facts).encode()),
        ..RunEnd::new(Phase::Validating, Stage::Validating)
    };
    if !host.finish(run, end, host.entries(&[rebooted])).await {
        return Some(RebootFailure::LeaseNotHeld);
    }
    let problem =
        if is_deployed { health::undeployed_system(host) } else { wrong_system(&facts, None) }?;
    health::record(host, std::slice::from_ref(&problem)).await;
    Some(RebootFailure::BootedOther(problem))
}

impl RebootFailure {
    pub(super) fn exit(&self) -> Exit {
        match self {
            Self::LeaseNotHeld => Exit::HELD,
            Self::NotRebooted(_) | Self::NotBack { .. } => Exit::UNAVAILABLE,
            Self::BootedOther(_) => Exit::CHECK_FAILED,
        }
    }
}

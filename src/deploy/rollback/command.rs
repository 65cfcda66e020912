//! The `rollback` command.

use super::RollbackUpdate;
use super::perform::Executor;
use super::prepare::Prepared;
use crate::checks::{Findings, Refusal};
use crate::deploy::validate::health::requires_health;
use crate::deploy::{Engine, HostResult, Update};
use crate::exit::{Ending, Exit, Stop};
use crate::helper::Records;
use crate::lease::{Host, HostMap, HostSet, Run, RunLock, Stage};
use crate::model::Phase;
use crate::rollback::{Obstacle, Plan};

impl Engine<'_> {
    /// Takes the leases as a deploy does, and rolls back each host that can be.
    pub async fn roll_back(&mut self) -> Ending {
        let call = &self.context.call;
        let _live = call.check_stored(RunLock::take(&call.id));
        self.leases.run = Some(Run::new(self.leases.hosts.len()));
        if let Err(halt) = self.acquire().await {
            return self.abandon(halt).await;
        }
        self.context.report(Update::Passed(&self.checks.findings));
        let possible = self.leases.pick(|host| self.plan_of(host).is_some_and(Plan::is_possible));
        self.leave_alone(&possible).await;
        self.record_drift().await;
        self.read_units_before(|host| possible.contains(host)).await;
        self.perform_command(&possible).await;

        let unhealthy = self.check_health_after_rollback(&possible).await;
        let is_unfit = self.leases.among(&unhealthy).any(requires_health);
        let exit = if is_unfit { Exit::CHECK_FAILED } else { self.rollback_exit() };
        self.leases.end_run();
        self.report_kept();
        call.signals.check().await?;
        Ok(if self.leases.has_lost() { Exit::HELD } else { exit })
    }

    /// What `rollback` would do on `host`.
    pub fn plan_of(&self, host: &Host) -> Option<&Plan> {
        Some(&self.rollbacks.prepared.get(host)?.plan)
    }

    /// The checks of a rollback. Plans it for each host that is not blocked, and again if that changes.
    pub(in crate::deploy) async fn check_rollback(&mut self) -> Result<(), Stop> {
        let (prepared, run) = (&mut self.rollbacks.prepared, self.leases.run.clone());
        let due = self.leases.pick(|host| {
            let is_current = prepared.get(host).is_some_and(|plan| plan.facts == host.facts);
            !is_current && !self.leases.is_blocked(host)
        });
        let is_forced = self.context.settings.passes_leases();
        let prepare =
            async |host: &mut Host| Prepared::for_command(host, run.as_ref(), is_forced).await;
        let made = self.leases.each(Some("planning"), |host| due.contains(host), prepare);
        let made = self.context.unless_stopped(made).await?;
        self.leases.among(&due).zip(made).for_each(|(host, plan)| prepared.set(host, plan));

        let mut findings = Findings::default();
        let plans = self.leases.hosts.iter().filter_map(|host| self.plan_of(host));
        for (node, downgrade) in plans.flat_map(|plan| &plan.downgrades) {
            findings.refuse(node, Refusal::Downgrade(downgrade.clone()));
        }
        self.checks.findings = findings;
        Ok(())
    }

    /// Says what will not be done, and puts back the leases of the hosts outside `possible`.
    async fn leave_alone(&mut self, possible: &HostSet) {
        for host in &mut self.leases.hosts {
            let Some(Prepared { plan, .. }) = self.rollbacks.prepared.get(host) else { continue };
            let is_own = host.found.as_ref().is_some_and(|lease| lease.is_mine());
            if is_own && plan.obstacles.is_empty() && plan.steps.is_empty() {
                self.context.report(Update::Rollback(RollbackUpdate::AtOrigin(host)));
            } else if !plan.obstacles.is_empty() || plan.steps.is_empty() {
                self.context.report(Update::Rollback(RollbackUpdate::Obstructed(host, plan)));
            }
            if !possible.contains(host) {
                host.stage = Stage::Over;
            }
        }
        self.leases.undo(|host| !possible.contains(host)).await;
    }

    async fn perform_command(&mut self, hosts: &HostSet) {
        let mut openings = HostMap::default();
        for host in self.leases.among(hosts) {
            // The targets become the lease's origin, or a second rollback would undo the first.
            let origins = self.plan_of(host).into_iter().flat_map(Plan::targets).collect();
            openings.set(host, Records { origins, ..host.entries(&self.override_events(host)) });
        }
        let run = self.leases.current_run();
        let executor = Executor {
            context: self.context,
            run: &run,
            phase: Phase::Validating,
            stage: Stage::Over,
        };
        let prepared = &self.rollbacks.prepared;
        let perform = async |host: &mut Host| match prepared.get(host).zip(openings.get(host)) {
            Some((plan, opening)) => {
                host.confirm_lease(&run, false).await;
                match host.is_lost_or_gone() {
                    true => HostResult::Unchanged,
                    false => executor.perform(host, plan, opening.clone()).await,
                }
            }
            None => HostResult::Unchanged,
        };
        let results =
            self.leases.each(Some("rolling back"), |host| hosts.contains(host), perform).await;
        for (host, result) in self.leases.among(hosts).zip(results) {
            self.activations.set(host, result);
        }
    }

    /// A rollback that failed matters more than a host that had none to do.
    fn rollback_exit(&self) -> Exit {
        let exits = self.leases.hosts.iter().map(|host| {
            let obstacles = self.plan_of(host).map_or(&[][..], |plan| &plan.obstacles);
            let is_new = |obstacle: &Obstacle| matches!(obstacle, Obstacle::NothingBefore { .. });
            let is_barred = |obstacle: &Obstacle| matches!(obstacle, Obstacle::CannotBecome { .. });
            match self.result(host) {
                HostResult::RolledBack if obstacles.iter().all(is_new) => Exit::OK,
                HostResult::Unchanged if obstacles.is_empty() => Exit::OK,
                HostResult::Failed | HostResult::Unknown => Exit::CHECK_FAILED,
                _ if obstacles.iter().any(is_barred) => Exit::CHECK_FAILED,
                _ if matches!(obstacles, [Obstacle::Superseded { .. }]) => Exit::HELD,
                _ => Exit::UNAVAILABLE,
            }
        });
        let lacks_hosts = self.leases.hosts.is_empty() || !self.unresolved.is_empty();
        let exits: Vec<_> = exits.chain(lacks_hosts.then_some(Exit::UNAVAILABLE)).collect();
        if exits.contains(&Exit::CHECK_FAILED) { Exit::CHECK_FAILED } else { Exit::worst(exits) }
    }
}

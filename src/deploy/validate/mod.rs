//! What follows an activation, for some of the hosts or all: record the result, reboot, validate
//! (health, then `--release-if`), record the validation, roll back, and release where all has passed.

pub(super) mod health;
pub mod hook;
pub(super) mod verdicts;

use health::{After, requires_health, soak_of};
use verdicts::Verdicts;

use super::record::notes;
use super::rollback::rolls_back_on_fail;
use super::supervise::ChildEnd;
use super::{Engine, HostResult, RebootFailure, RebootUpdate, Update};
use crate::exit::{Exit, Stop};
use crate::fleet::Node;
use crate::helper::Records;
use crate::journal::Event;
use crate::lease::{Host, HostSet, RunEnd, Stage};
use crate::model::{Force, Phase};

impl Engine<'_> {
    /// Takes `hosts` from the end of their activation to the end of their part in the run.
    /// Returns `None` if the activation did not end well enough to be validated.
    pub(super) async fn after_activation(
        &mut self,
        hosts: &HostSet,
        end: &ChildEnd,
    ) -> Option<Exit> {
        self.record_result(hosts, end).await;
        if !end.may_validate() || self.leases.has_lost() {
            // It is only a warning, so a signal may cut it short and leave the status as it is.
            let _ = self.check_health(&self.to_judge(hosts, end), After::Failure).await;
            return None;
        }
        if !self.reboots() {
            return Some(self.validate_and_end(hosts).await);
        }
        let mut exit = Exit::OK;
        for one in hosts.one_by_one() {
            if exit == Exit::OK && !self.leases.has_lost() {
                exit = self.validate_and_end(&one).await;
            }
        }
        self.leave_unrebooted(hosts).await;
        Some(exit)
    }

    async fn validate_and_end(&mut self, hosts: &HostSet) -> Exit {
        let verdicts = self.validate(hosts).await;
        let going_back = self.due_for_rollback(&verdicts).await;
        self.record_validation(&verdicts, |host| going_back.contains(host)).await;
        let rollback_exit = self.go_back(&going_back).await;
        self.release_passed(&verdicts).await;
        Exit::worst([verdicts.exit, rollback_exit])
    }

    /// Ends the run on those of `hosts` whose turn to reboot never came. Where another has failed
    /// its validation, `--rollback-on-fail` keeps their next boot from starting the same.
    async fn leave_unrebooted(&mut self, hosts: &HostSet) {
        let left = self.leases.pick(|host| hosts.contains(host) && host.stage != Stage::Over);
        let has_failed =
            |host: &Host| [HostResult::Failed, HostResult::RolledBack].contains(&self.result(host));
        if self.leases.among(hosts).any(has_failed)
            && self.context.call.signals.check().await.is_ok()
        {
            let is_due = |host: &Host| left.contains(host) && rolls_back_on_fail(host);
            self.go_back(&self.leases.pick(is_due)).await;
        }
        let is_pending = |host: &&Host| self.result(host) == HostResult::Deployed;
        let named: Vec<_> = self.leases.among(&left).filter(is_pending).collect();
        self.context.report(Update::Reboot(RebootUpdate::LeftOut(&named)));
        self.record_validation(&Verdicts::pending(&left), |_| false).await;
    }

    pub(super) fn will_validate(&self, hosts: &HostSet) -> bool {
        self.reboots()
            || self.leases.among(hosts).any(|host| {
                host.nodes().any(|node| node.policy.release_if.is_some())
                    || (self.checks_health() && requires_health(host))
            })
    }

    /// Reboots if asked to, runs the checks, and changes no lease.
    pub(super) async fn validate(&mut self, hosts: &HostSet) -> Verdicts {
        let mut verdicts = Verdicts::pending(hosts);
        let is_incomplete = self.leases.hosts.is_empty() || !self.unresolved.is_empty();
        if is_incomplete && self.context.settings.requires_validation() {
            self.context.report(Update::NothingValidated);
            verdicts.exit = Exit::UNAVAILABLE;
        }
        if let Err(stop) = self.run_checks(&mut verdicts).await {
            verdicts.exit = stop.exit();
        }
        verdicts
    }

    async fn run_checks(&mut self, verdicts: &mut Verdicts) -> Result<(), Stop> {
        let due =
            self.leases.pick(|host| verdicts.hosts.contains(host) && self.is_due_for_reboot(host));
        for one in due.one_by_one() {
            let Some(failure) = self.reboot(&one).await? else { continue };
            if let RebootFailure::BootedOther(_) = failure {
                verdicts.unhealthy = one;
            }
            verdicts.exit = failure.exit();
            return Ok(());
        }
        self.judge_health(verdicts).await?;
        self.run_scripts(verdicts).await
    }

    async fn judge_health(&mut self, verdicts: &mut Verdicts) -> Result<(), Stop> {
        let judged = self.leases.pick(|host| {
            let is_askable = requires_health(host) || host.units_before.is_some();
            verdicts.hosts.contains(host) && self.may_have_switched(host) && is_askable
        });
        let healthy = self.check_health(&judged, After::Activation).await?;
        let is_required = |host: &Host| judged.contains(host) && requires_health(host);
        verdicts.healthy = self.leases.pick(|host| is_required(host) && healthy.contains(host));
        verdicts.unhealthy = self.leases.pick(|host| is_required(host) && !healthy.contains(host));
        if self.leases.among(&verdicts.unhealthy).next().is_some() {
            verdicts.exit = Exit::CHECK_FAILED;
        }
        Ok(())
    }

    async fn run_scripts(&mut self, verdicts: &mut Verdicts) -> Result<(), Stop> {
        let context = self.context;
        let nodes =
            self.leases.among(&verdicts.hosts).filter(|host| !verdicts.unhealthy.contains(host));
        let nodes = nodes.flat_map(Host::nodes);
        let nodes: Vec<Node> =
            hook::by_node(nodes).iter().map(|logins| logins[0].clone()).collect();
        if self.awaits_reboot() && nodes.iter().any(|node| node.policy.release_if.is_some()) {
            context.report(Update::TestingOldSystem);
        }
        for node in nodes {
            let Some(script) = &node.policy.release_if else { continue };
            context.report(Update::Validating { node: &node.name, script });
            let passed = self.leases.during(hook::run(context, script, &node)).await?;
            context.report(Update::Validated { node: &node.name, passed });
            verdicts.scripts.push((node, passed));
            if !passed {
                verdicts.exit = Exit::CHECK_FAILED;
            }
        }
        Ok(())
    }

    /// Ends the run on the validated hosts, except on those that `goes_on` picks: they keep their
    /// heartbeats until this is called again.
    pub(super) async fn record_validation(
        &mut self,
        verdicts: &Verdicts,
        goes_on: impl Fn(&Host) -> bool,
    ) {
        let run = self.leases.current_run();
        let is_due = |host: &Host| verdicts.hosts.contains(host) && host.stage != Stage::Over;
        let counts = !self.awaits_reboot();
        let record = async |host: &mut Host| {
            let passed = verdicts.on(host);
            let phase = if passed == Some(false) { Phase::Failed } else { Phase::Validating };
            let end =
                RunEnd::new(phase, if goes_on(host) { Stage::Validating } else { Stage::Over });
            let passed = passed.filter(|_| counts);
            let events = Vec::from_iter(passed.map(|passed| Event::Validated { passed }));
            let soak = verdicts.healthy.contains(host).then(|| soak_of(host));
            let notes = passed.map(|passed| notes::after_validation(host, passed, soak));
            let records = Records { notes: notes.unwrap_or_default(), ..host.entries(&events) };
            host.finish_or_journal(&run, end, records, Vec::new()).await;
        };
        self.leases.each(Some("recording the validation"), is_due, record).await;
        for host in self.leases.hosts.iter().filter(|host| verdicts.on(host) == Some(false)) {
            self.activations.set(host, HostResult::Failed);
        }
    }

    /// Ends the run on those of `hosts` that were kept in it for a rollback.
    pub(super) async fn stop_heartbeats(&mut self, hosts: &HostSet) {
        let run = self.leases.current_run();
        let failed = self.leases.pick(|host| self.result(host) != HostResult::Deployed);
        let stop = async |host: &mut Host| {
            let phase = if failed.contains(host) { Phase::Failed } else { Phase::Validating };
            let end = RunEnd::new(phase, Stage::Over);
            host.finish_or_journal(&run, end, Records::default(), Vec::new()).await;
        };
        self.leases
            .each(None, |host| hosts.contains(host) && host.stage == Stage::Validating, stop)
            .await;
    }

    pub(super) async fn release_passed(&mut self, verdicts: &Verdicts) {
        // A name that answered only late may have turned out to share its lease with another.
        let unproven = self.leases.hosts.iter().filter(|host| !verdicts.may_release(host));
        let unproven: Vec<_> =
            unproven.filter_map(|host| Some(host.own_lease()?.id.clone())).collect();
        let proven = self
            .leases
            .pick(|host| host.own_lease().is_some_and(|own| !unproven.contains(&own.id)));
        self.leases.release(&Force::No, |host| proven.contains(host)).await;
        let released: Vec<_> = self.leases.among(&proven).collect();
        self.context.report(Update::Released(&released));
        self.context.tell_what_is_left(&released).await;
    }
}

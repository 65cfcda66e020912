//! `--rollback-on-fail`: back to what a host had before this call.

use super::perform::Executor;
use super::prepare::Prepared;
use super::{RollbackUpdate, rolls_back_on_fail};
use crate::checks::downgrade::Downgrade;
use crate::checks::{Override, Refusal, going_back};
use crate::deploy::validate::verdicts::Verdicts;
use crate::deploy::{Engine, HostResult, Job, Update};
use crate::exit::Stop;
use crate::helper::Records;
use crate::journal::{Event, Snapshot};
use crate::lease::{Host, HostSet, RunEnd, Stage};
use crate::model::{Facts, Phase, RUNNING_SYSTEM};
use crate::rollback::{Plan, PlanOptions, Selected, Targets, When};

impl Engine<'_> {
    /// The hosts that failed validation and are to go back. After a signal, nothing new is begun.
    pub(in crate::deploy) async fn due_for_rollback(&self, verdicts: &Verdicts) -> HostSet {
        let is_due = |host: &Host| rolls_back_on_fail(host) && verdicts.on(host) == Some(false);
        let is_stopping = self.leases.hosts.iter().any(is_due)
            && self.context.call.signals.check().await.is_err();
        self.leases.pick(|host| is_due(host) && !is_stopping)
    }

    /// For the hosts that a run has left in a bad or unknown state.
    pub(in crate::deploy) fn offer_rollback(&self) {
        let is_due = |host: &&Host| {
            let is_bad = [HostResult::Failed, HostResult::Unknown].contains(&self.result(host))
                || self.rollbacks.unhealthy.contains(host);
            // With no lease, a rollback of an unchanged host would undo some earlier deploy.
            let is_ours = host.own_lease().is_some() || self.rollbacks.has_changed(host);
            is_bad && is_ours && !host.is_lost() && !self.rollbacks.tried.contains(host)
        };
        let hosts: Vec<_> = self.leases.hosts.iter().filter(is_due).collect();
        self.context.report(Update::Rollback(RollbackUpdate::Offer(&hosts)));
    }

    /// Notes what the untouched hosts have, and says where it could not be brought back.
    pub(in crate::deploy) async fn precheck_rollbacks(&mut self) -> Result<(), Stop> {
        // The flake's `rollbackOnFail` also reaches the calls that validate nothing.
        if matches!(self.job, Job::Reserve | Job::Rollback) {
            return Ok(());
        }
        let is_due = |host: &Host| rolls_back_on_fail(host) && !self.activations.has_touched(host);
        for host in self.leases.hosts.iter().filter(|host| !self.activations.has_touched(host)) {
            host.facts.iter().for_each(|facts| self.rollbacks.before.set(host, facts.clone()));
        }
        // The evaluation will show what is about to be deployed.
        if self.has_checkpoints() && self.evaluations.is_empty() && !self.activations.have_begun() {
            return Ok(());
        }
        let due =
            self.leases.pick(|host| is_due(host) && !self.rollbacks.prechecked.contains(host));
        let (context, run) = (self.context, self.leases.run.clone());
        let precheck = async |host: &mut Host| {
            let targets =
                host.facts.as_ref().map(|facts| targets_of(host, facts)).unwrap_or_default();
            let options =
                PlanOptions { when: When::Now, redone: &Vec::from_iter(targets.keys().cloned()) };
            let Prepared { plan, .. } = Prepared::to(host, &targets, options, run.as_ref()).await;
            if !plan.obstacles.is_empty() {
                context.report(Update::Rollback(RollbackUpdate::PrecheckFailed(host, &plan)));
            }
            if let Some(why) = coming_downgrade(host).filter(|_| !context.settings.allow_downgrade)
            {
                context.report(Update::Rollback(RollbackUpdate::PrecheckDowngrade(host, &why)));
            }
            protect(host, &plan).await;
        };
        context.unless_stopped(self.leases.each(None, |host| due.contains(host), precheck)).await?;
        self.leases.among(&due).for_each(|host| self.rollbacks.prechecked.insert(host));
        Ok(())
    }

    /// Rolls `hosts` back to what they had before this call, and leaves them at `stage` of the run.
    /// Each host's result says whether that worked. Their heartbeats must still be going.
    pub(in crate::deploy) async fn roll_back_call(
        &mut self,
        hosts: &HostSet,
        when: When,
        stage: Stage,
    ) {
        let (context, before) = (self.context, &self.rollbacks.before);
        let run = self.leases.current_run();
        let executor = Executor { context, run: &run, phase: Phase::Failed, stage };
        let options = PlanOptions { when, redone: &[] };
        let roll_back = async |host: &mut Host| {
            host.confirm_lease(&run, false).await;
            if host.is_lost_or_gone() {
                return None;
            }
            let prepared = match (before.get(host), host.read_facts().await) {
                (_, Err(why)) => Prepared::unreachable(host, why.to_string()),
                (None, _) => {
                    Prepared::unreachable(host, "it did not answer before the deploy".into())
                }
                (Some(facts), _) => {
                    Prepared::to(host, &targets_of(host, facts), options, Some(&run)).await
                }
            };
            executor.perform_if_allowed(host, &prepared).await
        };
        let results =
            self.leases.each(Some("rolling back"), |host| hosts.contains(host), roll_back).await;
        for (host, result) in self.leases.among(hosts).zip(results) {
            if let Some(result) = result {
                self.activations.set(host, result);
                self.rollbacks.tried.insert(host);
            }
        }
        if when == When::Now {
            self.check_health_after_rollback(hosts).await;
        }
    }
}

impl Executor<'_> {
    /// Returns `None` if nothing was done.
    async fn perform_if_allowed(&self, host: &mut Host, prepared: &Prepared) -> Option<HostResult> {
        let (plan, context) = (&prepared.plan, self.context);
        if !plan.obstacles.is_empty() || plan.steps.is_empty() {
            context.report(Update::Rollback(RollbackUpdate::Obstructed(host, plan)));
        }
        let refused = plan.downgrades.first().filter(|_| !context.settings.allow_downgrade);
        if let Some((_, why)) = refused {
            context.report(Update::Rollback(RollbackUpdate::RefusedDowngrade(host, why)));
        }
        if plan.is_possible() && refused.is_none() {
            let overrides: Vec<_> = plan.downgrades.iter().map(|(_, why)| allowed(why)).collect();
            return Some(self.perform(host, prepared, host.entries(&overrides)).await);
        }
        let end = RunEnd::new(Phase::Failed, self.stage);
        host.finish(self.run, end, Records::default()).await;
        None
    }
}

/// A selected profile that `facts` lack did not exist.
fn targets_of(host: &Host, facts: &Facts) -> Targets {
    let mut targets = Snapshot::of(facts).targets;
    for Selected { path, .. } in Selected::all(host.nodes(), facts) {
        targets.entry(path).or_default();
    }
    targets
}

/// What going back would be, once the host runs what deploy-rs has evaluated.
fn coming_downgrade(host: &Host) -> Option<Downgrade> {
    let label = &host.facts.as_ref()?.links.get(RUNNING_SYSTEM)?.label;
    let checked = host.nodes().filter(|node| node.policy.check_downgrade);
    checked.flat_map(|node| &node.profiles).find_map(|profile| {
        let (_, name) = profile.closure.as_ref()?.path.split_once("-system-")?;
        going_back(&profile.name, name, label)
    })
}

/// Keeps the plan's targets from the garbage collector, beside the lease's own origin.
async fn protect(host: &mut Host, plan: &Plan) {
    let origins: Vec<_> =
        plan.targets().into_iter().map(|(path, to)| (format!("/this-call{path}"), to)).collect();
    if !origins.is_empty() {
        let _ = host.record(Records { origins, ..Records::default() }).await;
    }
}

fn allowed(downgrade: &Downgrade) -> Event {
    let detail = Some(Refusal::Downgrade(downgrade.clone()).to_string());
    Event::Override { flag: Override::AllowDowngrade.flag().to_owned(), detail }
}

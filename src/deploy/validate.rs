//! What follows an activation, for some of the hosts or all: record the result, validate under the
//! lease, record the validation, and release where `--release-if` has passed.

use super::engine::Engine;
use super::record::with_loss;
use super::supervise::End;
use super::{HostResult, Update, hook};
use crate::exit::{Exit, Stop};
use crate::fleet::Node;
use crate::journal::Event;
use crate::lease::{Host, HostSet, RunEnd, Stage};
use crate::model::{Force, Phase};

/// What validation has found out about some hosts.
pub(super) struct Verdicts {
    pub hosts: HostSet,
    /// Whether each node's `--release-if` passed.
    scripts: Vec<(Node, bool)>,
    /// The status of the steps so far.
    pub exit: Exit,
}

impl Verdicts {
    /// `None` where nothing failed, but a node has no validation or did not get to run it.
    pub fn on(&self, host: &Host) -> Option<bool> {
        let of = |node| self.scripts.iter().find(|(done, _)| done.is_same(node));
        let all: Vec<_> = host.nodes().map(|node| of(node).map(|(_, passed)| *passed)).collect();
        if all.contains(&Some(false)) {
            Some(false)
        } else {
            all.iter().all(Option::is_some).then_some(true)
        }
    }

    fn note(&mut self, exit: Exit) {
        self.exit = Exit::worst([self.exit, exit]);
    }
}

impl Engine<'_> {
    /// Takes `hosts` from the end of their activation to the end of their part in the run.
    /// Returns `None` if the activation did not end well enough to be validated.
    pub(super) async fn conclude(&mut self, hosts: &HostSet, end: &End) -> Option<Verdicts> {
        self.close(hosts, end).await;
        if !end.may_validate() || self.leases.has_lost() {
            return None;
        }
        let verdicts = self.validate(hosts).await;
        self.record_validation(&verdicts, |_| false).await;
        self.release_passed(&verdicts).await;
        Some(verdicts)
    }

    pub(super) fn will_validate(&self, hosts: &HostSet) -> bool {
        self.leases.among(hosts).flat_map(Host::nodes).any(|node| node.policy.release_if.is_some())
    }

    /// Runs the checks, and changes no lease.
    pub(super) async fn validate(&mut self, hosts: &HostSet) -> Verdicts {
        let mut verdicts = Verdicts { hosts: hosts.clone(), scripts: Vec::new(), exit: Exit::OK };
        let is_incomplete = self.leases.hosts.is_empty() || !self.unresolved.is_empty();
        if is_incomplete && self.context.settings.release_if.is_some() {
            self.context.report(Update::NothingValidated);
            verdicts.note(Exit::UNAVAILABLE);
        }
        if let Err(stop) = self.run_checks(&mut verdicts).await {
            verdicts.exit = stop.exit();
        }
        verdicts
    }

    async fn run_checks(&mut self, verdicts: &mut Verdicts) -> Result<(), Stop> {
        self.run_scripts(verdicts).await
    }

    async fn run_scripts(&mut self, verdicts: &mut Verdicts) -> Result<(), Stop> {
        let context = self.context;
        let nodes = self.leases.among(&verdicts.hosts).flat_map(Host::nodes);
        let nodes: Vec<Node> =
            hook::by_node(nodes).iter().map(|logins| logins[0].clone()).collect();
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
        let run = self.leases.run.clone().expect("a run is under way");
        let is_due = |host: &Host| verdicts.hosts.contains(host) && host.stage != Stage::Over;
        let record = async |host: &mut Host| {
            let passed = verdicts.on(host);
            let phase = if passed == Some(false) { Phase::Failed } else { Phase::Validating };
            let goes_on = goes_on(host);
            host.stage = if goes_on { Stage::Validating } else { Stage::Over };
            let end =
                RunEnd { phase, interrupted: false, baseline: None, goes_on, may_undo: false };
            let events = Vec::from_iter(passed.map(|passed| Event::Validated { passed }));
            if host.finish(&run, end, host.entries(&events)).await.is_none() {
                let _ = host.record(host.entries(&with_loss(host, Vec::new()))).await;
            }
        };
        self.leases.each(Some("recording the validation"), is_due, record).await;
        for host in self.leases.hosts.iter().filter(|host| verdicts.on(host) == Some(false)) {
            self.activations.set(host, HostResult::Failed);
        }
    }

    pub(super) async fn release_passed(&mut self, verdicts: &Verdicts) {
        // A name that answered only late may have turned out to share its lease with another.
        let unproven = self.leases.hosts.iter().filter(|host| verdicts.on(host) != Some(true));
        let unproven: Vec<_> =
            unproven.filter_map(|host| Some(host.own_lease()?.id.clone())).collect();
        let proven = self
            .leases
            .pick(|host| host.own_lease().is_some_and(|own| !unproven.contains(&own.id)));
        self.leases.release(&Force::No, |host| proven.contains(host)).await;
        self.context.report(Update::Released(&self.leases.among(&proven).collect::<Vec<_>>()));
    }
}

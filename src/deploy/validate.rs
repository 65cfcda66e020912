//! `--release-if`: validate under the lease, and give it back where that passes.

use super::engine::Engine;
use super::record::with_loss;
use super::{HostResult, Update, hook};
use crate::exit::{Exit, Stop};
use crate::fleet::Node;
use crate::journal::Event;
use crate::lease::{Host, RunEnd};
use crate::model::{Force, Phase};

#[derive(Default)]
struct Results(Vec<(Node, bool)>);

impl Results {
    /// `None` where nothing failed, but a node has no validation or did not get to run it.
    fn on(&self, host: &Host) -> Option<bool> {
        let of =
            |node| self.0.iter().find(|(done, _)| done.is_same(node)).map(|(_, passed)| *passed);
        let all: Vec<Option<bool>> = host.nodes().map(of).collect();
        if all.contains(&Some(false)) {
            Some(false)
        } else {
            all.iter().all(Option::is_some).then_some(true)
        }
    }
}

impl Engine<'_> {
    pub(super) fn will_validate(&self) -> bool {
        self.leases.nodes().any(|node| node.policy.release_if.is_some())
    }

    pub(super) async fn validate(&mut self) -> Exit {
        let context = self.context;
        let is_incomplete = self.leases.hosts.is_empty() || !self.unresolved.is_empty();
        let mut exit = Exit::OK;
        if is_incomplete && context.settings.release_if.is_some() {
            context.report(Update::NothingValidated);
            exit = Exit::UNAVAILABLE;
        }
        if !self.will_validate() {
            return exit;
        }
        let (nodes, mut results) =
            (self.leases.nodes().cloned().collect::<Vec<_>>(), Results::default());
        let stopped = self.leases.during(run_all(context, &nodes, &mut results)).await;

        let run = self.leases.run.take().expect("a run is under way");
        self.leases
            .each(
                Some("recording the validation"),
                |_| true,
                async |host| {
                    let passed = results.on(host);
                    let phase =
                        if passed == Some(false) { Phase::Failed } else { Phase::Validating };
                    let end = RunEnd {
                        phase,
                        interrupted: false,
                        baseline: None,
                        goes_on: false,
                        may_undo: false,
                    };
                    let events = Vec::from_iter(passed.map(|passed| Event::Validated { passed }));
                    if host.finish(&run, end, host.entries(&events)).await.is_none() {
                        let _ = host.record(host.entries(&with_loss(host, Vec::new()))).await;
                    }
                },
            )
            .await;
        for host in self.leases.hosts.iter().filter(|host| results.on(host) == Some(false)) {
            self.activations.set(host, HostResult::Failed);
        }
        self.release_passed(&results).await;

        match stopped {
            Err(stop) => stop.exit(),
            Ok(()) if results.0.iter().all(|(_, passed)| *passed) => exit,
            Ok(()) => Exit::CHECK_FAILED,
        }
    }

    async fn release_passed(&mut self, results: &Results) {
        // A name that answered only late may have turned out to share its lease with another.
        let unproven = self.leases.hosts.iter().filter(|host| results.on(host) != Some(true));
        let unproven: Vec<_> =
            unproven.filter_map(|host| Some(host.own_lease()?.id.clone())).collect();
        let is_proven =
            |host: &&Host| host.own_lease().is_some_and(|own| !unproven.contains(&own.id));
        let proven = self.leases.hosts.iter().filter(is_proven);
        let proven: Vec<_> = proven.map(|host| host.destination().clone()).collect();
        let is_proven = |host: &Host| proven.iter().any(|destination| host.is_at(destination));
        self.leases.release(&Force::No, is_proven).await;
        let released: Vec<_> = self.leases.hosts.iter().filter(|host| is_proven(host)).collect();
        self.context.report(Update::Released(&released));
    }
}

async fn run_all(
    context: &super::Context,
    nodes: &[Node],
    results: &mut Results,
) -> Result<(), Stop> {
    for node in hook::by_node(nodes).into_iter().map(|logins| logins[0]) {
        if let Some(script) = &node.policy.release_if {
            context.report(Update::Validating { node: &node.name, script });
            let passed = hook::run(context, script, node).await?;
            context.report(Update::Validated { node: &node.name, passed });
            results.0.push((node.clone(), passed));
        }
    }
    Ok(())
}

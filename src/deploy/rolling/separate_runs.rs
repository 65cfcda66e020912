//! Rolling with a deploy-rs that may pass no checkpoint, and so cannot be held between hosts.
//! A dry activation builds and copies everything, and then each host gets a deploy-rs of its own.

use super::is_for;
use crate::deploy::supervise::ChildEnd;
use crate::deploy::{Decision, Engine, Halt, HostResult, Launch, MakeCommand, NoTargets, Update};
use crate::fleet::ExplicitTarget;
use crate::lease::{Host, HostSet, Pass};

impl Engine<'_> {
    /// The caller has to end the last batch.
    pub(super) async fn roll_in_separate_runs(&mut self, command: MakeCommand<'_>) -> ChildEnd {
        if !self.unresolved.is_empty() {
            self.context.report(Update::NoTargets(NoTargets::CannotRoll));
            let denial = self.deny(Decision::NoTargets);
            return self.never_started(denial);
        }
        if self.rolling.targets.is_empty() {
            return ChildEnd::success();
        }
        self.context.report(Update::RollingInSeparateRuns);
        self.activations.begin();
        let all = texts(&self.rolling.targets);
        let mut end = self.run_child(command(Launch::DryActivation(&all))).await;
        for (hosts, targets) in self.batches() {
            if !end.may_validate() {
                break;
            }
            if let Err(halt) = self.start_separate_batch(&hosts).await {
                return ChildEnd::halted(halt);
            }
            end = self.run_child(command(Launch::Part(&targets))).await;
            let result = match end.may_validate() {
                true => HostResult::Deployed,
                false if end.was_interrupted => HostResult::Unknown,
                false => HostResult::Failed,
            };
            self.leases.among(&hosts).for_each(|host| self.activations.set(host, result));
        }
        end
    }

    async fn start_separate_batch(&mut self, hosts: &HostSet) -> Result<(), Halt> {
        self.end_batch().await?;
        let is_due = |host: &Host| hosts.contains(host);
        self.begin_batch(is_due);
        for host in self.leases.among_mut(hosts) {
            host.pass = Pass::Anything;
        }
        self.clear_for_activation(is_due).await?;
        self.leases.among(hosts).for_each(|host| self.activations.set(host, HostResult::Unknown));
        Ok(())
    }

    /// Each batch's hosts, with the targets that deploy to them.
    fn batches(&self) -> Vec<(HostSet, Vec<String>)> {
        let host_of = |target: &ExplicitTarget| {
            self.leases.hosts.iter().position(|host| is_for(target, host))
        };
        let batches = self.rolling.targets.chunk_by(|one, next| host_of(one) == host_of(next));
        let hosts_of = |targets: &[ExplicitTarget]| {
            self.leases.pick(|host| targets.iter().any(|target| is_for(target, host)))
        };
        batches.map(|targets| (hosts_of(targets), texts(targets))).collect()
    }
}

fn texts(targets: &[ExplicitTarget]) -> Vec<String> {
    targets.iter().map(|target| target.text.clone()).collect()
}

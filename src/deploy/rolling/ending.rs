//! After the last turn: each host that had one is rolled back, released or kept.

use std::time::{Duration, Instant};

use crate::deploy::record::with_loss;
use crate::deploy::validate::Verdicts;
use crate::deploy::{Engine, HostResult, Update};
use crate::helper::{Op, Records};
use crate::lease::{Host, HostSet, RunEnd, Stage};
use crate::model::Phase;
use crate::rollback::When;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Engine<'_> {
    /// `has_failed` where a host's activation or validation has stopped the rest.
    pub(super) async fn end_turns(&mut self, has_failed: bool) {
        let going_back = self.leases.pick(|host| has_failed && self.goes_back_with_others(host));
        self.roll_back_in_turn(&going_back).await;
        self.stop_heartbeats().await;

        let stays = |turn: &&Verdicts| {
            !self.leases.among(&turn.hosts).any(|host| going_back.contains(host))
        };
        let staying: Vec<_> = self.rolling.verdicts.iter().filter(stays).collect();
        self.release_passed(&Verdicts::united(&staying, &self.leases)).await;
    }

    fn goes_back_with_others(&self, host: &Host) -> bool {
        let has_failed_validation = self.verdict_on(host) == Some(false);
        let has_changed = self.activations.has_touched(host) && self.rollbacks.has_changed(host);
        super::may_go_back(host) && (has_failed_validation || has_changed)
    }

    /// One at a time, the last one first. After a signal, no more are begun.
    async fn roll_back_in_turn(&mut self, hosts: &HostSet) {
        let in_order = self.in_rolling_order().into_iter().filter(|host| hosts.contains(host));
        let one = |host: &Host| self.leases.pick(|other| other.is_at(host.destination()));
        for host in in_order.rev().map(one).collect::<Vec<_>>() {
            let has_settled = self.context.unless_stopped(self.has_settled(&host)).await;
            if has_settled.is_ok_and(|has_settled| has_settled) {
                self.roll_back_call(&host, When::Now, Stage::Over).await;
            }
        }
    }

    /// Waits for deploy-rs's own rollback of a failed activation, which can outlast deploy-rs.
    async fn has_settled(&mut self, hosts: &HostSet) -> bool {
        let deadline = Instant::now() + self.context.settings.activation_wait;
        let is_busy = |host: &Host| {
            hosts.contains(host) && host.facts.iter().any(|facts| !facts.activations.is_empty())
        };
        while self.leases.hosts.iter().any(is_busy) {
            if Instant::now() >= deadline {
                let busy: Vec<_> = self.leases.among(hosts).collect();
                self.context.report(Update::StillActivating(&busy));
                return false;
            }
            self.leases.during(tokio::time::sleep(POLL_INTERVAL)).await;
            let look = async |host: &mut Host| host.ask(host.request_with_facts(Op::READ)).await;
            self.leases.each(None, is_busy, look).await;
        }
        true
    }

    /// Ends the run on the hosts that were kept in it in case they had to go back.
    async fn stop_heartbeats(&mut self) {
        let run = self.leases.run.clone().expect("a run is under way");
        let failed = self.leases.pick(|host| self.result(host) != HostResult::Deployed);
        let stop = async |host: &mut Host| {
            host.stage = Stage::Over;
            let phase = if failed.contains(host) { Phase::Failed } else { Phase::Validating };
            let end = RunEnd {
                phase,
                interrupted: false,
                baseline: None,
                goes_on: false,
                may_undo: false,
            };
            if host.finish(&run, end, Records::default()).await.is_none() {
                let _ = host.record(host.entries(&with_loss(host, Vec::new()))).await;
            }
        };
        self.leases.each(None, |host| host.stage == Stage::Validating, stop).await;
    }
}

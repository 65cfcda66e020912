//! After the last batch: each host that was activated is rolled back, released or kept.

use crate::deploy::rollback::rolls_back_on_fail;
use crate::deploy::validate::verdicts::Verdicts;
use crate::deploy::{Engine, HostResult};
use crate::exit::Exit;
use crate::lease::{Host, HostSet};

impl Engine<'_> {
    /// `has_failed` where a host's activation or validation has stopped the rest.
    /// Returns the status of the reboots that took hosts back.
    pub(super) async fn end_batches(&mut self, has_failed: bool) -> Exit {
        let is_in_doubt =
            |host: &Host| rolls_back_on_fail(host) && self.result(host) == HostResult::Failed;
        if self.leases.hosts.iter().any(is_in_doubt) {
            self.look_at_activations(&self.leases.pick(is_in_doubt)).await;
        }
        let going_back = self.leases.pick(|host| has_failed && self.is_to_go_back(host));
        let exit = self.roll_back_one_by_one(&going_back).await;
        self.stop_heartbeats(&self.leases.pick(|_| true)).await;

        let stays = |batch: &&Verdicts| {
            !self.leases.among(&batch.hosts).any(|host| going_back.contains(host))
        };
        let staying: Vec<_> = self.rolling.verdicts.iter().filter(stays).collect();
        self.release_passed(&Verdicts::united(&staying, &self.leases)).await;
        exit
    }

    fn is_to_go_back(&self, host: &Host) -> bool {
        let has_failed_validation = self.verdict_on(host) == Some(false);
        let has_changed = self.activations.has_touched(host) && self.rollbacks.has_changed(host);
        let is_down = self.result(host) == HostResult::Unknown;
        // deploy-rs's own rollback has been waited for, and must not be raced if it still runs.
        let is_busy = host.is_activating();
        rolls_back_on_fail(host) && !is_down && !is_busy && (has_failed_validation || has_changed)
    }

    /// One at a time, the last one first. After a signal or a failed reboot, no more are begun.
    async fn roll_back_one_by_one(&mut self, hosts: &HostSet) -> Exit {
        let in_order = self.in_rolling_order().into_iter().filter(|host| hosts.contains(host));
        let one = |host: &Host| self.leases.pick(|other| other.is_at(host.destination()));
        for host in in_order.rev().map(one).collect::<Vec<_>>() {
            if self.context.call.signals.check().await.is_ok() {
                match self.go_back(&host).await {
                    Exit::OK => {}
                    exit => return exit,
                }
            }
        }
        Exit::OK
    }
}

//! After the last turn: each host that had one is rolled back, released or kept.

use std::time::{Duration, Instant};

use crate::deploy::validate::Verdicts;
use crate::deploy::{Engine, Update};
use crate::exit::Exit;
use crate::helper::Op;
use crate::lease::{Host, HostSet};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Engine<'_> {
    /// `has_failed` where a host's activation or validation has stopped the rest.
    /// Returns the status of the reboots that took hosts back.
    pub(super) async fn end_turns(&mut self, has_failed: bool) -> Exit {
        let going_back = self.leases.pick(|host| has_failed && self.goes_back_with_others(host));
        let exit = self.roll_back_in_turn(&going_back).await;
        self.stop_heartbeats(&self.leases.pick(|_| true)).await;

        let stays = |turn: &&Verdicts| {
            !self.leases.among(&turn.hosts).any(|host| going_back.contains(host))
        };
        let staying: Vec<_> = self.rolling.verdicts.iter().filter(stays).collect();
        self.release_passed(&Verdicts::united(&staying, &self.leases)).await;
        exit
    }

    fn goes_back_with_others(&self, host: &Host) -> bool {
        let has_failed_validation = self.verdict_on(host) == Some(false);
        let has_changed = self.activations.has_touched(host) && self.rollbacks.has_changed(host);
        super::may_go_back(host) && (has_failed_validation || has_changed)
    }

    /// One at a time, the last one first. After a signal or a failed reboot, no more are begun.
    async fn roll_back_in_turn(&mut self, hosts: &HostSet) -> Exit {
        let in_order = self.in_rolling_order().into_iter().filter(|host| hosts.contains(host));
        let one = |host: &Host| self.leases.pick(|other| other.is_at(host.destination()));
        for host in in_order.rev().map(one).collect::<Vec<_>>() {
            let has_settled = self.context.unless_stopped(self.has_settled(&host)).await;
            if has_settled.is_ok_and(|has_settled| has_settled) {
                match self.go_back(&host).await {
                    Exit::OK => {}
                    exit => return exit,
                }
            }
        }
        Exit::OK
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
}

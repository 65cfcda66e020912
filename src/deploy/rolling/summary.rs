//! What became of each host of a rolling deploy.

use crate::deploy::{Engine, HostResult, Update};
use crate::lease::Host;

pub struct RolledHost<'a> {
    pub host: &'a Host,
    pub result: HostResult,
    /// `None` where the host did not get to the end of its validation.
    pub checked: Option<Checked>,
}

#[derive(Clone, Copy)]
pub enum Checked {
    Passed,
    /// With no soak, as it had passed with the same system before.
    PassedAgain,
    Failed,
}

impl Engine<'_> {
    pub(in crate::deploy) fn report_rolled(&self) {
        let hosts = self.in_rolling_order();
        let skipped = self.leases.skipped.iter();
        let skipped =
            skipped.map(|host| RolledHost { host, result: HostResult::Skipped, checked: None });
        let outcomes = hosts.into_iter().map(|host| self.rolled_host(host)).chain(skipped);
        self.context.report(Update::Rolled(&outcomes.collect::<Vec<_>>()));
    }

    fn rolled_host<'a>(&self, host: &'a Host) -> RolledHost<'a> {
        let checked = self.verdict_on(host).map(|passed| match passed {
            true if self.rolling.has_passed_before(host) => Checked::PassedAgain,
            true => Checked::Passed,
            false => Checked::Failed,
        });
        RolledHost { host, result: self.result(host), checked }
    }
}

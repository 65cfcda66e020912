//! The health check of one host: reading its units until they have settled and soaked.

use std::time::{Duration, Instant};

use super::{
    After, Health, ignored_units, record, requires_health, saved_units, soak_of, undeployed_system,
    unhealthy_units,
};
use crate::checks::health::{Fault, Monitor, Problem, Rules, Timing};
use crate::deploy::{Context, Update};
use crate::helper::UnitsAnswer;
use crate::lease::{Host, Run};

/// How long jobs get where health is required, and after a boot.
pub const TIME_FOR_JOBS: Duration = Duration::from_secs(60);
/// How long they get where the result is only a warning.
const GRACE: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(500);

pub struct Check<'a> {
    context: &'a Context,
    run: Option<&'a Run>,
    is_required: bool,
    pub timing: Timing,
    /// Whether the host should now run the system that this call deployed.
    checks_system: bool,
}

impl<'a> Check<'a> {
    pub fn new(
        context: &'a Context,
        run: Option<&'a Run>,
        host: &Host,
        after: After,
        checks_system: bool,
    ) -> Self {
        let is_required =
            requires_health(host) && ![After::Failure, After::Rollback].contains(&after);
        // A rollback does not soak, but a slow start must not count against it.
        let counts = requires_health(host) && after != After::Failure;
        let timing = Timing {
            settle: if counts { TIME_FOR_JOBS } else { GRACE },
            soak: if is_required { soak_of(host) } else { Duration::ZERO },
            may_be_switching: after == After::Failure,
        };
        Self { context, run, is_required, timing, checks_system }
    }

    fn waits_for_jobs(&self) -> bool {
        self.timing.settle > GRACE
    }

    /// `is_unchanged` if the host has just what it had before this call.
    pub async fn judge(&self, host: &mut Host, is_unchanged: bool) -> Health {
        let mut problems = self.monitor(host).await;
        // Deploying a harmful system a second time must not make it pass.
        let is_retry = self.checks_system && is_unchanged;
        if self.is_required && is_retry && problems.as_ref().is_ok_and(Vec::is_empty) {
            let units = unhealthy_units(host).await.into_iter();
            problems = Ok(units.map(|unit| Problem::Unit(unit, Fault::NotRecovered)).collect());
        }
        let health = match problems {
            Ok(problems) if problems.is_empty() => Health::Healthy,
            Ok(problems) => Health::Unhealthy(problems),
            Err(why) => Health::Unknown(why),
        };
        self.context.report(Update::Health {
            host,
            health: &health,
            is_required: self.is_required,
        });
        match &health {
            Health::Healthy => {
                host.own_lease().inspect(|_| saved_units(host).clear());
                record(host, &[]).await;
            }
            Health::Unhealthy(problems) => record(host, problems).await,
            Health::Unknown(_) => {}
        }
        health
    }

    async fn monitor(&self, host: &mut Host) -> Result<Vec<Problem>, String> {
        let before = host.units_before.clone().unwrap_or(Err("it did not answer".to_owned()));
        let before = before.map_err(|why| format!("before the deploy, {why}"))?;
        let ignored = ignored_units(host);
        let rules = Rules { before: &before, ignored: &ignored };
        let (mut monitor, began) = (Monitor::new(rules, self.timing), Instant::now());
        let mut told = None;
        while !host.is_lost() {
            let now = self.read(host, rules).await?;
            let system = undeployed_system(host).filter(|_| self.checks_system);
            let faults = match now.is_empty() || (system.is_some() && monitor.is_soaking()) {
                true => Some(Vec::new()),
                false => monitor.see(&now, began.elapsed()),
            };
            if let Some(faults) = faults {
                let faults = faults.into_iter().map(|(name, fault)| Problem::Unit(name, fault));
                return Ok(system.into_iter().chain(faults).collect());
            }
            if self.waits_for_jobs()
                && told.replace(monitor.is_soaking()) != Some(monitor.is_soaking())
            {
                let faults = &rules.faults(&now);
                self.context.report(match monitor.is_soaking() {
                    true => Update::Soaking { host, soak: self.timing.soak },
                    false => Update::Settling { host, faults },
                });
            }
            host.pause(self.run, INTERVAL).await;
        }
        Err("the lease was lost".to_owned())
    }

    /// Reads the units. A check that waits for jobs also retries, as sshd or D-Bus may be starting.
    async fn read(&self, host: &mut Host, rules: Rules<'_>) -> UnitsAnswer {
        let began = Instant::now();
        loop {
            match read_with_suspects(host, rules).await {
                Err(_) if self.waits_for_jobs() && began.elapsed() < GRACE => {
                    host.pause(self.run, INTERVAL).await
                }
                answer => return answer,
            }
        }
    }
}

async fn read_with_suspects(host: &mut Host, rules: Rules<'_>) -> UnitsAnswer {
    let (mut now, mut asked) = (host.units().await?, Vec::new());
    // Each further reading can show new suspects, while the host is still changing.
    loop {
        let suspects = rules.suspects(&now);
        if suspects.iter().all(|name| now[name].details.is_some() || asked.contains(name)) {
            return Ok(now);
        }
        asked.extend(suspects);
        asked.sort();
        asked.dedup();
        now = host.units_with_details(asked.clone()).await?;
    }
}

//! The health check of one host: reading its units until they have settled and soaked.

use std::time::{Duration, Instant};

use super::monitor::{Monitor, Timing};
use super::problem::{Demand, Problem};
use super::rules::Rules;
use super::units::Units;
use super::{
    Assessment, Health, Reading, UnitsAnswer, demand, ignored_units, lingering, messages, note,
    read, read_unless_fresh, saved_units, soak_of, undeployed_system,
};
use crate::lease::{Host, heartbeat};

/// How long jobs get where health is required, and after a boot.
const TIME_FOR_JOBS: Duration = Duration::from_secs(60);
/// How long they get otherwise.
const GRACE: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(500);
/// So many units' details are asked for in one request, which must not time out.
const MOST_ASKED: usize = 100;

/// What has just happened to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum After {
    Activation,
    /// deploy-rs has failed, and may have rolled back.
    Failure,
    /// The guard has rolled it back. There is nothing left to validate.
    Rollback,
}

/// What the caller knows of the change that is to be judged.
pub struct Occasion<'a> {
    pub after: After,
    /// The [`super::baseline`], if the host answered then.
    pub before: Option<&'a UnitsAnswer>,
    pub reading: Option<Reading>,
    /// The host should now run the system that this call deployed.
    pub has_new_system: bool,
    /// It has just what it had before this call.
    pub is_unchanged: bool,
    /// It has stayed healthy with the same system before.
    pub has_soaked: bool,
    pub has_booted: bool,
    /// The boot in which it was activated, if it should still be in that.
    pub boot: Option<String>,
}

/// Judges the host, and tells and records what is wrong.
pub async fn check(host: &mut Host, mut occasion: Occasion<'_>) -> Assessment {
    let is_validation = occasion.after == After::Activation;
    let demand = if is_validation { demand(host) } else { Demand::Nothing };
    // Without a reading, the host's facts may be those from before the change.
    let shows_new_system = occasion.has_new_system && occasion.reading.is_some();
    let mut problems = match watch(host, timing(host, &occasion), &mut occasion).await {
        Ok(problems) => problems,
        Err(why) => {
            // It takes no systemd to see that another system runs.
            let system = undeployed_system(host).filter(|_| shows_new_system && !host.is_lost());
            let has_failed = demand == Demand::Healthy && system.is_none();
            messages::unknown(host, &why, has_failed);
            let Some(system) = system else {
                return Assessment { health: Health::Unknown(why), has_failed, units: None };
            };
            vec![system]
        }
    };
    let mut earlier = lingering(host).await;
    earlier.retain(|(name, _)| problems.iter().all(|problem| problem.unit() != Some(name)));
    // Deploying a harmful system a second time must not make it pass.
    if demand != Demand::Nothing && occasion.has_new_system && occasion.is_unchanged {
        problems.extend(earlier.drain(..).map(|(name, fault)| Problem::Unit(name, fault)));
    }
    let earlier: Vec<_> = earlier.into_iter().map(|(name, _)| name).collect();
    let has_failed = problems.iter().any(|problem| problem.fails(demand));
    if !problems.is_empty() {
        messages::unhealthy(host, &problems, has_failed);
    } else if earlier.is_empty() && demand == Demand::Healthy {
        messages::healthy(host);
    }
    if is_validation && !earlier.is_empty() {
        messages::left_by_earlier_deploy(host, &earlier);
    }
    let units = Some(note(host, &problems, earlier).await);
    if problems.is_empty() {
        host.own_lease().inspect(|_| saved_units(host).clear());
        return Assessment { health: Health::Healthy, has_failed, units };
    }
    host.call.check_stored(saved_units(host).mark_checked());
    Assessment { health: Health::Unhealthy(problems), has_failed, units }
}

fn timing(host: &Host, occasion: &Occasion) -> Timing {
    let (is_required, after) = (super::is_required(host), occasion.after);
    // A rollback does not soak, but a slow start must not count against it.
    let waits_for_jobs = (is_required || occasion.has_booted) && after != After::Failure;
    let soaks = is_required && after == After::Activation && !occasion.has_soaked;
    Timing {
        settle: if waits_for_jobs { TIME_FOR_JOBS } else { GRACE },
        soak: if soaks { soak_of(host) } else { Duration::ZERO },
        may_be_switching: after == After::Failure,
    }
}

async fn watch(
    host: &mut Host,
    timing: Timing,
    occasion: &mut Occasion<'_>,
) -> Result<Vec<Problem>, String> {
    let unread = if host.was_reached { "its units were not read" } else { "it did not answer" };
    let before = occasion.before.map_or(Err(unread), |it| it.as_ref().map_err(|e| &**e));
    let before = before.map_err(|why| format!("before the deploy, {why}"))?;
    let ignored = ignored_units(host);
    let rules = Rules { before, ignored: &ignored };
    let (mut monitor, began) = (Monitor::new(rules, timing), Instant::now());
    let (is_patient, mut told) = (timing.settle > GRACE, None);
    let boot = occasion.boot.clone().or(boot_of(host));
    while !host.is_lost() {
        let now = read_patiently(host, rules, occasion.reading.take(), is_patient).await?;
        let system = undeployed_system(host).filter(|_| occasion.has_new_system);
        if boot.is_some() && boot_of(host).is_some_and(|now| Some(now) != boot) {
            return Ok([Problem::Rebooted].into_iter().chain(system).collect());
        }
        let has_nothing_to_wait_for = now.is_empty() || (system.is_some() && monitor.is_soaking());
        let faults = if has_nothing_to_wait_for {
            Some(Vec::new())
        } else {
            monitor.see(&now, began.elapsed())
        };
        if let Some(mut faults) = faults {
            if occasion.after == After::Activation {
                faults.extend(rules.never_started(&now));
            }
            let faults = faults.into_iter().map(|(name, fault)| Problem::Unit(name, fault));
            return Ok(system.into_iter().chain(faults).collect());
        }
        let is_long = is_patient || monitor.awaits_late_restart();
        if is_long && told.replace(monitor.is_soaking()) != Some(monitor.is_soaking()) {
            if monitor.is_soaking() {
                messages::soaking(host, timing.soak);
            } else {
                messages::settling(host, &rules.faults(&now));
            }
        }
        heartbeat::pause(host, INTERVAL).await;
    }
    Err("the lease was lost".to_owned())
}

fn boot_of(host: &Host) -> Option<String> {
    host.facts.as_ref().map(|facts| facts.boot.clone()).filter(|boot| !boot.is_empty())
}

/// Why a host that has to be healthy is sure to fail that, if its units cannot be read. `before` is
/// read again first, in case the failure was a passing one.
pub async fn obstacle(host: &mut Host, before: &mut UnitsAnswer) -> Option<String> {
    if before.is_err() && super::is_required(host) {
        heartbeat::pause(host, INTERVAL).await;
        *before = super::baseline(host, None, true).await;
        return before.as_ref().err().cloned();
    }
    None
}

/// As [`obstacle`], ahead of the build. A host that does not answer may yet do so in its turn.
pub async fn early_obstacle(host: &mut Host) -> Option<String> {
    super::ask(host, Vec::new()).await.ok()?.err()?;
    heartbeat::pause(host, INTERVAL).await;
    super::ask(host, Vec::new()).await.ok()?.err()
}

/// With `is_patient` it retries, as sshd or D-Bus may be starting.
async fn read_patiently(
    host: &mut Host,
    rules: Rules<'_>,
    mut reading: Option<Reading>,
    is_patient: bool,
) -> UnitsAnswer {
    let began = Instant::now();
    loop {
        match read_with_suspects(host, rules, reading.take()).await {
            Err(_) if is_patient && began.elapsed() < GRACE => {
                heartbeat::pause(host, INTERVAL).await
            }
            answer => return answer,
        }
    }
}

async fn read_with_suspects(
    host: &mut Host,
    rules: Rules<'_>,
    reading: Option<Reading>,
) -> UnitsAnswer {
    let (mut now, mut asked) = (read_unless_fresh(host, reading).await?, Vec::new());
    // Each further reading can show new suspects, while the host is still changing.
    loop {
        let mut news = rules.suspects(&now);
        news.retain(|name| now[name].details.is_none() && !asked.contains(name));
        if news.is_empty() {
            return Ok(now);
        }
        asked.extend(news.into_iter().take(MOST_ASKED));
        let (earlier, latest) = asked.split_at(asked.len().saturating_sub(MOST_ASKED));
        let next = read(host, latest.to_vec()).await?;
        now = with_details_from(now, earlier, next);
    }
}

fn with_details_from(mut old: Units, names: &[String], mut new: Units) -> Units {
    for name in names {
        if let (Some(old), Some(unit)) = (old.remove(name), new.get_mut(name))
            && unit.details.is_none()
        {
            unit.has_job &= old.has_job;
            unit.details = old.details;
        }
    }
    new
}

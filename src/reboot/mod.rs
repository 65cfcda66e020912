//! `--reboot`: find out beforehand whether each host can be rebooted, and then do so in turn. Where
//! the boot loader allows, the reboot is a trial.

mod messages;
mod order;
mod permission;
mod reset;
mod scripts;
mod trial;
mod wait;

use std::time::Duration;

pub use messages::{tell_left_out, tell_next_boot};
use permission::RebootCommand;
pub use permission::{Permission, find_permission, has_trial, is_outdated, refusals};
pub use trial::{Fallback, hold_command, keep_old_default, pass_trial};
use wait::Wait;

use crate::context::Context;
use crate::exit::Exit;
use crate::health::{self, Problem};
use crate::journal::{Event, Snapshot};
use crate::lease::{Hold, Host, RunEnd, Stage, heartbeat};
use crate::model::{Facts, Lease, Phase};
use crate::ssh::{Cause, Unreachable};

/// The system that a reboot is to start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Deployed,
    /// The one that a rollback has put back in the profile.
    Restored,
}

/// How a rebooting host looked at the last poll.
#[derive(Clone)]
pub enum BootState {
    StillUp,
    /// It lets a login in, but has no system yet.
    InInitrd,
    Silent(Unreachable),
}

pub enum RebootFailure {
    LeaseNotHeld,
    /// Why it was never told to reboot, or would not.
    NotRebooted(String),
    NotBack {
        state: BootState,
        waited: Duration,
        is_trial: bool,
    },
    BootedOther(Problem),
    /// The trial's boot has failed, and the old system runs. The profile still holds the new one.
    FellBack(Fallback),
    /// The system has booted, and another profile has failed. The step that activates those tells why.
    ProfileNotActivated,
}

/// Reboots the host into its system profile, waits for the end of the boot, and tells and records how
/// that went. `permission` is `None` for a host that did not answer before the deploy.
pub async fn reboot(
    context: &Context,
    host: &mut Host,
    permission: Option<&Permission>,
    goal: Goal,
) -> Result<(), RebootFailure> {
    let result = match permission {
        None => Err(RebootFailure::NotRebooted("it did not answer before".to_owned())),
        Some(Err(why)) => Err(RebootFailure::NotRebooted(why.clone())),
        Some(Ok(command)) => Box::pin(perform(context, host, command.clone(), goal)).await,
    };
    if let Err(RebootFailure::NotBack { .. }) = result {
        let problems = vec!["it did not come back from its reboot".to_owned()];
        host.record_locally(host.entries(&[Event::Unhealthy { units: vec![], problems }]));
    }
    result.inspect_err(|failure| messages::failed(host, failure, &context.command_line))
}

async fn perform(
    context: &Context,
    host: &mut Host,
    mut command: RebootCommand,
    goal: Goal,
) -> Result<(), RebootFailure> {
    let before = confirm_and_read(host).await?;
    if command.boot != before.boot {
        let found = permission::find_plain(host).await.map_err(RebootFailure::NotRebooted)?;
        // The old system may be held as the default, and then only a trial starts the new one.
        command =
            RebootCommand { loader: command.loader.filter(|_| goal == Goal::Deployed), ..found };
    }
    let wait = Wait::prepare(host, &command, &before).await;
    let time_left = match command.loader.as_ref().filter(|_| before.trial.is_some()) {
        Some(loader) => reboot_on_trial(context, host, wait, loader, goal).await?,
        None => {
            let time_left = wait.reboot(context, host, None).await?;
            record(host, goal, None).await?;
            time_left
        }
    };
    wait::until_started(host, time_left).await;
    Ok(())
}

/// Returns how much of the timeout is left.
async fn reboot_on_trial(
    context: &Context,
    host: &mut Host,
    wait: Wait<'_>,
    loader: &trial::Loader,
    goal: Goal,
) -> Result<Duration, RebootFailure> {
    let attempt = async {
        let trial = loader.order(host, timeout_of(host)).await;
        let trial = trial.map_err(|why| RebootFailure::NotRebooted(format!("no trial: {why}")))?;
        let time_left = wait.reboot(context, host, Some(&trial)).await?;
        record(host, goal, Some(trial.fallback)).await.map(|()| time_left)
    };
    let result = attempt.await;
    match &result {
        Err(RebootFailure::LeaseNotHeld | RebootFailure::NotBack { .. }) => {}
        Ok(_) | Err(RebootFailure::NotRebooted(_)) => loader.end_order(host, false).await,
        Err(_) => loader.end_order(host, true).await,
    }
    result
}

fn timeout_of(host: &Host) -> Duration {
    host.nodes().map(|node| node.policy.reboot_timeout).max().unwrap_or_default()
}

/// Returns what the host runs. A heartbeat that went unanswered would prove nothing.
async fn confirm_and_read(host: &mut Host) -> Result<Facts, RebootFailure> {
    heartbeat::confirm_lease(host).await;
    let reply = host.read_facts().await;
    let reply = reply.map_err(|why| RebootFailure::NotRebooted(why.to_string()))?;
    let is_ours = reply.lease.as_ref().is_some_and(Lease::is_related);
    let facts = host.facts.clone().filter(|_| is_ours && matches!(host.hold, Hold::Held(_)));
    facts.ok_or(RebootFailure::LeaseNotHeld)
}

/// Journals the reboot. Fails if the lease is lost, or the wrong system has booted. A trial has a
/// `fallback`.
async fn record(
    host: &mut Host,
    goal: Goal,
    fallback: Option<Fallback>,
) -> Result<(), RebootFailure> {
    let facts = host.facts.clone().unwrap_or_default();
    let rebooted = Event::Rebooted { system: facts.running_system().map(String::from) };
    let end = RunEnd {
        // Without a new baseline, `release` would report the new system as a change by others.
        baseline: Some(Snapshot::of(&facts).encode()),
        ..RunEnd::new(Phase::Validating, Stage::Validating)
    };
    if !heartbeat::finish(host, end, host.entries(&[rebooted])).await {
        return Err(RebootFailure::LeaseNotHeld);
    }
    let problem = match goal {
        Goal::Deployed => health::undeployed_system(host),
        Goal::Restored => health::wrong_system(&facts, None),
    };
    let Some(problem) = problem else { return Ok(()) };
    if let Some(fallback) = fallback.filter(|it| facts.running_system() == Some(&it.system)) {
        health::record(host, &[Problem::FailedToBoot]).await;
        return Err(RebootFailure::FellBack(fallback));
    }
    health::record(host, std::slice::from_ref(&problem)).await;
    Err(RebootFailure::BootedOther(problem))
}

impl BootState {
    /// An initrd's sshd mostly has a host key of its own.
    fn may_want_passphrase(&self) -> bool {
        match self {
            Self::StillUp => false,
            Self::InInitrd => true,
            Self::Silent(why) => why.cause == Cause::HostKeyRefused,
        }
    }
}

impl RebootFailure {
    pub fn exit(&self) -> Exit {
        match self {
            Self::LeaseNotHeld => Exit::HELD,
            Self::NotRebooted(_) | Self::NotBack { .. } => Exit::UNAVAILABLE,
            Self::BootedOther(_) | Self::FellBack(_) | Self::ProfileNotActivated => {
                Exit::CHECK_FAILED
            }
        }
    }
}

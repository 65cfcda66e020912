//! Waiting for an activation that this call did not start. Its magic rollback would undo whatever
//! came after it.

use std::time::{Duration, Instant};

use super::Decision;
use crate::context::Context;
use crate::deploy::Job;
use crate::deploy::end::Halt;
use crate::deploy::hosts::Hosts;
use crate::helper::{Op, Records};
use crate::journal::{Event, Snapshot};
use crate::lease::{Host, HostSet, heartbeat};
use crate::model::Outcome;
use crate::ui::text::roughly;
use crate::ui::{Topic, say, say_block, suggestion, warn};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub fn blocks(context: &Context, job: &Job, hosts: &Hosts) -> bool {
    !is_passed(context, job) && !busy(hosts).is_empty()
}

/// Waits under the leases. What the hosts run may be different afterwards.
pub async fn wait(context: &Context, job: &Job<'_>, hosts: &mut Hosts) -> Result<(), Halt> {
    let (were_busy, limit) = (busy(hosts), context.settings.activation_wait);
    let deadline = Instant::now() + limit;
    for host in hosts.leases.among(&were_busy).filter(|_| !limit.is_zero()) {
        say(format!("{}; waiting up to {} for it to end", news(host), roughly(limit)));
    }
    while blocks(context, job, hosts) && !hosts.leases.has_lost() {
        if Instant::now() >= deadline {
            tell_blocked(context, hosts);
            return Err(Halt::Denied(Decision::Blocked));
        }
        context.unless_stopped(look_again(hosts, &were_busy)).await?;
    }
    let due = hosts.narrow(&were_busy, |host, _| host.outcome() != Outcome::Reacquired);
    hosts.each(None, &due, async |host, _| restart_origin(host).await).await;
    Ok(())
}

/// The entry for an activation that an override has passed. Also warns of it.
pub fn override_event(context: &Context, job: &Job, host: &Host) -> Option<Event> {
    let first = host.facts.as_ref()?.activations.first().filter(|_| is_passed(context, job))?;
    let flag = if context.settings.no_lock { "--no-lock" } else { "--force-lock" };
    warn(format!("{}, and may undo this one; going ahead by {flag}", news(host)));
    let detail = Some(format!("an earlier activation was still running: {first}"));
    Some(Event::Override { flag: flag.to_owned(), detail })
}

/// A host that falls silent counts as busy still: the activation may be restarting its sshd.
pub async fn look_again(hosts: &mut Hosts, set: &HostSet) {
    let look = hosts.each(None, set, async |host, _| {
        heartbeat::pause(host, POLL_INTERVAL).await;
        let _ = host.ask(host.request_with_facts(Op::PREDICT_TAKE)).await;
    });
    look.await;
}

fn busy(hosts: &Hosts) -> HostSet {
    hosts.pick(|host, progress| host.is_activating() && !progress.is_touched())
}

fn is_passed(context: &Context, job: &Job) -> bool {
    matches!(job, Job::Reserve) || context.settings.passes_leases()
}

/// Stores a new rollback target, since the old one was read in the middle of an activation.
async fn restart_origin(host: &mut Host) {
    if let Some(facts) = host.facts.as_ref().filter(|_| host.own_lease().is_some()) {
        let origins = Snapshot::of(facts).targets.into_iter().collect();
        let _ = host.record(Records { origins, ..Records::default() }).await;
    }
}

fn tell_blocked(context: &Context, hosts: &Hosts) {
    let (mut body, command_line) = (vec![String::new()], &context.command_line);
    for news in hosts.leases.among(&busy(hosts)).map(news) {
        Topic::of("activation").keep(format!("{news}; try again once it has ended"));
        body.push(news);
    }
    body.extend(["Its rollback could undo whatever is activated now.".to_owned(), String::new()]);
    body.extend(suggestion("Wait longer", &command_line.again_with("--lock-wait")));
    body.extend(suggestion("Or go ahead, on the record", &command_line.again_with("--force-lock")));
    say_block("DEPLOY BLOCKED", body);
}

fn news(host: &Host) -> String {
    let all = host.facts.iter().flat_map(|facts| &facts.activations).map(ToString::to_string);
    let first = all.take(1).collect::<String>();
    format!("'{}' has an earlier activation still running ({first})", host.name())
}

//! What is particular to `--rolling`, where each host is validated before the next is touched.
//!
//! deploy-rs builds and copies everything before its first activation, and starts no timer until
//! ssh runs. So one deploy-rs serves all hosts, and waits at the next host's checkpoint.

use super::admit::{Decision, earlier_activation};
use super::end::Halt;
use super::explicit::{NoTargets, is_for, texts};
use super::hosts::Hosts;
use super::progress::{Progress, Verdict};
use super::targets::Targets;
use super::{Job, close};
use crate::context::Context;
use crate::exit::Exit;
use crate::fleet::{ExplicitTarget, Node};
use crate::health::soak_of;
use crate::journal::{Note, Validation};
use crate::lease::{Host, HostSet, Stage};
use crate::model::{Facts, HostResult, SYSTEM_PROFILE};
use crate::rollback::on_fail;
use crate::ui::say;

pub fn begin_batch(hosts: &mut Hosts, batch: &HostSet) {
    let mut number =
        hosts.iter().filter(|(host, it)| it.is_touched() && !batch.contains(host)).count();
    let of = hosts.leases.hosts.len();
    hosts.update(batch, |host, progress| {
        number += 1;
        say(format!("rolling {number}/{of}: '{}'", host.name()));
        // deploy-rs may come back to a host, if a node's profiles are on several.
        if std::mem::replace(&mut host.stage, Stage::Running) != Stage::Running {
            (progress.journalled.start, progress.verdict) = (false, Verdict::default());
        }
    });
}

/// For a deploy-rs that is run once for each: the batches, each with the targets that deploy to it.
pub fn separate_batches(
    context: &Context,
    hosts: &Hosts,
    targets: &Targets,
) -> Result<Vec<(HostSet, Vec<String>)>, Halt> {
    let obstacle = (!hosts.unresolved.is_empty()).then_some(NoTargets::CannotRoll);
    if let Some(why) = obstacle.or(NoTargets::for_unwatched(&targets.explicit)) {
        why.tell();
        return Err(Halt::deny(context, hosts, Decision::NoTargets));
    }
    if !targets.explicit.is_empty() {
        say("this deploy-rs cannot be held between hosts, so it runs once with --dry-activate to \
             build and copy, and then once for each host");
    }
    let host_of =
        |target: &ExplicitTarget| hosts.leases.hosts.iter().position(|it| is_for(target, it));
    let hosts_of = |targets: &[ExplicitTarget]| {
        hosts.leases.pick(|host| targets.iter().any(|target| is_for(target, host)))
    };
    let batches = targets.explicit.chunk_by(|one, next| host_of(one) == host_of(next));
    Ok(batches.map(|targets| (hosts_of(targets), texts(targets))).collect())
}

/// Spares the hosts that already ran what they were given their soak and their reboot.
pub fn note_passed_before(hosts: &mut Hosts, batch: &HostSet) {
    hosts.update(batch, |host, progress| {
        if progress
            .before
            .facts
            .as_ref()
            .is_some_and(|before| is_as_it_passed(host, before, progress.reboot.is_wanted))
        {
            say(format!(
                "'{}' already ran this and had passed, so it does not soak again",
                host.name()
            ));
            progress.verdict.has_passed_before = true;
        }
    });
}

/// `--rollback-on-fail`, after a host has stopped the rest: one at a time, the last one first. After
/// a signal or a failed reboot, no more are begun. Returns the status of the reboots.
pub async fn take_back(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    targets: &Targets<'_>,
) -> Exit {
    let in_doubt =
        hosts.pick(|host, it| on_fail::is_wanted(host) && it.result() == HostResult::Failed);
    earlier_activation::look_again(hosts, &in_doubt).await;
    let due = hosts.pick(is_to_go_back);
    hosts.update(&due, |_, progress| progress.rollback.is_due = true);
    let mut in_order: Vec<_> = hosts.leases.among(&due).collect();
    in_order.sort_by_cached_key(|host| targets.position_of(host));
    for one in Vec::from_iter(in_order.into_iter().rev().map(|host| HostSet::from_iter([host]))) {
        if context.call.signals.check().await.is_err() {
            break;
        }
        match close::go_back(context, job, hosts, &one).await {
            Exit::OK => {}
            exit => return exit,
        }
    }
    Exit::OK
}

/// Whether the call is to take the host back, once another has failed.
fn is_to_go_back(host: &Host, progress: &Progress) -> bool {
    let has_changed = progress.is_touched() && progress.has_changed(host);
    // deploy-rs's own rollback has been waited for, and must not be raced if it still runs.
    let is_settled = progress.result() != HostResult::Unknown && !host.is_activating();
    close::may_go_back(host, progress)
        && is_settled
        && (progress.verdict.has_failed() || has_changed)
}

/// Whether the activation changed none of `host`'s profiles, and each was running and had passed a
/// soak as long as this one. With `needs_boot`, a system that a live switch started is not enough.
fn is_as_it_passed(host: &Host, before: &Facts, needs_boot: bool) -> bool {
    let has_passed = |location: &String| {
        let path = before.paths.get(location)?;
        let (old, new) = (before.links.get(path)?, host.facts.as_ref()?.links.get(path)?);
        let deployed = Note::entry_of(old)?;
        let was_running = path != SYSTEM_PROFILE
            || (before.running_system() == Some(&old.system) && (deployed.is_boot || !needs_boot));
        let has_passed =
            deployed.validation == Some(Validation::Passed) && deployed.soak >= Some(soak_of(host));
        Some(
            has_passed
                && !deployed.is_in_doubt(&before.boot)
                && was_running
                && old.target == new.target,
        )
    };
    let mut profiles = host.nodes().flat_map(Node::with_profiles).peekable();
    profiles.peek().is_some() && profiles.all(|(_, it)| has_passed(&it.location) == Some(true))
}

//! `--rollback-on-fail`, for the failed activations that deploy-rs has not undone itself.

use super::is_settled;
use crate::context::Context;
use crate::deploy::end::End;
use crate::deploy::hosts::Hosts;
use crate::deploy::progress::Progress;
use crate::deploy::{Job, close};
use crate::lease::Stage;
use crate::model::{HostResult, Link, SYSTEM_PROFILE};
use crate::rollback::{When, on_fail};

pub async fn undo_failed_activations(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    end: &End,
) {
    let due = hosts.pick(|host, it| {
        let is_left = it.has_changed(host) || !never_reactivated(it).is_empty();
        on_fail::is_wanted(host) && it.result() == HostResult::Failed && is_left && is_settled(host)
    });
    let has_failed = job.is_deploy() && end.is_childs_failure();
    if due.is_empty() || !has_failed || context.call.signals.check().await.is_err() {
        return;
    }
    let roll_back = hosts.each(Some("rolling back"), &due, async |host, progress| {
        // No host has been rebooted yet, so none has to boot its way back.
        let when = if progress.reboot.is_wanted { When::NextBoot } else { When::Now };
        // Its run has ended, and it needs heartbeats again.
        host.stage = Stage::Validating;
        progress.reading = None;
        let (before, redone) = (progress.before.facts.as_ref(), never_reactivated(progress));
        progress.rollback.result =
            on_fail::go_back_redoing(context, host, before, (when, &redone), Stage::Over).await;
    });
    roll_back.await;
    close::check_restored(context, job, hosts, &due).await;
}

/// The path of the system profile, if its activation has failed on a generation that deploy-rs
/// did not make. deploy-rs moves the profile back then, but cannot activate it.
fn never_reactivated(progress: &Progress) -> Vec<String> {
    let Some(before) = &progress.before.facts else { return Vec::new() };
    let is_foreign = |link: &Link| !link.target.is_empty() && link.target == link.system;
    let paths = before.paths.iter().filter(|(location, path)| {
        *path == SYSTEM_PROFILE
            && before.links.get(*path).is_some_and(is_foreign)
            && progress.moves.closures_in(location).any(|it| progress.has_failed_with(it))
    });
    paths.map(|(_, path)| path.clone()).collect()
}

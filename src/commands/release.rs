//! `release` and `--release-lock`: give leases back, or break them.

use std::collections::HashSet;

use super::session::Session;
use crate::exit::Ending;
use crate::host::{Action, Mode, Outcome};
use crate::journal::Snapshot;
use crate::lease::{Answered, Claim, memory, survey};
use crate::ui;

pub async fn release(session: &Session) -> Ending {
    let hosts = session.leased_hosts().await?;
    if hosts.claims.is_empty() && session.selection.is_empty() {
        ui::say(format!(
            "'{}' took no lease from this machine; nothing to release",
            session.holder(None).name
        ));
    }
    let is_dry_run = session.settings.dry_run;
    let mode = if is_dry_run { Mode::Read } else { Mode::Apply };
    let views = session.unless_stopped(release_all(&hosts.claims, mode)).await?;
    let unreleased =
        views.iter().filter(|view| view.outcome() != Outcome::Released || view.found().is_some());
    session.unless_stopped(session.tell_losses(unreleased, false)).await?;
    if !is_dry_run {
        ui::leases::outcomes(&views);
    }
    Ok(session.conclude(&hosts, &views, &[Outcome::NotYours, Outcome::Held]))
}

/// Warns where a host changed under its lease.
pub async fn release_all<'a>(
    claims: impl IntoIterator<Item = &'a Claim>,
    mode: Mode,
) -> Vec<Answered<'a>> {
    let mut views = survey(claims, |claim| claim.request(Action::Release, mode)).await;
    let mut ended = HashSet::new();
    for view in views.iter().filter(|view| view.outcome() == Outcome::Released) {
        if let Some((lease, facts)) = view.found().zip(view.facts()) {
            ui::leases::changed_under_lease(
                view.claim,
                &Snapshot::of(facts).changes_since(&lease.baseline),
            );
            ended.insert(lease.id.clone());
        }
    }
    // Under its machine's other names, a lease that was just released seems never to have been held.
    for view in &mut views {
        let lease = view
            .found()
            .map(|lease| lease.id.clone())
            .or(view.claim.granted())
            .or(view.claim.remembered.clone());
        if let Ok(reply) = &mut view.answer
            && lease.is_some_and(|lease| ended.contains(&lease))
        {
            (reply.outcome, reply.lease, reply.cannot_lock) = (Outcome::Released, None, None);
        }
    }
    let holders: HashSet<_> =
        views.iter().filter(|_| mode == Mode::Apply).map(|view| &view.claim.holder).collect();
    holders.into_iter().for_each(|holder| memory::forget_leases(holder, &ended));
    views
}

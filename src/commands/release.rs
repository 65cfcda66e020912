//! `release` and `--release-lock`: give leases back, or break them.

use std::collections::HashSet;

use super::leased;
use super::session::Session;
use crate::exit::Ending;
use crate::helper::{Action, Mode, Outcome};
use crate::journal::Snapshot;
use crate::lease::{Answered, Claim, Force, memory, share_success, survey};
use crate::ui;

pub async fn release(session: &Session) -> Ending {
    let hosts = leased::hosts(session).await?;
    if hosts.claims.is_empty() && session.selection.is_empty() {
        ui::say(format!(
            "'{}' has no lease from this machine; nothing to release",
            session.holder(None).name
        ));
    }
    let is_dry_run = session.settings.dry_run;
    let mode = if is_dry_run { Mode::Read } else { Mode::Apply };
    let views = session.unless_stopped(release_all(&hosts.claims, mode)).await?;
    session.unless_stopped(session.tell_losses(&views, false)).await?;
    if !is_dry_run {
        ui::leases::outcomes(&views);
    }
    let exit = session.conclude(&hosts, &views, &[Outcome::NotYours, Outcome::Held]);
    if !is_dry_run && session.selection.is_empty() {
        views
            .iter()
            .filter(|view| view.answer.is_err())
            .for_each(|view| give_up_on(session, view.claim));
    }
    Ok(exit)
}

/// A host that is gone for good would otherwise fail every later release.
fn give_up_on(session: &Session, claim: &Claim) {
    if session.settings.terms.force == Force::No {
        ui::warn("`release --force-lock` forgets the leases on hosts that are gone for good");
    } else {
        claim.forget();
        ui::say(format!(
            "'{}' is forgotten; any lease of yours there is left to expire",
            claim.name
        ));
    }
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
            let changes = Snapshot::of(facts).changes_since(&lease.baseline);
            ui::leases::changed_under_lease(view.claim, &changes);
            ended.insert(lease.id.clone());
        }
    }
    share_success(&mut views, Outcome::Released);
    share_success(&mut views, Outcome::Forced);
    if mode == Mode::Apply {
        for holder in views.iter().map(|view| &view.claim.holder).collect::<HashSet<_>>() {
            memory::forget_leases(holder, &ended);
        }
    }
    views
}

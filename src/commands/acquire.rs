//! `acquire`: reserve hosts without deploying.

use super::inspect::{Depth, Inspection};
use super::obtain::obtain;
use super::session::Session;
use crate::exit::Ending;
use crate::host::{Mode, Outcome};
use crate::ui;

pub async fn acquire(session: &Session) -> Ending {
    let hosts = session.hosts().await?;
    let is_dry_run = session.settings.dry_run;
    let mode = if is_dry_run { Mode::Read } else { Mode::Plan };
    let (mut inspection, mut views) =
        session.unless_stopped(Inspection::begin(&hosts.claims, Depth::Nothing, mode)).await?;
    session.unless_stopped(session.tell_losses(&views, !is_dry_run)).await?;
    if !is_dry_run {
        views = obtain(session, &hosts, views, None, &mut inspection).await?.views;
        let kept: Vec<_> = views
            .iter()
            .filter(|view| view.outcome().is_grant() && view.own_lease().is_some())
            .collect();
        ui::leases::kept(&kept, &session.typed, "when you are done");
    }
    Ok(session.conclude(&hosts, &views, &[Outcome::Held]))
}

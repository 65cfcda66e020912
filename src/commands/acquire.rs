//! `acquire`: reserve hosts without deploying.

use super::inspect::{Depth, Inspection};
use super::obtain::{Attempt, obtain};
use super::session::Session;
use crate::exit::Ending;
use crate::helper::Mode;
use crate::lease::Answered;
use crate::ui;

pub async fn acquire(session: &Session) -> Ending {
    let hosts = session.hosts().await?;
    let is_dry_run = session.settings.dry_run;
    let mode = if is_dry_run { Mode::Read } else { Mode::Plan };
    let (mut inspection, views) =
        session.unless_stopped(Inspection::begin(&hosts.claims, Depth::Nothing, mode)).await?;
    session.unless_stopped(session.tell_losses(&views, !is_dry_run)).await?;
    if is_dry_run {
        return Ok(session.conclude(&hosts, &views, &[]));
    }
    let Attempt { views, denial, .. } =
        obtain(session, &hosts, views, None, &mut inspection).await?;
    let is_kept = |view: &&Answered| denial.is_none() && view.own_lease().is_some();
    let kept: Vec<_> = views.iter().filter(is_kept).collect();
    ui::leases::kept(&kept, &session.command_line, "when you are done");
    let exit = session.conclude(&hosts, &views, &[]);
    Ok(denial.unwrap_or(exit))
}

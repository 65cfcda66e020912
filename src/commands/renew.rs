//! `renew`: restart the clock of leases that are still ours.

use super::leased;
use super::session::Session;
use crate::exit::{Ending, Exit};
use crate::helper::{Action, Mode, Outcome};
use crate::lease::{ask_each, share_success};
use crate::ui;

pub async fn renew(session: &Session) -> Ending {
    let hosts = leased::hosts(session).await?;
    let mode = if session.settings.dry_run { Mode::Read } else { Mode::Apply };
    let renewals =
        hosts.claims.iter().map(|claim| (claim, claim.ask(claim.request(Action::Renew, mode))));
    let mut views = session.unless_stopped(ask_each("renewing", renewals)).await?;
    share_success(&mut views, Outcome::Renewed);
    session.unless_stopped(session.tell_losses(&views, false)).await?;
    if mode == Mode::Apply {
        ui::leases::outcomes(&views);
    }
    let exit =
        session.conclude(&hosts, &views, &[Outcome::NotYours, Outcome::NotHeld, Outcome::Held]);
    if views.is_empty() && session.selection.is_empty() {
        ui::say(format!("'{}' has no lease from this machine to renew", session.holder(None).name));
        return Ok(Exit::HELD);
    }
    Ok(exit)
}

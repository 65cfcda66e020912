//! `renew`: restart the clock of leases that are still ours.

use super::remembered::{self, Remembered};
use crate::context::Context;
use crate::exit::{Ending, Exit};
use crate::helper::{Intent, Op};
use crate::lease::Host;
use crate::model::Outcome;
use crate::ui;

pub async fn renew(context: &Context) -> Ending {
    let settings = &context.settings;
    let mut remembered = remembered::survey(context, Intent::Renew).await?;
    let Remembered { leases, unresolved, .. } = &mut remembered;
    if !settings.dry_run {
        let renew = async |host: &mut Host| host.ask(host.request(Op::Renew)).await;
        let renewals = leases.each(Some("renewing"), |host| host.answer.is_ok(), renew);
        context.unless_stopped(renewals).await?;
        ui::leases::outcomes(&leases.hosts.iter().collect::<Vec<_>>());
        ui::waiting::tell_holder(&leases.hosts);
    }
    ui::troubles::all(unresolved, &leases.hosts, "");
    ui::outcomes::of_leases(leases, unresolved, settings);
    let exit = if remembered.is_nothing(context) {
        let holder = context.holder(None).name;
        ui::say(format!("'{holder}' has no lease from this machine to renew"));
        Exit::HELD
    } else {
        remembered.exit(&[Outcome::NotYours, Outcome::NotHeld, Outcome::Held])
    };
    Ok(if settings.dry_run { Exit::OK } else { exit })
}

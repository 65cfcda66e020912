//! `status`: what each host runs, who holds it, and whether it can be reached and locked.

use crate::context::Context;
use crate::exit::{Ending, Exit};
use crate::fleet::Fleet;
use crate::health::unhealthy_units;
use crate::inventory::Inventory;
use crate::lease::Survey;
use crate::ui;

pub async fn status(context: &Context) -> Ending {
    let Fleet { nodes, unresolved } = context.fleet().await?;
    context.call.pool.expects_one_request.set(true);
    let survey =
        Survey { is_read_only: true, with_facts: true, checks_room: true, ..Survey::default() };
    let mut leases = context.survey(nodes, survey).await?;
    context.tell_losses(&mut leases, false).await?;
    let unhealthy = context.unless_stopped(leases.each(None, |_| true, unhealthy_units)).await?;
    let inventories = Inventory::of_each(&leases.hosts, context.call.tell);
    let mut inventories = context.unless_stopped(inventories).await?;
    inventories.iter_mut().zip(unhealthy).for_each(|(it, units)| it.unhealthy = units);
    if context.settings.json {
        ui::status::json(&leases.hosts, &inventories, &unresolved);
    } else {
        ui::status::table(&leases.hosts, &inventories);
    }
    ui::troubles::all(&unresolved, &[], "");
    ui::troubles::fixes(&leases.hosts);
    let is_whole = unresolved.is_empty()
        && leases.hosts.iter().all(|host| host.answer.is_ok() || host.is_skipped())
        && leases.has_hosts();
    Ok(if is_whole { Exit::OK } else { Exit::UNAVAILABLE })
}

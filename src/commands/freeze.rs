//! `freeze` and `thaw`: keep everyone off hosts, and let them back.

use crate::context::Context;
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::Fleet;
use crate::helper::{Intent, Op};
use crate::lease::{Host, Leases, Survey};
use crate::model::Ttl;
use crate::ui;

pub async fn freeze(context: &Context, length: Ttl) -> Ending {
    let command_line = &context.command_line;
    let length = length.to_string();
    let op = if context.settings.dry_run {
        Op::PredictFreeze { intent: Intent::Freeze, length }
    } else {
        Op::Freeze { length }
    };
    let (leases, exit) = change(context, Intent::Freeze, op, "; it is NOT frozen").await?;
    if !context.settings.dry_run {
        ui::freeze::frozen(&leases.hosts, command_line);
    }
    Ok(exit)
}

pub async fn thaw(context: &Context) -> Ending {
    let (leases, exit) = change(context, Intent::Thaw, Op::Thaw, "; it is NOT thawed").await?;
    if !context.settings.dry_run {
        ui::freeze::thawed(&leases.hosts);
    }
    Ok(exit)
}

/// Each host is changed on its own: one that is down must not leave the others open.
async fn change(
    context: &Context,
    intent: Intent,
    op: Op,
    failure: &str,
) -> Result<(Leases, Exit), Stop> {
    let settings = &context.settings;
    let Fleet { nodes, unresolved } = context.fleet().await?;
    let survey = Survey { intent: Some(intent), is_read_only: true, ..Survey::default() };
    let mut leases = context.survey(nodes, survey).await?;
    if !settings.dry_run || matches!(op, Op::PredictFreeze { .. }) {
        let ask = async |host: &mut Host| host.ask(host.request(op.clone())).await;
        let doing = if intent == Intent::Freeze { "freezing" } else { "thawing" };
        context.unless_stopped(leases.each(Some(doing), |host| host.answer.is_ok(), ask)).await?;
    }
    ui::troubles::all(&unresolved, &leases.hosts, failure);
    ui::outcomes::of_leases(&leases, &unresolved, settings);
    let exit = if settings.dry_run { Exit::OK } else { leases.exit(&unresolved, &[]) };
    Ok((leases, exit))
}

//! `release` and `--release-lock`: give leases back, hand them over, break them, or forget them.

use anyhow::anyhow;

use super::remembered::{self, Remembered};
use crate::cli::CommandLine;
use crate::context::Context;
use crate::exit::{Ending, Exit, Stop};
use crate::helper::Intent;
use crate::lease::{Host, Leases, records};
use crate::model::{Force, Outcome};
use crate::ui;

pub async fn release(context: &Context, to: Option<&str>) -> Ending {
    let command_line = &context.command_line;
    let (settings, force) = (&context.settings, &context.settings.terms.force);
    let mut remembered = remembered::survey(context, Intent::Release).await?;
    if remembered.is_nothing(context) {
        let holder = context.holder(None).name;
        ui::say(format!("'{holder}' has no lease from this machine; nothing to release"));
        ui::outcomes::of_leases(&remembered.leases, &[], settings);
        return Ok(if to.is_some() && !settings.dry_run { Exit::HELD } else { Exit::OK });
    }
    let Remembered { leases, unresolved, .. } = &mut remembered;
    let is_reached = |host: &Host| host.answer.is_ok();
    if let Some(to) = to
        && leases
            .hosts
            .iter()
            .any(|host| is_reached(host) && host.waiters.recipient(to).is(&host.holder))
    {
        return Err(Stop::Usage(anyhow!("--to: '{to}' is you")));
    }
    if !settings.dry_run {
        context.unless_stopped(crate::inventory::note_what_is_merged(leases)).await?;
        match to {
            Some(to) => context.unless_stopped(leases.hand_over(to, is_reached)).await?,
            None => context.unless_stopped(leases.release(force, is_reached)).await?,
        }
        let hosts: Vec<_> = leases.hosts.iter().collect();
        ui::leases::released(&hosts);
        ui::waiting::warn_of_absent_recipient(&leases.hosts, command_line);
        let all = leases.pick(|_| true);
        context.unless_stopped(crate::deploy::tell_what_is_left(leases, &all)).await?;
    }
    ui::troubles::all(unresolved, &leases.hosts, "");
    ui::outcomes::of_leases(leases, unresolved, settings);
    if settings.dry_run {
        to.inspect(|to| ui::say(format!("each lease that is released would go to '{to}'")));
        return Ok(Exit::OK);
    }
    if context.selection.is_empty() {
        give_up_on_silent_hosts(leases, force, command_line);
    }
    let mut denials = vec![Outcome::NotYours, Outcome::Held];
    if to.is_some() {
        // A host that was not ours to give fails the command too.
        denials.extend([Outcome::NotHeld, Outcome::Skipped]);
    }
    Ok(remembered.exit(&denials))
}

/// Forgets the silent hosts if forced, and otherwise says how to. One that is gone for good would
/// fail every later release.
fn give_up_on_silent_hosts(leases: &Leases, force: &Force, command_line: &CommandLine) {
    let silent: Vec<_> = leases.hosts.iter().filter(|host| host.answer.is_err()).collect();
    if *force != Force::No {
        for host in silent {
            host.forget();
            ui::leases::forgotten(&host.name());
        }
    } else if !silent.is_empty() {
        let purpose = "to forget the leases on hosts that are gone for good";
        ui::suggest(purpose, &command_line.for_own_leases(&["release", "--forget"]));
    }
}

/// `release --forget` touches no host.
pub async fn forget(context: &Context) -> Ending {
    let (settings, fleet) = (&context.settings, remembered::fleet(context).await?);
    let mut nodes = fleet.nodes;
    nodes.retain(|node| records::exists(&context.holder(node.flake.as_ref()), &node.destination));
    let mut exit = if fleet.unresolved.is_empty() { Exit::OK } else { Exit::UNAVAILABLE };
    if !settings.dry_run {
        let forget = |node: &crate::fleet::Node| {
            records::forget(&context.holder(node.flake.as_ref()), &node.destination)
        };
        let result = if context.selection.is_empty() && context.selection.excluded.is_empty() {
            records::forget_all(&context.holder(None))
        } else {
            nodes.iter().try_for_each(forget)
        };
        if context.call.check_stored(result).is_none() {
            (nodes, exit) = (Vec::new(), Exit::UNAVAILABLE);
        }
    }
    ui::troubles::all(&fleet.unresolved, &[], "");
    ui::outcomes::forgotten(&nodes, settings);
    Ok(exit)
}

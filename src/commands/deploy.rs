//! A deploy, or `run` with another command in deploy-rs's place.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::inspect::{Depth, Inspection};
use super::obtain::{Attempt, give_back, lacks_required, obtain};
use super::session::{Hosts, Session};
use super::watch::watch;
use super::{pass_through, record, validate};
use crate::child::{DeployRs, find_command};
use crate::exit::{Ending, Exit, Stop};
use crate::helper::{Mode, Outcome};
use crate::journal::{Activation, Start};
use crate::lease::{Answered, Keeper, Place, RunLock, phase};
use crate::notice::Notice;
use crate::ui;

const UNGUARDED: &str = "; going on WITHOUT a lease";
const REQUIRED: &str = "; a lease is required, so nothing was deployed";

pub async fn deploy(session: &Session, activation: Activation, doubt: Option<String>) -> Ending {
    if DeployRs::is_relay(session.command_line.passed_on()) {
        return pass_through::deploy_rs(session).await;
    }
    if let Some(flag) = doubt {
        let targets = session.selection.flake_targets().join(" ");
        ui::warn(format!(
            "{flag} is unknown to the guard, so the targets are uncertain; taking them to be {targets}"
        ));
    }
    let command = pass_through::deploy_rs_command(session)?;
    guard(session, command, Start { activation, ..Start::default() }).await
}

pub async fn run(session: &Session, words: &[OsString]) -> Ending {
    let command = find_command(&words[0], &words[1..]).map_err(Stop::NotFound)?;
    let program = Path::new(&words[0]).file_name().map(|name| name.display().to_string());
    let start = Start { command: Some(program.unwrap_or_default()), ..Start::default() };
    guard(session, command, start).await
}

/// One deploy, top to bottom.
async fn guard(session: &Session, command: Command, start: Start) -> Ending {
    let (settings, is_deploy) = (&session.settings, start.command.is_none());
    let mut hosts = session.hosts().await?;
    if is_deploy && hosts.unresolved.iter().any(|target| target.is_absent) {
        // deploy-rs will stop at that, before it touches any of the others.
        hosts.claims.clear();
    }

    let depth = if is_deploy { Depth::Checks } else { Depth::Revision };
    let mode = if settings.dry_run || settings.no_lock { Mode::Read } else { Mode::Plan };
    let (mut inspection, views) =
        session.unless_stopped(Inspection::begin(&hosts.claims, depth, mode)).await?;
    session.unless_stopped(session.tell_losses(&views, !settings.dry_run)).await?;
    let passes = inspection.passes(session) && inspection.may_go_unread(session, &hosts.unresolved);
    if settings.dry_run {
        return Ok(forecast(session, &hosts, &views, passes, &command));
    }
    if !passes {
        return Ok(Exit::REFUSED);
    }

    let live =
        RunLock::take(&session.call.id).inspect_err(|why| ui::tell(Notice::NotStored { why }));
    let Attempt { views, denial, is_outdated } = match settings.no_lock {
        true => bypass(views),
        false => obtain(session, &hosts, views, Some(phase::DEPLOYING), &mut inspection).await?,
    };
    if is_outdated {
        drop(live);
        ui::say("the flake changed during the wait; starting over");
        return Box::pin(guard(session, command, start)).await;
    }
    if let Some(exit) = denial {
        let consequence = if exit == Exit::UNAVAILABLE { REQUIRED } else { "" };
        ui::leases::troubles(&hosts.unresolved, &views, consequence);
        return Ok(exit);
    }
    if !settings.no_lock {
        ui::leases::troubles(&hosts.unresolved, &views, UNGUARDED);
    }

    let keeper = Keeper::new(&views, !settings.no_lock);
    keeper
        .during(phase::DEPLOYING, record::started(session, &hosts, &views, &inspection, &start))
        .await;
    let end = watch(session, &keeper, command, is_deploy).await;
    let mut closed = record::finished(&keeper, &inspection, &end, is_deploy).await;
    if end.is_void {
        give_back(&closed).await;
        return end.ending;
    }

    let exit = match end.may_validate() && !keeper.has_lost() {
        true => validate::release_if(session, &keeper, &mut closed).await,
        false => end.exit(),
    };
    tell_kept(session, &closed, exit);
    Ok(if keeper.has_lost() { Exit::HELD } else { exit })
}

fn bypass(views: Vec<Answered>) -> Attempt {
    ui::warn("--no-lock: no lease is taken or obeyed, and that is recorded");
    for view in views.iter().filter(|view| view.outcome() == Outcome::Held) {
        ui::leases::mention(view, "deploying over it");
    }
    Attempt { views, denial: None, is_outdated: false }
}

fn tell_kept(session: &Session, closed: &[Answered], exit: Exit) {
    let occasion =
        if exit == Exit::OK { "once you have validated" } else { "once the host is sound" };
    ui::leases::kept(
        &closed.iter().filter(|view| view.own_lease().is_some()).collect::<Vec<_>>(),
        &session.command_line,
        occasion,
    );
}

fn forecast(
    session: &Session,
    hosts: &Hosts,
    views: &[Answered],
    passes: bool,
    command: &Command,
) -> Exit {
    let settings = &session.settings;
    ui::leases::troubles(&hosts.unresolved, &[], "");
    let place = Place::new(views);
    let is_blocked = !settings.no_lock && !place.blocked(views).is_empty();
    for view in views {
        ui::print(ui::leases::forecast(
            view,
            if settings.no_lock { Outcome::Skipped } else { view.outcome() },
        ));
    }
    let decision = match () {
        () if !passes => "refuse (77)",
        () if is_blocked && settings.wait.is_zero() => "stop, blocked (75)",
        () if is_blocked => "wait",
        () if !settings.no_lock && lacks_required(hosts, views, false) => {
            "stop, a lease is required (69)"
        }
        () => "go ahead",
    };
    ui::print(format!("decision: {decision}"));
    ui::print(format!("command: {}", ui::text::command_of(command)));
    Exit::OK
}

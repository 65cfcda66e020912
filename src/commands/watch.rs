//! Running the child while its leases are kept.

use std::process::Command;

use super::session::Session;
use crate::child::Running;
use crate::exit::{Ending, Exit, Stop};
use crate::lease::{Keeper, phase};
use crate::ui;

/// How the child ended.
pub struct End {
    pub ending: Ending,
    pub was_interrupted: bool,
    /// It never started, or deploy-rs rejected its arguments or was not found: the leases go back.
    pub is_void: bool,
}

impl End {
    pub fn exit(&self) -> Exit {
        self.ending.as_ref().map_or_else(Stop::exit, |exit| *exit)
    }

    pub fn may_validate(&self) -> bool {
        self.exit() == Exit::OK && !self.was_interrupted
    }
}

pub async fn watch(
    session: &Session,
    keeper: &Keeper<'_>,
    mut command: Command,
    is_deploy: bool,
) -> End {
    session.call.adopt(&mut command);
    let started = session.signals.check().await.and_then(|()| match keeper.has_lost() {
        true => Ok(None),
        false => Running::start(command).map(Some).map_err(Stop::NotFound),
    });
    let mut child = match started {
        Ok(Some(child)) => child,
        unstarted => {
            return End {
                ending: unstarted.map(|_| Exit::HELD),
                was_interrupted: false,
                is_void: true,
            };
        }
    };
    let wait = async {
        tokio::select! {
            exit = child.wait(&session.signals) => return exit,
            () = keeper.loss() => {}
        }
        if is_deploy {
            ui::say("interrupting deploy-rs; an activation that has begun may go on, or roll back");
            child.interrupt().await;
        } else {
            ui::warn("the command is left to finish, but it no longer has the host to itself");
        }
        child.wait(&session.signals).await
    };
    let exit = keeper.during(phase::DEPLOYING, wait).await;
    End {
        ending: Ok(exit),
        was_interrupted: child.stopped_by.is_some()
            || keeper.has_lost()
            || matches!(exit, Exit::Signal(_)),
        is_void: is_deploy && matches!(exit, Exit::USAGE | Exit::NOT_FOUND),
    }
}

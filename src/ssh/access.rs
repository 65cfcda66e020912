//! Getting into one host: alone if that works, else by the user's own master, else with their help.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::master::Master;
use super::program::Ssh;
use super::{Cause, Pool, Unreachable, attended, unattended};
use crate::fleet::Login;

pub struct Access {
    pub ssh: Ssh,
    way: Option<Way>,
    past: Past,
}

enum Way {
    Unattended(Master),
    Attended(Master),
    /// The socket of the user's own ControlMaster.
    Borrowed(PathBuf),
}

/// How unattended logins have gone in this call.
enum Past {
    Untried,
    NeverIn,
    HasWorked,
    /// Not tried again: a run of refusals gets an address banned, for deploy-rs too.
    Refused(Unreachable),
}

impl Access {
    pub async fn new(
        login: &Login,
        folder: Option<PathBuf>,
        pool: &Pool,
    ) -> Result<Self, Unreachable> {
        login.check().map_err(|error| Cause::NoConnection.because(error))?;
        let ssh = Ssh::configure(login.clone(), folder, pool.timeout).await;
        Ok(Self { ssh, way: None, past: Past::Untried })
    }

    /// Does nothing while the last login stands.
    pub async fn log_in(&mut self, pool: &Pool) -> Result<(), Unreachable> {
        if self.way.as_mut().is_some_and(Way::is_open) {
            return Ok(());
        }
        self.way = None;
        let result = match &self.past {
            Past::Refused(refusal) => return Err(refusal.clone()),
            Past::Untried => {
                self.past = Past::NeverIn;
                self.first_login(pool).await
            }
            // By now the terminal is deploy-rs's, and so may be a master at the user's path.
            _ => unattended::log_in(pool, &self.ssh, false).await.map(Way::Unattended),
        };
        match (&result, &self.past) {
            (Ok(Way::Unattended(_)), _) => self.past = Past::HasWorked,
            (Err(failure), Past::NeverIn) if failure.is_refusal() => {
                self.past = Past::Refused(failure.clone());
            }
            _ => {}
        }
        self.way = Some(result?);
        Ok(())
    }

    /// Where sessions are opened, once logged in.
    pub fn socket(&self) -> &Path {
        match self.way.as_ref().expect("a session follows a login") {
            Way::Unattended(master) | Way::Attended(master) => master.socket(),
            Way::Borrowed(socket) => socket,
        }
    }

    /// After a session has failed. A login that cannot be repeated is given the chance to recover.
    pub fn distrust(&mut self) {
        self.way.take_if(|way| matches!(way, Way::Unattended(_)));
    }

    async fn first_login(&self, pool: &Pool) -> Result<Way, Unreachable> {
        let failure = match unattended::log_in(pool, &self.ssh, pool.has_terminal).await {
            Ok(master) => return Ok(Way::Unattended(master)),
            Err(failure) => failure,
        };
        // They have logged in already, and deploy-rs will get in the same way.
        if let Some(socket) = self.ssh.control_path().filter(|socket| is_listening(socket)) {
            return Ok(Way::Borrowed(socket));
        }
        if !(pool.has_terminal && self.could_a_person_help(failure.cause)) {
            return Err(failure);
        }
        match (attended::log_in(pool, &self.ssh).await?, failure.cause) {
            (Some(master), _) => Ok(Way::Attended(master)),
            (None, Cause::LoginRefused | Cause::TurnedAway) => Err(failure),
            // They may have got past `failure`, and been stopped by something else.
            (None, _) => Err(Cause::LoginRefused.because("ssh's reason is above")),
        }
    }

    fn could_a_person_help(&self, cause: Cause) -> bool {
        match cause {
            Cause::LoginRefused | Cause::HostKeyRefused | Cause::JumpRefused | Cause::SignIn => {
                true
            }
            // All that shows of a proxy command that wanted the terminal.
            Cause::TurnedAway => self.ssh.proxy().is_some(),
            Cause::NoConnection | Cause::NoBash | Cause::NoReply | Cause::Dropped => false,
        }
    }
}

impl Way {
    fn is_open(&mut self) -> bool {
        match self {
            Self::Unattended(master) | Self::Attended(master) => master.exit().is_none(),
            Self::Borrowed(socket) => is_listening(socket),
        }
    }
}

fn is_listening(socket: &Path) -> bool {
    UnixStream::connect(socket).is_ok()
}

//! Opens shells at one destination, and logs in whenever that is needed.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::access::Access;
use super::{Cause, Pool, Shell, Spare, Unreachable};
use crate::fleet::Destination;

pub struct Connection {
    destination: Destination,
    folder: Option<PathBuf>,
    /// `None` before the first login, and for this machine.
    access: Option<Access>,
}

impl Connection {
    /// Relative paths in the ssh options start from `folder`.
    pub fn new(destination: Destination, folder: Option<PathBuf>) -> Self {
        Self { destination, folder, access: None }
    }

    /// `is_only` says that no other shell is likely to be needed.
    pub async fn open_shell(&mut self, pool: &Pool, is_only: bool) -> Result<Shell, Unreachable> {
        let Destination::Ssh(login) = &self.destination else {
            let mut bash = Command::new("bash");
            bash.arg("-s");
            let shell = Shell::through_command(self.destination.to_string(), bash);
            return shell.map_err(|error| Cause::NoBash.because(error));
        };
        let access = match &mut self.access {
            Some(access) => access,
            none => none.insert(Access::new(login, self.folder.clone(), pool).await?),
        };
        if !is_only {
            access.ssh.prefer_master(pool).await;
        }
        access.open_shell(pool).await
    }

    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// How long a new shell may take to start: the login shell's own files run first.
    pub fn startup_time(&self) -> Duration {
        self.access.as_ref().map_or(Duration::ZERO, |access| access.ssh.timeout)
    }

    /// Whether a login has worked with nobody's help.
    pub fn is_unattended(&self) -> bool {
        self.access.as_ref().is_some_and(Access::is_unattended)
    }

    pub fn plan_spare(&self, pool: &Pool) -> Option<Spare> {
        Spare::plan(pool, &self.access.as_ref()?.ssh)
    }

    pub fn allow_prompts(&mut self) {
        self.access.iter_mut().for_each(Access::allow_prompts);
    }

    /// Call this after a shell has failed, so that the next one gets a new login.
    pub fn distrust(&mut self) {
        self.access.iter_mut().for_each(Access::distrust);
    }
}

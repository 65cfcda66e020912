//! A trial boot: the new system boots once, and the old one stays the default until it has passed.
//! remote/trial.sh has the steps.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Permission, messages, scripts};
use crate::fleet::Destination;
use crate::helper::NO_STDIN;
use crate::lease::{Host, heartbeat};
use crate::model::{Facts, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::task::{self, Account};

/// The way to a boot loader that can do a trial.
#[derive(Clone)]
pub struct Loader {
    login: Destination,
    root: Account,
    /// Goes in front of a command to run it as root.
    prefix: String,
    /// The default that an unfinished trial had kept, or an empty string.
    kept_default: String,
}

/// A trial whose one boot has been ordered.
#[derive(Deserialize)]
pub struct Trial {
    pub fallback: Fallback,
    /// The new system has the NixOS module, and so goes back by itself if nobody reaches it.
    pub has_timer: bool,
}

/// The generation that stays the default.
#[derive(Clone, Deserialize)]
pub struct Fallback {
    pub target: String,
    pub system: String,
}

impl Fallback {
    /// Amends what a rollback goes back to. The profile may have held a system that never booted.
    pub fn put_in(&self, before: &mut Facts) {
        for (path, target) in [(SYSTEM_PROFILE, &self.target), (RUNNING_SYSTEM, &self.system)] {
            let link = before.links.entry(path.to_owned()).or_default();
            (link.target, link.system) = (target.clone(), self.system.clone());
        }
    }
}

impl Loader {
    /// Changes nothing. Fails with why there can be no trial.
    pub(super) async fn find(
        host: &mut Host,
        login: &Destination,
        root: &Account,
    ) -> Result<Self, String> {
        let prefix = task::prefix_to_become(host, login, root, "sh -c :").await;
        let prefix = prefix.map_err(|_| "its login may not run a shell as root".to_owned())?;
        let loader =
            Self { login: login.clone(), root: root.clone(), prefix, kept_default: String::new() };
        Ok(Self { kept_default: loader.run(host, &["check_loader"]).await?, ..loader })
    }

    /// Has the next boot alone start the new system, which has `limit` to be reached.
    pub(super) async fn order(&self, host: &mut Host, limit: Duration) -> Result<Trial, String> {
        let seconds = limit.as_secs().clamp(1, u32::MAX.into()).to_string();
        self.run(host, &["order_trial", &seconds]).await
    }

    /// Clears up after [`Self::order`], whether or not its boot took place.
    pub(super) async fn end_order(&self, host: &mut Host, has_failed: bool) {
        if let Err(why) = self.change(host, &["end_order", &has_failed.to_string()]).await {
            messages::not_cleared(host, &why);
        }
    }

    /// Runs a step under the lease, and then reads what it has left.
    async fn change(&self, host: &mut Host, step: &[&str]) -> Result<(), String> {
        heartbeat::confirm_lease(host).await;
        if host.is_lost_or_gone() {
            return Err(task::NOT_LEASED.to_owned());
        }
        let result = self.run(host, step).await;
        host.read_facts().await.map_err(|why| why.to_string())?;
        result
    }

    async fn run<T: DeserializeOwned>(&self, host: &mut Host, step: &[&str]) -> Result<T, String> {
        // The new system may have another password, and sudo would try each line of the step as one.
        if self.prefix.ends_with(NO_STDIN) {
            task::prefix_to_become(host, &self.login, &self.root, "sh -c :").await?;
        }
        let password = task::password_for(host, &self.login, &self.prefix);
        let script = scripts::trial_step(&self.prefix, password.as_deref(), step);
        task::run_script(host, &self.login, &script).await.map_err(|why| why.to_string())?
    }
}

/// The activation of the system profile makes the new system the default. This command, for the same
/// task, takes that back. `location` names that profile, and `before` is what it had.
pub fn hold_command(
    host: &Host,
    permission: Option<&Permission>,
    location: &str,
    before: &str,
) -> Option<String> {
    let Loader { login, prefix, kept_default, .. } = loader_of(permission)?;
    let mut owners =
        host.nodes().filter(|node| node.profiles.iter().any(|it| it.location == location));
    // The way to root is known for one login only.
    owners.all(|node| node.destination == *login).then(|| {
        scripts::hold_after_activation(
            prefix,
            task::reads_password(host, prefix),
            before,
            kept_default,
        )
    })
}

/// After the deploy: does the same where the activation was no task, or [`hold_command`] has failed.
pub async fn keep_old_default(host: &mut Host, permission: Option<&Permission>) {
    let Some(loader) = loader_of(permission) else { return };
    if host.read_facts().await.is_ok() && is_pending(host) {
        return;
    }
    if let Err(why) = loader.change(host, &["hold_default", &loader.kept_default]).await {
        messages::trial_given_up(host, &why);
    }
}

/// Makes the system that is on trial, if there is one, the default. Returns false if that failed.
pub async fn pass_trial(host: &mut Host, permission: Option<&Permission>) -> bool {
    let Some(loader) = loader_of(permission).filter(|_| is_pending(host)) else { return true };
    let result = loader.change(host, &["pass_trial"]).await;
    messages::passed(host, result.as_ref().err());
    result.is_ok()
}

/// Whether the host was last seen with another boot default than its system profile.
pub(super) fn is_pending(host: &Host) -> bool {
    host.facts.as_ref().is_some_and(|facts| facts.trial.is_some())
}

fn loader_of(permission: Option<&Permission>) -> Option<&Loader> {
    permission?.as_ref().ok()?.loader.as_ref()
}

//! Where one generation back is not where the host is. remote/way_back.sh has the steps.

use serde::{Deserialize, Serialize};

use super::call::{self, ActivateCall, ActivateStep};
use super::claims;
use crate::helper::{NO_STDIN, OneOff, TRIAL, password_code, shell_word};
use crate::model::{Facts, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::task::{self, Account};

const STEPS: [&str; 2] =
    [include_str!("../../remote/revocation.sh"), include_str!("../../remote/way_back.sh")];

/// What a profile has to return to after a failure.
#[derive(Clone, Serialize, Deserialize)]
pub struct WayBack {
    /// The profile's path, and its target.
    profile: String,
    had: String,
    /// The running system, unless it is enough to activate `had`.
    ran: Option<String>,
    /// The system that a trial keeps as the boot default.
    kept_default: Option<String>,
}

impl WayBack {
    /// `None` where deploy-rs finds its own way back to the profile at `path`, as `facts` have it.
    pub fn to(facts: &Facts, path: &str) -> Option<Self> {
        let link = facts.links.get(path).filter(|link| !link.target.is_empty())?;
        let trial = facts.trial.as_ref().filter(|_| path == SYSTEM_PROFILE);
        let is_special = |running: &&str| *running != link.system || trial.is_some();
        let ran = facts.running_for(path).filter(is_special).map(|_| facts.target(RUNNING_SYSTEM));
        (link.is_set_back || ran.is_some()).then(|| Self {
            profile: path.to_owned(),
            had: link.target.clone(),
            ran: ran.map(String::from),
            kept_default: trial.map(|trial| trial.fallback.clone()),
        })
    }

    /// Whether an activation changes the host even with the closure that the profile has.
    pub fn restores_system(&self) -> bool {
        self.ran.is_some()
    }

    /// A task's command that has the trial hold its system back again. `to_root` goes in front of it.
    pub fn hold_back_again(&self, to_root: &str) -> String {
        self.script(to_root.strip_suffix(NO_STDIN).unwrap_or(to_root), &[], "hold_back_again")
    }

    /// A task's command in place of `command`, which is that of `call`. `runs` have the lease.
    pub(super) fn around(
        &self,
        (call, command): (&ActivateCall, &str),
        runs: &[String],
        has_password: bool,
    ) -> String {
        let step = match call.step {
            ActivateStep::Activate => "activate_with_way_back",
            ActivateStep::Revoke if self.restores_system() => "revoke_system",
            _ => return command.to_owned(),
        };
        let step = format!("{step} {}", shell_word(command));
        let as_deploy_rs = call::prefix(command);
        let owner = call::sudo_and_user(command).filter(|(sudo, _)| !sudo.is_empty());
        let owner = owner.map(|(sudo, user)| Account { user: user.into(), sudo: sudo.into() });
        let to_owner = owner.map(|owner| owner.unattended_prefix(has_password));
        let of_call = [
            ("closure", &*call.closure),
            ("has_auto_rollback", if call.has_auto_rollback { "1" } else { "" }),
            // What goes in front of any closure's `activate-rs`, and what gets that past its gate.
            ("as_deploy_rs", as_deploy_rs),
            ("claim_option", &claims::argument(runs)),
        ];
        self.script(to_owner.as_deref().unwrap_or(as_deploy_rs), &of_call, &step)
    }

    /// `to_owner` goes in front of a command to run it as the profile's user, and asks nobody.
    fn script(&self, to_owner: &str, more: &[(&str, &str)], step: &str) -> String {
        let trial_code =
            self.kept_default.as_ref().map(|_| OneOff::definitions(&TRIAL, "hold_as_root"));
        let variables = [
            ("profile", &*self.profile),
            // For the login shell.
            ("profile_word", &shell_word(&self.profile)),
            ("had", &self.had),
            ("ran", self.ran.as_deref().unwrap_or_default()),
            ("kept_default", self.kept_default.as_deref().unwrap_or_default()),
            ("trial_code", &trial_code.unwrap_or_default()),
            ("to_owner", to_owner),
            ("without_stdin", NO_STDIN),
        ];
        let set = |(name, value): &(&str, &str)| format!("{name}={}\n", shell_word(value));
        let variables: String = variables.iter().chain(more).map(set).collect();
        task::in_bash(&[&password_code(), &STEPS.concat(), &variables, step].concat())
    }
}

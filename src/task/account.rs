//! Commands on a host, run as root or a profile's user in the way that deploy-rs does it.

use serde::Deserialize;

use crate::fleet::{Profile, feeds_password};
use crate::helper::{NO_STDIN, OneOff, SudoPlan, reading_password, shell_word};

pub(super) const BECOME: &str = include_str!("../../remote/become.sh");
pub(super) const PASSWORD: &str = include_str!("../../remote/password.sh");
const ACCOUNT: &str = include_str!("../../remote/account.sh");

/// Whom to run a command as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub user: String,
    /// deploy-rs's setting, such as `sudo -u`. It is not used where the login is `user`.
    pub sudo: String,
}

/// What was found out about running a command as an [`Account`].
#[derive(Deserialize)]
pub struct Probe {
    way: Option<Way>,
    error: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Way {
    Direct,
    NeverAsking,
    AsWritten,
    WithPassword,
    /// The same where sudo allows the command, and no shell.
    WithPasswordNoShell,
}

impl Account {
    /// The one that `profile` belongs to.
    pub fn of(profile: &Profile) -> Self {
        Self { user: profile.user.clone(), sudo: profile.sudo.clone() }
    }

    /// What goes in front of a command, for a person who can answer sudo.
    pub fn prefix(&self) -> String {
        format!("{} {} ", self.sudo, shell_word(&self.user))
    }

    /// Tries `command`, which must be harmless. Its result is a [`Probe`].
    pub fn probe(&self, command: &str) -> OneOff {
        let SudoPlan { program, never_asking, as_written } = SudoPlan::new(&self.sudo);
        // A password that the setting itself feeds in is not taken from the script.
        let as_written = if feeds_password(&self.sudo) { "always" } else { as_written };
        let probe = format!("{} {command}", shell_word(&self.user));
        let call = ["find_way", &self.user, program, &never_asking, as_written, &self.sudo, &probe];
        OneOff::new(&[BECOME, ACCOUNT], &call, None)
    }

    /// As [`Self::probe`], with `password` on sudo's stdin.
    pub fn probe_with(&self, password: &str, command: &str) -> OneOff {
        let prefix = self.prefix_for_password();
        let (in_shell, bare) = (format!("{prefix}{NO_STDIN}"), prefix + command);
        let call = ["try_password", password, &in_shell, &bare];
        OneOff::new(&[BECOME, PASSWORD, ACCOUNT], &call, None)
    }

    fn prefix_for_password(&self) -> String {
        let sudo = reading_password(&self.sudo).unwrap_or_else(|| self.sudo.clone());
        Self { sudo, ..self.clone() }.prefix()
    }

    /// What goes in front of a command that must fail rather than ask for more than `has_password`.
    pub fn unattended_prefix(&self, has_password: bool) -> String {
        let never_asking = SudoPlan::new(&self.sudo).never_asking;
        if has_password {
            self.prefix_for_password()
        } else if never_asking.is_empty() || feeds_password(&self.sudo) {
            self.prefix()
        } else {
            Self { sudo: never_asking, ..self.clone() }.prefix()
        }
    }

    /// What goes in front of a command so that nobody is asked, or why nothing does.
    pub fn prefix_after(&self, probe: Probe) -> Result<String, String> {
        match probe.way {
            Some(Way::Direct) => Ok(String::new()),
            Some(Way::AsWritten) => Ok(self.prefix()),
            Some(Way::WithPassword) => Ok(self.prefix_for_password() + NO_STDIN),
            Some(Way::WithPasswordNoShell) => Ok(self.prefix_for_password()),
            Some(Way::NeverAsking) => {
                Ok(Self { sudo: SudoPlan::new(&self.sudo).never_asking, ..self.clone() }.prefix())
            }
            None if probe.error.is_empty() => Err(format!("`{}` failed", self.prefix().trim())),
            None => Err(probe.error),
        }
    }
}

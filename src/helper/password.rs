//! sudo's password for one login, and the calls of remote/password.sh.

use std::sync::Arc;

use serde::Deserialize;

use super::library::Library;
use super::sudo::{BECOME, PASSWORD, reading_password, with_flags};
use super::{NO_STDIN, OneOff, Sudo, SudoPlan, shell_word};

/// remote/password.sh has the same words.
pub const REFUSED: &str = "sudo refused the password";

/// All logins that accept it share the one copy. It cannot be printed or serialised.
#[derive(Clone)]
pub struct Password(Arc<str>);

/// What a login under `interactiveSudo` has turned out to need.
#[derive(Clone, Default)]
pub enum PasswordState {
    #[default]
    Unknown,
    NotNeeded,
    /// sudo wants one, and this many have been refused.
    Wanted {
        refusals: u8,
    },
    Accepted {
        password: Password,
        /// Otherwise sudo allows only certain commands.
        opens_shell: bool,
    },
    /// Why the call has none.
    Lacking(&'static str),
    /// This sudo takes no password from the guard, so deploy-rs has to ask for itself.
    Unusable,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    Nothing,
    Password,
    /// A rule lets `activate-rs` through without one.
    PasswordForConfirmation,
    /// The same for the `rm` that confirms an activation.
    PasswordForHelper,
    /// sudo fails for another reason.
    Other,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Accepted,
    /// The password is right, and the command is not allowed.
    NotAllowed,
    Refused,
    /// It was not tried, since one more failure would lock the account.
    LastTry,
    #[serde(other)]
    Unusable,
}

/// Bash code that defines `run_with_password`.
pub fn password_code() -> String {
    Library::new(&[BECOME, PASSWORD]).needed_by("run_with_password")
}

impl Password {
    pub fn new(text: String) -> Self {
        Self(text.into())
    }

    /// Only for what is on its way to sudo's stdin.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl PasswordState {
    pub fn accepted(&self) -> Option<&Password> {
        match self {
            Self::Accepted { password, .. } => Some(password),
            _ => None,
        }
    }

    pub(super) fn opens_shell(&self) -> bool {
        matches!(self, Self::Accepted { opens_shell: true, .. })
    }
}

impl Sudo {
    /// Its result is a [`Need`].
    pub fn find_need(&self, user: &str) -> OneOff {
        let (SudoPlan { program, never_asking, as_written }, user) =
            (self.plan(), shell_word(user));
        // A password that sudo remembers now may be forgotten by the end of the build.
        let is_sudo = program == "sudo" && !never_asking.is_empty();
        let never_asking = if is_sudo { with_flags(&never_asking, "-k") } else { never_asking };
        let call = ["find_need", &user, program, &never_asking, as_written, &self.setting];
        OneOff::new(&[BECOME, PASSWORD], &call, None)
    }

    /// Its result is a [`Verdict`]. `None` if the setting can be given no password.
    pub fn check_password(&self, user: &str, password: &Password) -> Option<OneOff> {
        self.judge("offer_password", user, password, "bash -c :")
    }

    /// The same for a command behind [`NO_STDIN`].
    pub fn check_shell(&self, user: &str, password: &Password) -> Option<OneOff> {
        self.judge("offer_to_shell", user, password, NO_STDIN)
    }

    fn judge(&self, offer: &str, user: &str, password: &Password, rest: &str) -> Option<OneOff> {
        let command = format!("{} {} {rest}", reading_password(&self.setting)?, shell_word(user));
        let call = ["check_password", offer, password.reveal(), &command];
        Some(OneOff::new(&[BECOME, PASSWORD], &call, None))
    }
}

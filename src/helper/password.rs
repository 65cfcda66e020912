//! sudo's password for one login, and what remote/password.sh says of it.

use std::sync::Arc;

use serde::Deserialize;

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

//! The accounts on every host, besides root, whose login shell is fish.
//!
//! `tests/bed/accounts` makes them. All but [`SSH_PASSWORD`] take the laptop's key.

/// Logs in to bash; has passwordless sudo.
pub const BASH: &str = "bash-user";
/// Logs in to zsh; has passwordless sudo.
pub const ZSH: &str = "zsh-user";
/// Logs in to tcsh; has passwordless sudo.
pub const TCSH: &str = "tcsh-user";
/// Has passwordless sudo.
pub const SUDO_FREE: &str = "sudo-free";
/// Has sudo, with [`PASSWORD`].
pub const SUDO_PASSWORD: &str = "sudo-password";
/// Has passwordless sudo for what deploy-rs runs, and nothing else.
pub const SUDO_ACTIVATE: &str = "sudo-activate";
/// Has passwordless doas, and no sudo.
pub const DOAS: &str = "doas-user";
/// Cannot become root.
pub const NO_SUDO: &str = "no-sudo";
/// In the group `deployers`, each with a primary group of their own; no sudo.
pub const DEPLOYERS: [&str; 2] = ["alice", "bob"];
/// Logs in only with [`PASSWORD`]; no sudo.
pub const SSH_PASSWORD: &str = "ssh-password";

/// Every account's password.
pub const PASSWORD: &str = "sesame";

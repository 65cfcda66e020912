//! The calls of remote/reboot.sh and remote/trial.sh.

use serde::Deserialize;

use crate::helper::{NO_STDIN, OneOff, TRIAL};
use crate::model::unless_empty;
use crate::task;

const REBOOT: &str = include_str!("../../remote/reboot.sh");

#[derive(Deserialize)]
pub struct Inspection {
    /// As it is on PATH. Empty on a host that systemd does not run.
    pub systemctl: String,
    /// The same with its links followed.
    pub real_systemctl: String,
    /// A lock that blocks a shutdown.
    #[serde(deserialize_with = "unless_empty")]
    pub inhibitor: Option<String>,
    pub has_systemd_boot: bool,
}

/// Its result is an [`Inspection`].
pub fn inspect() -> OneOff {
    OneOff::new(&[REBOOT], &["inspect_for_reboot"], None)
}

/// Its result is the path of the systemctl that the rule names, or an empty string.
pub fn find_reboot_rule() -> OneOff {
    OneOff::new(&[include_str!("../../remote/become.sh"), REBOOT], &["find_reboot_rule"], None)
}

/// Its result is a boolean.
pub fn is_starting() -> OneOff {
    OneOff::new(&[REBOOT], &["is_starting"], None)
}

/// Its result is a boolean.
pub fn may_ask_passphrase() -> OneOff {
    OneOff::new(&[REBOOT], &["may_ask_passphrase"], None)
}

/// Runs `step` behind `prefix`. Its result is a `Result` whose error is a string.
pub fn trial_step(prefix: &str, password: Option<&str>, step: &[&str]) -> OneOff {
    let as_root = ["as_root", with_stdin(prefix), password.unwrap_or_default()];
    OneOff::new(&TRIAL, &[&as_root, step].concat(), None)
}

/// A task's command. It prints nothing: the guard tries again where it has failed, and says why.
pub fn hold_after_activation(
    prefix: &str,
    reads_password: bool,
    before: &str,
    kept: &str,
) -> String {
    let call =
        ["hold_after_activation", with_stdin(prefix), &reads_password.to_string(), before, kept];
    let code = OneOff::standalone(&TRIAL, &call);
    task::in_bash(&format!("exec >/dev/null 2>&1\n{code}"))
}

/// A step travels on stdin.
fn with_stdin(prefix: &str) -> &str {
    prefix.strip_suffix(NO_STDIN).unwrap_or(prefix)
}

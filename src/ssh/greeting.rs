//! Learning that a login has reached a shell, before anything is sent to it.
//!
//! An initrd's sshd may run a passphrase prompt in place of any command. That takes each line for a
//! passphrase, and the end of its input too, and allows three tries.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use crate::child::detach;

pub const SHELL: &str = "bash -s";
/// The same shell, which first prints [`GREETING`]. Any login shell can parse this.
pub const GREETING_SHELL: &str =
    "bash --norc -c 'echo deploy-guard shell is up; exec bash -s 2>&1'";
pub const GREETING: &str = "deploy-guard shell is up\n";
/// Has a plain [`SHELL`] do the same. A terminal's echo of this is no greeting.
pub(super) const REQUEST_FOR_GREETING: &str = "exec 2>&1; echo deploy-guard shell 'is up'\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Greeting {
    Unasked,
    /// For a login that allows no other command than [`SHELL`].
    OnRequest,
}

impl Greeting {
    pub(super) fn shell(self) -> &'static str {
        if self == Self::Unasked { GREETING_SHELL } else { SHELL }
    }
}

/// Keeps the input of an ssh that has not greeted from ending, also once the guard has exited. That
/// lasts until the host closes the connection, or greets after all.
pub fn leave_open(output: OwnedFd, input: OwnedFd) -> io::Result<()> {
    let mut grep = Command::new("grep");
    grep.args(["-q", GREETING.trim_end()]).stdin(output).stdout(input).stderr(Stdio::null());
    detach(&mut grep).spawn().map(drop)
}

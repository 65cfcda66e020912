//! One command of a head start, and what its end means.

use std::io::{self, IsTerminal};
use std::path::Path;

use memchr::memmem;
use tokio::process::Command;

use crate::child::{Hidden, cause_in};

/// Nix says this where, with a terminal, it would have asked.
const UNASKED: &str = "ignoring untrusted flake configuration";
/// It does so as soon as it has read the flake.
const UNASKED_WITHIN: usize = 64 * 1024;
const NEEDS_LOCK: &str = "requires lock file changes";
/// The failures that deploy-rs may not have: ssh and git could not ask for a secret, or this Nix
/// has to be called in another way.
const NOT_THE_FLAKES_FAULT: [&str; 9] = [
    // ssh lists the ways to log in. A build's log may have "Permission denied (os error 13)".
    "Permission denied (publickey",
    "Permission denied (gssapi",
    "Permission denied (password",
    "Permission denied (keyboard-interactive",
    "Host key verification failed",
    "could not read Username",
    "could not read Password",
    "experimental Nix feature",
    "illegal character '^'",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Evaluation,
    Check,
    Build,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// Only deploy-rs can do it, on the terminal.
    LeftToDeployRs,
    Failed(Work),
}

pub struct Step {
    work: Work,
    nix: Hidden,
}

impl Step {
    pub fn start(work: Work, command: io::Result<Command>, folder: &Path) -> Result<Self, Setback> {
        let nix = command.and_then(|command| Hidden::start(command, folder));
        Ok(Self { work, nix: nix.map_err(|_| Setback::LeftToDeployRs)? })
    }

    /// Waits for its stdout. Safe to cancel, and to call again.
    pub async fn finish(&mut self, is_shown: bool) -> Result<&[u8], Setback> {
        loop {
            let said = self.nix.said();
            if has(&said[..said.len().min(UNASKED_WITHIN)], UNASKED) && io::stdin().is_terminal() {
                return Err(Setback::LeftToDeployRs);
            }
            if is_shown && self.work == Work::Evaluation && self.nix.result().is_none() {
                // An error counts only once it is known that there will be no second try.
                self.nix.show_before("error:");
            } else if is_shown {
                self.nix.show();
            }
            if !self.nix.advance().await {
                break;
            }
        }
        self.nix.result().ok_or_else(|| {
            if NOT_THE_FLAKES_FAULT.iter().any(|text| has(self.nix.said(), text)) {
                Setback::LeftToDeployRs
            } else {
                Setback::Failed(self.work)
            }
        })
    }

    /// Whether it has failed because it was not to change flake.lock.
    pub fn needs_lock(&self) -> bool {
        self.nix.has_failed() && has(self.nix.said(), NEEDS_LOCK)
    }

    /// Returns the cause, in one line.
    pub fn show_if_failed(&mut self, work: Work) -> Option<String> {
        (self.work == work && self.nix.has_failed()).then(|| {
            self.nix.show();
            cause_in(&String::from_utf8_lossy(self.nix.said()))
        })
    }
}

fn has(said: &[u8], text: &str) -> bool {
    memmem::find(said, text.as_bytes()).is_some()
}

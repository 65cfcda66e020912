//! How the guard ends. The statuses are a contract.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use nix::libc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

/// Why a command ended before it had anything to report.
#[derive(Debug)]
pub enum Stop {
    Usage(anyhow::Error),
    NotFound(anyhow::Error),
    Interrupted(i32),
}

pub type Ending = Result<Exit, Stop>;

impl Stop {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Usage(_) => Exit::USAGE,
            Self::NotFound(_) => Exit::NOT_FOUND,
            Self::Interrupted(signal) => Exit::Signal(*signal),
        }
    }
}

impl Exit {
    pub const OK: Self = Self::Status(0);
    pub const USAGE: Self = Self::Status(2);
    pub const CHECK_FAILED: Self = Self::Status(3);
    pub const UNAVAILABLE: Self = Self::Status(69);
    pub const OUTPUT_LOST: Self = Self::Status(74);
    pub const HELD: Self = Self::Status(75);
    pub const REFUSED: Self = Self::Status(77);
    pub const NOT_FOUND: Self = Self::Status(127);

    /// The most serious of the guard's own statuses, which is the highest.
    pub fn worst(exits: impl IntoIterator<Item = Self>) -> Self {
        let worst = exits.into_iter().max_by_key(|exit| exit.code());
        worst.unwrap_or(Self::OK)
    }

    /// The status as a shell would show it.
    pub fn code(self) -> i32 {
        match self {
            Self::Status(status) => status.into(),
            Self::Signal(signal) => 128 + signal,
        }
    }

    /// Returns the exit code, or ends the process by the signal.
    pub fn conclude(self) -> ExitCode {
        if let Self::Signal(signal) = self {
            // SAFETY: restores the default action and raises it; no handler of ours runs.
            unsafe {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
        ExitCode::from(self.code() as u8)
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        match status.signal() {
            Some(signal) => Self::Signal(signal),
            None => Self::Status(status.code().unwrap_or(1) as u8),
        }
    }
}

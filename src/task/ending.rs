//! How a task has ended.

use std::fmt;

use serde::Deserialize;

use crate::ssh::Unreachable;

pub const NOT_LEASED: &str = "this call no longer has the host's lease";

/// As remote/task.sh tells it.
#[derive(Debug, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum Ending {
    /// Every command has run. `folder` is on the host, and has their output.
    Ended { statuses: Vec<i32>, folder: String },
    /// It left no status: it was killed, or the host has rebooted.
    Vanished,
    /// Nothing was started.
    NotLeased,
    /// Nothing was started.
    NoFolder { error: String },
}

/// Every command has run.
pub struct Ended {
    pub statuses: Vec<i32>,
    folder: String,
}

/// Why a task has no statuses.
pub enum Unfinished {
    NotStarted(String),
    Vanished,
    /// It may be running still.
    Unreachable(Unreachable),
}

impl Ending {
    pub(super) fn into_result(self) -> Result<Ended, Unfinished> {
        match self {
            Self::Ended { statuses, folder } => Ok(Ended { statuses, folder }),
            Self::Vanished => Err(Unfinished::Vanished),
            Self::NotLeased => Err(Unfinished::NotStarted(NOT_LEASED.to_owned())),
            Self::NoFolder { error } => Err(Unfinished::NotStarted(error)),
        }
    }
}

impl Ended {
    /// Where the host has the output of the command at `index`.
    pub fn log(&self, index: usize) -> String {
        format!("{}/{}.log", self.folder, index + 1)
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotStarted(why) => write!(f, "it could not be started: {why}"),
            Self::Vanished => write!(f, "it did not run to its end on the host"),
            Self::Unreachable(why) => why.fmt(f),
        }
    }
}

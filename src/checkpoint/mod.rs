//! The guard stands on deploy-rs's PATH as `nix` and `ssh`, the way ccache stands in for a compiler.
//!
//! Two kinds of call wait there for an instruction: the evaluation of `deploy`, and each call
//! of `activate-rs`. If the guard is gone they go on, unless it has left [`GUARD_REQUIRED`]. An
//! activation then runs as a task. Any other call but its confirmation becomes the real program.

mod activation;
mod call;
mod claims;
mod detached;
mod login;
pub mod rehearsal;
mod server;
pub mod shim;
mod spare;
mod terms;
mod watched;
mod way_back;

use std::fmt;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::fleet::Sharing;

pub use call::{ActivateCall, ActivateStep};
pub use server::Checkpoints;
pub use terms::{HostTerms, ProfileState};
pub use way_back::WayBack;

const PROGRAMS: [&str; 3] = ["nix", "nix-instantiate", "ssh"];
/// Beside the links that bear those names.
const SOCKET: &str = "socket";
/// A file beside it. While that exists, no call goes on without the guard's instruction.
const GUARD_REQUIRED: &str = "guard-required";
/// A file beside it, with the claims that an activation carries once the guard is gone.
const CLAIMS: &str = "claims";
/// A file beside it, if Nix is known to have flakes.
const HAS_FLAKES: &str = "has-flakes";
/// A file beside it, with each host's [`HostTerms`].
const TERMS: &str = "terms";
/// A file beside it. While that exists, the shims only pretend, and write there what they have seen.
const REHEARSING: &str = "rehearsing";

#[derive(Debug, Serialize, Deserialize)]
pub enum Checkpoint {
    /// The evaluation is about to start. `flake` is `None` for a file.
    Evaluating {
        flake: Option<String>,
        /// Set where it is of one node, with all its profiles.
        node: Option<String>,
    },
    /// It has succeeded.
    Evaluated {
        flake: Option<String>,
        json: String,
    },
    EvaluationFailed,
    Activating(ActivateCall),
    /// A revocation has ended. deploy-rs's own status is the same however that went.
    Revoked {
        has_succeeded: bool,
    },
}

/// The guard's answer to a shim.
#[derive(Serialize, Deserialize)]
pub enum Instruction {
    Go,
    /// For an activation that the host's gate has not been told of.
    GoClaiming(Vec<String>),
    /// For an evaluation: a Nix function to apply to its expression.
    Wrap(String),
    /// The evaluation's result, in place of the one that Nix gives or would give.
    Answer(String),
    /// The call succeeds, and does nothing.
    Skip,
    Stop,
}

impl From<Sharing> for Instruction {
    fn from(sharing: Sharing) -> Self {
        match sharing {
            Sharing::None => Self::Go,
            Sharing::Wrap(function) => Self::Wrap(function),
            Sharing::Answer(json) => Self::Answer(json),
        }
    }
}

/// A shim's own message.
fn tell(news: &str) {
    // In one write, or deploy-rs would put its own error into the middle.
    let _ = io::stderr().write_all(format!("deploy-guard: {news}\n").as_bytes());
}

/// For the debug log, so without ssh's options or the flake's address.
impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Evaluating { .. } => f.write_str("evaluating"),
            Self::Evaluated { .. } => f.write_str("evaluated"),
            Self::EvaluationFailed => f.write_str("evaluation failed"),
            Self::Activating(ActivateCall { destination, closure, step, .. }) => {
                write!(f, "{step:?} {closure:?} on {:?}", destination.host())
            }
            Self::Revoked { has_succeeded } => write!(f, "revoked: {has_succeeded}"),
        }
    }
}

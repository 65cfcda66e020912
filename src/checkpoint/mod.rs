//! The guard stands on deploy-rs's PATH as `nix` and `ssh`, the way ccache stands in for a compiler.
//!
//! Two kinds of call wait there for an instruction: the evaluation of `deploy`, and each call
//! of `activate-rs`. Any other becomes the real program at once, and so do these if the guard is gone,
//! unless it has left [`GUARD_REQUIRED`].

mod call;
mod claims;
mod server;
pub mod shim;

use serde::{Deserialize, Serialize};

pub use call::{ActivateCall, ActivateStep};
pub use server::{Checkpoints, HeldCall};

const PROGRAMS: [&str; 3] = ["nix", "nix-instantiate", "ssh"];
/// Beside the links that bear those names.
const SOCKET: &str = "socket";
/// A file beside it. While that exists, no call goes on without the guard's instruction.
const GUARD_REQUIRED: &str = "guard-required";
/// A file beside it, with the claims that an activation carries once the guard is gone.
const CLAIMS: &str = "claims";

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
enum Instruction {
    Go,
    /// For an activation that the host's gate has not been told of.
    GoClaiming(Vec<String>),
    /// For an evaluation. Both are Nix functions: one of its expression, and one of its result.
    Rewrite {
        wrap: Option<String>,
        transform: Option<String>,
    },
    /// The evaluation's result, which saves running it.
    Answer(String),
    /// The call succeeds, and does nothing.
    Skip,
    Stop,
}

//! The guard stands on deploy-rs's PATH as `nix` and `ssh`, the way ccache stands in for a compiler.
//!
//! Two kinds of call wait there for the guard's verdict: the evaluation of `deploy`, and each call
//! of `activate-rs`. Any other becomes the real program at once, and so do these if the guard is gone.

mod call;
mod server;
pub mod shim;

use serde::{Deserialize, Serialize};

pub use call::{ActivateCall, Step};
pub use server::{Checkpoints, HeldCall};

const PROGRAMS: [&str; 3] = ["nix", "nix-instantiate", "ssh"];
/// Beside the links that bear those names.
const SOCKET: &str = "socket";

#[derive(Debug, Serialize, Deserialize)]
pub enum Checkpoint {
    /// The evaluation is about to start.
    Evaluating,
    /// It has succeeded. `flake` is `None` for a file.
    Evaluated {
        flake: Option<String>,
        json: String,
    },
    Activating(ActivateCall),
}

/// The shim obeys the last one that it was sent before the connection closed.
#[derive(Serialize, Deserialize)]
enum Verdict {
    /// `transform` is a Nix function, for the evaluation to apply to its result.
    Go {
        transform: Option<String>,
    },
    Stop,
}

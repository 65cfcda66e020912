//! What a head start says when it comes to nothing.

use super::Work;
use crate::ui;

/// After Nix's own error.
pub fn failed(work: Work, cause: &str) {
    let what = match work {
        Work::Evaluation => "the evaluation",
        Work::Check => "the flake's check",
        Work::Build => "the build",
    };
    ui::Topic::of("other").say_after(cause, format!("{what} failed; nothing was deployed"));
}

pub fn left_to_deploy_rs() {
    ui::warn("Nix cannot do without the terminal, so an edit during the wait stops this deploy");
}

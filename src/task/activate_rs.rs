//! The guard's own calls of a closure's `activate-rs`, which may be all that sudo allows.

use crate::helper::{shell_word, shell_words};

/// Activates `closure` in the profile at `path`, with no rollback.
pub fn command(closure: &str, path: &str, flag: Option<&str>) -> String {
    let program = format!("{closure}/activate-rs");
    let mut words = vec![&program, "activate", closure, "--profile-path", path];
    // It insists on these two, though only a magic rollback uses them.
    words.extend(["--temp-path", "/tmp", "--confirm-timeout", "30"]);
    words.extend(flag);
    shell_words(&words)
}

/// A harmless command that sudo allows if it allows that one.
pub fn probe(closure: &str) -> String {
    format!("{} --help", shell_word(&format!("{closure}/activate-rs")))
}

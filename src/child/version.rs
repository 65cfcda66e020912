//! Whether a deploy-rs is sure to call `nix` and `ssh` as the checkpoints expect.

use std::path::Path;

use memchr::memmem;
use tokio::process::Command;

use super::output_of;

/// How the programs of Linux and macOS start. A script may set a PATH of its own.
const NATIVE: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
/// Text in deploy-rs itself, which a compiled wrapper lacks.
const MARKS: [&str; 2] = ["builtins.getFlake", "/activate-rs"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeployRsVersion {
    Current,
    /// Its evaluation has no derivations in it.
    Older,
    /// A wrapper, or a later release.
    Unknown,
}

impl DeployRsVersion {
    pub async fn of(program: &Path) -> Self {
        let bytes = std::fs::read(program).unwrap_or_default();
        let has = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
        if !NATIVE.iter().any(|start| bytes.starts_with(start)) || !MARKS.into_iter().all(has) {
            return Self::Unknown;
        }
        match output_of(Command::new(program).arg("--version")).await.as_deref() {
            Ok("deploy-rs 1.0.0") => Self::Current,
            Ok("deploy-rs 1.0" | "deploy-rs 0.1.0") => Self::Older,
            _ => Self::Unknown,
        }
    }
}

//! The guard's end: it holds each call from a shim until it has an instruction.

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

use super::{CLAIMS, Checkpoint, GUARD_REQUIRED, Instruction, PROGRAMS, SOCKET};
use crate::fleet::Sharing;
use crate::json;

/// Once this is dropped, each call is stopped for as long as the guard lives.
pub struct Checkpoints {
    folder: PathBuf,
    calls: mpsc::UnboundedReceiver<(Checkpoint, HeldCall)>,
}

/// A shim that waits. It is stopped if this is dropped, and goes on if the guard is killed.
pub struct HeldCall {
    shim: std::os::unix::net::UnixStream,
    instruction: Instruction,
}

impl Checkpoints {
    /// `parent` is a folder that only this account can enter.
    pub fn open(parent: &Path) -> io::Result<Self> {
        let (folder, guard) = (parent.join("checkpoints"), env::current_exe()?);
        env::join_paths([&folder]).map_err(io::Error::other)?;
        fs::create_dir(&folder)?;
        // deploy-rs must still find out for itself that a program is missing.
        for program in PROGRAMS.iter().filter(|program| which::which(program).is_ok()) {
            symlink(&guard, folder.join(program))?;
        }
        let listener = UnixListener::bind(folder.join(SOCKET))?;
        let (sender, calls) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            loop {
                let Ok((shim, _)) = listener.accept().await else {
                    // Out of descriptors, most likely. The shim waits.
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    continue;
                };
                let sender = sender.clone();
                tokio::spawn(async move { sender.send(read_call(shim).await?).ok() });
            }
        });
        Ok(Self { folder, calls })
    }

    /// Sets whether deploy-rs stops at its next checkpoint if the guard is killed.
    pub fn require_guard(&self, is_required: bool) -> io::Result<()> {
        let file = self.folder.join(GUARD_REQUIRED);
        match (is_required, file.exists()) {
            (true, false) => fs::write(file, ""),
            (false, true) => fs::remove_file(file),
            _ => Ok(()),
        }
    }

    /// Sets what deploy-rs's activations tell a host's gate if the guard is killed.
    pub fn leaving_claims(self, claims: &[String]) -> io::Result<Self> {
        fs::write(self.folder.join(CLAIMS), claims.join(" ")).map(|()| self)
    }

    pub fn put_on_path(&self, command: &mut Command) {
        let usual = env::var_os("PATH").unwrap_or_default();
        if let Ok(path) =
            env::join_paths([self.folder.clone()].into_iter().chain(env::split_paths(&usual)))
        {
            command.env("PATH", path);
        }
    }

    pub async fn next(&mut self) -> (Checkpoint, HeldCall) {
        self.calls.recv().await.expect("the listener never ends")
    }
}

async fn read_call(mut shim: UnixStream) -> Option<(Checkpoint, HeldCall)> {
    let mut line = String::new();
    BufReader::new(&mut shim).read_line(&mut line).await.ok()?;
    let checkpoint = serde_json::from_str(&line).ok()?;
    let shim = shim.into_std().ok()?;
    shim.set_nonblocking(false).ok()?;
    Some((checkpoint, HeldCall { shim, instruction: Instruction::Stop }))
}

impl HeldCall {
    pub fn let_go(mut self) {
        self.instruction = Instruction::Go;
    }

    /// Lets an activation go, to tell the host's gate `claims` by itself.
    pub fn let_go_claiming(mut self, claims: Vec<String>) {
        self.instruction = Instruction::GoClaiming(claims);
    }

    /// Lets deploy-rs believe that a call of `activate-rs` has succeeded.
    pub fn skip(mut self) {
        self.instruction = Instruction::Skip;
    }

    /// Lets an evaluation go. `transform` is a Nix function, for it to apply to its result.
    pub fn let_evaluate(mut self, sharing: Sharing, transform: Option<String>) {
        self.instruction = match sharing {
            Sharing::None => Instruction::Rewrite { wrap: None, transform },
            Sharing::Wrap(wrap) => Instruction::Rewrite { wrap: Some(wrap), transform },
            Sharing::Answer(json) => Instruction::Answer(json),
        };
    }
}

impl Drop for HeldCall {
    fn drop(&mut self) {
        let _ = self.shim.write_all((json::line(&self.instruction) + "\n").as_bytes());
    }
}

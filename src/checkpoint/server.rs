//! The guard's end: it holds each call from a shim until it has an instruction.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use nix::sys::statvfs::statvfs;
use tokio::sync::mpsc;

use super::spare::Offer;
use super::{
    CLAIMS, Checkpoint, GUARD_REQUIRED, HAS_FLAKES, HostTerms, Instruction, PROGRAMS, SOCKET,
};
use crate::fleet::Destination;
use crate::socket::{self, Asker};
use crate::ssh::{Pool, Spare};

/// Once this is dropped, each call is stopped for as long as the guard lives.
pub struct Checkpoints {
    folder: PathBuf,
    calls: mpsc::UnboundedReceiver<(Checkpoint, HeldCall)>,
    /// The call that [`Checkpoints::next`] has last returned, until it is answered.
    held: Option<HeldCall>,
    spare: Option<Offer>,
}

/// A shim that waits. It is stopped if this is dropped, and goes on if the guard is killed.
struct HeldCall {
    shim: Asker,
    instruction: Instruction,
}

impl Checkpoints {
    /// In the folder of `pool`, which only this account can enter.
    pub fn open(pool: &Pool) -> io::Result<Self> {
        let parent = pool.folder().map_err(|why| io::Error::other(why.to_string()))?;
        let folder = parent.join("checkpoints");
        env::join_paths([&folder]).map_err(io::Error::other)?;
        fs::create_dir(&folder)?;
        let guard = keep_own_program(&folder)?;
        // deploy-rs must still find out for itself that a program is missing.
        for program in PROGRAMS.iter().filter(|program| which::which(program).is_ok()) {
            symlink(&guard, folder.join(program))?;
        }
        let (sender, calls) = mpsc::unbounded_channel();
        socket::listen(&folder.join(SOCKET), move |checkpoint, shim| {
            let _ = sender.send((checkpoint, HeldCall { shim, instruction: Instruction::Stop }));
        })?;
        Ok(Self { folder, calls, held: None, spare: None })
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

    /// Spares deploy-rs's test for flakes a start of Nix.
    pub fn vouch_for_flakes(&self) -> io::Result<()> {
        fs::write(self.folder.join(HAS_FLAKES), "")
    }

    /// Sets what deploy-rs's activations tell a host's gate if the guard is killed.
    pub fn leave_claims(&self, claims: &[String]) -> io::Result<()> {
        fs::write(self.folder.join(CLAIMS), claims.join(" "))
    }

    /// Sets what holds for the activations through each login, also if the guard is killed.
    pub fn leave_terms(&self, all: Vec<(&Destination, HostTerms)>) -> io::Result<()> {
        HostTerms::write_all(&self.folder, all)
    }

    /// Begins a login for the first activation. If it fails, the activation logs in for itself.
    pub fn open_spare(&mut self, destination: &Destination, spare: Spare) {
        self.withdraw_spare();
        self.spare = Offer::open(&self.folder, destination, spare).ok();
    }

    pub fn withdraw_spare(&mut self) {
        self.spare = None;
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn put_on_path(&self, command: &mut Command) {
        let usual = env::var_os("PATH").unwrap_or_default();
        if let Ok(path) =
            env::join_paths([self.folder.clone()].into_iter().chain(env::split_paths(&usual)))
        {
            command.env("PATH", path);
        }
    }

    pub async fn next(&mut self) -> Checkpoint {
        let (checkpoint, call) = self.calls.recv().await.expect("the listener never ends");
        self.held = Some(call);
        checkpoint
    }

    pub fn answer(&mut self, instruction: Instruction) {
        if let Some(mut call) = self.held.take() {
            call.instruction = instruction;
        }
    }
}

/// The program for the shims to be. It is a copy, since an upgrade may replace the original while
/// this call waits or builds. Where `folder` is mounted `noexec` or short of room, the original has
/// to do: ssh's files go there too, and without them no lease can be taken.
fn keep_own_program(folder: &Path) -> io::Result<PathBuf> {
    let (original, copy) = (env::current_exe()?, folder.join(".guard"));
    if has_room_for(&original, folder)
        && fs::copy(&original, &copy).is_ok()
        && which::which(&copy).is_ok()
    {
        return Ok(copy);
    }
    let _ = fs::remove_file(copy);
    Ok(original)
}

/// Whether a copy of `file` would leave at least as much free in `folder` as it takes.
fn has_room_for(file: &Path, folder: &Path) -> bool {
    let (Ok(file), Ok(disk)) = (file.metadata(), statvfs(folder)) else { return false };
    // The types of these differ between systems.
    u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())
        >= 2 * u128::from(file.len())
}

impl Drop for HeldCall {
    fn drop(&mut self) {
        self.shim.answer(&self.instruction);
    }
}

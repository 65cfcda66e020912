//! One login: an ssh master process, which costs the guard no file descriptor while it is idle.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::reaper;

pub struct Master {
    socket: PathBuf,
    process: Child,
}

impl Master {
    /// `ssh` must lead a process group, so that its proxy command ends with it.
    pub fn start(mut ssh: Command, socket: PathBuf) -> io::Result<Self> {
        reaper::enlist(&mut ssh, &socket.with_extension("pid"))?;
        let process = ssh.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        Ok(Self { socket, process })
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn is_ready(&self) -> bool {
        self.socket.exists()
    }

    /// How ssh ended, if it has.
    pub fn exit(&mut self) -> Option<ExitStatus> {
        let exit = self.process.try_wait().unwrap_or(Some(ExitStatus::default()))?;
        reaper::strike_off(&self.socket.with_extension("pid"));
        Some(exit)
    }

    /// Waits until ssh is ready or has ended.
    pub async fn settle(&mut self) {
        self.settle_unless(|| false).await;
    }

    pub async fn settle_unless(&mut self, is_stuck: impl Fn() -> bool) {
        let started = Instant::now();
        while self.exit().is_none() && !self.is_ready() && !is_stuck() {
            // Only its socket shows that it is ready. Looking less often with time keeps that cheap.
            let (shortest, longest) = (Duration::from_millis(1), Duration::from_millis(50));
            tokio::time::sleep((started.elapsed() / 50).clamp(shortest, longest)).await;
        }
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        if self.exit().is_none() {
            let _ = killpg(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM);
            let _ = self.process.kill();
            let _ = self.process.wait();
            reaper::strike_off(&self.socket.with_extension("pid"));
        }
    }
}

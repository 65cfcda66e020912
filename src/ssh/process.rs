//! The ssh process of one login. An idle master costs the guard no file descriptor.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::program::Mode;
use super::reaper;

/// The first line for a direct login's shell, and what it prints once it runs.
const GREETING: &[u8] = b"exec 2>&1; echo deploy-guard shell 'is up'\n";
const GREETING_REPLY: &[u8] = b"deploy-guard shell is up\n";

pub struct Process {
    /// A master's socket, and the stem of the pid file's name.
    path: PathBuf,
    child: Child,
    /// `None` for a master.
    direct: Option<DirectShell>,
}

struct DirectShell {
    stream: UnixStream,
    /// The end of what has been read. The login shell's start-up files may print first.
    tail: Vec<u8>,
}

impl Process {
    /// `ssh` must lead a process group, so that its proxy command ends with it.
    pub fn start(mut ssh: Command, path: PathBuf, mode: Mode) -> io::Result<Self> {
        reaper::register(&mut ssh, &path.with_extension("pid"))?;
        let direct = if mode == Mode::Master {
            ssh.stdin(Stdio::null()).stdout(Stdio::null());
            None
        } else {
            let (mut stream, theirs) = std::os::unix::net::UnixStream::pair()?;
            stream.write_all(GREETING)?;
            stream.set_nonblocking(true)?;
            ssh.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
            Some(DirectShell { stream: UnixStream::from_std(stream)?, tail: Vec::new() })
        };
        Ok(Self { path, child: ssh.spawn()?, direct })
    }

    pub fn socket(&self) -> &Path {
        &self.path
    }

    /// The stdin and stdout of a direct login's shell. `None` for a master.
    pub fn take_stream(&mut self) -> Option<UnixStream> {
        self.direct.take().map(|shell| shell.stream)
    }

    pub fn is_ready(&self) -> bool {
        match &self.direct {
            Some(shell) => shell.has_replied(),
            None => self.path.exists(),
        }
    }

    /// How ssh ended, if it has.
    pub fn exit(&mut self) -> Option<ExitStatus> {
        let exit = self.child.try_wait().unwrap_or(Some(ExitStatus::default()))?;
        reaper::unregister(&self.path.with_extension("pid"));
        Some(exit)
    }

    /// Ends ssh and what it has started.
    pub fn end_group(&self) {
        let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
    }

    /// Waits until ssh is ready or has ended.
    pub async fn settle(&mut self) {
        let started = Instant::now();
        while self.exit().is_none() && !self.is_ready() {
            // A socket can only be polled for. Polling less often with time keeps that cheap.
            let (shortest, longest) = (Duration::from_millis(1), Duration::from_millis(50));
            let pause = (started.elapsed() / 50).clamp(shortest, longest);
            let is_open = match &mut self.direct {
                Some(shell) => timeout(longest, shell.read_more()).await.unwrap_or(true),
                None => false,
            };
            if !is_open {
                sleep(pause).await;
            }
        }
    }
}

impl DirectShell {
    fn has_replied(&self) -> bool {
        memchr::memmem::find(&self.tail, GREETING_REPLY).is_some()
    }

    /// Returns false once the stream has ended.
    async fn read_more(&mut self) -> bool {
        self.tail.drain(..self.tail.len().saturating_sub(GREETING_REPLY.len()));
        self.tail.reserve(4096);
        self.stream.read_buf(&mut self.tail).await.is_ok_and(|length| length > 0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.exit().is_none() {
            self.end_group();
            let _ = self.child.kill();
            let _ = self.child.wait();
            reaper::unregister(&self.path.with_extension("pid"));
        }
    }
}

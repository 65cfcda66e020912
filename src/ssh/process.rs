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

use super::greeting::{self, GREETING, Greeting, REQUEST_FOR_GREETING};
use super::program::Mode;
use super::reaper;

/// A login that has printed more than this is at no prompt.
pub const LONGEST_PROMPT: usize = 64 << 10;
/// Room for the greeting, or for a prompt's last line.
const TAIL: usize = 256;

pub struct Process {
    /// A master's socket, and the stem of the pid file's name.
    path: PathBuf,
    child: Child,
    /// `None` for a master.
    direct: Option<DirectShell>,
    /// It is not ended when this is dropped.
    is_left_open: bool,
}

struct DirectShell {
    stream: UnixStream,
    /// The end of what has been read. The login shell's start-up files may print first.
    tail: Vec<u8>,
    bytes_read: usize,
}

impl Process {
    /// `ssh` must lead a process group, so that its proxy command ends with it.
    pub fn start(
        mut ssh: Command,
        path: PathBuf,
        mode: Mode,
        greeting: Greeting,
    ) -> io::Result<Self> {
        reaper::register(&mut ssh, &path.with_extension("pid"))?;
        let direct = if mode == Mode::Master {
            ssh.stdin(Stdio::null()).stdout(Stdio::null());
            None
        } else {
            let (mut stream, theirs) = std::os::unix::net::UnixStream::pair()?;
            if greeting == Greeting::OnRequest {
                stream.write_all(REQUEST_FOR_GREETING.as_bytes())?;
            }
            stream.set_nonblocking(true)?;
            ssh.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
            Some(DirectShell {
                stream: UnixStream::from_std(stream)?,
                tail: Vec::new(),
                bytes_read: 0,
            })
        };
        Ok(Self { path, child: ssh.spawn()?, direct, is_left_open: false })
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
        end_group(self.child.id());
    }

    /// For a login that was let in and has not greeted, and so may be at a passphrase prompt.
    pub fn leave_open(&mut self) -> io::Result<()> {
        if let Some(shell) = self.direct.take_if(|shell| shell.bytes_read < LONGEST_PROMPT) {
            let stream = shell.stream.into_std()?;
            stream.set_nonblocking(false)?;
            greeting::leave_open(stream.try_clone()?.into(), stream.into())?;
            self.leave_running();
        }
        Ok(())
    }

    /// Lets it outlive the guard.
    pub fn leave_running(&mut self) {
        reaper::unregister(&self.path.with_extension("pid"));
        self.is_left_open = true;
    }

    /// The end of what a direct login has printed on stdout.
    pub fn last_output(&self) -> String {
        self.direct.iter().map(|shell| String::from_utf8_lossy(&shell.tail)).collect()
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

pub fn end_group(leader: u32) {
    let _ = killpg(Pid::from_raw(leader as i32), Signal::SIGTERM);
}

impl DirectShell {
    fn has_replied(&self) -> bool {
        memchr::memmem::find(&self.tail, GREETING.as_bytes()).is_some()
    }

    /// Returns false once the stream has ended.
    async fn read_more(&mut self) -> bool {
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        self.tail.reserve(4096);
        let length = self.stream.read_buf(&mut self.tail).await.unwrap_or(0);
        self.bytes_read += length;
        length > 0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.is_left_open && self.exit().is_none() {
            self.end_group();
            let _ = self.child.kill();
            let _ = self.child.wait();
            reaper::unregister(&self.path.with_extension("pid"));
        }
    }
}

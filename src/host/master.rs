//! One login: an ssh master process, which costs the guard no file descriptor while it is idle.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{self, SigHandler, Signal};
use nix::unistd::Pid;

use super::reaper;
use crate::child::detach;

const MOST_STDERR: u64 = 1 << 20;

pub struct Master {
    socket: PathBuf,
    process: Child,
    /// It was given the terminal, so a second login would need a person again.
    pub attended: bool,
}

pub enum State {
    Starting,
    Ready,
    Ended,
}

impl Master {
    /// With no terminal to ask on, and its messages kept for [`Master::stderr`].
    pub fn unattended(mut ssh: Command, socket: PathBuf) -> io::Result<Self> {
        detach(&mut ssh).stderr(File::create(socket.with_extension("log"))?);
        Self::start(ssh, socket, false)
    }

    pub fn attended(mut ssh: Command, socket: PathBuf) -> io::Result<Self> {
        // It shares our process group, and must outlive Ctrl-C for the guard to clean up through it.
        let ignore_ctrl_c = || {
            // SAFETY: ignoring a signal installs no handler.
            unsafe { signal::signal(Signal::SIGINT, SigHandler::SigIgn) }?;
            Ok(())
        };
        // SAFETY: the closure makes one async-signal-safe call.
        unsafe { ssh.pre_exec(ignore_ctrl_c) };
        Self::start(ssh, socket, true)
    }

    fn start(mut ssh: Command, socket: PathBuf, attended: bool) -> io::Result<Self> {
        reaper::enlist(&mut ssh, &socket.with_extension("pid"))?;
        let process = ssh.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        Ok(Self { socket, process, attended })
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn state(&mut self) -> State {
        if !matches!(self.process.try_wait(), Ok(None)) {
            reaper::strike_off(&self.socket.with_extension("pid"));
            State::Ended
        } else if self.socket.exists() {
            State::Ready
        } else {
            State::Starting
        }
    }

    /// What ssh has printed, or `None` once that is beyond reason.
    pub fn stderr(&self) -> Option<String> {
        let log = self.socket.with_extension("log");
        match fs::metadata(&log).map_or(0, |file| file.len()) {
            0 => Some(String::new()),
            1..=MOST_STDERR => Some(String::from_utf8_lossy(&fs::read(log).ok()?).into()),
            _ => None,
        }
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        if !matches!(self.state(), State::Ended) {
            let pid = Pid::from_raw(self.process.id() as i32);
            if self.attended {
                // It may be at a prompt, and needs a moment to turn the terminal's echo back on.
                let _ = signal::kill(pid, Signal::SIGTERM);
                let asked = Instant::now();
                while !matches!(self.state(), State::Ended) && asked.elapsed().as_millis() < 300 {
                    std::thread::sleep(Duration::from_millis(2));
                }
            } else {
                // Its group holds its proxy command too.
                let _ = signal::killpg(pid, Signal::SIGTERM);
            }
            let _ = self.process.kill();
            let _ = self.process.wait();
        }
        reaper::strike_off(&self.socket.with_extension("pid"));
        let _ = fs::remove_file(self.socket.with_extension("log"));
    }
}

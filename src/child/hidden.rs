//! A program that runs out of sight, with no terminal to ask on. What it says can be shown later,
//! as it would have looked on the guard's stderr.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Output, Stdio};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::termios::{OutputFlags, tcgetattr};
use nix::unistd::Pid;
use tokio::io::unix::AsyncFd;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{detach, logged};

/// It is ended when this is dropped, with all that it has started.
pub struct Hidden {
    group: Pid,
    task: JoinHandle<()>,
    events: mpsc::UnboundedReceiver<Event>,
    said: Vec<u8>,
    /// How much of `said` has been shown.
    shown: usize,
    has_ended: bool,
    /// Its stdout, once it has succeeded.
    result: Option<Vec<u8>>,
}

enum Event {
    Said(Vec<u8>),
    Ended(io::Result<Output>),
}

impl Hidden {
    /// While it runs it has a `.pid` file in `folder`, by which it is ended if the guard is killed.
    pub fn start(mut command: Command, folder: &Path) -> io::Result<Self> {
        let mut pid_file =
            tempfile::Builder::new().prefix("hidden").suffix(".pid").tempfile_in(folder)?;
        let (ours, theirs) = stand_in_for_stderr()?;
        fcntl(&ours, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // SAFETY: the file owns its descriptor, and is never replaced.
        let stderr = unsafe { AsyncFd::register(File::from(ours)) }?;
        detach(command.as_std_mut()).env("SSH_ASKPASS_REQUIRE", "never");
        let mut timed = logged::start(command.as_std());
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(theirs).spawn()?;
        let group = Pid::from_raw(child.id().expect("it has not been waited for") as i32);
        let _ = writeln!(pid_file, "{group}");
        let (sender, events) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            let output = listen(child, &stderr, |text| drop(sender.send(Event::Said(text)))).await;
            drop(pid_file);
            logged::end(&mut timed, output.as_ref().map(|output| output.status));
            let _ = sender.send(Event::Ended(output));
        });
        Ok(Self { group, task, events, said: Vec::new(), shown: 0, has_ended: false, result: None })
    }

    /// Waits until it says more or ends. Returns false if it had ended before. Safe to cancel.
    pub async fn advance(&mut self) -> bool {
        if self.has_ended {
            return false;
        }
        let mut next = self.events.recv().await;
        self.has_ended = next.is_none();
        while let Some(event) = next {
            match event {
                Event::Said(text) => self.said.extend(text),
                Event::Ended(output) => {
                    self.has_ended = true;
                    self.result = output.ok().filter(|it| it.status.success()).map(|it| it.stdout);
                }
            }
            next = self.events.try_recv().ok();
        }
        true
    }

    /// Its stderr so far.
    pub fn said(&self) -> &[u8] {
        &self.said
    }

    /// Its stdout, if it has ended and succeeded.
    pub fn result(&self) -> Option<&[u8]> {
        self.result.as_deref()
    }

    pub fn has_failed(&self) -> bool {
        self.has_ended && self.result.is_none()
    }

    /// Shows what it has said since the last time.
    pub fn show(&mut self) {
        self.show_up_to(self.said.len());
    }

    /// As [`Hidden::show`], but only up to the first line that has `text`.
    pub fn show_before(&mut self, text: &str) {
        let unshown = &self.said[self.shown..];
        let start_of_line = |at| memchr::memrchr(b'\n', &unshown[..at]).map_or(0, |end| end + 1);
        let found = memchr::memmem::find(unshown, text.as_bytes());
        self.show_up_to(self.shown + found.map_or(unshown.len(), start_of_line));
    }

    fn show_up_to(&mut self, end: usize) {
        let text = &self.said[std::mem::replace(&mut self.shown, end)..end];
        let text = if io::stderr().is_terminal() { &without_overdrawn(text) } else { text };
        let _ = io::stderr().write_all(text);
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        if !self.task.is_finished() {
            // git gets to remove its lock files. Nix heeds nothing less than a kill while it computes.
            let _ = killpg(self.group, Signal::SIGTERM);
            let _ = kill(self.group, Signal::SIGKILL);
        }
        let is_in_mid_line = self.said[..self.shown].last().is_some_and(|last| *last != b'\n');
        if is_in_mid_line && !self.has_ended && io::stderr().is_terminal() {
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
    }
}

/// Our end and the program's. Where stderr is a terminal so is that, for colours and progress.
fn stand_in_for_stderr() -> io::Result<(OwnedFd, OwnedFd)> {
    let Ok(mut modes) = tcgetattr(io::stderr()) else {
        return io::pipe().map(|(ours, theirs)| (ours.into(), theirs.into()));
    };
    // The real terminal does that.
    modes.output_flags.remove(OutputFlags::OPOST);
    let size = terminal_size::terminal_size_of(io::stderr()).map(|(width, height)| Winsize {
        ws_col: width.0,
        ws_row: height.0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    });
    let pair = openpty(size.as_ref(), &modes)?;
    // Unlike the originals, the copies are closed in other children.
    Ok((pair.master.try_clone()?, pair.slave.try_clone()?))
}

/// Does not wait for the end of `stderr`, which a daemon that the child has started may keep open.
async fn listen(
    child: Child,
    stderr: &AsyncFd<File>,
    pass_on: impl Fn(Vec<u8>),
) -> io::Result<Output> {
    let read_all = || {
        let mut text = Vec::new();
        let end = stderr.get_ref().read_to_end(&mut text);
        pass_on(text);
        end.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    };
    let relay = async {
        while let Ok(mut ready) = stderr.readable().await
            && read_all()
        {
            ready.clear_ready();
        }
        std::future::pending().await
    };
    let output = tokio::select! {
        output = child.wait_with_output() => output,
        never = relay => never,
    };
    read_all();
    output
}

/// Leaves out the frames of a progress bar that a later one would cover at once.
fn without_overdrawn(text: &[u8]) -> Vec<u8> {
    let last_drawn = |line: &'_ [u8]| -> usize {
        let body = line.strip_suffix(b"\r\n").unwrap_or(line);
        memchr::memrchr(b'\r', body).unwrap_or(0)
    };
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    lines.flat_map(|line| &line[last_drawn(line)..]).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_a_progress_bar_only_the_last_frame_is_left_and_every_message() {
        let said = b"\r1/3\r2/3\r\x1b[Kwarning\nfrom ssh\r\n\r2/3\r3/3";
        assert_eq!(without_overdrawn(said), b"\r\x1b[Kwarning\nfrom ssh\r\n\r3/3");
    }
}

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::pty;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Call, HANG_LIMIT, Output, holds_within};

const POLL: Duration = Duration::from_millis(2);

/// How long output may trail the exit. An orphan can keep a pipe open for ever.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// A started [`Call`]. If it is still running when dropped, its process group is killed.
pub struct Running {
    name: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
    keyboard: Option<File>,
}

impl Call {
    /// Runs to the end, whatever the exit status.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }

    /// Runs to the end, and requires exit status 0.
    #[track_caller]
    pub fn succeeds(self) -> Output {
        self.exits(0)
    }

    /// Runs to the end, and requires this exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Output {
        self.run().exits(code)
    }
}

impl Running {
    pub(super) fn piped(mut command: Command, name: String) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self {
            name,
            stdout: Capture::of(child.stdout.take().unwrap()),
            stderr: Capture::of(child.stderr.take().unwrap()),
            child,
            keyboard: None,
        }
    }

    pub(super) fn in_terminal(mut command: Command, name: String) -> Self {
        let (master, terminal) = open_terminal();
        command
            .stdin(terminal.try_clone().unwrap())
            .stdout(terminal.try_clone().unwrap())
            .stderr(terminal);
        Self {
            name,
            child: command.spawn().unwrap(),
            stdout: Capture::of(std::io::empty()),
            stderr: Capture::of(master.try_clone().unwrap()),
            keyboard: Some(master),
        }
    }

    /// Waits for `text` on stderr or stdout, after whatever the last wait matched there.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        let mut found = false;
        holds_within(HANG_LIMIT, POLL, || {
            let ended = self.is_drained();
            found = self.stderr.skip_past(text) || self.stdout.skip_past(text);
            found || ended
        });
        assert!(found, "never saw {text:?} from {}", self.so_far());
        self
    }

    /// Types at the terminal; end with `\n` for Enter.
    pub fn type_text(&mut self, text: &str) -> &mut Self {
        let keyboard = self.keyboard.as_mut().expect("not in a terminal");
        keyboard.write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn ctrl_c(&mut self) -> &mut Self {
        self.type_text("\x03")
    }

    /// Signals the process alone. For a call on a host that is `nsenter`: signal the group.
    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(self.pid(), signal).unwrap();
        self
    }

    /// Signals the whole process group, as a terminal does.
    pub fn signal_group(&mut self, signal: Signal) -> &mut Self {
        killpg(self.pid(), signal).unwrap();
        self
    }

    /// Also the id of its process group and its session.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().try_into().unwrap())
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What has come on stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits for the end.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        let ended = holds_within(HANG_LIMIT, POLL, || !self.is_running());
        assert!(ended, "hung: {}", self.so_far());
        holds_within(DRAIN_LIMIT, POLL, || self.is_drained());
        Output {
            name: self.name.clone(),
            status: self.child.wait().unwrap(),
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
        }
    }

    fn is_drained(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    fn so_far(&self) -> String {
        let (name, stdout, stderr) = (&self.name, self.stdout.text(), self.stderr.text());
        format!("`{name}`\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_running() {
            // The group does not exist until setsid has run.
            let _ = self.child.kill();
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// Not `openpty`, whose descriptors would leak into the children of other tests.
fn open_terminal() -> (File, File) {
    let master = pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    pty::grantpt(&master).unwrap();
    pty::unlockpt(&master).unwrap();
    let path = {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = ONE_AT_A_TIME.lock().unwrap();
        // SAFETY: the mutex protects ptsname's static buffer. nix has no ptsname_r for macOS.
        unsafe { pty::ptsname(&master) }.unwrap()
    };
    let terminal = OpenOptions::new()
        .read(true)
        .write(true)
        .custom_flags(OFlag::O_NOCTTY.bits())
        .open(&path)
        .unwrap();
    Call::new("stty").args(format!("-F {path} cols 80 rows 24")).succeeds();
    let master: OwnedFd = master.as_fd().try_clone_to_owned().unwrap();
    (master.into(), terminal)
}

/// Collects one stream in the background.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    matched: usize,
}

impl Capture {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { bytes, reader, matched: 0 }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn skip_past(&mut self, text: &str) -> bool {
        let found = self.bytes.lock().unwrap()[self.matched..]
            .windows(text.len())
            .position(|window| window == text.as_bytes());
        if let Some(start) = found {
            self.matched += start + text.len();
        }
        found.is_some()
    }
}

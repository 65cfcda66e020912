//! The logins that a shim makes in place of deploy-rs's one, with the same address and options.

use std::cell::{OnceCell, RefCell};
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::task::JoinHandle;

use crate::child::detach;
use crate::clock;
use crate::exit::Exit;
use crate::ssh::stderr;

/// ssh's own failure, as opposed to the command's.
pub const SSH_FAILED: Exit = Exit::Status(255);
/// deploy-rs writes the password or closes the pipe at once. Only an old release does neither.
const TIME_FOR_INPUT: Duration = Duration::from_secs(2);
/// A ControlMaster that ssh has left behind keeps its stderr open.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    /// As deploy-rs asked for it, which may be through the user's ControlMaster.
    AsGiven,
    /// Past that master. Its ssh tells when it is let in.
    New,
    /// Past it too, and it fails where it would need a person.
    NewUnattended,
}

pub struct Logins {
    /// The user's own PATH.
    path: OsString,
    /// The address, and then the options.
    args: Vec<OsString>,
    /// What deploy-rs has for sudo.
    pub password: Option<String>,
    has_master: OnceCell<bool>,
}

/// One ssh. It is left running when this is dropped, since it may be others' ControlMaster.
pub struct Ssh {
    pub process: Child,
    stderr: Rc<RefCell<Vec<u8>>>,
    relay: JoinHandle<()>,
}

impl Logins {
    /// `None` if stdin is a terminal, which ssh has to keep.
    pub fn new(path: &OsStr, args: &[OsString]) -> Option<Self> {
        if io::stdin().is_terminal() {
            return None;
        }
        let (sender, line) = mpsc::channel();
        std::thread::spawn(move || sender.send(io::stdin().lines().next()?.ok()?).ok());
        let password = line.recv_timeout(TIME_FOR_INPUT).ok();
        Some(Self { path: path.into(), args: args.into(), password, has_master: OnceCell::new() })
    }

    /// Whether the user's configuration lets logins share a connection.
    pub fn has_master(&self) -> bool {
        *self.has_master.get_or_init(|| {
            let mut ssh = self.program();
            let config = ssh.arg("-G").args(&self.args).stdin(Stdio::null()).output();
            let config = config.map(|config| config.stdout).unwrap_or_default();
            String::from_utf8_lossy(&config).lines().any(|line| line.starts_with("controlpath "))
        })
    }

    /// Starts `command`, with a pipe for its stdin. What ssh says is shown only if `is_loud`.
    pub fn start(
        &self,
        route: Route,
        command: &OsStr,
        stdout: Stdio,
        is_loud: bool,
    ) -> io::Result<Ssh> {
        let mut ssh = self.program();
        if route == Route::NewUnattended {
            // A jump host ignores BatchMode, and a security key asks for its touch in spite of it.
            detach(&mut ssh).env("SSH_ASKPASS_REQUIRE", "never");
            ssh.args(["-o", "BatchMode=yes", "-o", "PubkeyAcceptedKeyTypes=-sk-*"]);
        }
        if route == Route::New {
            ssh.args(["-o", "LogLevel=VERBOSE"]);
        }
        ssh.args(&self.args);
        if route != Route::AsGiven && self.has_master() {
            ssh.args(["-S", "none"]);
        }
        Ssh::start(ssh, command, stdout, is_loud)
    }

    /// Starts `command` through the [spare login](super::spare) at `socket`. If that is gone, or
    /// takes no further session, ssh logs in as deploy-rs asked.
    pub fn start_through(&self, socket: &Path, command: &OsStr) -> io::Result<Ssh> {
        let mut ssh = self.program();
        ssh.args(["-o", "ControlMaster=no"]).args(&self.args);
        ssh.arg("-S").arg(socket.to_string_lossy().replace('%', "%%"));
        Ssh::start(ssh, command, Stdio::piped(), false)
    }

    /// Starts `command` as deploy-rs does, with `password` on its stdin.
    pub async fn start_plainly(
        &self,
        route: Route,
        command: &OsStr,
        password: Option<&str>,
        is_loud: bool,
    ) -> io::Result<Ssh> {
        let mut ssh = self.start(route, command, Stdio::inherit(), is_loud)?;
        if let Some((mut stdin, password)) = ssh.process.stdin.take().zip(password) {
            let _ = stdin.write_all(format!("{password}\n").as_bytes()).await;
        }
        Ok(ssh)
    }

    fn program(&self) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.env("PATH", &self.path);
        ssh
    }
}

impl Ssh {
    fn start(mut ssh: Command, command: &OsStr, stdout: Stdio, is_loud: bool) -> io::Result<Self> {
        ssh.arg(command).stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped());
        let mut process = tokio::process::Command::from(ssh).spawn()?;
        let (mut pipe, stderr) = (process.stderr.take().expect("it is piped"), Rc::default());
        let kept: Rc<RefCell<Vec<u8>>> = Rc::clone(&stderr);
        let relay = tokio::task::spawn_local(async move {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                if is_loud {
                    let _ = io::stderr().write_all(&chunk[..length]);
                }
                let mut kept = kept.borrow_mut();
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(chunk.len());
                kept.drain(..excess);
            }
        });
        Ok(Self { process, stderr, relay })
    }

    pub async fn wait(&mut self) -> io::Result<Exit> {
        let status = self.process.wait().await?;
        clock::timeout(TIME_FOR_LAST_WORDS, &mut self.relay).await;
        Ok(status.into())
    }

    /// Whether the host turned the login down. A run of those gets an address banned.
    pub fn was_refused(&self) -> bool {
        let signs = ["Permission denied (", "Too many authentication failures"];
        signs.iter().any(|sign| self.printed().contains(sign))
    }

    /// For [`Route::New`].
    pub fn was_let_in(&self) -> bool {
        self.printed().contains(stderr::AUTHENTICATED)
    }

    pub fn last_words(&self) -> String {
        stderr::last_words(&self.printed()).unwrap_or("no answer").into()
    }

    fn printed(&self) -> String {
        String::from_utf8_lossy(&self.stderr.borrow()).into_owned()
    }
}

//! Asking a booting host for its boot id, and sending it nothing.
//!
//! A passphrase prompt is expected here, so this goes further than [`super::greeting`]: it knows one
//! within seconds, logs in to it only once, and has a stdin that does not end even if the guard is killed.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use super::program::Ssh;
use super::stderr::AUTHENTICATED;
use super::{Cause, Pool, Unreachable};
use crate::child::detach;
use crate::fleet::Login;

/// Any login shell can parse this.
const QUESTION: &str =
    "sh -c 'test -e /etc/initrd-release || echo boot-id $(cat /proc/sys/kernel/random/boot_id)'";
const ANSWER: &str = "boot-id ";
const OPTIONS: [&str; 5] = [
    "BatchMode=yes",
    "LogLevel=VERBOSE",
    "ConnectTimeout=8",
    // The end of an initrd may close no connection.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=6",
];
/// A login that has been let in, and has no answer after this long, is at a prompt.
const TIME_TO_ANSWER: Duration = Duration::from_secs(5);
const TIME_TO_GET_IN: Duration = Duration::from_secs(25);
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The statuses of ssh itself, and of an sshd that turns logins away during a shutdown.
const NOT_THE_COMMANDS: [i32; 2] = [255, 254];

pub struct Knock {
    ssh: Ssh,
    unanswered: Option<Attempt>,
}

pub enum Response {
    Boot(String),
    Initrd,
    Failed(Unreachable),
}

struct Attempt {
    ssh: Child,
    output: File,
}

impl Knock {
    /// Tries it on the host as it is up. `None` if that fails, as for a login that needs a person.
    pub async fn rehearse(
        login: Login,
        folder: Option<PathBuf>,
        pool: &Pool,
        boot: &str,
    ) -> Option<Self> {
        let mut knock = Self { ssh: Ssh::configure(login, folder, pool).await, unanswered: None };
        let mut response = knock.once().await;
        if knock.unanswered.is_some() {
            response = knock.once().await;
        }
        matches!(response, Response::Boot(seen) if seen == boot).then_some(knock)
    }

    /// Logs in, unless the last login is still at its prompt.
    pub async fn once(&mut self) -> Response {
        let response = self.listen().await;
        response.unwrap_or_else(|error| Response::Failed(Cause::SshFailed.because(error)))
    }

    async fn listen(&mut self) -> io::Result<Response> {
        let mut attempt = self.unanswered.take().map_or_else(|| self.start(), Ok)?;
        let (began, mut let_in) = (Instant::now(), None);
        loop {
            let (exit, output) = (attempt.ssh.try_wait()?, attempt.read()?);
            if let Some(exit) = exit {
                return Ok(interpret(exit.code(), &output));
            }
            if output.contains(AUTHENTICATED) {
                if let_in.get_or_insert_with(Instant::now).elapsed() > TIME_TO_ANSWER {
                    self.unanswered = Some(attempt);
                    return Ok(boot_in(&output).unwrap_or(Response::Initrd));
                }
            } else if began.elapsed() > TIME_TO_GET_IN {
                attempt.ssh.kill()?;
                attempt.ssh.wait()?;
                return Ok(Response::Failed(Cause::Stalled.because("the login timed out")));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn start(&self) -> io::Result<Attempt> {
        let (mut ssh, output) =
            (self.ssh.unshared(&OPTIONS, &["-T", QUESTION]), tempfile::tempfile()?);
        // A key that wants a touch fails the rehearsal at once.
        ssh.env("SSH_SK_HELPER", "/nonexistent");
        // Unlike a pipe, this does not end with the guard.
        ssh.stdin(OwnedFd::from(UnixDatagram::unbound()?));
        ssh.stdout(output.try_clone()?).stderr(output.try_clone()?);
        Ok(Attempt { ssh: detach(&mut ssh).spawn()?, output })
    }
}

impl Attempt {
    fn read(&self) -> io::Result<String> {
        let mut bytes = vec![0; 64 << 10];
        let length = self.output.read_at(&mut bytes, 0)?;
        Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }
}

fn boot_in(output: &str) -> Option<Response> {
    let boot = output.rsplit_once(ANSWER)?.1.lines().next()?;
    Some(Response::Boot(boot.to_owned()))
}

fn interpret(status: Option<i32>, output: &str) -> Response {
    boot_in(output).unwrap_or_else(|| match status {
        Some(status) if !NOT_THE_COMMANDS.contains(&status) => Response::Initrd,
        _ => Response::Failed(Unreachable::from_knock(output)),
    })
}

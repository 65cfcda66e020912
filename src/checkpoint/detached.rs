//! One call of `activate-rs` as a task, followed from login to login.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::sleep;

use super::login::{Logins, Route, SSH_FAILED, Ssh};
use super::tell;
use crate::clock;
use crate::exit::Exit;
use crate::ssh::greeting::{self, GREETING_SHELL, SHELL};
use crate::task::{Ending, NOT_LEASED, Stream, Task, Transcript};

/// The task, and with it the password, is sent only to a bash that has answered this. A terminal
/// would echo both, and sudo may need it for as long as it runs.
const GREETING: &[u8] = b"test -t 0 && exit; echo; echo deploy-guard 'is ready'\n";
const GREETING_REPLY: &[u8] = b"deploy-guard is ready\n";
/// For a login that nobody is asked about.
const LONGEST_LOGIN: Duration = Duration::from_secs(10);
/// For one that may wait for a password.
const LONGEST_ATTENDED_LOGIN: Duration = Duration::from_secs(60);
pub const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const INTERVAL_AFTER_REFUSAL: Duration = Duration::from_secs(15);

/// A `bash -s` on the host.
pub struct Bash {
    ssh: Ssh,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

pub enum Opening {
    Ready(Box<Bash>),
    /// The login works, but has no bash, a forced command or a terminal.
    CannotDetach,
    Failed(Ssh),
}

pub struct Followed {
    pub exit: Exit,
    pub was_cut: bool,
}

/// A login that is begun while the guard decides on its call, and is sent nothing until then.
pub struct EarlyLogin {
    bash: Bash,
    /// Its ssh is not heard, so any failure is left for a second try to explain.
    is_spare: bool,
}

impl EarlyLogin {
    pub fn start(logins: &Logins, route: Route) -> io::Result<Self> {
        let bash = Bash::start(logins, route, SHELL, route == Route::AsGiven)?;
        Ok(Self { bash, is_spare: false })
    }

    pub fn through_spare(logins: &Logins, socket: &Path) -> io::Result<Self> {
        Ok(Self { bash: Bash::of(logins.start_through(socket, SHELL.as_ref())?), is_spare: true })
    }

    /// `None` if it was lost while the guard took long to decide.
    async fn open(early: Option<Self>) -> io::Result<Option<Opening>> {
        let Some(Self { bash, is_spare }) = early else { return Ok(None) };
        let opening = bash.greet(LONGEST_LOGIN).await?;
        let is_lost = matches!(&opening, Opening::Failed(ssh) if is_spare || !ssh.was_refused());
        Ok((!is_lost).then_some(opening))
    }
}

/// The first login of a call, which may take as long as deploy-rs's own would.
pub async fn open(logins: &Logins, route: Route, early: Option<EarlyLogin>) -> io::Result<Opening> {
    match EarlyLogin::open(early).await? {
        Some(opening) => Ok(opening),
        None if route == Route::NewUnattended => {
            open_within(logins, route, LONGEST_LOGIN, false).await
        }
        None => open_within(logins, route, Duration::from_secs(u32::MAX.into()), true).await,
    }
}

/// The same, where the activation may already be cutting the network.
pub async fn open_beside_activation(
    logins: &Logins,
    early: Option<EarlyLogin>,
) -> io::Result<Opening> {
    match EarlyLogin::open(early).await? {
        Some(opening) => Ok(opening),
        None => open_within(logins, Route::AsGiven, time_for_login(), true).await,
    }
}

fn time_for_login() -> Duration {
    if File::open("/dev/tty").is_ok() { LONGEST_ATTENDED_LOGIN } else { LONGEST_LOGIN }
}

async fn open_within(
    logins: &Logins,
    route: Route,
    limit: Duration,
    is_loud: bool,
) -> io::Result<Opening> {
    Bash::start(logins, route, SHELL, is_loud)?.greet(limit).await
}

/// After a cut. The host may have rebooted into a passphrase prompt, so it has to speak first.
async fn open_again(logins: &Logins, limit: Duration) -> io::Result<Opening> {
    let mut bash = Bash::start(logins, Route::New, GREETING_SHELL, false)?;
    match clock::timeout(limit, bash.hears(greeting::GREETING.as_bytes())).await {
        Some(true) => bash.greet(limit).await,
        Some(false) => match bash.end().await? {
            // A forced command may allow the plain shell alone.
            Opening::CannotDetach => open_within(logins, Route::New, limit, false).await,
            failed => Ok(failed),
        },
        None if bash.ssh.was_let_in() => {
            let Bash { ssh, stdin, stdout } = bash;
            greeting::leave_open(stdout.into_inner().into_owned_fd()?, stdin.into_owned_fd()?)?;
            Ok(Opening::Failed(ssh))
        }
        None => bash.kill().await,
    }
}

impl Bash {
    fn start(logins: &Logins, route: Route, command: &str, is_loud: bool) -> io::Result<Self> {
        logins.start(route, command.as_ref(), Stdio::piped(), is_loud).map(Self::of)
    }

    fn of(mut ssh: Ssh) -> Self {
        let stdin = ssh.process.stdin.take().expect("it is piped");
        let stdout = BufReader::new(ssh.process.stdout.take().expect("it is piped"));
        Self { ssh, stdin, stdout }
    }

    async fn greet(mut self, limit: Duration) -> io::Result<Opening> {
        let _ = self.stdin.write_all(GREETING).await;
        match clock::timeout(limit, self.hears(GREETING_REPLY)).await {
            Some(true) => Ok(Opening::Ready(Box::new(self))),
            Some(false) => self.end().await,
            None => self.kill().await,
        }
    }

    /// Returns false if its output ends first. The login shell's start-up files may print too.
    async fn hears(&mut self, expected: &[u8]) -> bool {
        let mut line = Vec::new();
        while !line.ends_with(expected) {
            line.clear();
            if self.stdout.read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
                return false;
            }
        }
        true
    }

    async fn kill(mut self) -> io::Result<Opening> {
        let _ = self.ssh.process.start_kill();
        self.end().await
    }

    async fn end(mut self) -> io::Result<Opening> {
        drop(self.stdin);
        Ok(match self.ssh.wait().await? {
            SSH_FAILED | Exit::Signal(_) => Opening::Failed(self.ssh),
            _ => Opening::CannotDetach,
        })
    }
}

/// Runs `task` through `opening`, and through new logins for as long as `may_retry` says so, which
/// is given the time since the task was last heard from. `None` if it could not be detached, and so
/// has not started.
pub async fn follow(
    logins: &Logins,
    mut opening: Opening,
    task: &Task,
    may_retry: impl Fn(Duration) -> bool,
) -> io::Result<Option<Followed>> {
    let (mut transcript, mut was_cut) = (Transcript::new(show), false);
    // The call that waits beside an activation would only say the same.
    let tell_of = |news: &str| task.changes_host.then(|| tell(news));
    loop {
        let failure = match opening {
            Opening::Ready(bash) => {
                let Bash { mut ssh, stdin, stdout } = *bash;
                let script = transcript.script_for(task);
                if let Ok(ending) = script.exchange(stdout, stdin, |it| transcript.hear(it)).await {
                    return Ok(exit_for(ending).map(|exit| Followed { exit, was_cut }));
                }
                let _ = ssh.process.start_kill();
                tell_of("the connection is lost, but the activation goes on; logging in again");
                Some(ssh)
            }
            Opening::CannotDetach if !was_cut => return Ok(None),
            Opening::CannotDetach => None,
            Opening::Failed(ssh) => Some(ssh),
        };
        was_cut = true;
        let was_refused = failure.as_ref().is_some_and(Ssh::was_refused);
        let pause = if was_refused { INTERVAL_AFTER_REFUSAL } else { RETRY_INTERVAL };
        let next_try = transcript.silence() + pause;
        while transcript.silence() < next_try && may_retry(transcript.silence()) {
            sleep(RETRY_INTERVAL).await;
        }
        if !may_retry(transcript.silence()) {
            let why = failure.map_or("it has no bash".to_owned(), |ssh| ssh.last_words());
            tell_of(&format!(
                "the host is out of reach, so the activation's end is unknown: {why}"
            ));
            return Ok(Some(Followed { exit: SSH_FAILED, was_cut }));
        }
        // It grows, for a host whose every login is slow.
        let limit = time_for_login().max(transcript.silence() * 2).min(LONGEST_ATTENDED_LOGIN);
        opening = open_again(logins, limit).await?;
    }
}

fn exit_for(ending: Ending) -> Option<Exit> {
    match ending {
        Ending::Ended { statuses, .. } => {
            let status = statuses.first().and_then(|status| u8::try_from(*status).ok());
            Some(status.map_or(SSH_FAILED, Exit::Status))
        }
        Ending::Vanished => {
            tell("activate-rs left no status: it was killed, or the host has rebooted");
            Some(SSH_FAILED)
        }
        Ending::NotLeased => {
            tell(&format!("nothing was activated, since {NOT_LEASED}"));
            Some(Exit::HELD)
        }
        Ending::NoFolder { .. } => None,
    }
}

/// deploy-rs may be gone, and then nobody needs to hear it.
fn show(_: usize, stream: Stream, text: &[u8]) {
    let _ = match stream {
        Stream::Out => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
        Stream::Err => io::stderr().write_all(text),
    };
}

//! The first session through a master. That login has run nothing yet, so it may be at a passphrase
//! prompt, and the session has to [greet](super::greeting) before it is sent anything.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use super::greeting::Greeting;
use super::process::Process;
use super::program::{Mode, Ssh};
use super::{Pool, Shell, Unreachable};
use crate::child::detach;
use crate::clock;

/// However the wait for its greeting ends, a session that is still there is left open.
struct Pending<'a> {
    session: Option<Process>,
    /// `None` for the user's own.
    master: Option<&'a mut Process>,
    ssh: &'a Ssh,
}

/// `None` if the session has ended by itself, as under a forced command. A prompt would not have.
/// After an error, `master` takes no more sessions.
pub async fn open(
    pool: &Pool,
    ssh: &Ssh,
    socket: &Path,
    master: Option<&mut Process>,
) -> Result<Option<Shell>, Unreachable> {
    let path = pool.new_path()?;
    let (log, mut command) =
        (path.with_extension("log"), ssh.session(socket, Greeting::Unasked.shell()));
    let started = File::create(&log).and_then(|file| {
        detach(&mut command).stderr(file);
        Process::start(command, path, Mode::Direct, Greeting::Unasked)
    });
    let mut pending = Pending { session: None, master, ssh };
    let session = pending.session.insert(started.map_err(Unreachable::cannot_run_ssh)?);
    if clock::timeout(ssh.time_to_start(), session.settle()).await.is_none() {
        let stderr = fs::read_to_string(&log).unwrap_or_default();
        return Err(Unreachable::from_no_greeting(&session.last_output(), &stderr));
    }
    let Some(mut session) = pending.session.take().filter(Process::is_ready) else {
        return Ok(None);
    };
    Ok(session.take_stream().map(|stream| Shell::of_login(ssh.login.to_string(), stream, session)))
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let Some(session) = &mut self.session else { return };
        if session.exit().is_none()
            && session.leave_open().is_ok()
            && let Some(master) = &mut self.master
        {
            let mut retirement = self.ssh.retirement(master.socket());
            retirement.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            if retirement.status().is_ok_and(|exit| exit.success()) {
                master.leave_running();
            }
        }
    }
}

//! Logging in: first with nobody's help and many at once, then, if need be, one host at a time.

use std::time::{Duration, Instant};

use super::master::{Master, State};
use super::pool::Pool;
use super::ssh::Ssh;
use super::unreachable::{Cause, Unreachable, last_words};
use crate::notice::Notice;

/// sshd's own default for how long a login may take.
const LOGIN_GRACE: Duration = Duration::from_secs(120);
/// How long a link may stand before it counts as a sign-in, and not as part of a banner.
const LINK_GRACE: Duration = Duration::from_secs(2);
/// A login that takes longer has got past the first sshd, or will never.
const TURN_AT_FIRST_HOP: Duration = Duration::from_secs(1);
const MOST_RETRIES: u32 = 6;

pub async fn unattended(pool: &Pool, ssh: &Ssh, person_near: bool) -> Result<Master, Unreachable> {
    let first_hop = pool.first_hop(ssh.first_hop());
    let (mut retries, mut first_try) = (0, None);
    loop {
        let turn = first_hop.acquire().await;
        let started = *first_try.get_or_insert_with(Instant::now);
        let mut attempt = std::pin::pin!(attempt(pool, ssh, person_near));
        let early = tokio::time::timeout(TURN_AT_FIRST_HOP, &mut attempt).await;
        drop(turn);
        let result = match early {
            Ok(result) => result,
            Err(_) => attempt.await,
        };
        match result {
            Err(failure)
                if failure.cause == Cause::TurnedAway
                    && retries < MOST_RETRIES
                    && started.elapsed() < ssh.timeout =>
            {
                retries += 1
            }
            result => return result,
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(10..=40) << retries)).await;
    }
}

async fn attempt(pool: &Pool, ssh: &Ssh, person_near: bool) -> Result<Master, Unreachable> {
    let socket = pool.new_socket()?;
    // An askpass that the user insists on is how their scripts give ssh a password.
    let askpass = std::env::var("SSH_ASKPASS_REQUIRE").unwrap_or_default();
    let is_scripted = !person_near && ["force", "prefer"].contains(&askpass.as_str());
    let mut options = vec![format!("ConnectTimeout={}", ssh.timeout.as_secs_f64().ceil().min(1e6))];
    options.extend((!is_scripted).then(|| "BatchMode=yes".to_owned()));
    let mut command = ssh.master(&socket, &options);
    if !is_scripted {
        // BatchMode does not reach the ssh that goes to a jump host.
        command.env("SSH_ASKPASS_REQUIRE", "never");
    }
    if person_near {
        // A key that wants a touch fails at once, and has its turn on the terminal.
        command.env("SSH_SK_HELPER", "/nonexistent");
    }
    let mut master = Master::unattended(command, socket).map_err(cannot_run)?;

    // ssh's timeout ends at the host's greeting. This one is for whatever hangs after it.
    let mut limit = ssh.timeout * 2 + Duration::from_secs(2);
    let (started, mut link_seen) = (Instant::now(), None);
    loop {
        let state = master.state();
        let printed =
            master.stderr().ok_or(Cause::NoConnection.because("ssh prints without end"))?;
        let link =
            printed.lines().find(|line| line.contains("https://") || line.contains("http://"));
        let sign_in = link.map(|line| Cause::SignIn.because(line.trim()));
        let is_late = started.elapsed() > limit;
        match (state, sign_in) {
            (State::Ready, _) => return Ok(master),
            (State::Ended, Some(sign_in)) if printed.contains("timed out during banner") => {
                return Err(sign_in);
            }
            (State::Ended, _) => return Err(Unreachable::from_ssh(&printed)),
            (_, Some(sign_in)) => {
                let has_stood = link_seen.get_or_insert_with(Instant::now).elapsed() > LINK_GRACE;
                if is_late || (person_near && has_stood) {
                    return Err(sign_in);
                }
            }
            _ if is_late && person_near && limit < LOGIN_GRACE => {
                (pool.tell)(Notice::SlowLogin { host: &ssh.login.host });
                limit = LOGIN_GRACE;
            }
            _ if is_late => {
                let words = last_words(&printed).map(|words| format!(": {words}"));
                let detail = format!("the login timed out{}", words.unwrap_or_default());
                return Err(Cause::NoConnection.because(detail));
            }
            _ => {}
        }
        pause_since(started).await;
    }
}

/// ssh has the terminal and all the time it wants. `failure` is how it went without them.
pub async fn attended(pool: &Pool, ssh: &Ssh, failure: Unreachable) -> Result<Master, Unreachable> {
    let _terminal = pool.terminal.lock().await;
    let socket = pool.new_socket()?;
    (pool.tell)(Notice::Prompting { host: &ssh.login.to_string() });
    let mut master = Master::attended(ssh.master(&socket, &[]), socket).map_err(cannot_run)?;
    let started = Instant::now();
    while matches!(master.state(), State::Starting) {
        pause_since(started).await;
    }
    (pool.tell)(Notice::PromptOver);
    match master.state() {
        State::Ready => Ok(master),
        _ => Err(failure),
    }
}

/// Only its socket shows that a master is ready. Looking less often with time keeps that cheap.
async fn pause_since(started: Instant) {
    let (shortest, longest) = (Duration::from_millis(1), Duration::from_millis(50));
    tokio::time::sleep((started.elapsed() / 50).clamp(shortest, longest)).await;
}

fn cannot_run(error: std::io::Error) -> Unreachable {
    Cause::NoConnection.because(format!("cannot run ssh: {error}"))
}

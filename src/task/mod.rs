//! Running commands on a host, while its lease gets its heartbeats.

mod account;
pub mod activate_rs;
mod ending;
mod last_lines;
mod remote;
mod transcript;

use std::time::Duration;

pub use account::Account;
pub use ending::{Ended, Ending, NOT_LEASED, Unfinished};
pub use last_lines::{CommandResult, LastLines};
pub use remote::{Task, in_bash};
use serde::de::DeserializeOwned;
use tracing::debug;
pub use transcript::{Stream, Transcript};

use crate::clock::now_ms;
use crate::fleet::Destination;
use crate::helper::{OneOff, SudoPlan, reading_password};
use crate::lease::{Hold, Host, heartbeat};
use crate::ssh::Unreachable;

/// A task may restart sshd or the network.
pub const TIME_TO_COME_BACK: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// Runs `script` through the login at `login`.
pub async fn run_script<T: DeserializeOwned>(
    host: &mut Host,
    login: &Destination,
    script: &OneOff,
) -> Result<T, Unreachable> {
    let shell = Box::pin(host.logins.client(login).open_shell()).await?;
    let result = heartbeat::during(host, script.run(shell)).await;
    result.inspect_err(|_| host.logins.client(login).log_out())
}

/// What to put in front of a command to run it as `account`, or why that cannot be done.
/// `probe` is a harmless command that sudo would allow or refuse alike.
pub async fn prefix_to_become(
    host: &mut Host,
    login: &Destination,
    account: &Account,
    probe: &str,
) -> Result<String, String> {
    if login.is_login_as(&account.user) {
        return Ok(String::new());
    }
    let password = known_password(host, login);
    // A wrapper that reads a password would find none, which is a failed login.
    if password.is_none() || !SudoPlan::new(&account.sudo).never_asking.is_empty() {
        let found = run_script(host, login, &account.probe(probe)).await;
        match account.prefix_after(found.map_err(|why| why.to_string())?) {
            Err(_) if password.is_some() => {}
            found => {
                return found.map_err(|why| host.logins.lacks_password().map_or(why, String::from));
            }
        }
    }
    let password = password.unwrap_or_default();
    let found = run_script(host, login, &account.probe_with(&password, probe)).await;
    account.prefix_after(found.map_err(|why| why.to_string())?)
}

/// A task for `login`, under this call's lease unless it goes without. `sudo` is deploy-rs's setting.
pub fn prepare(host: &mut Host, login: &Destination, sudo: &str, commands: Vec<String>) -> Task {
    let password = known_password(host, login);
    let root = Account { user: "root".to_owned(), sudo: sudo.to_owned() };
    let confine = |command| if password.is_some() { confined(host, command) } else { command };
    let commands = commands.into_iter().map(confine).collect();
    Task {
        runs: runs_of(host),
        as_root: root.unattended_prefix(password.is_some()),
        password,
        ..Task::new(commands)
    }
}

/// As [`Task::runs`], for a task on `host`.
pub fn runs_of(host: &Host) -> Vec<String> {
    let has_had_lease = matches!(host.hold, Hold::Held(_) | Hold::Gone(_) | Hold::Lost(_));
    host.call.runs().filter(|_| has_had_lease).map(String::from).collect()
}

/// Starts `task` unless it has been started, and follows it for as long as one connection lasts.
pub async fn run_once(
    host: &mut Host,
    login: &Destination,
    task: &Task,
    transcript: &mut Transcript<impl FnMut(usize, Stream, &[u8])>,
) -> Result<Ending, Unreachable> {
    let shell = Box::pin(host.logins.client(login).open_shell()).await?;
    let script = transcript.script_for(task);
    let ending =
        heartbeat::during(host, script.run_and_listen(shell, |line| transcript.hear(line))).await;
    ending.inspect_err(|_| host.logins.client(login).log_out())
}

/// Runs `task` to its end, and logs in again as often as that takes.
pub async fn run(
    host: &mut Host,
    login: &Destination,
    task: &Task,
    output: impl FnMut(usize, Stream, &[u8]),
) -> Result<Ended, Unfinished> {
    let mut transcript = Transcript::new(output);
    loop {
        let ending = run_once(host, login, task, &mut transcript).await;
        let time_left = TIME_TO_COME_BACK.saturating_sub(transcript.silence());
        if ending.is_ok() || time_left.is_zero() {
            return ending.map_err(Unfinished::Unreachable)?.into_result();
        }
        debug!(until_ms = u128::from(now_ms()) + time_left.as_millis(), "logging in again");
        heartbeat::pause(host, RETRY_INTERVAL).await;
    }
}

/// The password that sudo has accepted through `login`.
fn known_password(host: &mut Host, login: &Destination) -> Option<String> {
    Some(host.logins.client(login).password_state().accepted()?.reveal().to_owned())
}

/// The same, if `command` starts with a sudo that is told to read it.
pub fn password_for(host: &mut Host, login: &Destination, command: &str) -> Option<String> {
    known_password(host, login).filter(|_| reads_password(host, command))
}

/// A task offers its password to each command. One whose sudo will not read it gets no stdin.
fn confined(host: &Host, command: String) -> String {
    if reads_password(host, &command) { command } else { command + " </dev/null" }
}

/// Whether `command` starts with a sudo that is told to read a password.
pub fn reads_password(host: &Host, command: &str) -> bool {
    let of_profiles = host.nodes().flat_map(|node| &node.profiles).map(|profile| &profile.sudo);
    let settings = of_profiles.chain(host.nodes().flat_map(|node| &node.sudo));
    let mut readers = settings.filter_map(|sudo| reading_password(sudo));
    readers.any(|sudo| command.starts_with(&(sudo + " ")))
}

//! Keeps the guard's refused logins, over all its calls, from getting this machine banned.
//!
//! From OpenSSH 9.8, sshd adds 5 seconds to an address's penalty for each refused login, lets that
//! run down in real time, and bans the address above 15. The guard keeps the same count.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};

use super::program::Ssh;
use super::{Cause, Unreachable};
use crate::state;

const PER_REFUSAL: Duration = Duration::from_secs(5);
/// A login waits while the penalty is higher. That leaves room for one refusal of deploy-rs's.
const HIGHEST_SAFE: Duration = Duration::from_secs(5);
/// How long after a penalty has run down the next login is still expected to be refused.
const MEMORY: Duration = Duration::from_secs(60);
/// A record that is further ahead was written before the clock was set back.
const HIGHEST_CREDIBLE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    ends: SystemTime,
}

/// The records for the sshds that one login passes. Without a proxy they are the same.
pub struct Penalty {
    first_hop: PathBuf,
    last_hop: PathBuf,
}

impl Penalty {
    pub fn of(ssh: &Ssh) -> Self {
        let file = |sshd| state::path("refusals").join(state::key([sshd]));
        Self { first_hop: file(ssh.first_hop()), last_hop: file(ssh.last_hop()) }
    }

    /// Who has refused a login lately, if anyone has.
    pub fn recent_refusal(&self) -> Option<Cause> {
        let by_host = left(&self.last_hop).map(|_| Cause::LoginRefused);
        by_host.or_else(|| left(&self.first_hop).map(|_| Cause::JumpRefused))
    }

    /// Waits until one more refusal is safe. While any penalty is left it returns `mutex`, locked:
    /// hold that until the login has ended and is charged.
    pub async fn wait_for_room<'a>(&self, mutex: &'a Mutex<()>) -> Option<MutexGuard<'a, ()>> {
        let highest = || left(&self.first_hop).max(left(&self.last_hop)).unwrap_or_default();
        if highest().is_zero() {
            return None;
        }
        let locked = mutex.lock().await;
        // sshd's count runs down while the guard is stopped too, so this is a plain sleep.
        tokio::time::sleep(highest().saturating_sub(HIGHEST_SAFE)).await;
        (!highest().is_zero()).then_some(locked)
    }

    /// Counts `failure`, if it is a refusal.
    pub fn charge(&self, failure: &Unreachable) {
        let file = match failure.cause {
            Cause::JumpRefused => &self.first_hop,
            Cause::LoginRefused => &self.last_hop,
            _ => return,
        };
        let ends = SystemTime::now() + left(file).unwrap_or_default() + PER_REFUSAL;
        // Without the record, later logins are only not slowed down.
        let _ = state::write(file, &Record { version: state::FORMAT_VERSION, ends });
    }
}

/// What is left of a penalty. `None` if there has been none lately; an old record is deleted.
fn left(file: &Path) -> Option<Duration> {
    let record: Record = state::read(file)?;
    match record.ends.duration_since(SystemTime::now()) {
        Ok(left) if left <= HIGHEST_CREDIBLE => Some(left),
        Err(past) if past.duration() < MEMORY => Some(Duration::ZERO),
        _ => {
            let _ = std::fs::remove_file(file);
            None
        }
    }
}

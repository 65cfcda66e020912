//! Running commands on a host, while its lease gets its heartbeats.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Host, Run};
use crate::fleet::Destination;
use crate::helper::{Account, OneOff, Ran, Task};
use crate::ssh::Unreachable;

/// A task may restart sshd or the network.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

impl Host {
    /// Runs `script` through the login at `login`.
    pub async fn run_script<T: DeserializeOwned>(
        &mut self,
        login: &Destination,
        script: &OneOff,
        run: Option<&Run>,
    ) -> Result<T, Unreachable> {
        let index = self.logins.iter().position(|known| known.destination() == login);
        let index = index.unwrap_or(self.preferred);
        let shell = Box::pin(self.logins[index].client.open_shell()).await?;
        let heartbeats = async {
            if let Some(run) = run {
                Box::pin(self.keep_alive(run)).await;
            }
            std::future::pending().await
        };
        let result = tokio::select! {
            biased;
            result = script.run(shell) => result,
            never = heartbeats => never,
        };
        result.inspect_err(|_| self.logins[index].client.log_out())
    }

    /// What to put in front of a command to run it as `account`, or why that cannot be done.
    /// `probe` is a harmless command that sudo would allow or refuse alike.
    pub async fn way_to(
        &mut self,
        login: &Destination,
        account: &Account,
        probe: &str,
        run: Option<&Run>,
    ) -> Result<String, String> {
        if login.is_login_as(&account.user) {
            return Ok(String::new());
        }
        let probe = self.run_script(login, &account.probe(probe), run).await;
        account.prefix_after(probe.map_err(|why| why.to_string())?)
    }

    /// Fails only if the host says that `task` has not started: a lost answer tells nothing.
    pub async fn start_task(
        &mut self,
        login: &Destination,
        task: &Task,
        run: Option<&Run>,
    ) -> Result<(), String> {
        let error: String = self.run_script(login, &task.start(), run).await.unwrap_or_default();
        if error.is_empty() { Ok(()) } else { Err(error) }
    }

    /// Logs in again as often as it takes. Returns `None` if the task was killed or never started.
    pub async fn await_task(
        &mut self,
        login: &Destination,
        task: &Task,
        run: Option<&Run>,
    ) -> Result<Option<Vec<Ran>>, Unreachable> {
        let mut first_failure = None;
        loop {
            match self.run_script(login, &task.wait(), run).await {
                Err(_)
                    if first_failure.get_or_insert_with(Instant::now).elapsed()
                        < TIME_TO_COME_BACK =>
                {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
                result => return result,
            }
        }
    }

    /// Makes the next request prove that the host still lets us in.
    pub fn log_out(&mut self) {
        self.logins[self.preferred].client.log_out();
    }
}

//! Running commands on a host, while its lease gets its heartbeats.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Host, Run};
use crate::fleet::Destination;
use crate::helper::{Account, CommandResult, OneOff, RemoteTask};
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
        let index = self.login_at(login);
        let shell = Box::pin(self.logins[index].client.open_shell()).await?;
        let result = self.with_heartbeats(run, script.run(shell)).await;
        result.inspect_err(|_| self.logins[index].client.log_out())
    }

    /// What to put in front of a command to run it as `account`, or why that cannot be done.
    /// `probe` is a harmless command that sudo would allow or refuse alike.
    pub async fn prefix_to_become(
        &mut self,
        login: &Destination,
        account: &Account,
        probe: &str,
        run: Option<&Run>,
    ) -> Result<String, String> {
        if login.is_login_as(&account.user) {
            return Ok(String::new());
        }
        let found = self.run_script(login, &account.probe(probe), run).await;
        let why = match account.prefix_after(found.map_err(|why| why.to_string())?) {
            Ok(prefix) => return Ok(prefix),
            Err(why) => why,
        };
        let password = self.sudo_password(login, run).await.ok_or(why)?;
        let found = self.run_script(login, &account.probe_with(&password, probe), run).await;
        account.prefix_after(found.map_err(|why| why.to_string())?)
    }

    /// Fails only if the host says that `task` has not started: a lost answer tells nothing.
    pub async fn start_task(
        &mut self,
        login: &Destination,
        task: &RemoteTask,
        run: Option<&Run>,
    ) -> Result<(), String> {
        let start = task.start(self.known_password(login));
        let error: String = self.run_script(login, &start, run).await.unwrap_or_default();
        if error.is_empty() { Ok(()) } else { Err(error) }
    }

    /// Logs in again as often as it takes. Returns `None` if the task was killed or never started.
    pub async fn await_task(
        &mut self,
        login: &Destination,
        task: &RemoteTask,
        run: Option<&Run>,
    ) -> Result<Option<Vec<CommandResult>>, Unreachable> {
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

    /// The password for sudo, if [`Host::prefix_to_become`] has had to ask for it.
    pub fn known_password(&self, login: &Destination) -> Option<&str> {
        self.logins[self.login_at(login)].client.password.get()?.as_deref()
    }

    /// Lets the next login ask a person, if the first had to. Only for when no child has the terminal.
    pub fn allow_prompts(&mut self) {
        self.logins[self.preferred].client.allow_prompts();
    }

    /// Makes the next request prove that the host still lets us in.
    pub fn log_out(&mut self) {
        self.logins[self.preferred].client.log_out();
    }

    /// Asked for once, and only where deploy-rs would ask too.
    async fn sudo_password(&mut self, login: &Destination, run: Option<&Run>) -> Option<String> {
        let (index, pool) = (self.login_at(login), self.call.pool.clone());
        let mut profiles = self.logins[index].nodes.iter().flat_map(|node| &node.profiles);
        if self.logins[index].client.password.get().is_none() && profiles.any(|it| it.asks_password)
        {
            let answer =
                self.with_heartbeats(run, pool.ask_sudo_password(&login.to_string())).await;
            self.logins[index].client.password = answer.into();
        }
        self.logins[index].client.password.get()?.clone()
    }

    async fn with_heartbeats<T>(&mut self, run: Option<&Run>, work: impl Future<Output = T>) -> T {
        let heartbeats = async {
            if let Some(run) = run {
                Box::pin(self.keep_alive(run)).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            result = work => result,
            never = heartbeats => never,
        }
    }

    fn login_at(&self, destination: &Destination) -> usize {
        let index = self.logins.iter().position(|login| login.destination() == destination);
        index.unwrap_or(self.preferred)
    }
}

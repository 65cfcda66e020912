//! A system that a trial had held back, and that a rollback makes the boot default.

use crate::checkpoint::WayBack;
use crate::fleet::Destination;
use crate::lease::{Host, heartbeat};
use crate::model::{Facts, SYSTEM_PROFILE};
use crate::task::{self, Account};
use crate::ui::warn;

pub struct HeldBack {
    /// What the system profile had.
    target: String,
    login: Destination,
    root: Account,
    /// Goes in front of a command to run it as root.
    prefix: String,
    way_back: WayBack,
}

impl HeldBack {
    /// That of `before`. Warns and returns `None` if it could not be held back again.
    pub async fn find(host: &mut Host, before: &Facts) -> Option<Self> {
        let (node, profile) = host
            .nodes()
            .flat_map(|it| it.with_profiles())
            .find(|(_, it)| it.is_system_profile())?;
        let root = Account { user: "root".to_owned(), sudo: profile.sudo.clone() };
        let login = node.destination.clone();
        let prefix = task::prefix_to_become(host, &login, &root, "sh -c :").await;
        Some(Self {
            target: before.target(SYSTEM_PROFILE).to_owned(),
            prefix: prefix.inspect_err(|why| tell_of_failure(host, why)).ok()?,
            way_back: WayBack::to(before, SYSTEM_PROFILE)?,
            login,
            root,
        })
    }

    /// Does nothing unless it is back in the profile. Warns and returns false if it fails.
    pub async fn hold_again(&self, host: &mut Host) -> bool {
        heartbeat::confirm_lease(host).await;
        let is_back = host.facts.iter().any(|now| now.target(SYSTEM_PROFILE) == self.target);
        !is_back || self.run(host).await.inspect_err(|why| tell_of_failure(host, why)).is_ok()
    }

    async fn run(&self, host: &mut Host) -> Result<(), String> {
        let mut task = task::prepare(host, &self.login, &self.root.sudo, Vec::new());
        task.password = task::password_for(host, &self.login, &self.prefix);
        task.commands.push(self.way_back.hold_back_again(&self.prefix));
        let ended = task::run(host, &self.login, &task, |_, _, _| {}).await;
        let _ = host.read_facts().await;
        let ended = ended.map_err(|why| why.to_string())?;
        if ended.statuses == [0] { Ok(()) } else { Err(format!("see {}", ended.log(0))) }
    }
}

fn tell_of_failure(host: &Host, why: &str) {
    warn(format!("'{}' could not be given back the boot default of its trial: {why}", host.name()));
}

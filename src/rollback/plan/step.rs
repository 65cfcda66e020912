//! One profile's way back.

use super::{SWITCH, Selected, When};
use crate::fleet::{Destination, Node, Role};
use crate::helper::{shell_word, shell_words};
use crate::model::{Facts, RUNNING_SYSTEM};
use crate::rollback::catalog::{self, Version};
use crate::rollback::store::StoredClosure;
use crate::task::{Account, activate_rs};

const WRAPPER: &str = "deploy-rs-activate";

/// The rollback of one profile.
pub struct Step {
    pub node: Node,
    pub name: String,
    pub path: String,
    pub from: String,
    pub to: String,
    /// What `to` wraps. home-manager's activation puts that in the profile.
    pub wrapped: String,
    /// The system that `to` is or wraps. Empty for any other closure.
    pub system: String,
    pub version: Version,
    /// The closure in effect and the one that takes its place, now or at a boot, if they differ.
    pub replaces: Option<(String, String)>,
    /// The system that has to run afterwards, if this step switches it.
    pub running: Option<String>,
    /// The profile is set for the next boot, and not activated.
    pub is_boot: bool,
    pub login: Destination,
    pub account: Account,
    /// For `sh`, as the profile's user.
    pub script: String,
    /// Does the same, for an account whose sudo allows only `activate-rs`.
    pub through_activate_rs: Option<String>,
    /// What the login shell is given, once a way to the profile's user is found.
    pub command: Option<String>,
}

impl Step {
    /// Whether a profile that points to `actual` has arrived.
    pub fn is_reached(&self, actual: &str) -> bool {
        actual == self.to || (actual == self.wrapped && !actual.is_empty())
    }

    /// Whether the login is not the profile's user, as far as can be told from here.
    pub fn needs_sudo(&self) -> bool {
        !self.login.is_login_as(&self.account.user)
    }

    /// The closure that the gate will be asked about, which only `activate-rs` does.
    pub fn gated_closure(&self) -> Option<&str> {
        let (command, activate_rs) = (self.command.as_ref()?, self.through_activate_rs.as_ref()?);
        command.ends_with(activate_rs).then_some(&self.to)
    }

    pub fn command_with(&self, prefix: &str) -> String {
        format!("{prefix}sh -c {}", shell_word(&self.script))
    }
}

/// What a step is made from.
pub(super) struct Move<'a> {
    pub selected: &'a Selected,
    pub facts: &'a Facts,
    pub to: &'a str,
    pub closure: &'a StoredClosure,
    /// The system that ran at the time, and the one that runs now.
    pub ran: Option<&'a StoredClosure>,
    pub runs: Option<&'a StoredClosure>,
    pub when: When,
    pub redoes: bool,
}

impl Move<'_> {
    pub fn is_needed(&self) -> bool {
        let is_there = self.step().is_reached(self.from());
        let lacks_boot = self.when == When::Reboot
            && self.system().is_some_and(|to| !self.is_running(to) || self.has_other_kernel());
        !is_there || self.switches() || self.redoes || lacks_boot
    }

    /// A container's own programs would switch the host, so only deploy-rs's can activate it.
    pub fn can_activate(&self) -> bool {
        self.closure.has(WRAPPER) || !self.closure.has(SWITCH) || self.is_hosts_system()
    }

    fn from(&self) -> &str {
        self.facts.target(&self.selected.path)
    }

    /// Root's other profiles may hold a container's system, so they count only if the host ran it.
    fn is_hosts_system(&self) -> bool {
        let Selected { path, profile, .. } = self.selected;
        let held = self.facts.links.get(path).map(|link| &*link.system);
        let has_run =
            |it: &StoredClosure| it.system == self.closure.system || held == Some(&it.system);
        let is_hosts = match Role::of(profile, self.facts) {
            Role::System => true,
            Role::PossibleSystem => self.runs.into_iter().chain(self.ran).any(has_run),
            Role::Other => false,
        };
        is_hosts && !self.closure.system.is_empty() && profile.user == "root"
    }

    /// The system to switch to, or `None` if the profile is not the host's system. After a `--boot`
    /// deploy, that is the one that was running, and not the one in the profile.
    fn system(&self) -> Option<&StoredClosure> {
        let ran = self.ran.filter(|ran| self.when == When::Now && ran.has(SWITCH));
        self.is_hosts_system().then(|| ran.unwrap_or(self.closure))
    }

    fn is_running(&self, closure: &StoredClosure) -> bool {
        self.runs.is_some_and(|it| it.system == closure.system)
    }

    fn has_other_kernel(&self) -> bool {
        self.facts.has_new_kernel == Some(true)
    }

    fn switches(&self) -> bool {
        self.when == When::Now
            && self.system().is_some_and(|to| self.redoes || !self.is_running(to))
    }

    fn replaces(&self) -> Option<(String, String)> {
        let (from, to) = match self.system() {
            Some(system) => (self.facts.target(RUNNING_SYSTEM), &*system.system),
            None => (self.from(), self.to),
        };
        (!from.is_empty() && from != to).then(|| (from.to_owned(), to.to_owned()))
    }

    pub fn step(&self) -> Step {
        let Selected { node, profile, path } = self.selected;
        let system = self.system().filter(|_| self.switches());
        let other_system = system.filter(|system| system.system != self.closure.system);
        let is_boot = self.when != When::Now
            || other_system.is_some()
            || (system.is_none() && self.system().is_some() && self.closure.has(SWITCH));

        // `--set` adds a generation. After `--rollback`, deploy-rs's next one would skip to the bad.
        let set = shell_words(&["nix-env", "--profile", path, "--set", self.to]);
        let switch =
            other_system.map(|to| shell_words(&[&format!("{}/{SWITCH}", to.system), "test"]));
        let script = [Some(set), self.activation(is_boot), switch].into_iter().flatten();
        let deployed = catalog::noted(self.facts, path, self.to).unwrap_or_default();
        Step {
            node: node.clone(),
            name: profile.name.clone(),
            path: path.clone(),
            from: self.from().to_owned(),
            to: self.to.to_owned(),
            wrapped: self.closure.wrapped.clone(),
            system: self.closure.system.clone(),
            version: Version { closure: self.to.to_owned(), generation: None, deployed },
            replaces: self.replaces(),
            running: system.map(|system| system.system.clone()),
            is_boot,
            login: node.destination.clone(),
            account: Account::of(profile),
            script: script.collect::<Vec<_>>().join(" && "),
            through_activate_rs: self.activate_rs(is_boot).filter(|_| other_system.is_none()),
            command: None,
        }
    }

    /// `None` for a profile of plain packages, and for one that has nothing to prepare for a boot.
    fn activation(&self, is_boot: bool) -> Option<String> {
        let path = &self.selected.path;
        if self.closure.has(WRAPPER) {
            let (path, boot) = (shell_word(path), u8::from(is_boot));
            Some(format!("cd {path} && PROFILE={path} BOOT={boot} ./{WRAPPER}"))
        } else if self.closure.has(SWITCH) {
            Some(shell_words(&[
                &format!("{path}/{SWITCH}"),
                if is_boot { "boot" } else { "switch" },
            ]))
        } else {
            // nix-darwin and home-manager.
            (self.closure.has("activate") && !is_boot)
                .then(|| shell_words(&[&format!("{path}/activate")]))
        }
    }

    fn activate_rs(&self, is_boot: bool) -> Option<String> {
        let command =
            activate_rs::command(self.to, &self.selected.path, is_boot.then_some("--boot"));
        self.closure.has("activate-rs").then_some(command)
    }
}

//! Recognises deploy-rs's calls of `nix` and `ssh` by their arguments.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::watched::Watched;
use crate::fleet::{ADD_DERIVATIONS, Destination, read_nix_string};
use crate::helper::NO_STDIN;

/// deploy-rs's evaluation of `deploy`.
pub(super) struct EvalCall {
    /// `None` for a file.
    pub flake: Option<String>,
    /// The node, where the expression asks for one with all its profiles.
    pub node: Option<String>,
    /// Which argument is the Nix expression.
    pub expression: usize,
}

/// `ssh USER@HOST OPTIONS... "[SUDO] CLOSURE/activate-rs STEP ..."`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActivateCall {
    pub destination: Destination,
    pub closure: String,
    pub step: ActivateStep,
    /// As [`crate::fleet::Profile::location`]. A wait names none.
    pub profile: Option<String>,
    /// Whether deploy-rs is asked to undo it if it fails.
    pub has_auto_rollback: bool,
}

/// `ssh USER@HOST OPTIONS... "[SUDO] rm TEMP/deploy-rs-canary-HASH"`
pub(super) struct ConfirmCall {
    destination: Destination,
    hash: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActivateStep {
    Activate,
    DryActivate,
    /// Runs beside an activation with magic rollback, and may come first.
    Wait,
    /// Rolls a profile back, after a later one has failed.
    Revoke,
}

/// deploy-rs's first call, which only asks whether Nix has flakes.
pub(super) fn is_test_for_flakes(program: &str, args: &[&str]) -> bool {
    program == "nix" && args == ["eval", "--expr", "builtins.getFlake"]
}

impl EvalCall {
    pub fn recognise(program: &str, args: &[&str]) -> Option<Self> {
        match (program, args) {
            ("nix", ["eval", "--json", target, "--apply", expression, ..]) => {
                let flake = Some(target.strip_suffix("#deploy")?.to_owned());
                let node = expression.split_once("inherit (deploy.nodes) ");
                let node = node.and_then(|(_, rest)| Some(read_nix_string(rest)?.0));
                Some(Self { flake, node, expression: 4 })
            }
            (
                "nix-instantiate",
                ["--strict", "--read-write-mode", "--json", "--eval", "-E", _, ..],
            ) => Some(Self { flake: None, node: None, expression: 5 }),
            _ => None,
        }
    }

    /// `original` with `wrap` applied to it. Releases before 1.0.0 do not ask for the derivations, which
    /// the checks need, so that is added too.
    pub fn changed(&self, original: &str, wrap: Option<String>) -> String {
        let wrapped = wrap.map_or(original.to_owned(), |wrap| format!("({wrap}) ({original}\n)"));
        if original.contains("drvPath") {
            wrapped
        } else if self.flake.is_some() {
            format!("deploy: ({ADD_DERIVATIONS}) (({wrapped}\n) deploy)")
        } else {
            format!("({ADD_DERIVATIONS}) ({wrapped}\n)")
        }
    }
}

impl ActivateCall {
    /// Whether it is part of an activation, as opposed to a dry one or a revocation.
    pub fn is_forward(&self) -> bool {
        matches!(self.step, ActivateStep::Activate | ActivateStep::Wait)
    }

    pub(super) fn recognise(program: &str, args: &[&str]) -> Option<Self> {
        let (destination, command) = Destination::of_ssh_call(program, args)?;
        let (before, after) = command.rsplit_once("/activate-rs ")?;
        let mut words = after.split_whitespace();
        let step = loop {
            match words.next()? {
                "--log-dir" => drop(words.next()),
                "activate" if after.ends_with(" --dry-activate") => {
                    break ActivateStep::DryActivate;
                }
                "activate" => break ActivateStep::Activate,
                "wait" => break ActivateStep::Wait,
                "revoke" => break ActivateStep::Revoke,
                _ => {}
            }
        };
        let closure = before.rsplit(' ').next()?.to_owned();
        let by_name = || {
            let [user, name] = ["--profile-user", "--profile-name"].map(|it| value_of(command, it));
            Some(format!("{}/{}", user?, name?))
        };
        let profile = value_of(command, "--profile-path").or_else(by_name);
        let has_auto_rollback = has_flag(command, "--auto-rollback");
        Some(Self { destination, closure, step, profile, has_auto_rollback })
    }

    /// The part of the closure's path by which deploy-rs names its canary file.
    pub(super) fn hash(&self) -> &str {
        let name = self.closure.rsplit('/').next().unwrap_or_default();
        name.split('-').next().unwrap_or_default()
    }
}

impl ConfirmCall {
    pub fn recognise(program: &str, args: &[&str]) -> Option<Self> {
        let (destination, command) = Destination::of_ssh_call(program, args)?;
        let (_, hash) = command.rsplit_once("deploy-rs-canary-")?;
        Some(Self { destination, hash: hash.to_owned() })
    }

    pub fn watched_in(&self, folder: &Path) -> Watched {
        Watched::at(folder, &self.destination, &self.hash)
    }
}

/// The arguments of `activate-rs` in `command`.
fn arguments(command: &str) -> Vec<String> {
    let after = command.rsplit_once("/activate-rs ").and_then(|(_, after)| shlex::split(after));
    after.unwrap_or_default()
}

fn has_flag(command: &str, flag: &str) -> bool {
    arguments(command).iter().any(|word| word == flag)
}

fn value_of(command: &str, option: &str) -> Option<String> {
    arguments(command).into_iter().skip_while(|word| word != option).nth(1)
}

/// Whether deploy-rs follows this activation with a wait and a confirmation.
pub(super) fn awaits_confirmation(command: &str) -> bool {
    has_flag(command, "--magic-rollback") && !has_flag(command, "--boot")
}

pub(super) fn confirm_timeout(command: &str) -> Option<Duration> {
    let seconds = value_of(command, "--confirm-timeout").filter(|_| awaits_confirmation(command));
    Some(Duration::from_secs(seconds?.parse().ok()?))
}

/// deploy-rs puts its flags last, after every path.
pub(super) fn without_flag(command: &str, flag: &str) -> String {
    let parts = command.rsplit_once(&format!(" {flag}")).filter(|_| has_flag(command, flag));
    parts.map_or(command.to_owned(), |(before, after)| [before, after].concat())
}

/// All that stands in front of the closure's `activate-rs` in `command`.
pub(super) fn prefix(command: &str) -> &str {
    let (before, _) = command.rsplit_once("/activate-rs ").unwrap_or_default();
    before.rfind(' ').map_or("", |space| &before[..=space])
}

/// The `sudo` setting that `command` starts with, and the user after it. `None` where nothing
/// stands in front of `activate-rs`.
pub(super) fn sudo_and_user(command: &str) -> Option<(&str, &str)> {
    let prefix = prefix(command).strip_suffix(' ')?;
    let prefix = prefix.strip_suffix(" -S -p \"\"").unwrap_or(prefix);
    let prefix = prefix.strip_suffix(NO_STDIN.trim_end()).map_or(prefix, str::trim_end);
    Some(prefix.rsplit_once(' ').unwrap_or(("", prefix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gives_away_its_profile_and_its_sudo_setting() {
        for (prefix, setting) in [
            ("", None),
            ("sudo -u alice -S -p \"\" ", Some(("sudo -u", "alice"))),
            (&format!("sudo -k -S -u root {NO_STDIN}"), Some(("sudo -k -S -u", "root"))),
            ("LC_ALL=C doas -u root ", Some(("LC_ALL=C doas -u", "root"))),
        ] {
            for (options, profile) in [
                ("--profile-path '/my --auto-rollback'", "/my --auto-rollback"),
                ("--profile-user root --profile-name system", "root/system"),
            ] {
                let plain = format!("{prefix}/s/a/activate-rs activate '/s/a' {options}");
                let command = format!("{plain} --auto-rollback");
                let call = ActivateCall::recognise("ssh", &["a@web", &command]).unwrap();
                assert_eq!(
                    (call.profile.as_deref(), sudo_and_user(&command)),
                    (Some(profile), setting)
                );
                assert_eq!(
                    [&command, &plain].map(|it| without_flag(it, "--auto-rollback")),
                    [&*plain; 2]
                );
            }
        }
    }

    #[test]
    fn each_call_of_activate_rs_is_known_whatever_stands_around_it() {
        for (command, step) in [
            ("/s/a/activate-rs activate '/s/a' --boot", Some(ActivateStep::Activate)),
            ("sudo -u root -S -p \"\" /s/a/activate-rs wait '/s/a'", Some(ActivateStep::Wait)),
            (
                "/s/a/activate-rs --debug-logs --log-dir wait revoke --profile-path '/p'",
                Some(ActivateStep::Revoke),
            ),
            (
                "/s/a/activate-rs activate '/s/a' --auto-rollback --dry-activate",
                Some(ActivateStep::DryActivate),
            ),
            ("sudo -u root rm /tmp/deploy-rs-canary-a", None),
        ] {
            let call = ActivateCall::recognise("ssh", &["a@b@web", "-p 22", command]);
            assert_eq!(call.as_ref().map(|call| call.step), step, "{command}");
            if let Some(call) = call {
                assert_eq!((call.destination.host(), &*call.closure), ("web", "/s/a"));
            }
        }
    }
}

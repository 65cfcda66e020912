//! Whether a host may be rebooted, by which command, and whether that can be a trial.

use super::scripts::{self, Inspection};
use super::trial::Loader;
use super::{Goal, messages};
use crate::checks::{Finding, Hint};
use crate::fleet::{Destination, Node, Profile};
use crate::helper::shell_words;
use crate::lease::Host;
use crate::machine;
use crate::model::{Facts, SYSTEM_PROFILE};
use crate::task::{self, Account};

/// How a host is rebooted, or why it cannot be.
pub type Permission = Result<RebootCommand, String>;

/// A line for the shell of one login.
#[derive(Clone)]
pub struct RebootCommand {
    pub(super) login: Destination,
    pub(super) line: String,
    /// The boot id when it was found. Another system may have another rule for sudo.
    pub(super) boot: String,
    /// The system that an unfinished trial kept as the default then.
    pub(super) fallback: Option<String>,
    /// `None` where there is no trial.
    pub(super) loader: Option<Loader>,
}

/// Refuses the deploy to a host that could not be rebooted after it.
pub fn refusals(host: &Host, permission: &Permission) -> Vec<Finding> {
    let Err(why) = permission else { return Vec::new() };
    let by_hand = "To reboot by hand, use --boot --keep-on-reboot in place of --reboot.";
    let refusal = |node| {
        Finding::refusal(node, "reboot", "cannot be rebooted", why.clone())
            .hint(Hint::Text(by_hand))
    };
    host.distinct_nodes().into_iter().map(refusal).collect()
}

pub fn has_trial(permission: Option<&Permission>) -> bool {
    matches!(permission, Some(Ok(RebootCommand { loader: Some(_), .. })))
}

/// Whether the host has booted since, or a trial has begun or ended there, as an earlier holder's may.
pub fn is_outdated(permission: &Permission, host: &Host) -> bool {
    let both = permission.as_ref().ok().zip(host.facts.as_ref());
    both.is_some_and(|(found, now)| {
        found.boot != now.boot
            || found.fallback.as_ref() != now.trial.as_ref().map(|it| &it.fallback)
    })
}

/// Tells if a deploy's reboot will be no trial. A rollback's never is one.
pub async fn find_permission(host: &mut Host, goal: Goal) -> Permission {
    if !selects_system(host) {
        return Err(format!(
            "none of the selected profiles is {SYSTEM_PROFILE}, so a boot would start the old system"
        ));
    }
    if goal == Goal::Restored {
        return find_plain(host).await;
    }
    let (command, root, inspection) = find_way(host).await?;
    let loader = if inspection.has_systemd_boot {
        Loader::find(host, &command.login, &root).await
    } else {
        Err("it was not started by systemd-boot".to_owned())
    };
    let loader = loader.inspect_err(|why| messages::no_trial(host, why)).ok();
    Ok(RebootCommand { loader, ..command })
}

/// For a reboot that is no trial.
pub(super) async fn find_plain(host: &mut Host) -> Permission {
    find_way(host).await.map(|(command, ..)| command)
}

/// A node that no flake describes is taken to have the system profile.
fn selects_system(host: &Host) -> bool {
    host.nodes().any(|node| {
        node.profiles.is_empty() || node.profiles.iter().any(Profile::is_system_profile)
    })
}

async fn find_way(host: &mut Host) -> Result<(RebootCommand, Account, Inspection), String> {
    let Facts { boot, trial, .. } = host.facts.clone().unwrap_or_default();
    let fallback = trial.map(|trial| trial.fallback);
    if boot.is_empty() {
        return Err("it has no boot id, so a reboot could not be told".to_owned());
    }
    // A container shares its host's boot id, and goes down with it.
    if Some(&boot) == machine::boot_id().as_ref() {
        return Err("it is the machine that the guard runs on".to_owned());
    }
    let inspection = inspect(host).await?;
    let mut nodes: Vec<Node> = host.nodes().cloned().collect();
    nodes.sort_by_key(|node| !node.destination.is_login_as("root"));
    nodes.dedup_by(|one, other| one.destination == other.destination);
    let mut why = String::new();
    for node in &nodes {
        let (login, root) = (node.destination.clone(), root_of(node));
        match find_line(host, &login, &root, &inspection).await {
            Ok(line) => {
                let command = RebootCommand { login, line, boot, fallback, loader: None };
                return Ok((command, root, inspection));
            }
            Err(error) => why = error,
        }
    }
    Err(format!("its login may not run `systemctl reboot` as root: {why}"))
}

async fn inspect(host: &mut Host) -> Result<Inspection, String> {
    let login = host.destination().clone();
    let inspection = task::run_script::<Inspection>(host, &login, &scripts::inspect()).await;
    match inspection.map_err(|why| why.to_string())? {
        it if it.systemctl.is_empty() => Err("it does not run systemd".to_owned()),
        Inspection { inhibitor: Some(lock), .. } => {
            Err(format!("an inhibitor lock blocks its shutdown: {lock}"))
        }
        it => Ok(it),
    }
}

fn root_of(node: &Node) -> Account {
    let roots_profile = node.profiles.iter().find(|profile| profile.user == "root");
    let sudo = roots_profile.or(node.profiles.first()).map(|profile| profile.sudo.clone());
    Account { user: "root".to_owned(), sudo: sudo.or(node.sudo.clone()).unwrap_or_default() }
}

async fn find_line(
    host: &mut Host,
    login: &Destination,
    root: &Account,
    inspection: &Inspection,
) -> Result<String, String> {
    // A rule for sudo may name either, and a current sudo does not take one for the other.
    let mut programs = vec![&inspection.systemctl, &inspection.real_systemctl];
    programs.dedup();
    let mut why = String::new();
    for systemctl in programs {
        let probe = shell_words(&[systemctl, "--version"]);
        match task::prefix_to_become(host, login, root, &probe).await {
            Ok(prefix) => return Ok(prefix + &shell_words(&[systemctl, "reboot"])),
            Err(error) => why = error,
        }
    }
    match task::run_script::<String>(host, login, &scripts::find_reboot_rule()).await {
        Ok(ruled) if !ruled.is_empty() => Ok(shell_words(&["sudo", "-n", &ruled, "reboot"])),
        _ => Err(why),
    }
}

//! Whether a host may be rebooted, and by which command.

use crate::checks::Refusal;
use crate::deploy::Engine;
use crate::exit::Stop;
use crate::fleet::{Destination, Node};
use crate::helper::{Account, reboot, shell_words};
use crate::lease::{Host, Run};
use crate::machine;

/// A line for the shell of one login.
#[derive(Clone)]
pub(super) struct RebootCommand {
    pub login: Destination,
    pub line: String,
}

impl Engine<'_> {
    /// Refuses the deploy for each host that could not be rebooted after it.
    pub(in crate::deploy) async fn check_reboots(&mut self) -> Result<(), Stop> {
        if !self.reboots() {
            return Ok(());
        }
        let is_due =
            |host: &Host| host.facts.is_some() && self.reboots.permissions.get(host).is_none();
        let (due, run) = (self.leases.pick(is_due), self.leases.run.clone());
        let find = async |host: &mut Host| find(host, run.as_ref()).await;
        let found = self.leases.each(None, |host| due.contains(host), find);
        let found = self.context.unless_stopped(found).await?;
        for (host, command) in self.leases.among(&due).zip(found) {
            self.reboots.permissions.set(host, command);
        }
        for host in &self.leases.hosts {
            if let Some(Err(why)) = self.reboots.permissions.get(host) {
                for node in host.distinct_nodes() {
                    self.checks.findings.refuse(node, Refusal::CannotReboot(why.clone()));
                }
            }
        }
        Ok(())
    }
}

async fn find(host: &mut Host, run: Option<&Run>) -> Result<RebootCommand, String> {
    let boot = host.facts.as_ref().map(|facts| facts.boot.clone()).unwrap_or_default();
    if boot.is_empty() {
        return Err("it has no boot id, so a reboot could not be told".to_owned());
    }
    // A container shares its host's boot id, and goes down with it.
    if Some(&boot) == machine::boot_id().as_ref() {
        return Err("it is the machine that the guard runs on".to_owned());
    }
    let mut nodes: Vec<Node> = host.nodes().cloned().collect();
    nodes.sort_by_key(|node| !node.destination.is_login_as("root"));
    nodes.dedup_by(|one, other| one.destination == other.destination);
    let mut why = String::new();
    for node in &nodes {
        match find_through(host, node, run).await {
            Ok(line) => return Ok(RebootCommand { login: node.destination.clone(), line }),
            Err(error) => why = error,
        }
    }
    Err(why)
}

async fn find_through(host: &mut Host, node: &Node, run: Option<&Run>) -> Result<String, String> {
    let login = &node.destination;
    let systemctl = host.run_script::<String>(login, &reboot::find_systemctl(), run).await;
    let systemctl = systemctl.map_err(|why| why.to_string())?;
    if systemctl.is_empty() {
        return Err("it does not run systemd".to_owned());
    }
    let roots_profile = node.profiles.iter().find(|profile| profile.user == "root");
    let sudo = roots_profile.or(node.profiles.first()).map(|profile| profile.sudo.clone());
    let root =
        Account { user: "root".to_owned(), sudo: sudo.or(node.sudo.clone()).unwrap_or_default() };
    let prefix = match host
        .prefix_to_become(login, &root, &shell_words(&[&systemctl, "--version"]), run)
        .await
    {
        Ok(prefix) => prefix,
        Err(why) => match host.run_script(login, &reboot::has_reboot_rule(), run).await {
            Ok(true) => "sudo -n ".to_owned(),
            _ => return Err(format!("its login may not run `systemctl reboot` as root: {why}")),
        },
    };
    Ok(prefix + &shell_words(&[&systemctl, "reboot"]))
}

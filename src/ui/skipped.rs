//! Hosts that are off.

use super::banner::{names_are, quoted_names, title};
use super::{Topic, suggest, warn};
use crate::cli::CommandLine;
use crate::lease::Host;

/// Whether it is off, as its flake says that it may be. The cause is no news then.
pub(super) fn is_away(host: &Host) -> bool {
    host.is_skipped() && host.nodes().all(|node| node.policy.optional)
}

pub fn skipping<'a>(hosts: impl IntoIterator<Item = &'a Host>) {
    let (away, others): (Vec<_>, Vec<_>) = hosts.into_iter().partition(|host| is_away(host));
    if !away.is_empty() {
        let topic = Topic::of("skipped").on(away.iter().map(|host| host.name()));
        topic.say(format!("{} skipped: unreachable", names_are(&away)), []);
    }
    for host in others {
        let why = host.trouble().unwrap_or_default();
        Topic::of("skipped").say(format!("{} is skipped: {why}", title(host)), []);
    }
}

/// Warns of the silent ones among a deploy's `hosts`, before deploy-rs has built anything.
pub fn about_to_fail(hosts: &[Host], command_line: &CommandLine) {
    let silent: Vec<_> = hosts.iter().filter(|host| host.is_silent()).collect();
    if silent.is_empty() {
        return;
    }
    warn(format!(
        "deploy-rs is about to fail on {}, and then deploys nothing",
        quoted_names(&silent)
    ));
    if silent.len() < hosts.len() && !silent.iter().any(|host| host.is_skipped()) {
        let command = command_line.again_adding("--skip-unreachable");
        suggest("to deploy the hosts that answer", &command);
    }
}

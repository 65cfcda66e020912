//! Hosts that are off, and nodes that were excluded.

use super::banner::title;
use super::text::counted;
use super::{say, suggest, warn};
use crate::cli::CommandLine;
use crate::deploy::{HostResult, NoTargets};
use crate::lease::Host;

pub fn skipping<'a>(hosts: impl IntoIterator<Item = &'a Host>) {
    for host in hosts {
        say(format!("{} is skipped: {}", title(host), host.trouble().unwrap_or_default()));
    }
}

/// Warns of the silent ones among a deploy's `hosts`, before deploy-rs has built anything.
pub fn about_to_fail(hosts: &[Host], command_line: &CommandLine) {
    let silent: Vec<_> = hosts.iter().filter(|host| host.is_silent()).collect();
    if silent.is_empty() {
        return;
    }
    let names: Vec<_> = silent.iter().map(|host| format!("'{}'", host.name())).collect();
    warn(format!("deploy-rs is about to fail on {}, and then deploys nothing", names.join(", ")));
    if silent.len() < hosts.len() && !silent.iter().any(|host| host.is_skipped()) {
        let command = command_line.again_adding("--skip-unreachable");
        suggest("to deploy the hosts that answer", &command);
    }
}

pub fn no_targets(why: NoTargets) {
    say(match why {
        NoTargets::AllLeftOut => "no host is left: each one is skipped or excluded",
        NoTargets::CannotRoll => {
            "with this deploy-rs, --rolling needs to know the nodes first; nothing was deployed"
        }
        NoTargets::CannotExclude => {
            "--exclude needs the flake's other nodes, which are unknown; nothing was deployed"
        }
    });
}

/// The last line of a deploy that left something out.
pub fn summary(results: &[HostResult], skipped: &[Host], excluded: &[String]) {
    let deployed = results.iter().filter(|result| **result == HostResult::Deployed).count();
    let mut line =
        format!("deployed {deployed} of {}", counted(results.len() + skipped.len(), "host"));
    let skipped: Vec<_> = skipped.iter().map(Host::name).collect();
    for (label, names) in [("skipped", &skipped[..]), ("excluded", excluded)] {
        if !names.is_empty() {
            line += &format!("; {label}: {}", names.join(", "));
        }
    }
    say(line);
}

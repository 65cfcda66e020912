//! An activation that was already running on a host.

use std::time::Duration;

use super::text::roughly;
use super::{say, say_block, suggestion, warn};
use crate::cli::CommandLine;
use crate::lease::Host;

pub fn waiting(hosts: &[&Host], limit: Duration) {
    for host in hosts.iter().filter(|_| !limit.is_zero()) {
        say(format!("{}; waiting up to {} for it to end", news(host), roughly(limit)));
    }
}

pub fn blocked(hosts: &[&Host], command_line: &CommandLine) {
    let mut body = vec![String::new()];
    body.extend(hosts.iter().map(|host| news(host)));
    body.extend(["Its rollback could undo whatever is activated now.".to_owned(), String::new()]);
    body.extend(suggestion("Wait longer", &command_line.again_with("--lock-wait")));
    body.extend(suggestion("Or go ahead, on the record", &command_line.again_with("--force-lock")));
    say_block("DEPLOY BLOCKED", body);
}

pub fn passing(host: &Host, flag: &str) {
    warn(format!("{}, and may undo this one; going ahead by {flag}", news(host)));
}

fn news(host: &Host) -> String {
    let all = host.facts.iter().flat_map(|facts| &facts.activations).map(ToString::to_string);
    let first = all.take(1).collect::<String>();
    format!("'{}' has an earlier activation still running ({first})", host.name())
}

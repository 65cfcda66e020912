//! A host's health, in words.

use std::time::Duration;

use super::text::{command_line, counted, roughly};
use super::{say, say_block, warn, warn_block};
use crate::checks::health::{Fault, Problem};
use crate::deploy::Health;
use crate::fleet::Destination;
use crate::lease::Host;

/// More units than this are counted, where they are not the point of the message.
const MOST_NAMED: usize = 3;

pub fn verdict(host: &Host, health: &Health, is_required: bool) {
    let name = host.name();
    match (health, is_required) {
        (Health::Healthy, false) => {}
        (Health::Healthy, true) => say(format!("'{name}' is healthy")),
        (Health::Unhealthy(problems), false) => {
            warn_block(format!("'{name}' is unhealthy:"), details(host, problems));
        }
        (Health::Unhealthy(problems), true) => {
            say_block(
                format!("'{name}' validation FAILED: it is unhealthy"),
                details(host, problems),
            );
        }
        (Health::Unknown(why), false) => warn(format!("'{name}' health not checked: {why}")),
        (Health::Unknown(why), true) => {
            say(format!("'{name}' validation FAILED: its health could not be checked: {why}"));
        }
    }
}

pub fn settling(host: &Host, faults: &[(String, Fault)]) {
    let names: Vec<_> = faults.iter().map(|(name, _)| name.clone()).collect();
    say(format!("'{}' waiting for {} to settle", host.name(), some_units(&names)));
}

pub fn soaking(host: &Host, soak: Duration) {
    if !soak.is_zero() {
        say(format!("'{}' has to stay healthy for {}", host.name(), roughly(soak)));
    }
}

pub fn some_units(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED - 1) {
        Some((first, rest)) if names.len() > MOST_NAMED => {
            format!("{} and {}", first.join(", "), counted(rest.len(), "more unit"))
        }
        _ => names.join(", "),
    }
}

fn details(host: &Host, problems: &[Problem]) -> Vec<String> {
    let mut lines: Vec<_> = problems.iter().map(Problem::to_string).collect();
    let units: Vec<_> = problems.iter().filter_map(Problem::unit).collect();
    if !units.is_empty() {
        let place = match host.destination() {
            Destination::Ssh(login) => format!("on {}", login.host),
            _ => "on this machine".to_owned(),
        };
        let selectors = units.iter().flat_map(|unit| ["-u", unit]);
        lines.push(format!("to see the logs, {place}:"));
        lines
            .push(format!("  {}", command_line(["journalctl", "-e"].into_iter().chain(selectors))));
    }
    lines
}

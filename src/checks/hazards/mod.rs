//! The harm that a new system can be seen to do, once it is on the host beside the running one.

mod boot_entry;
mod boot_space;
mod data;
mod live_switch;
mod mount;
mod release;

use super::{Finding, Hint};
use crate::change::Comparison;
use crate::cli::Hazard;
use crate::fleet::Node;
use crate::journal::Activation;

pub const FLAG: &str = "--allow-hazard";

/// `change` is from the running system to the new one.
pub fn check(node: &Node, change: &Comparison, activation: Activation) -> Vec<Finding> {
    let mut findings = data::check(node, change);
    findings.extend(mount::check(node, change));
    if matches!(activation, Activation::Switch | Activation::Test) {
        findings.extend(live_switch::check(node, change, activation));
        findings.extend(release::check(node, change));
    }
    if activation != Activation::Test {
        findings.extend(boot_space::check(node, change));
        findings.extend(boot_entry::check(node, change));
    }
    findings
}

/// The warning for a system that could not be looked at before its activation.
pub fn unchecked(node: &Node, why: &str) -> Finding {
    Finding::warning(node, "hazards", format!("was not checked for hazards: {why}"))
}

/// The flag that lifts `hazard`.
pub fn override_of(hazard: Hazard) -> &'static str {
    match hazard {
        Hazard::Data => "--allow-hazard=data",
        Hazard::Mount => "--allow-hazard=mount",
        Hazard::BootSpace => "--allow-hazard=boot-space",
        Hazard::LiveSwitch => "--allow-hazard=live-switch",
    }
}

pub fn name_of(hazard: Hazard) -> &'static str {
    &override_of(hazard)[FLAG.len() + 1..]
}

/// `verdict` follows the name of the node, and `way_out` is what to do in place of the override.
fn refusal(node: &Node, hazard: Hazard, verdict: &str, why: String, way_out: Hint) -> Finding {
    Finding::refusal(node, name_of(hazard), verdict, why)
        .hint(way_out)
        .lifted_by(override_of(hazard), "Or go ahead, on the record")
}

#[cfg(test)]
fn verdict_of(findings: impl IntoIterator<Item = Finding>) -> &'static str {
    match findings.into_iter().next() {
        Some(finding) if finding.stops(&[]) => "refuse",
        Some(_) => "warn",
        None => "pass",
    }
}

#[cfg(test)]
fn example_node() -> Node {
    Node::at(crate::fleet::Destination::Local)
}

//! Keeps each host's pass in step with what the child may activate there.
//!
//! A pass costs no round trip of its own: it goes with the next request to the host.

use super::hosts::Hosts;
use crate::checkpoint::{ActivateCall, Instruction};
use crate::context::Context;
use crate::fleet::Profile;
use crate::lease::{Host, HostSet, Pass, Stage};
use crate::model::Force;

pub fn set(hosts: &mut Hosts, set: &HostSet, pass: Pass) {
    hosts.leases.among_mut(set).for_each(|host| host.pass = pass.clone());
}

pub fn withdraw(hosts: &mut Hosts) {
    hosts.leases.hosts.iter_mut().for_each(|host| host.pass = Pass::Nothing);
}

/// Done before the build, so that deploy-rs gets through even if the guard is then killed.
pub fn name_evaluated(hosts: &mut Hosts) {
    for host in hosts.leases.hosts.iter_mut().filter(|host| host.stage == Stage::Running) {
        let profiles = host.nodes().flat_map(|node| &node.profiles);
        let closures: Vec<_> = profiles.filter_map(Profile::store_path).map(String::from).collect();
        host.pass.name(closures.iter().map(String::as_str));
    }
}

/// The closure of `call` may not have been evaluated, or its host not expected.
pub fn name_activation(hosts: &mut Hosts, turn: &HostSet, call: &ActivateCall) {
    name_evaluated(hosts);
    hosts.leases.among_mut(turn).for_each(|host| host.pass.name([&*call.closure]));
}

/// If the pass may not have reached the host, `call` carries its claims to the gate itself.
pub fn instruction_for(context: &Context, hosts: &Hosts, call: &ActivateCall) -> Instruction {
    match hosts.leases.hosts.iter().find(|host| host.logins.has(&call.destination)) {
        Some(host) if host.logins.is_out_of_touch() => {
            Instruction::GoClaiming([claims(context), claims_on(host)].concat())
        }
        _ => Instruction::Go,
    }
}

/// What an activation tells the gate of a host that the guard never reached: the ids of this
/// holder's leases there, and `--force-lock`. Empty for a host that has answered.
fn claims_on(host: &Host) -> Vec<String> {
    if host.was_reached {
        return Vec::new();
    }
    let is_forced = host.call.terms.force == Force::FromAnyone;
    let leases = host.logins.remembered().map(|id| id.as_str());
    leases.chain(is_forced.then_some("force-lock")).map(String::from).collect()
}

/// What gets this call past the gate of any host: its runs, and its overrides.
pub fn claims(context: &Context) -> Vec<String> {
    let settings = &context.settings;
    let overrides =
        [("no-lock", settings.no_lock), ("ignore-freeze", settings.terms.ignores_freeze)];
    let overrides = overrides.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag));
    context.call.runs().chain(overrides).map(String::from).collect()
}

//! Gathers the evidence that a node's address leads to another node's machine.

use crate::checks::wrong_machine::{WrongMachine, system_name};
use crate::checks::{Findings, Refusal, Warning};
use crate::fleet::{Detail, Node, Profile, ProfileDetails, Selection};
use crate::journal::Note;
use crate::model::{Facts, RUNNING_SYSTEM, SYSTEM_PROFILE};

/// What installers and fresh images call themselves.
const ANONYMOUS: [&str; 3] = ["nixos", "nixos-installer", "unnamed"];

/// `hosts` has the nodes of each host that answered, with what that host runs.
pub async fn check(
    hosts: &[(&[Node], &Facts)],
    selection: &Selection,
    names: &mut ProfileDetails,
    findings: &mut Findings,
) {
    let mut shared = Vec::new();
    let mut strangers = Vec::new();
    for (nodes, facts) in hosts {
        let is_system = |(_, profile): &(&Node, &Profile)| {
            facts.paths.get(&profile.location).is_some_and(|path| path == SYSTEM_PROFILE)
        };
        let systems: Vec<_> =
            nodes.iter().flat_map(Node::with_profiles).filter(is_system).collect();
        let Some(&first) = systems.first() else { continue };
        shared.extend(
            systems.iter().filter(|(node, _)| !node.is_same(first.0)).map(|&other| (first, other)),
        );
        let running = facts.links.get(RUNNING_SYSTEM).and_then(|link| system_name(&link.system));
        let running = running.filter(|name| !ANONYMOUS.contains(name));
        // Without deploy-rs's evaluation, a node that bears the machine's name is not worth one.
        let is_suspect = |name: &&str| first.1.closure.is_some() || *name != first.0.name;
        if !was_deployed_as(first.0, facts) {
            strangers.extend(running.filter(is_suspect).map(|name| (first, name)));
        }
    }

    let profiles: Vec<_> = shared.iter().flat_map(|&(one, other)| [one, other]).collect();
    let derivations = ProfileDetails::read(&profiles, Detail::Derivation).await;
    for (one, other) in shared {
        let both = (derivations.of(one.0, one.1), derivations.of(other.0, other.1));
        if matches!(both, (Ok(one), Ok(other)) if one != other) {
            let why = WrongMachine::SharedWith { node: one.0.name.clone() };
            findings.refuse(other.0, Refusal::WrongMachine(why));
        }
    }

    let profiles: Vec<_> = strangers.iter().map(|(system, _)| *system).collect();
    names.extend(&profiles).await;
    for ((node, profile), running) in strangers {
        let new = names.of(node, profile).ok().and_then(system_name);
        if new.is_none_or(|new| new == running) {
            continue;
        }
        match owner_of(running, node, selection).await {
            Ok(None) => {}
            Ok(Some(owner)) => {
                let why = WrongMachine::Runs { system: running.to_owned(), node: owner };
                findings.refuse(node, Refusal::WrongMachine(why));
            }
            Err(why) => {
                findings.warn(node, Warning::UnknownSystem { system: running.to_owned(), why })
            }
        }
    }
}

/// Whether the system that runs was deployed as this very node, whatever it was called then.
fn was_deployed_as(node: &Node, facts: &Facts) -> bool {
    let running = facts.links.get(RUNNING_SYSTEM).map(|link| &link.system);
    let profile = facts.links.get(SYSTEM_PROFILE).filter(|link| Some(&link.system) == running);
    profile.and_then(Note::entry_of).is_some_and(|entry| entry.node.as_ref() == Some(&node.name))
}

/// The node of `node`'s flake whose system is called `system`, unless the flake gives both one address.
async fn owner_of(
    system: &str,
    node: &Node,
    selection: &Selection,
) -> Result<Option<String>, String> {
    let Some(flake) = &node.flake else { return Ok(None) };
    let whole_flake = Selection {
        targets: Vec::from_iter((!flake.is_file).then(|| flake.reference.clone())),
        file: selection.file.clone(),
        nix_args: selection.nix_args.clone(),
        ..Selection::default()
    };
    let fleet = whole_flake.resolve().await.map_err(|error| error.to_string())?;
    if let Some(unread) = fleet.unresolved.first() {
        return Err(unread.why.clone());
    }
    let declared = fleet.nodes.iter().find(|declared| declared.is_same(node));
    let is_alias = |other: &Node| {
        let address = |node: &Node| node.destination.without_user();
        selection.hostname.is_none() && declared.is_some_and(|own| address(own) == address(other))
    };
    let others = fleet.nodes.iter().filter(|other| !other.is_same(node));
    let systems =
        others.flat_map(Node::with_profiles).filter(|(_, profile)| profile.name == "system");
    // Each name costs an evaluation, and most systems are called after their nodes.
    let (likely, rest): (Vec<_>, Vec<_>) =
        systems.partition(|(other, _)| other.name == system || is_alias(other));
    for candidates in [likely, rest] {
        let names = ProfileDetails::read(&candidates, Detail::Name).await;
        let mut owners = Vec::new();
        for (other, profile) in candidates {
            owners
                .extend((system_name(names.of(other, profile)?) == Some(system)).then_some(other));
        }
        if let Some(owner) = owners.first() {
            return Ok((!owners.iter().any(|owner| is_alias(owner))).then(|| owner.name.clone()));
        }
    }
    Ok(None)
}

//! A deploy that would turn one node's machine into another's.

use super::system_name::SystemName;
use super::{Finding, Scope};
use crate::fleet::{Detail, Fleet, Node, Profile, ProfileDetails, Role, Selection};
use crate::journal::Note;
use crate::model::{Facts, RUNNING_SYSTEM};

pub const OVERRIDE: &str = "--allow-rename";
pub(super) const CHECK: &str = "wrong-machine";
/// What installers and fresh images call themselves.
const ANONYMOUS: [&str; 3] = ["nixos", "nixos-installer", "unnamed"];

pub async fn check(scope: &mut Scope<'_>) -> Vec<Finding> {
    let (mut findings, mut strangers) = (Vec::new(), Vec::new());
    for (nodes, facts) in scope.answered() {
        let mut profiles = nodes.iter().flat_map(Node::with_profiles);
        let system = profiles.find(|(_, profile)| Role::of(profile, facts) == Role::System);
        let Some((node, profile)) = system else { continue };
        let running = facts.links.get(RUNNING_SYSTEM).and_then(SystemName::of);
        let running = running.filter(|running| !ANONYMOUS.contains(&running.name));
        // Without deploy-rs's evaluation, a node that bears the machine's name is not worth one.
        let is_suspect = |it: &SystemName| profile.closure.is_some() || it.name != node.name;
        let deployed_as = deployed_as(facts);
        if let Some(running) = running.filter(is_suspect)
            && deployed_as.as_ref() != Some(&node.name)
        {
            strangers.push(((node, profile), running, deployed_as));
        }
    }

    let (selection, names) = (scope.selection, &mut scope.names);
    let profiles: Vec<_> = strangers.iter().map(|(system, ..)| *system).collect();
    names.extend(&profiles).await;
    for ((node, profile), running, deployed_as) in strangers {
        let Ok(new) = names.of(node, profile) else { continue };
        // Where the names cannot settle it, the guard's own note may.
        let is_in_doubt = deployed_as.is_some() && running.starts(new);
        if running.is_that_of(new).unwrap_or(!is_in_doubt) {
            continue;
        }
        let likely = Vec::from_iter(deployed_as.as_deref().into_iter().chain([running.name]));
        let system = running.name;
        match owner_of(running, &likely, (node, profile), selection).await {
            Ok(None) => {}
            Ok(Some(owner)) => {
                let why = format!("it runs the system '{system}', which belongs to node '{owner}'");
                findings.push(refusal(node, why));
            }
            Err(why) => {
                let doubt = format!(
                    "runs a system called '{system}', and whose that is could not be read: {why}"
                );
                findings.push(Finding::warning(node, CHECK, doubt));
            }
        }
    }
    findings
}

pub(super) fn refusal(node: &Node, why: String) -> Finding {
    Finding::refusal(node, CHECK, "is the wrong machine", why)
        .lifted_by(OVERRIDE, "If the address is right")
}

/// The node that the guard deployed the running system as, whatever the system was called then.
fn deployed_as(facts: &Facts) -> Option<String> {
    let running = facts.links.get(RUNNING_SYSTEM).map(|link| &link.system);
    let mut holding = facts.profiles().filter(|(_, link)| Some(&link.system) == running);
    holding.find_map(|(_, link)| Note::entry_of(link)?.node)
}

/// The node of `node`'s flake that has the `running` system, unless the flake gives both one address.
/// A node that does not evaluate is an error only if no other is the owner.
async fn owner_of(
    running: SystemName<'_>,
    likely: &[&str],
    (node, system): (&Node, &Profile),
    selection: &Selection,
) -> Result<Option<String>, String> {
    let (nodes, mut error) = declared_nodes(likely, node, selection).await?;
    let declared = nodes.iter().find(|declared| declared.is_same(node));
    let is_alias = |other: &Node| {
        let address = |node: &Node| node.destination.without_user();
        selection.hostname.is_none() && declared.is_some_and(|own| address(own) == address(other))
    };
    let is_likely = |other: &Node| likely.contains(&&*other.name) || is_alias(other);
    let others = nodes.iter().filter(|other| !other.is_same(node));
    let systems = others
        .flat_map(Node::with_profiles)
        .filter(|(_, profile)| profile.is_system_profile() || profile.location == system.location);
    // Each name costs an evaluation, and most systems are called after their nodes.
    let (first, rest): (Vec<_>, Vec<_>) = systems.partition(|(other, _)| is_likely(other));
    for candidates in [first, rest] {
        let mut names = ProfileDetails::read(&candidates, Detail::Name).await;
        let mut owners = Vec::new();
        for (other, profile) in candidates {
            // One broken system fails the evaluation of all, so each then gets its own.
            names.extend(&[(other, profile)]).await;
            match names.of(other, profile) {
                Ok(name) => {
                    let is_owner = running.is_that_of(name) == Some(true)
                        || (is_likely(other) && running.starts(name));
                    owners.extend(is_owner.then_some(other));
                }
                Err(why) => error = Some(why.to_owned()),
            }
        }
        if let Some(owner) = owners.first() {
            return Ok((!owners.iter().any(|owner| is_alias(owner))).then(|| owner.name.clone()));
        }
    }
    error.map_or(Ok(None), Err)
}

/// All nodes of `node`'s flake. If they do not evaluate: `node`, the `likely` ones, and the error.
async fn declared_nodes(
    likely: &[&str],
    node: &Node,
    selection: &Selection,
) -> Result<(Vec<Node>, Option<String>), String> {
    let Some(flake) = &node.flake else { return Ok(Default::default()) };
    let resolve = async |targets| {
        let (file, nix_args) = (selection.file.clone(), selection.nix_args.clone());
        let selection = Selection { targets, file, nix_args, ..Selection::default() };
        selection.resolve().await.map_err(|error| error.to_string())
    };
    let Fleet { nodes, unresolved } =
        resolve(Vec::from_iter((!flake.is_file).then(|| flake.reference.clone()))).await?;
    let Some(unread) = unresolved.into_iter().next() else { return Ok((nodes, None)) };
    let names = likely.iter().copied().chain([&*node.name]);
    let some = resolve(names.map(|name| flake.target_for(name)).collect()).await?;
    Ok((some.nodes, Some(unread.why)))
}

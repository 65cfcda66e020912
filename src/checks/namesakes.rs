//! Nodes of one name in two flakes of one call. deploy-rs keeps what it has built by the names of the
//! node and the profile, so it would activate one of the closures for both.

use super::wrong_machine::CHECK;
use super::{Depth, Finding, Hint, Scope};
use crate::fleet::{Detail, Node, ProfileDetails};
use crate::group::group_values;

/// A host that has not answered counts too: deploy-rs may reach it.
pub async fn check(scope: &Scope<'_>) -> Vec<Finding> {
    let nodes: Vec<_> = scope.hosts.iter().flat_map(|host| &host.nodes).collect();
    if scope.depth == Depth::Quick || nodes.iter().all(|node| node.flake == nodes[0].flake) {
        return Vec::new();
    }
    let (profiles, mut pairs) = (nodes.into_iter().flat_map(Node::with_profiles), Vec::new());
    for (_, alike) in group_values(profiles.map(|it| ((&it.0.name, &it.1.name), it))) {
        let others = alike.iter().filter(|(node, _)| !node.is_same(alike[0].0));
        pairs.extend(others.map(|other| (alike[0], *other)));
    }
    let profiles: Vec<_> = pairs.iter().flat_map(|&(one, other)| [one, other]).collect();
    let paths = ProfileDetails::read(&profiles, Detail::Path).await;
    let mut findings = Vec::new();
    for ((namesake, its), (node, profile)) in pairs {
        match (paths.of(namesake, its), paths.of(node, profile)) {
            (Ok(one), Ok(other)) if one == other => {}
            (Ok(_), Ok(_)) => findings.push(refusal(node, namesake, &profile.name)),
            (Err(why), _) | (_, Err(why)) => {
                let doubt = format!("is in two flakes, which could not be compared: {why}");
                findings.push(Finding::warning(node, CHECK, doubt));
            }
        }
    }
    findings
}

fn refusal(node: &Node, namesake: &Node, profile: &str) -> Finding {
    let [own, other] =
        [node, namesake].map(|it| it.flake.as_ref().map_or("", |flake| &flake.reference));
    let why = format!("deploy-rs would give both the same profile '{profile}'");
    Finding::refusal(node, CHECK, &format!("is in both '{other}' and '{own}'"), why)
        .hint(Hint::Text("Deploy each flake in a call of its own."))
}

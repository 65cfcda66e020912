//! Two nodes of one call that have different closures, where only one of them can be deployed.

use std::hash::Hash;

use super::wrong_machine::{self, CHECK};
use super::{Finding, Hint, Scope};
use crate::fleet::{Detail, Node, Profile, ProfileDetails};
use crate::group::group_values;

type Selected<'a> = (&'a Node, &'a Profile);

/// Two nodes that lead to one machine, and to one profile there.
pub async fn in_one_profile(scope: &Scope<'_>) -> Vec<Finding> {
    let pairs = scope.answered().flat_map(|(nodes, facts)| {
        let profiles = nodes.iter().flat_map(Node::with_profiles);
        pairs_by(profiles.filter_map(|it| Some((facts.paths.get(&it.1.location)?, it))))
    });
    let refusal = |(first, profile): Selected, other: &Node| {
        let (node, profile) = (&first.name, &profile.name);
        let why = format!("node '{node}' is the same machine, and has a different {profile}");
        wrong_machine::refusal(other, why)
    };
    refuse_differing(pairs.collect(), Detail::Derivation, refusal).await
}

/// Nodes of one name in two flakes. deploy-rs keeps what it has built by the names of the node and
/// the profile, so it would activate one of the closures for both. It may reach a host that the
/// guard has not.
pub async fn under_one_name(scope: &Scope<'_>) -> Vec<Finding> {
    let profiles = scope.hosts.iter().flat_map(|host| &host.nodes).flat_map(Node::with_profiles);
    let pairs = pairs_by(profiles.map(|it| ((&it.0.name, &it.1.name), it)));
    let refusal = |(first, profile): Selected, node: &Node| {
        let [own, other] =
            [node, first].map(|it| it.flake.as_ref().map_or("", |flake| &flake.reference));
        let why = format!("deploy-rs would give both the same profile '{}'", profile.name);
        Finding::refusal(node, CHECK, &format!("is in both '{other}' and '{own}'"), why)
            .hint(Hint::Text("Deploy each flake in a call of its own."))
            .lifted_by(wrong_machine::OVERRIDE, "If either closure will do for both")
    };
    refuse_differing(pairs, Detail::Path, refusal).await
}

/// The first profile with each key, paired with every other node's that has the same.
fn pairs_by<'a, K: Eq + Hash>(
    profiles: impl Iterator<Item = (K, Selected<'a>)>,
) -> Vec<[Selected<'a>; 2]> {
    let mut pairs = Vec::new();
    for (_, alike) in group_values(profiles) {
        let others = alike.iter().filter(|(node, _)| !node.is_same(alike[0].0));
        pairs.extend(others.map(|other| [alike[0], *other]));
    }
    pairs
}

/// Refuses the second node of each pair that differs in `detail`.
async fn refuse_differing(
    pairs: Vec<[Selected<'_>; 2]>,
    detail: Detail,
    refusal: impl Fn(Selected, &Node) -> Finding,
) -> Vec<Finding> {
    let details = ProfileDetails::read(&pairs.concat(), detail).await;
    let judge = |[first, (node, profile)]: [Selected; 2]| match (
        details.of(first.0, first.1),
        details.of(node, profile),
    ) {
        (Ok(one), Ok(other)) => (one != other).then(|| refusal(first, node)),
        (Err(why), _) | (_, Err(why)) => {
            let other = &first.0.name;
            let doubt = format!("may clash with node '{other}', but did not evaluate: {why}");
            Some(Finding::warning(node, CHECK, doubt))
        }
    };
    pairs.into_iter().filter_map(judge).collect()
}

//! What a deploy writes on its hosts: journal entries, notes, and the state of each lease.

mod left_behind;
mod notes;
mod overrides;
mod refusal;
mod result;
mod start;
mod undone;

pub use left_behind::{drift, tell_of_hosts, tell_of_reserved, tell_what_is_left};
pub use overrides::overrides;
pub use refusal::refusal;
pub use result::{result, validation};
pub use start::Start;

use crate::journal::DeployedProfile;
use crate::lease::Host;
use crate::model::Facts;

fn profiles(host: &Host, facts: Option<&Facts>) -> Vec<DeployedProfile> {
    let profiles = host.nodes().flat_map(|node| &node.profiles).map(|profile| {
        let path =
            facts.and_then(|facts| facts.paths.get(&profile.location)).cloned().unwrap_or_default();
        let link = facts.and_then(|facts| facts.links.get(&path));
        let target = link.map(|link| link.target.clone()).filter(|target| !target.is_empty());
        DeployedProfile { name: profile.name.clone(), path, target }
    });
    profiles.collect()
}

//! Which closure takes the place of which, in each profile of a host.

use crate::fleet::{Node, Profile, Role};
use crate::journal::Provenance;
use crate::lease::Host;
use crate::model::label::SystemText;
use crate::model::{Facts, RUNNING_SYSTEM};
use crate::source::Revision;

#[derive(Clone, PartialEq)]
pub struct Replacement {
    pub node: Node,
    pub profile: Profile,
    /// Where the host keeps the profile.
    pub path: String,
    /// What is in effect: for a system, the running one. `None` before the first deploy.
    pub old: Option<String>,
    /// The commit that `old` was built from.
    pub old_revision: Option<Revision>,
    pub new: String,
    /// It is the host's own system, and not a container's or a user's profile.
    pub is_system: bool,
    /// The profile holds `new`, and that is in effect.
    pub is_in_place: bool,
}

/// One for each profile of `host` whose new closure is known. `facts` are from before the change,
/// and `new_closure` is given the profile and its path.
pub fn replacements(
    host: &Host,
    facts: &Facts,
    new_closure: impl Fn(&Profile, &str) -> Option<String>,
) -> Vec<Replacement> {
    let replacement = |(node, profile): (&Node, &Profile)| {
        let path = facts.paths.get(&profile.location)?;
        let (new, link) = (new_closure(profile, path)?, facts.links.get(path));
        let is_system = match Role::of(profile, facts) {
            Role::System => true,
            Role::PossibleSystem => SystemText::of(&new).is_some(),
            Role::Other => false,
        };
        let running = Some(facts.target(RUNNING_SYSTEM)).filter(|it| is_system && !it.is_empty());
        let installed = Some(facts.target(path)).filter(|target| !target.is_empty());
        let is_running = running.is_none_or(|_| {
            link.map(|link| &link.system) == facts.links.get(RUNNING_SYSTEM).map(|it| &it.system)
        });
        let provenance = Provenance::of(path, facts);
        let noted = provenance.deployed.filter(|_| !provenance.awaits_boot);
        let reported = || Revision::reported_in(facts).filter(|_| is_system);
        Some(Replacement {
            node: node.clone(),
            profile: profile.clone(),
            path: path.clone(),
            old: running.or(installed).map(String::from),
            old_revision: noted.and_then(|it| it.revision).or_else(reported),
            is_in_place: is_running && installed == Some(&new),
            is_system,
            new,
        })
    };
    host.nodes().flat_map(Node::with_profiles).filter_map(replacement).collect()
}

/// The closures that a host has to describe for `replacements` to be compared.
pub fn closures_of(replacements: &[Replacement]) -> Vec<&str> {
    let changing = replacements.iter().filter(|it| !it.is_in_place);
    changing.flat_map(|it| it.old.as_deref().into_iter().chain([&*it.new])).collect()
}

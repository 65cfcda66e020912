//! The costly facts about profiles, read for many nodes in one evaluation of each flake.

use std::rc::Rc;

use super::flake::{Detail, Details, Flake};
use super::target::Target;
use super::{Node, Profile};

pub struct ProfileDetails(Vec<(Rc<Flake>, Result<Details, String>)>);

impl ProfileDetails {
    pub async fn read(wanted: &[(&Node, &Profile)], detail: Detail) -> Self {
        let mut read: Vec<(Rc<Flake>, Result<Details, String>)> = Vec::new();
        for flake in wanted.iter().filter_map(|(node, _)| node.flake.as_ref()) {
            if read.iter().any(|(done, _)| done == flake) {
                continue;
            }
            let of_flake = wanted.iter().filter(|(node, _)| node.flake.as_ref() == Some(flake));
            let targets = of_flake.map(|(node, profile)| Target {
                node: Some(node.name.clone()),
                profile: Some(profile.name.clone()),
            });
            let details = flake.read_profiles(&targets.collect::<Vec<_>>(), detail).await;
            read.push((flake.clone(), details.map_err(|error| format!("{error:#}"))));
        }
        Self(read)
    }

    /// The detail, or why it could not be read.
    pub fn of(&self, node: &Node, profile: &Profile) -> Result<&str, &str> {
        let missing = "it was not evaluated";
        let found = self.0.iter().find(|(flake, _)| node.flake.as_ref() == Some(flake));
        let details = found.ok_or(missing)?.1.as_ref().map_err(String::as_str)?;
        let detail = details.get(&node.name).and_then(|profiles| profiles.get(&profile.name));
        detail.map(String::as_str).ok_or(missing)
    }
}

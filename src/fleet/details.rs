//! The name, derivation or store path of profiles. These are slow to evaluate, so each flake is
//! evaluated once for all its nodes, and not at all for profiles that deploy-rs has evaluated.

use std::rc::Rc;

use super::flake::{Detail, Details, Flake};
use super::target::Target;
use super::{Node, Profile};

pub struct ProfileDetails {
    detail: Detail,
    read: Vec<(Rc<Flake>, Result<Details, String>)>,
}

impl ProfileDetails {
    pub async fn read(wanted: &[(&Node, &Profile)], detail: Detail) -> Self {
        let wanted: Vec<_> =
            wanted.iter().filter(|(_, profile)| profile.closure.is_none()).collect();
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
        Self { detail, read }
    }

    /// The detail, or why it could not be read.
    pub fn of<'a>(&'a self, node: &Node, profile: &'a Profile) -> Result<&'a str, &'a str> {
        if let Some(closure) = &profile.closure {
            return Ok(match self.detail {
                Detail::Name => closure.path.rsplit('/').next().unwrap_or_default(),
                Detail::Derivation => &closure.derivation,
                Detail::Path => &closure.path,
            });
        }
        let missing = "it was not evaluated";
        let found = self.read.iter().find(|(flake, _)| node.flake.as_ref() == Some(flake));
        let details = found.ok_or(missing)?.1.as_ref().map_err(String::as_str)?;
        let detail = details.get(&node.name).and_then(|profiles| profiles.get(&profile.name));
        detail.map(String::as_str).ok_or(missing)
    }
}

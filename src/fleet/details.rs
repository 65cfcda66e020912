//! The name, derivation or store path of profiles. These are slow to evaluate, so each flake is
//! evaluated once for all its nodes, and not at all for profiles that deploy-rs has evaluated.

use std::rc::Rc;

use super::flake::{Detail, Details, Flake};
use super::target::Target;
use super::{Node, Profile};
use crate::group::group_values;

pub struct ProfileDetails {
    detail: Detail,
    read: Vec<(Rc<Flake>, Result<Details, String>)>,
}

impl ProfileDetails {
    pub fn new(detail: Detail) -> Self {
        Self { detail, read: Vec::new() }
    }

    pub async fn read(wanted: &[(&Node, &Profile)], detail: Detail) -> Self {
        let mut details = Self::new(detail);
        details.extend(wanted).await;
        details
    }

    /// Evaluates those of `wanted` that are not known yet.
    pub async fn extend(&mut self, wanted: &[(&Node, &Profile)]) {
        let unknown = wanted.iter().filter(|(node, profile)| self.of(node, profile).is_err());
        let due = unknown.filter_map(|(node, profile)| {
            let target =
                Target { node: Some(node.name.clone()), profile: Some(profile.name.clone()) };
            Some((node.flake.as_ref()?, target))
        });
        for (flake, targets) in group_values(due) {
            let details = flake.read_profiles(&targets, self.detail).await;
            self.read.push((flake.clone(), details.map_err(|error| format!("{error:#}"))));
        }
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
        let mut why = "it was not evaluated";
        for (_, details) in self.read.iter().filter(|(flake, _)| node.flake.as_ref() == Some(flake))
        {
            match details.as_ref().map(|details| details.get(&node.name)?.get(&profile.name)) {
                Ok(Some(detail)) => return Ok(detail),
                Ok(None) => {}
                Err(error) => why = error,
            }
        }
        Err(why)
    }
}

//! deploy-rs's rules for merging the command line, a profile, its node and the top level.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Destination, Flake, Login, Node, Profile, Selection};
use crate::source::account_name;

#[derive(Deserialize)]
pub struct Deploy {
    #[serde(flatten)]
    level: Level,
    nodes: BTreeMap<String, DeclaredNode>,
}

#[derive(Deserialize)]
struct DeclaredNode {
    #[serde(flatten)]
    level: Level,
    hostname: String,
    profiles: BTreeMap<String, Level>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Level {
    ssh_user: Option<String>,
    user: Option<String>,
    ssh_opts: Vec<String>,
    sudo: Option<String>,
    interactive_sudo: Option<bool>,
    /// A string or a list.
    groups: Value,
    profile_path: Option<String>,
    guard: Option<Value>,
}

impl Level {
    fn is_in(&self, group: &str) -> bool {
        let listed = self.groups.as_array().into_iter().flatten();
        self.groups == group || listed.into_iter().any(|name| name == group)
    }
}

impl Deploy {
    /// One [`Node`] for each way that deploy-rs will log in to a node.
    pub fn into_nodes(self, flake: &Rc<Flake>, selection: &Selection) -> Vec<Node> {
        let local_account = account_name();
        let mut nodes: Vec<Node> = Vec::new();
        for (name, declared) in &self.nodes {
            let first = nodes.len();
            for (profile_name, profile) in &declared.profiles {
                let levels = [profile, &declared.level, &self.level];
                let groups = &selection.groups;
                if !groups.is_empty() && !groups.iter().any(|g| levels.iter().any(|l| l.is_in(g))) {
                    continue;
                }
                let pick = |flag: &Option<String>, field: fn(&Level) -> &Option<String>| {
                    flag.clone().or_else(|| levels.iter().find_map(|level| field(level).clone()))
                };
                let ssh_user = pick(&selection.ssh_user, |level| &level.ssh_user);
                let ssh_user = ssh_user.unwrap_or_else(|| local_account.clone());
                let user = pick(&selection.profile_user, |level| &level.user);
                let user = user.unwrap_or_else(|| ssh_user.clone());
                let wants_password = (selection.interactive_sudo)
                    .or_else(|| levels.iter().find_map(|level| level.interactive_sudo));
                let becomes_root =
                    user == "root" && ssh_user != "root" && wants_password != Some(true);
                let sudo = becomes_root
                    .then(|| pick(&None, |level| &level.sudo).unwrap_or(DEFAULT_SUDO.into()));

                let destination = Destination::Ssh(Login {
                    user: Some(ssh_user),
                    host: selection.hostname.as_ref().unwrap_or(&declared.hostname).clone(),
                    options: (selection.ssh_options()).unwrap_or_else(|| {
                        levels.iter().flat_map(|l| l.ssh_opts.clone()).collect()
                    }),
                });
                let place = profile.profile_path.clone();
                let profile = Profile {
                    name: profile_name.clone(),
                    place: place.unwrap_or_else(|| format!("{user}/{profile_name}")),
                };
                match nodes[first..].iter_mut().find(|node| node.destination == destination) {
                    Some(node) => {
                        node.sudo = node.sudo.take().or(sudo);
                        node.profiles.push(profile);
                    }
                    None => nodes.push(Node {
                        name: name.clone(),
                        sudo,
                        profiles: vec![profile],
                        flake: Some(flake.clone()),
                        guard: self.guard_settings(name, declared),
                        ..Node::at(destination)
                    }),
                }
            }
        }
        nodes
    }

    fn guard_settings(&self, name: &str, node: &DeclaredNode) -> Vec<(String, Value)> {
        let top = self.level.guard.clone().map(|guard| ("deploy.guard".to_owned(), guard));
        let own =
            node.level.guard.clone().map(|guard| (format!("deploy.nodes.{name}.guard"), guard));
        // A profile has no settings, so its `guard` is passed on as an unknown key.
        let strays = node.profiles.iter().filter_map(|(profile, level)| {
            let stray = json!({ "guard": level.guard.as_ref()? });
            Some((format!("deploy.nodes.{name}.profiles.{profile}"), stray))
        });
        top.into_iter().chain(own).chain(strays).collect()
    }
}

pub const DEFAULT_SUDO: &str = "sudo -u";

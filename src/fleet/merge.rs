//! deploy-rs's rules for merging the command line, a profile, its node and the top level.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::target::Target;
use super::{Closure, Destination, Flake, GuardSettings, Login, Node, Profile, Selection};
use crate::machine::account_name;

pub const DEFAULT_SUDO: &str = "sudo -u";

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
    #[serde(default, rename = "profilesOrder")]
    profiles_order: Vec<String>,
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
    /// Only deploy-rs's own evaluation has these three.
    remote_build: Option<bool>,
    path: Option<String>,
    drv_path: Option<String>,
}

impl Level {
    fn is_in(&self, group: &str) -> bool {
        let listed = self.groups.as_array().into_iter().flatten();
        self.groups == group || listed.into_iter().any(|name| name == group)
    }
}

/// One profile's settings. The command line wins, then the profile, its node and the top level.
struct Merged<'a> {
    flags: &'a Selection,
    levels: [&'a Level; 3],
    local_account: &'a str,
}

impl<'a> Merged<'a> {
    fn first<T>(&self, field: impl Fn(&'a Level) -> Option<T>) -> Option<T> {
        self.levels.into_iter().find_map(field)
    }

    fn is_selected(&self) -> bool {
        let is_in = |group: &String| self.levels.iter().any(|level| level.is_in(group));
        self.flags.groups.is_empty() || self.flags.groups.iter().any(is_in)
    }

    fn ssh_user(&self) -> &'a str {
        let declared = self.first(|level| level.ssh_user.as_deref());
        self.flags.ssh_user.as_deref().or(declared).unwrap_or(self.local_account)
    }

    fn user(&self) -> &'a str {
        let declared = self.first(|level| level.user.as_deref());
        self.flags.profile_user.as_deref().or(declared).unwrap_or(self.ssh_user())
    }

    fn destination(&self, hostname: &str) -> Destination {
        let declared = || self.levels.iter().flat_map(|level| level.ssh_opts.clone()).collect();
        Destination::Ssh(Login {
            user: Some(self.ssh_user().to_owned()),
            host: self.flags.hostname.as_deref().unwrap_or(hostname).to_owned(),
            options: self.flags.ssh_options().unwrap_or_else(declared),
        })
    }

    fn closure(&self) -> Option<Closure> {
        let [profile, ..] = self.levels;
        let path = profile.path.clone()?;
        let derivation = profile.drv_path.clone().unwrap_or(path.clone());
        let is_built_remotely = self.first(|level| level.remote_build) == Some(true);
        Some(Closure { path, derivation, is_built_remotely })
    }

    fn asks_password(&self) -> bool {
        self.flags.interactive_sudo.or(self.first(|level| level.interactive_sudo)) == Some(true)
    }

    fn sudo_setting(&self) -> &'a str {
        self.first(|level| level.sudo.as_deref()).unwrap_or(DEFAULT_SUDO)
    }

    /// The node's way to root, unless it feeds in a password itself. It is tried whoever the
    /// profile belongs to, because the lease is for the whole host.
    fn sudo(&self) -> Option<String> {
        let sudo = self.sudo_setting();
        (self.ssh_user() != "root" && !feeds_password(sudo)).then(|| sudo.to_owned())
    }
}

/// A pipe or a redirection is how a password is fed in: `cat secret | sudo -S -u`.
pub fn feeds_password(sudo: &str) -> bool {
    sudo.replace("||", "").contains(['|', '<'])
}

impl Deploy {
    /// One [`Node`] for each distinct login that deploy-rs will use for a node.
    pub fn nodes(&self, flake: &Rc<Flake>, flags: &Selection) -> Vec<Node> {
        let local_account = &account_name();
        let mut all = Vec::new();
        for (name, declared) in &self.nodes {
            let mut logins: Vec<Node> = Vec::new();
            for (profile, level) in &declared.profiles {
                let levels = [level, &declared.level, &self.level];
                let merged = Merged { flags, levels, local_account };
                if !merged.is_selected() {
                    continue;
                }
                let destination = merged.destination(&declared.hostname);
                let default_location = format!("{}/{profile}", merged.user());
                let location = level.profile_path.clone().unwrap_or(default_location);
                let profile = Profile {
                    name: profile.clone(),
                    location,
                    user: merged.user().to_owned(),
                    sudo: merged.sudo_setting().to_owned(),
                    asks_password: merged.asks_password(),
                    order: declared.profiles_order.iter().position(|name| name == profile),
                    closure: merged.closure(),
                };
                match logins.iter_mut().find(|node| node.destination == destination) {
                    Some(node) => {
                        // The setting that deploy-rs itself uses for root is the best bet.
                        node.sudo = match merged.user() {
                            "root" => merged.sudo().or(node.sudo.take()),
                            _ => node.sudo.take().or(merged.sudo()),
                        };
                        node.asks_password |= profile.asks_password;
                        node.profiles.push(profile);
                    }
                    None => logins.push(Node {
                        name: name.clone(),
                        sudo: merged.sudo(),
                        asks_password: profile.asks_password,
                        profiles: vec![profile],
                        flake: Some(flake.clone()),
                        guard: self.guard_settings(name, declared),
                        ..Node::at(destination)
                    }),
                }
            }
            all.append(&mut logins);
        }
        all
    }

    /// Fails if the target names something that is not there.
    pub fn check(&self, Target { node, profile }: &Target) -> Result<()> {
        let Some(name) = node else { return Ok(()) };
        let node =
            self.nodes.get(name).with_context(|| format!("there is no node named '{name}'"))?;
        match profile.as_ref().filter(|profile| !node.profiles.contains_key(*profile)) {
            Some(profile) => bail!("'{name}' has no profile named '{profile}'"),
            None => Ok(()),
        }
    }

    pub fn top_settings(&self) -> GuardSettings {
        Vec::from_iter(self.level.guard.clone().map(|guard| ("deploy.guard".to_owned(), guard)))
    }

    fn guard_settings(&self, name: &str, node: &DeclaredNode) -> GuardSettings {
        let own =
            node.level.guard.clone().map(|guard| (format!("deploy.nodes.{name}.guard"), guard));
        // A profile has no settings, so its `guard` is passed on as an unknown key.
        let misplaced = node.profiles.iter().filter_map(|(profile, level)| {
            let set = json!({ "guard": level.guard.as_ref()? });
            Some((format!("deploy.nodes.{name}.profiles.{profile}"), set))
        });
        self.top_settings().into_iter().chain(own).chain(misplaced).collect()
    }
}

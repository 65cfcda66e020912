//! From a selection to the nodes that deploy-rs will touch, and how it will reach them.

mod destination;
mod details;
mod flake;
mod merge;
mod target;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use destination::{Destination, Login};
pub use details::ProfileDetails;
pub use flake::{Detail, Flake};
use target::Target;

use crate::lease::Ttl;

#[derive(Debug, Default)]
pub struct Selection {
    pub targets: Vec<String>,
    pub groups: Vec<String>,
    pub file: Option<String>,
    pub hostname: Option<String>,
    pub ssh_user: Option<String>,
    pub ssh_opts: Option<String>,
    pub profile_user: Option<String>,
    pub interactive_sudo: Option<bool>,
    pub nix_args: Vec<String>,
    pub hosts: Vec<String>,
    pub local: bool,
}

/// A name in the flake, or one that stands in for it, with one way to reach it.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub destination: Destination,
    /// The folder that relative paths in the ssh options start from, if not the current one.
    pub folder: Option<PathBuf>,
    /// A command such as `sudo -u`, where root may be had without a password.
    pub sudo: Option<String>,
    pub profiles: Vec<Profile>,
    pub flake: Option<Rc<Flake>>,
    /// The flake's `guard` sets and where they stand, weakest first.
    pub guard: Vec<(String, Value)>,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    /// Its path, or else `USER/NAME`, which only the host can turn into one.
    pub place: String,
}

/// The settings that can differ from node to node.
#[derive(Clone, Debug)]
pub struct Policy {
    pub ttl: Ttl,
    pub require_lock: bool,
    pub release_if: Option<String>,
    pub verify: Option<String>,
    pub check_downgrade: bool,
}

#[derive(Default)]
pub struct Fleet {
    pub nodes: Vec<Node>,
    pub unresolved: Vec<Unresolved>,
}

pub struct Unresolved {
    pub flake: Rc<Flake>,
    /// The nodes that were asked for, or none for all.
    pub nodes: Vec<String>,
    pub why: String,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            ttl: Ttl::DEFAULT,
            require_lock: false,
            release_if: None,
            verify: None,
            check_downgrade: true,
        }
    }
}

impl Node {
    /// Whether it is the same node, however it is reached.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.flake == other.flake
    }

    pub fn with_profiles(&self) -> impl Iterator<Item = (&Self, &Profile)> {
        self.profiles.iter().map(move |profile| (self, profile))
    }

    /// A node that no flake describes.
    pub fn at(destination: Destination) -> Self {
        Self {
            name: destination.host().to_owned(),
            destination,
            folder: None,
            sudo: Some(merge::DEFAULT_SUDO.to_owned()),
            profiles: Vec::new(),
            flake: None,
            guard: Vec::new(),
            policy: Policy::default(),
        }
    }
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        let overrides = self.ssh_user.is_some() || self.ssh_opts.is_some();
        !(self.names_nodes() || self.names_hosts() || overrides)
    }

    fn names_nodes(&self) -> bool {
        let narrows = !self.targets.is_empty() || !self.groups.is_empty();
        narrows || self.file.is_some() || self.hostname.is_some()
    }

    fn names_hosts(&self) -> bool {
        self.local || !self.hosts.is_empty()
    }

    /// The targets, with deploy-rs's default spelled out.
    pub fn flake_targets(&self) -> Vec<String> {
        match self.targets.is_empty() && (self.names_nodes() || !self.names_hosts()) {
            true => vec![".".to_owned()],
            false => self.targets.clone(),
        }
    }

    fn ssh_options(&self) -> Option<Vec<String>> {
        Some(self.ssh_opts.as_ref()?.split(' ').map(str::to_owned).collect())
    }

    /// One evaluation for each flake.
    pub async fn resolve(&self) -> Fleet {
        let mut fleet = Fleet::default();
        let flakes = self.fragments_by_flake();
        let reads = flakes.iter().map(|(flake, fragments)| self.read(flake, fragments));
        for (result, (flake, fragments)) in join_all(reads).await.into_iter().zip(&flakes) {
            match result {
                Ok(nodes) => fleet.nodes.extend(nodes),
                Err(error) => {
                    let named = fragments.iter().map(|text| {
                        Target::parse(text).map_or(Some(text.clone()), |target| target.node)
                    });
                    let nodes = named.collect::<Option<_>>().unwrap_or_default();
                    let (flake, why) = (flake.clone(), format!("{error:#}"));
                    fleet.unresolved.push(Unresolved { flake, nodes, why });
                }
            }
        }
        let named = self.hosts.iter().map(|address| {
            let options = self.ssh_options().unwrap_or_default();
            Destination::from_address(address, self.ssh_user.as_deref(), options)
        });
        fleet.nodes.extend(named.chain(self.local.then_some(Destination::Local)).map(Node::at));
        fleet
    }

    fn fragments_by_flake(&self) -> Vec<(Rc<Flake>, Vec<String>)> {
        let mut flakes: Vec<(Rc<Flake>, Vec<String>)> = Vec::new();
        for target in self.flake_targets() {
            let (reference, fragment) = match &self.file {
                Some(file) => (file.as_str(), target.as_str()),
                None => target.split_once('#').unwrap_or((&target, "")),
            };
            match flakes.iter_mut().find(|(flake, _)| flake.reference == reference) {
                Some((_, fragments)) => fragments.push(fragment.to_owned()),
                None => {
                    let flake = Flake {
                        reference: reference.to_owned(),
                        is_file: self.file.is_some(),
                        nix_args: self.nix_args.clone(),
                    };
                    flakes.push((Rc::new(flake), vec![fragment.to_owned()]));
                }
            }
        }
        flakes
    }

    async fn read(&self, flake: &Rc<Flake>, fragments: &[String]) -> Result<Vec<Node>> {
        let targets = fragments.iter().map(|fragment| Target::parse(fragment));
        let deploy: merge::Deploy =
            flake.read_settings(&targets.collect::<Result<Vec<_>>>()?).await?;
        Ok(deploy.into_nodes(flake, self))
    }
}

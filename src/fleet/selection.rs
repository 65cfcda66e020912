//! What the command line selects, and how that resolves to nodes.

use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::flake::UNEXPECTED;
use super::merge::Deploy;
use super::names::Names;
use super::target::Target;
use super::{Destination, Flake, Fleet, Node, Unresolved};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

    pub(super) fn ssh_options(&self) -> Option<Vec<String>> {
        Some(self.ssh_opts.as_ref()?.split(' ').map(str::to_owned).collect())
    }

    /// A selection of just `nodes`, which are reached in the same ways.
    pub fn narrowed_to(&self, nodes: &[&Node]) -> Self {
        let (mut targets, mut hosts, mut local) = (Vec::new(), Vec::new(), false);
        for node in nodes {
            match (&node.flake, &node.destination) {
                (Some(flake), _) if flake.is_file => targets.push(Target::spell(&node.name)),
                (Some(flake), _) => {
                    targets.push(format!("{}#{}", flake.reference, Target::spell(&node.name)))
                }
                (None, Destination::Ssh(login)) => hosts.push(login.to_string()),
                (None, Destination::Local) => local = true,
            }
        }
        let (ssh_user, ssh_opts) = (self.ssh_user.clone(), self.ssh_opts.clone());
        let rest = match targets.is_empty() {
            true => Self { ssh_user, ssh_opts, ..Self::default() },
            false => self.clone(),
        };
        Self { targets, hosts, local, ..rest }
    }

    /// Finds the selected nodes, with one evaluation for each flake.
    pub async fn resolve(&self) -> Fleet {
        let mut fleet = Fleet::default();
        let flakes = self.fragments_by_flake();
        let reads = flakes.iter().map(|(flake, fragments)| self.read(flake, fragments));
        for part in join_all(reads).await {
            fleet.nodes.extend(part.nodes);
            fleet.unresolved.extend(part.unresolved);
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

    /// A wrong target does not keep the others from resolving, so their leases are still obeyed.
    async fn read(&self, flake: &Rc<Flake>, fragments: &[String]) -> Fleet {
        let targets: Vec<_> =
            fragments.iter().filter_map(|text| Target::parse(text).ok()).collect();
        let node_in = |text: &String| Target::parse(text).map_or(Some(text.clone()), |t| t.node);
        let unresolved = |fragments: &[String], why: String, guard| Unresolved {
            flake: flake.clone(),
            nodes: fragments.iter().map(node_in).collect::<Option<_>>().unwrap_or_default(),
            why,
            guard,
            is_absent: false,
            require_lock: false,
        };
        let (deploy, names) = match read_deploy(flake, &targets).await {
            Ok(read) => read,
            Err(error) => {
                let mut why = format!("{error:#}");
                if flake.is_bare_word()
                    && let Some(target) = flake.meant_as_node().await
                {
                    why += &format!("; did you mean `{target}`?");
                }
                return Fleet { nodes: vec![], unresolved: vec![unresolved(fragments, why, None)] };
            }
        };
        let wrong = fragments.iter().filter_map(|text| {
            let (why, is_absent) = match Target::parse(text) {
                Ok(target) => {
                    let error = deploy.check(&target).err()?;
                    (format!("{error:#}; {}", names.instead_of(&target)), true)
                }
                Err(error) => (format!("{error:#}"), false),
            };
            let wrong = unresolved(std::slice::from_ref(text), why, Some(deploy.top_settings()));
            Some(Unresolved { is_absent, ..wrong })
        });
        Fleet { nodes: deploy.nodes(flake, self), unresolved: wrong.collect() }
    }
}

async fn read_deploy(flake: &Flake, targets: &[Target]) -> Result<(Deploy, Names)> {
    let json: Value = flake.read_settings(targets).await?;
    Ok((Deploy::deserialize(&json).context(UNEXPECTED)?, Names::deserialize(&json)?))
}

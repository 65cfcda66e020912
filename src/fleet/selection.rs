//! What the command line selects, and how that resolves to nodes.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::flake::UNEXPECTED;
use super::merge::Deploy;
use super::names::{Names, choices, meant_as_node};
use super::target::Target;
use super::{Destination, Flake, Fleet, Node, Unresolved};
use crate::group::group_values;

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
    /// Names of nodes.
    pub excluded: Vec<String>,
    pub skip_unreachable: bool,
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
        if self.targets.is_empty() && (self.names_nodes() || !self.names_hosts()) {
            vec![".".to_owned()]
        } else {
            self.targets.clone()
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
                (Some(flake), _) => targets.push(flake.target_for(&node.name)),
                (None, Destination::Ssh(login)) => hosts.push(login.to_string()),
                (None, Destination::Local) => local = true,
            }
        }
        let (ssh_user, ssh_opts) = (self.ssh_user.clone(), self.ssh_opts.clone());
        let rest = if targets.is_empty() {
            Self { ssh_user, ssh_opts, ..Self::default() }
        } else {
            self.clone()
        };
        Self { targets, hosts, local, excluded: Vec::new(), ..rest }
    }

    /// Whether a target asks for `node` by its name.
    pub fn names(&self, node: &Node) -> bool {
        self.targets.iter().map(|target| self.split(target)).any(|(flake, fragment)| {
            let is_own = node.flake.as_ref().is_some_and(|own| own.reference == flake.reference);
            is_own && Target::parse(fragment).is_ok_and(|it| it.node.as_ref() == Some(&node.name))
        })
    }

    /// Finds the selected nodes, with one evaluation for each flake. Fails if an excluded node
    /// does not exist, since the one that was meant would then be deployed.
    pub async fn resolve(&self) -> Result<Fleet> {
        let (mut fleet, mut names) = (Fleet::default(), Vec::new());
        let flakes = self.fragments_by_flake();
        let reads = flakes.iter().map(|(flake, fragments)| self.read(flake, fragments));
        for (part, node_names) in join_all(reads).await {
            names.push(node_names);
            fleet.nodes.extend(part.nodes);
            fleet.unresolved.extend(part.unresolved);
        }
        let named = self.hosts.iter().map(|address| {
            let options = self.ssh_options().unwrap_or_default();
            Destination::from_address(address, self.ssh_user.as_deref(), options)
        });
        let asks_password = self.interactive_sudo == Some(true);
        let named = named.chain(self.local.then_some(Destination::Local));
        fleet.nodes.extend(named.map(|at| Node { asks_password, ..Node::at(at) }));
        if let Some(names) = names.into_iter().collect::<Option<Vec<_>>>() {
            let mut names = names.concat();
            names.extend(
                fleet.nodes.iter().filter(|it| it.flake.is_none()).map(|it| it.name.clone()),
            );
            self.check_excluded(&names)?;
        }
        fleet.nodes.retain(|node| !self.excluded.contains(&node.name));
        Ok(fleet)
    }

    fn check_excluded(&self, names: &[String]) -> Result<()> {
        for name in &self.excluded {
            let instead = choices(name, names, "the selection");
            ensure!(names.contains(name), "--exclude: there is no node named '{name}'; {instead}");
        }
        Ok(())
    }

    /// A target's flake, and what it selects there.
    pub(super) fn split<'a>(&self, target: &'a str) -> (Flake, &'a str) {
        let (reference, fragment) = match &self.file {
            Some(file) => (file.as_str(), target),
            None => target.split_once('#').unwrap_or((target, "")),
        };
        let (is_file, nix_args) = (self.file.is_some(), self.nix_args.clone());
        (Flake { reference: reference.to_owned(), is_file, nix_args }, fragment)
    }

    pub(super) fn fragments_by_flake(&self) -> Vec<(Rc<Flake>, Vec<String>)> {
        group_values(self.flake_targets().iter().map(|target| {
            let (flake, fragment) = self.split(target);
            (Rc::new(flake), fragment.to_owned())
        }))
    }

    /// A wrong target does not keep the others from resolving, so their leases are still obeyed.
    /// Also returns the names of all the flake's nodes, if it evaluates.
    async fn read(&self, flake: &Rc<Flake>, fragments: &[String]) -> (Fleet, Option<Vec<String>>) {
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
        let (deploy, names) = match read_deploy(flake, &targets, &self.excluded).await {
            Ok(read) => read,
            Err(error) => {
                let mut why = format!("{error:#}");
                if flake.is_bare_word()
                    && let Some(target) = meant_as_node(flake).await
                {
                    why += &format!("; did you mean `{target}`?");
                }
                let unresolved = vec![unresolved(fragments, why, None)];
                return (Fleet { nodes: vec![], unresolved }, None);
            }
        };
        let wrong = fragments.iter().filter_map(|text| {
            let (why, is_absent) = match Target::parse(text) {
                Ok(Target { node: Some(node), .. }) if self.excluded.contains(&node) => {
                    return None;
                }
                Ok(target) => {
                    let error = deploy.check(&target).err()?;
                    (format!("{error:#}; {}", names.instead_of(&target)), true)
                }
                Err(error) => (format!("{error:#}"), false),
            };
            let wrong = unresolved(std::slice::from_ref(text), why, Some(deploy.top_settings()));
            Some(Unresolved { is_absent, ..wrong })
        });
        let fleet = Fleet { nodes: deploy.nodes(flake, self), unresolved: wrong.collect() };
        (fleet, Some(names.node_names))
    }
}

async fn read_deploy(
    flake: &Flake,
    targets: &[Target],
    excluded: &[String],
) -> Result<(Deploy, Names)> {
    let json: Value = flake.read_settings(targets, excluded).await?;
    Ok((Deploy::deserialize(&json).context(UNEXPECTED)?, Names::deserialize(&json)?))
}

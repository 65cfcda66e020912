//! Which leases each holder took from this machine, and how to get back to them without Nix.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Holder;
use crate::fleet::{Destination, Flake, Node};
use crate::state::{self, FORMAT_VERSION};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub lease: String,
    destination: Destination,
    folder: Option<PathBuf>,
    sudo: Option<String>,
    nodes: Vec<NodeName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct NodeName {
    name: String,
    flake: Option<String>,
}

/// The nodes that `holder` took leases for, as they were reached: those of `flake`, or else all.
pub fn nodes(holder: &Holder, flake: Option<&Rc<Flake>>) -> Vec<Node> {
    let identity = flake.map(|flake| flake.identity());
    let mut nodes = Vec::new();
    for record in recall_all(holder) {
        let wanted = record.nodes.iter().filter(|node| flake.is_none() || node.flake == identity);
        nodes.extend(wanted.map(|node| Node {
            name: node.name.clone(),
            flake: flake.cloned(),
            folder: record.folder.clone(),
            sudo: record.sudo.clone(),
            ..Node::at(record.destination.clone())
        }));
    }
    nodes
}

pub(super) fn recall_all(holder: &Holder) -> Vec<Record> {
    let files = state::files_in(&folder_of(holder));
    let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "json"));
    let mut records: Vec<Record> = files.filter_map(|file| state::read(&file)).collect();
    records.sort_by_key(|record| record.nodes.first().map(|node| node.name.clone()));
    records
}

pub(super) fn recall(holder: &Holder, destination: &Destination) -> Option<Record> {
    state::read(&file_of(holder, destination))
}

/// `nodes` share one destination. Nodes that the same lease was taken for earlier are kept.
pub(super) fn remember(holder: &Holder, nodes: &[Node], lease: &str) -> io::Result<()> {
    let destination = &nodes[0].destination;
    let mut record =
        recall(holder, destination).filter(|old| old.lease == lease).unwrap_or(Record {
            version: FORMAT_VERSION,
            lease: lease.to_owned(),
            destination: destination.clone(),
            folder: None,
            sudo: None,
            nodes: Vec::new(),
        });
    let folder = nodes[0].folder.clone().or_else(|| std::env::current_dir().ok());
    record.folder = folder.filter(|folder| folder.to_str().is_some());
    record.sudo = nodes.iter().find_map(|node| node.sudo.clone()).or(record.sudo);
    for node in nodes {
        let flake = node.flake.as_ref().map(|flake| flake.identity());
        let is_known =
            |old: &NodeName| old.name == node.name && (flake.is_none() || old.flake == flake);
        if !record.nodes.iter().any(is_known) {
            record.nodes.push(NodeName { name: node.name.clone(), flake });
        }
    }
    state::write(&file_of(holder, destination), &record)
}

pub(super) fn forget(holder: &Holder, destination: &Destination) {
    let _ = std::fs::remove_file(file_of(holder, destination));
}

/// For leases that were also taken under another of their host's names.
pub fn forget_leases(holder: &Holder, leases: &HashSet<String>) {
    for record in recall_all(holder).iter().filter(|record| leases.contains(&record.lease)) {
        forget(holder, &record.destination);
    }
}

fn folder_of(holder: &Holder) -> PathBuf {
    state::path("leases").join(state::key([&holder.name].into_iter().chain(&holder.workspace)))
}

fn file_of(holder: &Holder, destination: &Destination) -> PathBuf {
    let mut parts = vec![destination.to_string()];
    if let Destination::Ssh(login) = destination {
        parts.extend_from_slice(&login.options);
    }
    folder_of(holder).join(state::key(parts)).with_extension("json")
}

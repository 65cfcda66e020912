//! The nodes as deploy-rs itself has evaluated them. It does that once for each target.

use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::merge::Deploy;
use super::target::Target;
use super::{Flake, Node, Selection};

/// A Nix function that adds each profile's derivation to an evaluation that lacks them.
pub const ADD_DERIVATIONS: &str = include_str!("../../nix/add-derivations.nix");

#[derive(Default)]
pub struct Evaluations {
    by_flake: Vec<(Rc<Flake>, Value)>,
    count: usize,
}

impl Evaluations {
    /// `flake` is `None` where deploy-rs imported a file or a folder.
    pub fn add(&mut self, flake: Option<String>, json: &str, selection: &Selection) -> Result<()> {
        let mut deploy: Value = serde_json::from_str(json)?;
        Deploy::deserialize(&deploy).context("`deploy` is not as the guard expects")?;
        let target = selection.flake_targets().get(self.count).cloned().unwrap_or_default();
        let (typed, fragment) = selection.split(&target);
        if flake.is_none() {
            narrow(&mut deploy, &Target::parse(fragment).unwrap_or_default());
        }
        let flake = Flake { reference: flake.unwrap_or(typed.reference), ..typed };
        match self.by_flake.iter_mut().find(|(known, _)| **known == flake) {
            Some((_, known)) => unite(known, deploy),
            None => self.by_flake.push((Rc::new(flake), deploy)),
        }
        self.count += 1;
        Ok(())
    }

    /// How many targets deploy-rs has evaluated.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether deploy-rs has evaluated every target.
    pub fn is_complete(&self, selection: &Selection) -> bool {
        self.count >= selection.flake_targets().len()
    }

    pub fn nodes(&self, selection: &Selection) -> Vec<Node> {
        nodes_in(&self.by_flake, selection)
    }
}

pub(super) fn nodes_in(by_flake: &[(Rc<Flake>, Value)], selection: &Selection) -> Vec<Node> {
    let nodes_of = |(flake, deploy): &(Rc<Flake>, Value)| {
        Deploy::deserialize(deploy).map(|deploy| deploy.nodes(flake, selection))
    };
    by_flake.iter().flat_map(nodes_of).flatten().collect()
}

/// A file is evaluated whole, whatever the target.
fn narrow(deploy: &mut Value, Target { node, profile }: &Target) {
    let keep_only = |set: &mut Value, name: &Option<String>| {
        if let Some((set, name)) = set.as_object_mut().zip(name.as_ref()) {
            set.retain(|key, _| key == name);
        }
    };
    keep_only(&mut deploy["nodes"], node);
    for node in deploy["nodes"].as_object_mut().into_iter().flat_map(|nodes| nodes.values_mut()) {
        keep_only(&mut node["profiles"], profile);
    }
}

fn unite(known: &mut Value, more: Value) {
    match (known, more) {
        (Value::Object(known), Value::Object(more)) => {
            for (key, value) in more {
                unite(known.entry(key).or_insert(Value::Null), value);
            }
        }
        (known, more) => *known = more,
    }
}

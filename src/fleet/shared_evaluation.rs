//! deploy-rs evaluates a flake once for each target. Where the guard has turned one target into
//! many, the first of those evaluations covers them all, and answers the others.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::ExplicitTarget;
use super::flake::nix_string;
use super::target::Target;

const SHARE_EVALUATION: &str = include_str!("../../nix/share-evaluation.nix");

/// What to do about one of deploy-rs's evaluations.
#[derive(Debug, PartialEq, Eq)]
pub enum Sharing {
    None,
    /// A Nix function, to apply to deploy-rs's expression.
    Wrap(String),
    /// The result, with no need to run Nix.
    Answer(String),
}

/// Flakes are known by their references, and the file of `--file` by `None`.
#[derive(Default)]
pub struct SharedEvaluations {
    nodes: HashMap<Option<String>, Vec<String>>,
    results: HashMap<Option<String>, Value>,
    /// The nodes that deploy-rs looks for under another name, each with that name.
    aliases: Vec<(String, String)>,
    /// The evaluation that is running covers all the shared nodes of its flake.
    is_widened: bool,
}

impl SharedEvaluations {
    pub fn new(targets: &[ExplicitTarget]) -> Self {
        let mut nodes: HashMap<_, Vec<String>> = HashMap::new();
        // A file is evaluated whole for any target, with the nodes that were left out.
        for target in targets.iter().filter(|it| it.is_from_whole_flake || it.flake.is_file) {
            let key = (!target.flake.is_file).then(|| target.flake.reference.clone());
            nodes.entry(key).or_default().extend(target.node.clone());
        }
        if targets.iter().any(|target| target.node.is_none()) {
            // The guard does not know all that deploy-rs needs of the file.
            nodes.remove(&None);
        }
        let aliases = targets.iter().filter_map(ExplicitTarget::escaped_node);
        let aliases = aliases.map(|(node, alias)| (node.to_owned(), alias)).collect();
        Self { nodes, aliases, ..Self::default() }
    }

    /// `node` is the one that deploy-rs asks for, if it asks for one with all its profiles.
    pub fn before(&mut self, flake: &Option<String>, node: Option<&str>) -> Sharing {
        let sharing = self.sharing(flake, node).unwrap_or(Sharing::None);
        self.is_widened = matches!(sharing, Sharing::Wrap(_));
        sharing
    }

    /// Returns what deploy-rs is to get in place of `json`, if anything.
    pub fn after(&mut self, flake: &Option<String>, json: &str) -> Option<String> {
        if !self.is_widened && self.aliases.is_empty() {
            return None;
        }
        let mut result = serde_json::from_str(json).ok().filter(Value::is_object)?;
        if self.is_widened {
            self.results.insert(flake.clone(), result.clone());
        }
        let nodes = result.get_mut("nodes")?.as_object_mut()?;
        let copy =
            |(node, alias): &(String, String)| Some((alias.clone(), nodes.get(node)?.clone()));
        let copies: Vec<_> = self.aliases.iter().filter_map(copy).collect();
        if copies.is_empty() {
            return None;
        }
        nodes.extend(copies);
        Some(result.to_string())
    }

    fn sharing(&self, flake: &Option<String>, node: Option<&str>) -> Option<Sharing> {
        let (names, result) = (self.nodes.get(flake)?, self.results.get(flake));
        let in_nix =
            |value: Value| format!("(builtins.fromJSON {})", nix_string(&value.to_string()));
        if flake.is_none() {
            return Some(result.map(|all| Sharing::Answer(all.to_string())).unwrap_or_else(|| {
                let kept = in_nix(names.iter().map(|name| (name.clone(), Value::Null)).collect());
                Sharing::Wrap(format!(
                    "deploy: deploy // {{ nodes = builtins.intersectAttrs {kept} deploy.nodes; }}"
                ))
            }));
        }
        let node = node.filter(|node| names.iter().any(|name| name == node))?;
        if let Some(all) = result {
            let part = Target { node: Some(node.to_owned()), profile: None }.part_of(all)?;
            return Some(Sharing::Answer(part.to_string()));
        }
        let request = in_nix(json!({ "asked": node, "names": names }));
        Some(Sharing::Wrap(format!("({SHARE_EVALUATION}) {request}")))
    }
}

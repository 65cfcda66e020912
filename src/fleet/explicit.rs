//! deploy-rs cannot leave a node out, and takes a flake's nodes in random order. So where either
//! matters, the guard names each node as a target of its own.

use std::rc::Rc;

use super::target::{Target, escape};
use super::{Flake, Node, Selection, Unresolved};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExplicitTarget {
    pub flake: Rc<Flake>,
    /// `None` where the guard could not resolve the target, which then stays as it was typed.
    pub node: Option<String>,
    /// As deploy-rs is given it.
    pub text: String,
    /// The user named the whole flake, which deploy-rs would have evaluated once.
    pub is_from_whole_flake: bool,
}

impl ExplicitTarget {
    /// Targets that select just `nodes` and what is `unresolved`, in the order of the user's own.
    pub fn all(selection: &Selection, nodes: &[Node], unresolved: &[Unresolved]) -> Vec<Self> {
        let mut targets: Vec<Self> = Vec::new();
        for text in selection.flake_targets() {
            let (flake, fragment) = selection.split(&text);
            let named = Target::parse(fragment).map_or(Some(fragment.to_owned()), |it| it.node);
            let typed = Self {
                flake: Rc::new(flake),
                node: named.clone(),
                text: text.clone(),
                is_from_whole_flake: false,
            };
            let is_unresolved = unresolved.iter().any(|it| {
                let is_listed = named.as_ref().is_some_and(|name| it.nodes.contains(name));
                it.flake == typed.flake && (is_listed || !it.did_evaluate())
            });
            match &named {
                Some(name) if selection.excluded.contains(name) => {}
                _ if is_unresolved => targets.push(Self { node: None, ..typed }),
                Some(_) if nodes.iter().any(|node| typed.selects(node)) => targets.push(typed),
                Some(_) => {}
                None => add_whole_flake(&mut targets, &typed.flake, nodes),
            }
        }
        targets
    }

    /// The node and its name as spelled, where those differ. deploy-rs does not undo a target's
    /// escapes, so it evaluates the one and then looks for the other.
    pub fn escaped_node(&self) -> Option<(&str, String)> {
        let node = self.node.as_deref()?;
        Some((node, escape(node))).filter(|(node, escaped)| node != escaped)
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.node.as_ref() == Some(&node.name) && node.flake.as_ref() == Some(&self.flake)
    }
}

/// A node that is there already is not added again, so `--targets .#canary .` deploys it once.
fn add_whole_flake(targets: &mut Vec<ExplicitTarget>, flake: &Rc<Flake>, nodes: &[Node]) {
    for node in nodes.iter().filter(|node| node.flake.as_ref() == Some(flake)) {
        let text = flake.target_for(&node.name);
        if !targets.iter().any(|known| known.flake == *flake && known.text == text) {
            let node = Some(node.name.clone());
            let flake = flake.clone();
            targets.push(ExplicitTarget { flake, node, text, is_from_whole_flake: true });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::Destination;

    /// The targets for `typed`, where the flake's remaining nodes are `a`, `b.c` and `d`.
    fn explicit(typed: &[&str], file: Option<&str>, broken: Option<&str>) -> Vec<String> {
        let selection = Selection {
            targets: typed.iter().map(|text| text.to_string()).collect(),
            file: file.map(String::from),
            excluded: vec!["excluded".into()],
            ..Selection::default()
        };
        let flake = |target| Rc::new(selection.split(target).0);
        let nodes = ["a", "b.c", "d"].map(|name| Node {
            name: name.into(),
            flake: Some(flake(".")),
            ..Node::at(Destination::Local)
        });
        let unresolved = broken.map(|target| Unresolved {
            flake: flake(target),
            nodes: Vec::new(),
            why: String::new(),
            guard: None,
            is_absent: false,
            require_lock: false,
        });
        let targets = ExplicitTarget::all(&selection, &nodes, unresolved.as_slice());
        targets.into_iter().map(|target| target.text).collect()
    }

    #[test]
    fn a_whole_flake_or_file_becomes_its_remaining_nodes() {
        assert_eq!(explicit(&[], None, None), [".#a", r#".#"b.c"."#, ".#d"]);
        assert_eq!(explicit(&[], Some("f.nix"), None), ["a", r#""b.c"."#, "d"]);
        assert_eq!(explicit(&[".#d", "."], None, None), [".#d", ".#a", r#".#"b.c"."#]);
    }

    #[test]
    fn named_targets_keep_their_order_and_profiles_unless_they_are_left_out() {
        let typed = [".#d.app", ".#off.system", ".#excluded", ".#a"];
        assert_eq!(explicit(&typed, None, None), [".#d.app", ".#a"]);
    }

    #[test]
    fn a_flake_that_does_not_evaluate_stays_as_typed_but_for_its_excluded_nodes() {
        let typed = ["../x#web", "../x#excluded", ".#a"];
        assert_eq!(explicit(&typed, None, Some("../x")), ["../x#web", ".#a"]);
    }
}

//! The names that a flake really has, for telling someone what they may have meant.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Flake;
use super::target::Target;
use crate::suggest::closest;

const MOST_LISTED: usize = 12;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Names {
    pub node_names: Vec<String>,
    /// Only the selected nodes.
    nodes: BTreeMap<String, NodeNames>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeNames {
    profile_names: Vec<String>,
}

impl Names {
    /// What there is in place of a node or a profile that the flake lacks.
    pub fn instead_of(&self, Target { node, profile }: &Target) -> String {
        let node = node.as_deref().unwrap_or_default();
        match self.nodes.get(node).zip(profile.as_ref()) {
            Some((found, profile)) => choices(profile, &found.profile_names, "it"),
            None => choices(node, &self.node_names, "the flake"),
        }
    }
}

pub fn choices(typed: &str, names: &[String], owner: &str) -> String {
    let listed = match names.split_at_checked(MOST_LISTED) {
        _ if names.is_empty() => "none".to_owned(),
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    };
    match closest(typed, names.iter().map(String::as_str)) {
        Some(name) => format!("did you mean '{name}'? ({owner} has {listed})"),
        None => format!("{owner} has {listed}"),
    }
}

/// If `flake`, a bare word, resembles a node of the current flake, the target that selects that node.
pub async fn meant_as_node(flake: &Flake) -> Option<String> {
    let here = Flake { reference: ".".into(), is_file: false, nix_args: flake.nix_args.clone() };
    let names = here.read_settings::<Names>(&[], &[]).await.ok()?.node_names;
    let word = flake.reference.as_str();
    let closest = |word| closest(word, names.iter().map(String::as_str));
    match closest(word) {
        Some(node) => Some(format!(".#{}", Target::spell(node))),
        None => {
            let Target { node, profile } = Target::parse(word).ok()?;
            Some(format!(".#{}.{}", Target::spell(closest(&node?)?), profile?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_and_the_nearest_name_is_still_offered() {
        let names: Vec<_> = ('a'..='n').map(|letter| letter.to_string().repeat(3)).collect();
        let expected = "did you mean 'nnn'? (it has aaa, bbb, ccc, ddd, eee, fff, ggg, hhh, iii, \
            jjj, kkk, lll and 2 more)";
        assert_eq!(choices("nn", &names, "it"), expected);
        assert_eq!(choices("web", &[], "it"), "it has none");
    }
}

//! The argument of nix/read-deploy.nix, in batches that fit on a command line.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::target::Target;

/// Linux allows 128 KiB in one argument, and quoting for Nix can double the length.
const BATCH_BYTES: usize = 56 * 1024;

/// At least one request. Each node is in only one of them.
pub fn batches(targets: &[Target], excluded: &[String], detail: &str) -> Vec<String> {
    let request = |nodes: Value| {
        json!({ "nodes": nodes, "excluded": excluded, "detail": detail }).to_string()
    };
    let mut wanted: BTreeMap<&str, Option<BTreeSet<&str>>> = BTreeMap::new();
    for Target { node, profile } in targets {
        let Some(node) = node else { return vec![request(Value::Null)] };
        match (wanted.entry(node).or_insert(Some(BTreeSet::new())), profile) {
            (Some(profiles), Some(profile)) => drop(profiles.insert(profile)),
            (profiles, _) => *profiles = None,
        }
    }
    let (mut requests, mut batch, mut size) = (Vec::new(), BTreeMap::new(), 0);
    for (node, profiles) in wanted {
        if size > BATCH_BYTES {
            requests.push(request(json!(std::mem::take(&mut batch))));
            size = 0;
        }
        size += json!([node, profiles]).to_string().len();
        batch.insert(node, profiles);
    }
    requests.push(request(json!(batch)));
    requests
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(fragments: &[&str]) -> Vec<String> {
        let targets: Vec<_> = fragments.iter().map(|text| Target::parse(text).unwrap()).collect();
        batches(&targets, &[], "name")
    }

    #[test]
    fn a_wider_target_absorbs_a_narrower_one() {
        let nodes =
            |targets| serde_json::from_str::<Value>(&requests(targets)[0]).unwrap()["nodes"].take();
        let mixed = ["a.x", "a.y", "b.x", "b", "c", "c.x"];
        assert_eq!(nodes(&mixed), json!({ "a": ["x", "y"], "b": null, "c": null }));
        assert_eq!(nodes(&["a.x", ""]), Value::Null);
        assert_eq!(nodes(&[]), json!({}));
    }
}

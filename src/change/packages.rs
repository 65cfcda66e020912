//! Packages and their versions, as the names of store paths tell them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::changes::PackageChange;

/// What NixOS and deploy-rs generate, and name after a version or a number of something else.
const GENERATED: [&str; 7] =
    ["activatable-", "nixos-system-", "darwin-system", "initrd-", "unit-", "etc-", "X-Re"];
/// The words that end a version. Any other names an output, such as `bin` or `modules`.
const STAGES: [&str; 6] = ["alpha", "beta", "rc", "pre", "git", "unstable"];

/// The versions of each package, by its name.
#[derive(Default)]
pub struct Packages(pub BTreeMap<String, BTreeSet<String>>);

impl Packages {
    /// `store_name` is a store path without its folder and hash.
    pub(super) fn add(&mut self, store_name: &str) {
        if let Some((name, version)) = split(store_name) {
            self.0.entry(name.to_owned()).or_default().insert(version.to_owned());
        }
    }

    /// By name.
    pub(super) fn changes_to(&self, new: &Self) -> Vec<PackageChange> {
        let names: BTreeSet<_> = self.0.keys().chain(new.0.keys()).collect();
        let changed = names.into_iter().filter(|name| self.0.get(*name) != new.0.get(*name));
        let change = |name: &String| PackageChange {
            name: name.clone(),
            from: self.versions_of(name),
            to: new.versions_of(name),
        };
        changed.map(change).collect()
    }

    fn versions_of(&self, name: &str) -> Option<String> {
        Some(Vec::from_iter(self.0.get(name)?.iter().map(String::as_str)).join("/"))
    }
}

fn split(store_name: &str) -> Option<(&str, &str)> {
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphabetic());
    let mut dashes = store_name.match_indices('-').map(|(at, _)| at);
    let dash = dashes.find(|at| store_name[at + 1..].starts_with(|c: char| c.is_ascii_digit()))?;
    let (name, mut version) = (&store_name[..dash], &store_name[dash + 1..]);
    let is_file = version.rsplit_once('.').is_some_and(|(_, end)| end.len() > 1 && is_word(end));
    if is_file || GENERATED.iter().any(|start| name.starts_with(start)) {
        return None;
    }
    while let Some((rest, last)) = version.rsplit_once('-')
        && is_word(last)
        && !STAGES.contains(&last)
    {
        version = rest;
    }
    Some((name, version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_name_gives_a_package_only_if_it_has_a_version() {
        for (store_name, expected) in [
            ("nginx-1.28.0", Some(("nginx", "1.28.0"))),
            ("util-linux-minimal-2.41-bin", Some(("util-linux-minimal", "2.41"))),
            ("linux-6.12.40-modules-shrunk", Some(("linux", "6.12.40"))),
            ("glibc-2.40-66", Some(("glibc", "2.40-66"))),
            ("python3.12-six-1.0-beta", Some(("python3.12-six", "1.0-beta"))),
            ("tool-0-unstable-2026-01-02-man", Some(("tool", "0-unstable-2026-01-02"))),
            ("tzdata-2026b", Some(("tzdata", "2026b"))),
            ("system-path", None),
            ("udev-99-local.rules", None),
            ("unit-script-backup-2-start", None),
            ("nixos-system-web-26.05.20260710.8f0500b", None),
        ] {
            assert_eq!(split(store_name), expected, "{store_name}");
        }
    }

    #[test]
    fn outputs_and_rebuilds_are_no_change_and_a_second_version_is() {
        let of = |names: &str| {
            let mut packages = Packages::default();
            names.split(' ').for_each(|name| packages.add(name));
            packages
        };
        let changes = of("a-1 b-1 c-1 d-1").changes_to(&of("a-1-bin a-1 b-1 b-2 d-2 e-1"));
        let shown: Vec<_> = changes.iter().map(ToString::to_string).collect();
        assert_eq!(shown, ["b 1 -> 1/2", "- c 1", "d 1 -> 2", "+ e 1"]);
    }
}

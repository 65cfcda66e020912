//! What remote/contents.sh prints about a closure.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::boot_folder::BootFolder;
use super::fstab::Mount;
use super::packages::Packages;
use crate::model::label::Label;

#[derive(Default)]
pub struct Contents {
    /// The system inside deploy-rs's wrapper, or else the closure itself.
    pub system: String,
    pub is_nixos: bool,
    pub label: Option<Label>,
    /// `None` if Nix did not list them.
    pub packages: Option<Packages>,
    /// Why not.
    pub nix_error: Option<String>,
    /// Which of its kernel, initrd and modules are not those that the host has booted.
    pub unbooted: Vec<String>,
    /// Its name, if it is a specialisation of one of the host's generations.
    pub specialisation: Option<String>,
    /// Each unit that a target wants or requires, with that target.
    pub wanted_units: BTreeSet<(String, String)>,
    pub inhibitors: BTreeMap<String, Value>,
    pub mounts: Vec<Mount>,
    /// The names in its crypttab.
    pub encrypted_volumes: BTreeSet<String>,
    /// By the name of its container, which is `-` for the host's own.
    pub postgresql: BTreeMap<String, DataFolder>,
    pub boot_folder: BootFolder,
    /// The boot entry that would start in its place.
    pub pinned_entry: Option<String>,
}

pub struct DataFolder {
    pub path: String,
    pub state: DataState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataState {
    Filled,
    /// It has no database, or does not exist.
    Empty,
    /// The account may not look there, or it is mounted in a container alone.
    Hidden,
}

/// Each closure by the path that it was asked about under.
pub(super) fn parse(listing: &str) -> Vec<(String, Contents)> {
    let listing = format!("\n{listing}");
    let closures = listing.split("\nclosure ").skip(1).filter_map(|text| text.split_once('\n'));
    closures.map(|(path, lines)| (path.to_owned(), Contents::parse(lines))).collect()
}

impl Contents {
    /// What a profile holds before its first deploy.
    pub(super) fn nothing() -> Self {
        Self { packages: Some(Packages::default()), ..Self::default() }
    }

    pub fn parse(lines: &str) -> Self {
        let (mut contents, mut inhibitors) = (Self::default(), String::new());
        for line in lines.lines() {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            match key {
                "system" => contents.system = value.to_owned(),
                "nixos" => contents.is_nixos = true,
                "label" => contents.label = Label::of_host(value),
                "listed" => contents.packages = Some(Packages::default()),
                "unlisted" => contents.nix_error = Some(value.to_owned()),
                "package" => contents.packages.iter_mut().for_each(|all| all.add(value)),
                "unbooted" => contents.unbooted.push(value.replace("kernel-modules", "modules")),
                "specialisation" => contents.specialisation = Some(value.to_owned()),
                "wanted" => contents.wanted_units.extend(wanted_unit(value)),
                "inhibitors" => inhibitors += value,
                "mount" => contents.mounts.extend(Mount::parse(value)),
                "crypttab" => contents.encrypted_volumes.extend(volume_name(value)),
                "postgresql" => contents.postgresql.extend(DataFolder::parse(value)),
                "pinned" => contents.pinned_entry = Some(value.to_owned()),
                _ => contents.boot_folder.add(key, value),
            }
        }
        Self { inhibitors: serde_json::from_str(&inhibitors).unwrap_or_default(), ..contents }
    }
}

/// From a path such as `multi-user.target.wants/nginx.service`.
fn wanted_unit(path: &str) -> Option<(String, String)> {
    let (folder, unit) = path.split_once('/')?;
    Some((unit.to_owned(), folder.rsplit_once('.')?.0.to_owned()))
}

fn volume_name(line: &str) -> Option<String> {
    line.split_whitespace().next().filter(|name| !name.starts_with('#')).map(String::from)
}

impl DataFolder {
    /// Also returns its container.
    fn parse(text: &str) -> Option<(String, Self)> {
        let (container, text) = text.split_once(' ')?;
        let (state, path) = text.split_once(' ')?;
        let state = match state {
            "filled" => DataState::Filled,
            "empty" => DataState::Empty,
            _ => DataState::Hidden,
        };
        Some((container.to_owned(), Self { path: path.trim_end_matches('/').to_owned(), state }))
    }
}

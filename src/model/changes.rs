//! What a deploy changes on a host, as JSON and the journal have it. `None` is what was not read.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Whether any closure differs. If nothing below does, only its configuration has changed.
    pub changed: bool,
    pub commits: Option<Commits>,
    pub packages: Option<Vec<PackageChange>>,
    /// Why the packages were not read.
    pub error: Option<String>,
    pub units: Option<UnitChanges>,
    pub reboot: Option<bool>,
    pub reboot_reasons: Vec<String>,
    /// The specialisation that the host leaves.
    pub specialisation: Option<String>,
    /// What the journal has no room for.
    #[serde(skip_serializing_if = "Omitted::is_nothing")]
    pub omitted: Omitted,
}

/// Newest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Commits {
    pub gained: Vec<CommitLine>,
    pub lost: Vec<CommitLine>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitLine {
    pub id: String,
    pub subject: String,
}

/// Several versions of one package are parted by `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct PackageChange {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct UnitChanges {
    pub stop: Vec<String>,
    pub restart: Vec<String>,
    pub reload: Vec<String>,
    pub start: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Omitted {
    pub gained: usize,
    pub lost: usize,
    pub packages: usize,
}

impl Omitted {
    fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for PackageChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.name, &self.from, &self.to) {
            (name, Some(from), Some(to)) => write!(f, "{name} {from} -> {to}"),
            (name, None, Some(to)) => write!(f, "+ {name} {to}"),
            (name, from, None) => write!(f, "- {name} {}", from.as_deref().unwrap_or_default()),
        }
    }
}

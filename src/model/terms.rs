//! Who asks for a lease, and on what terms.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    pub name: String,
    /// Tells apart workspaces whose folders share a name. An explicit holder has none.
    pub workspace: Option<String>,
}

/// Ordered by length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ttl {
    Seconds(u64),
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Force {
    #[default]
    No,
    FromAnyone,
    From(String),
}

/// What flags and variables ask of every lease of this call.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub ttl: Option<Ttl>,
    pub reason: Option<String>,
    pub force: Force,
}

impl Ttl {
    pub const DEFAULT: Self = Self::Seconds(3600);
}

/// As it is stored.
impl fmt::Display for Ttl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Seconds(seconds) => seconds.fmt(f),
            Self::Never => f.write_str("never"),
        }
    }
}

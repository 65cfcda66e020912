//! From a selection to the nodes that deploy-rs will touch, and how it will reach them.

mod ahead;
mod cache;
mod destination;
mod details;
mod evaluated;
mod explicit;
mod flake;
mod merge;
mod names;
mod request;
mod role;
mod selection;
mod shared_evaluation;
mod store;
mod target;

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

pub use ahead::{WholeEvaluation, WholeResults};
pub use destination::{Destination, Login};
pub use details::ProfileDetails;
pub use evaluated::{ADD_DERIVATIONS, Evaluations};
pub use explicit::ExplicitTarget;
pub use flake::{Detail, Flake};
pub use merge::{DEFAULT_SUDO, feeds_password};
pub use names::meant_as_node;
pub use role::Role;
pub use selection::Selection;
pub use shared_evaluation::{SharedEvaluations, Sharing};
pub use store::store_root;
pub use target::read_nix_string;

use crate::model::{Policy, SYSTEM_PROFILE};

/// The flake's `guard` sets with their attribute paths. Later ones override earlier ones.
pub type GuardSettings = Vec<(String, Value)>;

/// A node of the flake, or a host given by `--host` or `--local`, with one login to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub destination: Destination,
    /// The folder that relative paths in the ssh options start from, if not the current one.
    pub folder: Option<PathBuf>,
    /// A command such as `sudo -u`, where the guard may try it.
    pub sudo: Option<String>,
    /// `interactiveSudo`, for any of its profiles.
    pub asks_password: bool,
    pub profiles: Vec<Profile>,
    pub flake: Option<Rc<Flake>>,
    pub guard: GuardSettings,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: String,
    /// Its path, or else `USER/NAME`, which only the host can turn into one.
    pub location: String,
    pub user: String,
    /// What deploy-rs runs to become `user`, such as `sudo -u`.
    pub sudo: String,
    /// `interactiveSudo`.
    pub asks_password: bool,
    /// Its place in the node's `profilesOrder`.
    pub order: Option<usize>,
    /// Known once deploy-rs has evaluated the profile.
    pub closure: Option<Closure>,
}

/// What deploy-rs is about to build and activate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closure {
    pub path: String,
    /// The same as `path` where the profile is no derivation.
    pub derivation: String,
    /// `remoteBuild`.
    pub is_built_remotely: bool,
}

impl Profile {
    /// The one that a host with no flake is taken to have.
    pub fn system() -> Self {
        Self {
            name: "system".to_owned(),
            location: SYSTEM_PROFILE.to_owned(),
            user: "root".to_owned(),
            sudo: DEFAULT_SUDO.to_owned(),
            asks_password: false,
            order: None,
            closure: None,
        }
    }

    /// Whether it is the one that the host boots. For any that it may run, see [`Role`].
    pub fn is_system_profile(&self) -> bool {
        self.location == SYSTEM_PROFILE || self.location == "root/system"
    }

    /// Whom deploy-rs becomes by sudo with a password. For a profile of the login's own that is
    /// root, unless there is a `sudo` setting.
    pub fn password_user(&self, login: &Destination) -> Option<&str> {
        if !self.asks_password || login.is_login_as("root") {
            None
        } else if login.is_login_as(&self.user) {
            (self.sudo == DEFAULT_SUDO).then_some("root")
        } else {
            Some(&self.user)
        }
    }

    /// `None` until deploy-rs has evaluated it, and for a content-addressed derivation, whose path
    /// is a placeholder such as `/1rz4g4zn` until it is built.
    pub fn store_path(&self) -> Option<&str> {
        let path = &self.closure.as_ref()?.path;
        path.rfind('/').is_some_and(|slash| slash > 0).then_some(path)
    }
}

#[derive(Default)]
pub struct Fleet {
    pub nodes: Vec<Node>,
    pub unresolved: Vec<Unresolved>,
}

/// A target for which no host could be found.
pub struct Unresolved {
    pub flake: Rc<Flake>,
    /// The nodes that were asked for, or none for all.
    pub nodes: Vec<String>,
    pub why: String,
    /// The top-level `guard`, if the flake evaluated and only the target was wrong.
    pub guard: Option<GuardSettings>,
    /// The flake has no such node or profile.
    pub is_absent: bool,
    pub require_lock: bool,
}

impl Fleet {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.unresolved.is_empty()
    }
}

impl Unresolved {
    pub fn did_evaluate(&self) -> bool {
        self.guard.is_some()
    }
}

impl Node {
    /// Whether it is the same node, however it is reached.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.flake == other.flake
    }

    pub fn activates_with_password(&self) -> bool {
        self.profiles.iter().any(|profile| profile.password_user(&self.destination).is_some())
    }

    pub fn with_profiles(&self) -> impl Iterator<Item = (&Self, &Profile)> {
        self.profiles.iter().map(move |profile| (self, profile))
    }

    /// A node that no flake describes.
    pub fn at(destination: Destination) -> Self {
        Self {
            name: destination.host().to_owned(),
            destination,
            folder: None,
            sudo: Some(DEFAULT_SUDO.to_owned()),
            asks_password: false,
            profiles: Vec::new(),
            flake: None,
            guard: Vec::new(),
            policy: Policy::default(),
        }
    }
}

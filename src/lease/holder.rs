//! Who holds a lease.

use crate::fleet::Flake;
use crate::source::{Workspace, account_name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    pub name: String,
    /// Tells apart workspaces whose folders share a name. An explicit holder has none.
    pub workspace: Option<String>,
}

impl Holder {
    pub fn new(explicit: Option<&str>, flake: Option<&Flake>) -> Self {
        if let Some(name) = explicit {
            return Self { name: name.to_owned(), workspace: None };
        }
        let root = Workspace::of(flake).root;
        let machine = nix::unistd::gethostname().unwrap_or_default();
        let machine = machine.to_string_lossy();
        // The domain changes with the network that a laptop is on.
        let machine = machine.split('.').next().unwrap_or_default();
        let folder = root.file_name().unwrap_or(root.as_os_str()).display();
        Self {
            // Trimmed as a flag's value is, so that --force-lock can name it.
            name: format!("{}@{machine}:{folder}", account_name()).trim().to_owned(),
            workspace: Some(root.display().to_string()),
        }
    }
}

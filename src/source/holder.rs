//! The name that leases are held under.

use super::Workspace;
use crate::fleet::Flake;
use crate::machine;
use crate::model::Holder;

pub fn holder(explicit: Option<&str>, flake: Option<&Flake>) -> Holder {
    if let Some(name) = explicit {
        return Holder { name: name.to_owned(), workspace: None };
    }
    let root = Workspace::of_person(flake).root;
    let folder = root.file_name().unwrap_or(root.as_os_str()).display();
    let name = format!("{}@{}:{folder}", machine::account_name(), machine::name());
    // Trimmed as a flag's value is, so that --force-lock can name it.
    Holder { name: name.trim().to_owned(), workspace: Some(root.display().to_string()) }
}

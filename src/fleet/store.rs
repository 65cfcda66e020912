//! Paths in this machine's Nix store.

use std::path::{Path, PathBuf};

const STORE: &str = "/nix/store/";

/// The store paths that are named anywhere in `text`.
pub(super) fn paths_in(text: &str) -> impl Iterator<Item = PathBuf> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"+-._?=".contains(c);
    let names = text.split(STORE).skip(1).filter_map(move |rest| rest.split(ends_name).next());
    names.map(|name| Path::new(STORE).join(name))
}

/// The store path that `path` is in, if it is in the Nix store. `path` has no symlinks.
pub fn store_root(path: &Path) -> Option<&Path> {
    let store = PathBuf::from(std::env::var_os("NIX_STORE_DIR").unwrap_or("/nix/store".into()));
    let store = store.canonicalize().ok()?;
    path.ancestors().find(|folder| folder.parent() == Some(&store))
}

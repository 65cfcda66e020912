//! Where a host is reached.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::store;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Destination {
    Local,
    Ssh(Login),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Login {
    /// With none, ssh's own configuration decides.
    pub user: Option<String>,
    pub host: String,
    /// May hold secrets, such as a proxy's password: never shown, and never sent to a host.
    pub options: Vec<String>,
}

impl Destination {
    /// From `[USER@]HOST`.
    pub fn from_address(address: &str, default_user: Option<&str>, options: Vec<String>) -> Self {
        let (user, host) = match address.rsplit_once('@') {
            Some((user, host)) if !address.contains("://") => (Some(user), host),
            _ => (default_user, address),
        };
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        Self::Ssh(Login { user: user.map(str::to_owned), host: host.to_owned(), options })
    }

    /// With the command, if this is deploy-rs's `ssh USER@HOST OPTIONS... COMMAND`.
    pub fn of_ssh_call<'a>(program: &str, args: &[&'a str]) -> Option<(Self, &'a str)> {
        let ("ssh", [address, options @ .., command]) = (program, args) else { return None };
        let (user, host) = address.rsplit_once('@').filter(|_| !address.starts_with('-'))?;
        let options = options.iter().map(|&option| option.to_owned()).collect();
        let login = Login { user: Some(user.to_owned()), host: host.to_owned(), options };
        Some((Self::Ssh(login), command))
    }

    pub fn check(&self) -> Result<()> {
        match self {
            Self::Local => Ok(()),
            Self::Ssh(login) => login.check(),
        }
    }

    pub fn without_user(&self) -> Self {
        match self.clone() {
            Self::Ssh(login) => Self::Ssh(Login { user: None, ..login }),
            local => local,
        }
    }

    /// Whether its ssh options name anything in the Nix store.
    pub fn needs_store(&self) -> bool {
        self.store_paths().next().is_some()
    }

    /// Whether they name something there that deploy-rs has yet to build.
    pub fn needs_unbuilt_path(&self) -> bool {
        self.store_paths().any(|path| !path.exists())
    }

    fn store_paths(&self) -> impl Iterator<Item = PathBuf> {
        let options = if let Self::Ssh(login) = self { &login.options[..] } else { &[] };
        options.iter().flat_map(|option| store::paths_in(option))
    }

    pub fn is_login_as(&self, user: &str) -> bool {
        matches!(self, Self::Ssh(login) if login.user.as_deref() == Some(user))
    }

    pub fn host(&self) -> &str {
        match self {
            Self::Local => "local",
            Self::Ssh(login) => &login.host,
        }
    }
}

impl Login {
    /// Refuses what ssh, or a proxy command that it runs, could take for an option.
    pub fn check(&self) -> Result<()> {
        for name in self.user.iter().chain([&self.host]) {
            let is_valid = !name.is_empty() && !name.starts_with('-');
            ensure!(is_valid, "'{self}' is not a host: a name cannot be empty or start with '-'");
        }
        Ok(())
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.user {
            Some(user) => write!(f, "{user}@{}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local => f.write_str("this machine"),
            Self::Ssh(login) => login.fmt(f),
        }
    }
}

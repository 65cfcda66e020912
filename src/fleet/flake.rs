//! A flake, or the file that `--file` names, and evaluating its `deploy`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::process::Command;

use super::target::Target;
use super::{cache, request};
use crate::child::{capture, output_of};

const READ_DEPLOY: &str = include_str!("../../nix/read-deploy.nix");
const SETTINGS: &str = "settings";
pub(super) const UNEXPECTED: &str = "`deploy` is not as deploy-rs expects";

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Flake {
    pub reference: String,
    pub is_file: bool,
    /// What followed `--`.
    pub nix_args: Vec<String>,
}

/// What to read of a profile's `path`. Each costs seconds on a real system.
#[derive(Clone, Copy)]
pub enum Detail {
    Name,
    Derivation,
    Path,
}

/// By node, then by profile.
pub type Details = BTreeMap<String, BTreeMap<String, String>>;

impl Flake {
    /// Its folder, if it is on this machine.
    pub fn folder(&self) -> Option<PathBuf> {
        let schemes = ["git+file://", "git+file:", "path://", "path:"];
        let url = schemes.iter().find_map(|scheme| self.reference.strip_prefix(scheme));
        let text = match url {
            _ if self.is_file => &self.reference,
            Some(url) => url,
            // A bare word is a name in the registry, even where a folder has that name.
            None if self.reference.starts_with(['.', '/']) => &self.reference,
            None if self.reference.is_empty() => ".",
            None if self.reference.contains('/') && !self.reference.contains(':') => {
                &self.reference
            }
            None => return None,
        };
        let path = std::fs::canonicalize(text.split('?').next()?.replace("%20", " ")).ok()?;
        if path.is_dir() { Some(path) } else { path.parent().map(Into::into) }
    }

    /// Whether it is a folder's files as they stand, and not some commit or download.
    pub fn is_working_copy(&self) -> bool {
        let query = self.reference.split_once('?').unwrap_or_default().1;
        let is_pinned =
            query.split('&').any(|part| part.starts_with("rev=") || part.starts_with("ref="));
        self.is_file || (self.folder().is_some() && !is_pinned)
    }

    /// A name for the flake that does not depend on how it was typed, or in which folder.
    pub fn identity(&self) -> String {
        self.folder().map_or(self.reference.clone(), |path| path.display().to_string())
    }

    /// The target that selects `node`, for a command line that has this flake's `--file`, if any.
    pub fn target_for(&self, node: &str) -> String {
        let fragment = Target::spell(node);
        if self.is_file { fragment } else { format!("{}#{fragment}", self.reference) }
    }

    /// Whether it is written as a plain name, such as `web`. Nix looks that up in its registry.
    pub fn is_bare_word(&self) -> bool {
        let word = &self.reference;
        !self.is_file && !word.is_empty() && !word.starts_with('.') && !word.contains(['/', ':'])
    }

    /// Fails if Nix cannot find or evaluate the flake's `deploy`, as deploy-rs then would.
    pub async fn check_exists(&self) -> Result<()> {
        self.read_settings::<serde::de::IgnoredAny>(&[], &[]).await.map(drop)
    }

    /// Has Nix read the files and the inputs, and evaluate no output.
    pub fn metadata(&self) -> Command {
        let mut nix = Command::new("nix");
        nix.args(["flake", "metadata", "--json", "--no-write-lock-file", &self.reference]);
        nix.args(&self.nix_args);
        nix
    }

    /// Builds its `checks`.
    pub fn check(&self) -> io::Result<Command> {
        let mut nix = Command::new(if self.is_file { "nix-build" } else { "nix" });
        if self.is_file {
            let checks = format!("{}.checks.${{builtins.currentSystem}} or {{ }}", self.import()?);
            nix.args(["--no-out-link", "--expr", &checks]);
        } else {
            // The evaluation beside it sees to the lock file.
            nix.args(["flake", "check", "--no-write-lock-file", &self.reference]);
        }
        nix.args(&self.nix_args);
        Ok(nix)
    }

    /// Brings `flake.lock` up to date, as deploy-rs's evaluation will. That also reports any error.
    pub async fn write_lock(&self) {
        if !self.is_file {
            let _ = output_of(&mut self.evaluation("_: null", &[])).await;
        }
    }

    /// Builds `derivations`, and keeps them from the garbage collector by links that start with `link`.
    pub fn build(&self, derivations: &[&str], link: &Path) -> Command {
        let mut nix = Command::new(if self.is_file { "nix-build" } else { "nix" });
        if self.is_file {
            nix.args(derivations);
        } else {
            nix.arg("build").args(derivations.iter().map(|path| format!("{path}^out")));
        }
        nix.arg("--out-link").arg(link).args(&self.nix_args);
        nix
    }

    pub(super) async fn read_settings<T: DeserializeOwned>(
        &self,
        targets: &[Target],
        excluded: &[String],
    ) -> Result<T> {
        self.evaluate(targets, excluded, SETTINGS).await
    }

    pub(super) async fn read_profiles(
        &self,
        targets: &[Target],
        detail: Detail,
    ) -> Result<Details> {
        #[derive(Deserialize)]
        struct Deploy {
            nodes: BTreeMap<String, Node>,
        }
        #[derive(Deserialize)]
        struct Node {
            profiles: BTreeMap<String, String>,
        }
        let detail = match detail {
            Detail::Name => "name",
            Detail::Derivation => "derivation",
            Detail::Path => "path",
        };
        let deploy: Deploy = self.evaluate(targets, &[], detail).await?;
        Ok(deploy.nodes.into_iter().map(|(name, node)| (name, node.profiles)).collect())
    }

    async fn evaluate<T: DeserializeOwned>(
        &self,
        targets: &[Target],
        excluded: &[String],
        detail: &str,
    ) -> Result<T> {
        let (mut deploy, mut nodes) = (Value::Null, Map::new());
        for request in request::batches(targets, excluded, detail) {
            let reader = reader(&request);
            let evaluation = self.evaluate_batch(&reader);
            // Evaluating a profile also writes its derivations, which a kept result would not.
            deploy = if detail == SETTINGS && !self.is_file {
                cache::result_of(self, &reader, evaluation).await?
            } else {
                evaluation.await?
            };
            nodes.append(deploy["nodes"].as_object_mut().context(UNEXPECTED)?);
        }
        deploy["nodes"] = nodes.into();
        serde_json::from_value(deploy).context(UNEXPECTED)
    }

    async fn evaluate_batch(&self, reader: &str) -> Result<Value> {
        let as_file = async || output_of(&mut self.file_evaluation(reader)?).await;
        let json = if self.is_file {
            as_file().await?
        } else {
            match output_of(&mut self.evaluation(reader, &["--no-write-lock-file"])).await {
                // deploy-rs then imports the folder instead.
                Err(_) if lacks_flakes().await => as_file().await?,
                result => result?,
            }
        };
        serde_json::from_str(&json).map(Value::Object).context(UNEXPECTED)
    }

    /// The command that applies the Nix `function` to `deploy`, and prints JSON.
    pub(super) fn evaluation(&self, function: &str, flags: &[&str]) -> Command {
        let mut nix = Command::new("nix");
        nix.args(["eval", "--json"]).args(flags).args(["--apply", function]);
        nix.arg(format!("{}#deploy", self.reference)).args(&self.nix_args);
        nix
    }

    pub(super) fn file_evaluation(&self, function: &str) -> io::Result<Command> {
        let expression = format!("({function}) {}.deploy", self.import()?);
        let mut nix = Command::new("nix-instantiate");
        nix.args(["--eval", "--strict", "--json", "--read-write-mode", "--expr", &expression]);
        nix.args(&self.nix_args);
        Ok(nix)
    }

    /// A Nix expression for the attributes of the file.
    fn import(&self) -> io::Result<String> {
        let path = nix_string(&std::path::absolute(&self.reference)?.to_string_lossy());
        Ok(format!(
            "(let file = import (/. + {path}); in if builtins.isFunction file then file {{ }} else file)"
        ))
    }
}

/// The Nix function that reads of `deploy` what `request` asks for.
pub(super) fn reader(request: &str) -> String {
    format!("({READ_DEPLOY}) (builtins.fromJSON {})", nix_string(request))
}

/// Whether Nix is installed, but fails deploy-rs's test for flakes.
async fn lacks_flakes() -> bool {
    let test = capture(Command::new("nix").args(["eval", "--expr", "builtins.getFlake"])).await;
    test.is_ok_and(|output| !output.status.success())
}

pub(super) fn nix_string(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
    format!("\"{escaped}\"")
}

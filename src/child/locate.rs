//! Finding the real deploy-rs, when the guard itself may be called `deploy`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::state;

/// The programs that parent guards ran as deploy-rs. Each has led back here, so is skipped.
const CALLED: &str = "DEPLOY_GUARD_CALLED";
/// A hash of the arguments that the parent guard passed.
const CALLED_WITH: &str = "DEPLOY_GUARD_CALLED_WITH";
/// Set by the Nix package: the deploy-rs to use where the user has none.
const PACKAGED: &str = "DEPLOY_GUARD_PACKAGED_DEPLOY_RS";

const SCRIPT_BYTES: u64 = 16 * 1024;

pub struct DeployRs {
    path: PathBuf,
    called: Vec<PathBuf>,
}

impl DeployRs {
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let called: Vec<PathBuf> = env::var_os(CALLED).iter().flat_map(env::split_paths).collect();
        let guards = called.iter().cloned().chain(own_programs());
        let guards: Vec<_> = guards.filter_map(|path| file_id(&path)).collect();
        let is_real = |path: &PathBuf| file_id(path).is_some_and(|id| !guards.contains(&id));
        let path = match chosen {
            Some(chosen) => {
                let named = || format!("DEPLOY_GUARD_DEPLOY_RS names {}", chosen.display());
                let path = which::which(chosen).ok();
                let path = path.with_context(|| format!("{}, which cannot be run", named()))?;
                ensure!(is_real(&path), "{}, which leads back to deploy-guard", named());
                path
            }
            None => candidates().find(is_real).context(
                "deploy-rs was not found: put its `deploy` on PATH, or set DEPLOY_GUARD_DEPLOY_RS",
            )?,
        };
        Ok(Self { path, called })
    }

    /// The user's own script that `deploy` on PATH leads to, if it may not behave as deploy-rs.
    pub fn doubtful_script(args: &[OsString]) -> Option<PathBuf> {
        let Self { path, mut called } = Self::find(None).ok()?;
        if !called.is_empty() && !Self::is_relay(args) {
            // It has started the guard again, with other arguments.
            return called.pop();
        }
        let mut start = Vec::new();
        File::open(&path).ok()?.take(SCRIPT_BYTES).read_to_end(&mut start).ok()?;
        let text = String::from_utf8_lossy(&start);
        // A wrapper, such as nixpkgs makes, ends by handing all its arguments to the real program.
        let is_wrapper = |line: &str| {
            let names = ["deploy-rs", "deploy-guard", "deploy-wrapped", "bin/deploy"];
            line.contains("$@") && names.iter().any(|name| line.contains(name))
        };
        (text.starts_with("#!") && !text.lines().any(is_wrapper)).then_some(path)
    }

    /// Whether a parent guard has handled these arguments, and ran this one in deploy-rs's place.
    pub fn is_relay(args: &[OsString]) -> bool {
        env::var(CALLED_WITH).is_ok_and(|theirs| theirs == fingerprint(args))
    }

    pub fn command(&self, args: &[OsString]) -> Command {
        let mut command = Command::new(&self.path);
        command.args(args).env(CALLED_WITH, fingerprint(args));
        if let Ok(called) = env::join_paths(self.called.iter().chain([&self.path])) {
            command.env(CALLED, called);
        }
        command
    }
}

pub fn find_command(program: &OsStr, args: &[OsString]) -> Result<Command> {
    let found = which::which(program).ok();
    found.with_context(|| format!("{}: command not found", program.display()))?;
    let mut command = Command::new(program);
    command.args(args);
    Ok(command)
}

/// This program, and the wrapper that nixpkgs puts in its place after renaming it `.NAME-wrapped`.
fn own_programs() -> impl Iterator<Item = PathBuf> {
    let own = env::current_exe().ok();
    let wrapper = own.as_ref().and_then(|own| {
        let name = own.file_name()?.to_str()?.strip_prefix('.')?.strip_suffix("-wrapped")?;
        Some(own.with_file_name(name))
    });
    own.into_iter().chain(wrapper)
}

/// What may be deploy-rs, the best first.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let on_path = |name| which::which_all(name).into_iter().flatten();
    // In a Nix profile that holds both packages, the guard's link hides deploy-rs's `deploy`, but
    // its `activate` still shows where that is.
    let hidden = on_path("activate").filter_map(|link| {
        let activate = link.canonicalize().ok()?;
        let package = activate.parent()?.parent()?.file_name()?.to_str()?;
        package.contains("-deploy-rs").then(|| activate.with_file_name("deploy"))
    });
    on_path("deploy").chain(hidden).chain(env::var_os(PACKAGED).map(PathBuf::from))
}

fn file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn fingerprint(args: &[OsString]) -> String {
    state::key(args.iter().map(|arg| arg.as_encoded_bytes()))
}

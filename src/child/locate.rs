//! Finding the real deploy-rs, when the guard itself may be called `deploy`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::state;

/// What the guards before this one took for deploy-rs: a copy or a wrapper may have led back here.
const CALLED: &str = "DEPLOY_GUARD_CALLED";
const CALLED_WITH: &str = "DEPLOY_GUARD_CALLED_WITH";

pub struct DeployRs {
    path: PathBuf,
    called: Vec<PathBuf>,
}

impl DeployRs {
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let called: Vec<PathBuf> = env::var_os(CALLED).iter().flat_map(env::split_paths).collect();
        let guards = called.iter().cloned().chain(env::current_exe());
        let guards: Vec<_> = guards.filter_map(|path| identity(&path)).collect();
        let is_real = |path: &PathBuf| identity(path).is_some_and(|id| !guards.contains(&id));
        let path = match chosen {
            Some(chosen) => {
                let named = || format!("DEPLOY_GUARD_DEPLOY_RS names {}", chosen.display());
                let path = which::which(chosen).ok();
                let path = path.with_context(|| format!("{}, which cannot be run", named()))?;
                ensure!(is_real(&path), "{}, which leads back to deploy-guard", named());
                path
            }
            None => which::which_all("deploy").into_iter().flatten().find(is_real).context(
                "deploy-rs was not found: put its `deploy` on PATH, or set DEPLOY_GUARD_DEPLOY_RS",
            )?,
        };
        Ok(Self { path, called })
    }

    /// Whether a guard has already dealt with these arguments, and called this one by mistake.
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

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn fingerprint(args: &[OsString]) -> String {
    state::key(args.iter().map(|arg| arg.as_encoded_bytes()))
}

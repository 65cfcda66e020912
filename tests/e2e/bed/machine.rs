use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Call, GUARD, Workspace, require_bed};

/// A computer that people deploy from: a home and a state folder. All are called `laptop`.
#[derive(Clone)]
pub struct Machine {
    home: Arc<TempDir>,
}

impl Machine {
    pub fn new() -> Self {
        Self { home: Arc::new(temp_folder()) }
    }

    /// A new git checkout in a folder of this name, with no flake.nix and no commit yet.
    pub fn workspace(&self, name: &str) -> Workspace {
        Workspace::init(self, name)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Its `XDG_STATE_HOME`.
    pub fn state_home(&self) -> PathBuf {
        self.home().join("state")
    }

    /// A program, started in the home folder.
    pub fn call(&self, program: impl AsRef<OsStr>) -> Call {
        Call::new(program)
            .cd(self.home())
            .env("HOME", self.home())
            .env("XDG_STATE_HOME", self.state_home())
            .env("JJ_USER", "Tester")
            .env("JJ_EMAIL", "tester@example.org")
    }

    /// The guard, outside any workspace.
    pub fn guard(&self, args: impl AsRef<str>) -> Call {
        self.call(GUARD).args(args)
    }

    /// Writes a bash script into a folder of its own, and returns that for [`Call::path_first`].
    pub fn fake_program(&self, name: &str, script: &str) -> PathBuf {
        let folder = self.home().join(format!("fake-{name}"));
        // Written by a child: a file that any thread's fork holds open cannot be executed.
        self.call("install")
            .args("-D /dev/stdin")
            .arg(folder.join(name))
            .stdin(format!("#!/bin/bash\n{script}\n"))
            .succeeds();
        folder
    }
}

/// Named so that [`super::redact`] knows it.
pub(super) fn temp_folder() -> TempDir {
    require_bed();
    TempDir::with_prefix_in("bed-", "/tmp").unwrap()
}

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::machine::temp_folder;
use super::{Call, DEPLOY_RS, GUARD, Host, Machine};

/// A checkout that holds a flake. The guard calls its holder `root@laptop:NAME`.
pub struct Workspace {
    machine: Machine,
    path: PathBuf,
    _parent: TempDir,
}

impl Workspace {
    /// An empty git checkout, on a machine of its own.
    pub fn new(name: &str) -> Self {
        Machine::new().workspace(name)
    }

    /// The usual case: a committed flake whose node `web` is `host`, with generation `name`.
    pub fn deploying(name: &str, host: &Host) -> Self {
        let workspace = Self::new(name);
        workspace.set_deploy(format!("nodes.web = {};", host.node(name)));
        workspace.commit("Deploy web");
        workspace
    }

    pub(super) fn init(machine: &Machine, name: &str) -> Self {
        let workspace = Self::planned(machine, name);
        workspace.write("profiles.nix", include_str!("../../bed/profiles.nix"));
        workspace.git("init");
        workspace
    }

    fn planned(machine: &Machine, name: &str) -> Self {
        let parent = temp_folder();
        Self { machine: machine.clone(), path: parent.path().join(name), _parent: parent }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Writes flake.nix, uncommitted, with these attributes under `deploy`.
    /// They can use `self`, and `system` and `app` from `tests/bed/profiles.nix`.
    pub fn set_deploy(&self, attributes: impl AsRef<str>) -> &Self {
        let attributes = attributes.as_ref();
        let flake = format!(
            "{{\n  outputs = {{ self }}: with import ./profiles.nix; {{\n    \
             deploy = {{\n{attributes}\n    }};\n  }};\n}}\n"
        );
        self.write("flake.nix", flake)
    }

    /// Writes a file and has git track it, since a flake sees no others.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        if self.path.join(".git").exists() {
            self.git("add --all");
        }
        self
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path.join(file)).unwrap()
    }

    /// Commits everything, with jj where there is no `.git`, and returns the commit id.
    pub fn commit(&self, message: &str) -> String {
        let message = shlex::try_quote(message).unwrap();
        if self.path.join(".git").exists() {
            self.git("add --all");
            self.git(format!("commit --allow-empty -m {message}"));
            self.git("rev-parse HEAD")
        } else {
            self.jj(format!("commit -m {message}"));
            self.jj("log --no-graph -r @- -T commit_id")
        }
    }

    /// A git clone whose `origin` is this workspace, on another machine.
    pub fn clone_as(&self, name: &str) -> Self {
        self.derive(&Machine::new(), name, "git", "clone .")
    }

    /// A git worktree on a new branch, on the same machine.
    pub fn worktree(&self, name: &str) -> Self {
        self.derive(&self.machine, name, "git", "worktree add")
    }

    /// A jj workspace with no `.git`, on the same machine. This checkout becomes a jj one too.
    pub fn jj_workspace(&self, name: &str) -> Self {
        if !self.path.join(".jj").exists() {
            self.jj("git init --colocate");
        }
        self.derive(&self.machine, name, "jj", "workspace add")
    }

    fn derive(&self, machine: &Machine, name: &str, program: &str, args: &str) -> Self {
        let new = Self::planned(machine, name);
        self.call(program).args(args).arg(&new.path).succeeds();
        new
    }

    /// A program, started in this workspace.
    pub fn call(&self, program: impl AsRef<OsStr>) -> Call {
        self.machine.call(program).cd(&self.path)
    }

    pub fn guard(&self, args: impl AsRef<str>) -> Call {
        self.call(GUARD).args(args)
    }

    /// deploy-rs with no guard.
    pub fn deploy_rs(&self, args: impl AsRef<str>) -> Call {
        self.call(DEPLOY_RS).args(args)
    }

    /// A command line as pasted into `shell`.
    pub fn shell(&self, shell: &str, line: &str) -> Call {
        self.call(shell).arg("-c").arg(line)
    }

    /// Runs git, requires success, and returns its trimmed stdout.
    #[track_caller]
    pub fn git(&self, args: impl AsRef<str>) -> String {
        self.call("git").args(args).succeeds().stdout.trim().into()
    }

    /// Runs jj, requires success, and returns its trimmed stdout.
    #[track_caller]
    pub fn jj(&self, args: impl AsRef<str>) -> String {
        self.call("jj").args(args).succeeds().stdout.trim().into()
    }
}

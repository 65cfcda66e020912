use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{PATH, Running, require_bed};

/// A command yet to be run: clean environment, a session of its own, no terminal unless asked.
#[derive(Clone)]
#[must_use = "a call does nothing until it is run"]
pub struct Call {
    launcher: Vec<String>,
    words: Vec<OsString>,
    env: BTreeMap<String, OsString>,
    folder: PathBuf,
    stdin: Option<Vec<u8>>,
}

impl Call {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        require_bed();
        let call = Self {
            launcher: Vec::new(),
            words: vec![program.as_ref().into()],
            env: BTreeMap::new(),
            folder: "/".into(),
            stdin: None,
        };
        call.env("PATH", PATH).env("HOME", "/root").env("USER", "root").env("LANG", "C.UTF-8")
    }

    /// Adds one argument, byte for byte.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.words.push(arg.as_ref().into());
        self
    }

    /// Adds arguments, split and unquoted as a shell would, with nothing expanded.
    pub fn args(self, line: impl AsRef<str>) -> Self {
        let words = shlex::split(line.as_ref()).expect("unbalanced quotes");
        words.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Puts a folder ahead of the rest of PATH.
    pub fn path_first(self, folder: impl AsRef<Path>) -> Self {
        let mut path = folder.as_ref().as_os_str().to_owned();
        path.push(":");
        path.push(&self.env["PATH"]);
        self.env("PATH", path)
    }

    /// Changes folder as `cd` does. A call on a host always starts in `/`.
    pub fn cd(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder.push(folder);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Runs as another account, with its groups, but not through its login shell.
    pub fn user(self, account: &str) -> Self {
        self.through([
            "/usr/bin/setpriv".into(),
            format!("--reuid={account}"),
            format!("--regid={account}"),
            "--init-groups".into(),
        ])
        .env("USER", account)
        .env("HOME", format!("/home/{account}"))
    }

    pub(super) fn through(mut self, launcher: impl IntoIterator<Item = String>) -> Self {
        self.launcher.extend(launcher);
        self
    }

    /// Starts in the background.
    pub fn spawn(self) -> Running {
        Running::piped(self.command(), self.to_string())
    }

    /// Starts in an 80-column pseudo-terminal. All that it shows counts as stderr.
    pub fn in_terminal(mut self) -> Running {
        self.env.entry("TERM".into()).or_insert("xterm".into());
        Running::in_terminal(self.in_new_session(&["--ctty"]), self.to_string())
    }

    /// The bare command, for a caller that wants its own pipes or exact timing.
    pub fn command(&self) -> Command {
        self.in_new_session(&[])
    }

    fn in_new_session(&self, setsid_flags: &[&str]) -> Command {
        let mut command = Command::new("/usr/bin/setsid");
        command
            .args(setsid_flags)
            .args(&self.launcher)
            .args(&self.words)
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.folder)
            .stdin(self.stdin.as_deref().map_or_else(Stdio::null, file_of));
        command
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.words.join(OsStr::new(" ")).display())
    }
}

/// Unlike a pipe, a file needs no thread to feed it.
fn file_of(bytes: &[u8]) -> Stdio {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file.into()
}

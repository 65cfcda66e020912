use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Output, Running};

pub const STAND_INS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/helper/rig/bin");

/// A command yet to be run, with a clean environment and a process group of its own.
#[must_use = "a call does nothing until it is run"]
pub struct Call(Command);

impl Call {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let path = format!("{STAND_INS}:{}", std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.env_clear().env("PATH", path).stdin(Stdio::null()).process_group(0);
        Self(command)
    }

    /// Adds one argument, byte for byte.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.0.arg(arg);
        self
    }

    /// Adds arguments, split and unquoted as a shell would, with nothing expanded.
    pub fn args(self, line: impl AsRef<str>) -> Self {
        shlex::split(line.as_ref()).expect("unbalanced quotes").into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn cd(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.0.stdin(stdin);
        self
    }

    pub fn into_command(self) -> Command {
        self.0
    }

    /// Starts in the background.
    pub fn spawn(self) -> Running {
        let words: Vec<_> = [self.0.get_program()].into_iter().chain(self.0.get_args()).collect();
        let name = words.join(OsStr::new(" ")).display().to_string();
        Running::piped(self.0, name)
    }

    /// Runs with `--json`, and requires this outcome and exit status.
    #[track_caller]
    pub fn comes_to(self, outcome: &str, code: i32) -> Output {
        let output = self.arg("--json").exits(code);
        assert_eq!(output.row()["outcome"], outcome, "{output}");
        output
    }
}

impl Output {
    /// The only host in a `--json` report.
    #[track_caller]
    pub fn row(&self) -> Value {
        self.json()["hosts"][0].take()
    }
}

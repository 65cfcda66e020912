use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use regex::{Captures, Regex};
use serde_json::Value;

/// How a call ended. Its checks return it, so that they chain.
pub struct Output {
    pub(super) name: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected {code}: {self}");
        self
    }

    #[track_caller]
    pub fn killed_by(self, signal: Signal) -> Self {
        let killed = self.status.signal() == Some(signal as i32);
        assert!(killed, "expected {signal}: {self}");
        self
    }

    /// Requires `text` on stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?}: {self}");
        self
    }

    /// Requires that `text` is not on stderr.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "unexpected {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// Stdout as one JSON value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    /// The guard's own part of stderr, through [`redact`], for a snapshot.
    ///
    /// That is each prefixed line and banner heading, with the indented or blank lines under it.
    pub fn messages(&self) -> String {
        let mut ours = false;
        let lines = self.stderr.lines().filter(|line| {
            let continues = line.is_empty() || line.starts_with(' ');
            ours = line.starts_with("deploy-guard: ")
                || line.contains("DEPLOY BLOCKED")
                || (ours && continues);
            ours
        });
        redact(lines.collect::<Vec<_>>().join("\n").trim_end())
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "`{}` ended with {}", self.name, self.status)?;
        write!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}

/// Replaces what differs between runs. Addresses become `[host1]`, `[host2]` as they appear.
pub fn redact(text: &str) -> String {
    const SPAN: &str = r"\b\d+[dhms](?: ?\d+[hms])*\b";
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b127\.1\.\d+\.\d+|\bfd00:bed::[0-9a-f]+").unwrap());
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        [
            (r"/tmp/bed-\w{6}", "[tmp]"),
            (r"/nix/store/\w{32}", "/nix/store/[hash]"),
            (r" \w{7}-activatable-", " [hash]-activatable-"),
            (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:[\d.]+)?Z?", "[time]"),
            (&format!("{SPAN} (ago|left)"), "[age] $1"),
            (&format!(r"((?:left:|\bin|held:? +for|, for) +){SPAN}"), "${1}[age]"),
        ]
        .map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement))
        .into()
    });

    let mut seen = Vec::new();
    let text = ADDRESS.replace_all(text, |found: &Captures| {
        let index = seen.iter().position(|address| *address == found[0]);
        let index = index.unwrap_or_else(|| {
            seen.push(found[0].to_owned());
            seen.len() - 1
        });
        format!("[host{}]", index + 1)
    });
    RULES.iter().fold(text.into(), |text, (pattern, with)| pattern.replace_all(&text, *with).into())
}

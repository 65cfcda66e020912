//! The user's own `ssh`, with their options and their configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::child::output_of;
use crate::fleet::Login;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(8);
/// ssh's single-letter options that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
/// Options that would share, background or starve the guard's connection, or hide ssh's reasons.
const NOT_FOR_THE_GUARD: &str = "MSfnqvyE";
const SETTINGS_OF_USE: [&str; 8] = [
    "connecttimeout",
    "controlpath",
    "forkafterauthentication",
    "forwardagent",
    "hostname",
    "port",
    "proxycommand",
    "proxyjump",
];

pub struct Ssh {
    pub login: Login,
    folder: Option<PathBuf>,
    /// From `ssh -G`.
    config: BTreeMap<String, String>,
    pub timeout: Duration,
}

impl Ssh {
    pub async fn configure(
        login: Login,
        folder: Option<PathBuf>,
        timeout: Option<Duration>,
    ) -> Self {
        let folder = folder.filter(|folder| folder.is_dir());
        let mut ssh = Self { login, folder, config: BTreeMap::new(), timeout: DEFAULT_TIMEOUT };
        let mut command = ssh.program();
        command.args(["-G", "-N"]).arg(ssh.login.to_string()).args(&ssh.login.options);
        let mut command = command.into();
        // If this fails, so will the login, and that says why.
        let printed = tokio::time::timeout(DEFAULT_TIMEOUT, output_of(&mut command)).await;
        let printed = printed.ok().and_then(Result::ok).unwrap_or_default();
        let settings = printed.lines().filter_map(|line| line.split_once(' '));
        ssh.config = settings
            .filter(|(key, _)| SETTINGS_OF_USE.contains(key))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let theirs = ssh.setting("connecttimeout").and_then(|seconds| seconds.parse().ok());
        let theirs = theirs.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        ssh.timeout = timeout.or(theirs).unwrap_or(DEFAULT_TIMEOUT);
        ssh
    }

    /// A login that stays open behind `socket`, where deploy-rs will never look.
    pub fn master(&self, socket: &Path, extra: &[&str]) -> Command {
        let own = ["ControlMaster=yes", "ControlPersist=no"];
        let mut command = self.command(socket, &[&own, extra].concat());
        command.arg("-N");
        command
    }

    /// `bash -s` through the master at `socket`, by ssh itself, which can forward an agent.
    pub fn session(&self, socket: &Path) -> Command {
        let mut command = self.command(socket, &["ControlMaster=no", "BatchMode=yes"]);
        command.args(["-T", "bash -s"]);
        command
    }

    pub fn forwards_agent(&self) -> bool {
        self.setting("forwardagent").is_some_and(|value| value != "no")
    }

    /// Where the user's own ControlMaster would be.
    pub fn control_path(&self) -> Option<PathBuf> {
        Some(self.folder.clone().unwrap_or_default().join(self.setting("controlpath")?))
    }

    pub fn proxy(&self) -> Option<&str> {
        self.setting("proxyjump").or(self.setting("proxycommand"))
    }

    /// Names the first sshd on the way, whose `MaxStartups` all logins through it share.
    pub fn first_hop(&self) -> String {
        let host = self.setting("hostname").unwrap_or(&self.login.host);
        self.proxy()
            .map_or_else(|| format!("{host}:{}", self.setting("port").unwrap_or("")), Into::into)
    }

    /// Of two `-o` values the first wins, so ours lead. Theirs follow the host, as in deploy-rs.
    fn command(&self, socket: &Path, own: &[&str]) -> Command {
        // Below INFO, ssh does not show a host's sign-in link.
        let mut options = vec!["ClearAllForwardings=yes", "PermitLocalCommand=no", "LogLevel=INFO"];
        // Only where it is on, because an ssh before 8.7 does not know it.
        if self.setting("forkafterauthentication") == Some("yes") {
            options.push("ForkAfterAuthentication=no");
        }
        let mut command = self.program();
        for option in options.iter().chain(own) {
            command.args(["-o", option]);
        }
        command.arg("-S").arg(socket.to_string_lossy().replace('%', "%%"));
        command.arg(self.login.to_string()).args(usable(&self.login.options));
        command
    }

    fn program(&self) -> Command {
        let mut command = Command::new("ssh");
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.config.get(key).map(String::as_str)
    }
}

/// The options less [`NOT_FOR_THE_GUARD`], up to where ssh would take the rest for a command.
fn usable(options: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = options.iter();
    while let Some(letters) = words.next().and_then(|word| word.strip_prefix('-')) {
        if letters == "-" {
            break;
        }
        let (switches, valued) =
            letters.split_at(letters.find(|c| WITH_VALUE.contains(c)).unwrap_or(letters.len()));
        let value = if valued.len() == 1 { words.next() } else { None };
        let mut word: String =
            switches.chars().filter(|&c| !NOT_FOR_THE_GUARD.contains(c)).collect();
        let keeps_value = !valued.starts_with(|c| NOT_FOR_THE_GUARD.contains(c));
        if keeps_value {
            word += valued;
        }
        if !word.is_empty() {
            kept.push(format!("-{word}"));
        }
        kept.extend(value.filter(|_| keeps_value).cloned());
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_options_that_would_hurt_the_guards_connection_are_dropped() {
        for (given, kept) in [
            (
                "-p,22,-A,-t,-o,ProxyCommand=nc -q 0 %h %p",
                "-p,22,-A,-t,-o,ProxyCommand=nc -q 0 %h %p",
            ),
            ("-p 2222,-i,-M", "-p 2222,-i,-M"),
            ("-M,-S,/x,-S/y,-qAfp,22", "-Ap,22"),
            ("-AS,/x,-4,-vv,-E,log", "-A,-4"),
            ("-A,", "-A"),
        ] {
            let given: Vec<String> = given.split(',').map(Into::into).collect();
            assert_eq!(super::usable(&given).join(","), kept);
        }
    }
}

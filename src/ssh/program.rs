//! The user's own `ssh`, with their options and their configuration.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::Pool;
use super::config::{Config, Question};
use super::greeting::{Greeting, SHELL};
use super::options::usable;
use crate::debug_log::Timed;
use crate::fleet::Login;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(8);
const AS_MASTER: [&str; 2] = ["ControlMaster=yes", "ControlPersist=no"];
/// Settings that would break the guard's shell, and what undoes each. That is passed only where
/// the setting is on, because an ssh before 8.7 does not know it.
const UNDONE: [(&str, &str); 2] =
    [("forkafterauthentication", "ForkAfterAuthentication=no"), ("stdinnull", "StdinNull=no")];

/// How ssh is run. Each falls back on the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One login that runs no command, and serves any number of shells through a control socket.
    Master,
    /// One login for each shell, as deploy-rs makes them. The cheapest, where one shell will do.
    Direct,
    /// The same with no options of the guard's, for an `ssh` that is not OpenSSH.
    Bare,
}

pub struct Ssh {
    pub login: Login,
    folder: Option<PathBuf>,
    /// As it is for deploy-rs's logins. Empty if `ssh -G` failed.
    config: Config,
    mode: Cell<Mode>,
    has_tried_master: Cell<bool>,
    pub timeout: Duration,
}

impl Ssh {
    pub async fn configure(login: Login, folder: Option<PathBuf>, pool: &Pool) -> Self {
        let folder = folder.filter(|folder| folder.is_dir());
        let (config, mode) = (Config::new(), Cell::new(Mode::Direct));
        let has_tried_master = Cell::new(false);
        let mut ssh =
            Self { login, folder, config, mode, has_tried_master, timeout: DEFAULT_TIMEOUT };
        ssh.config = ssh.read_config(pool, &[], &ssh.login.options, SHELL).await;
        let theirs = ssh.setting("connecttimeout").and_then(|seconds| seconds.parse().ok());
        let theirs = theirs.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        ssh.timeout = pool.timeout.or(theirs).unwrap_or(DEFAULT_TIMEOUT);
        ssh
    }

    /// For a login that will have to serve several shells.
    pub async fn prefer_master(&self, pool: &Pool) {
        if !self.has_tried_master.replace(true) && self.can_multiplex(pool).await {
            self.mode.set(Mode::Master);
        }
    }

    async fn read_config(
        &self,
        pool: &Pool,
        ours: &[&'static str],
        theirs: &[String],
        last: &'static str,
    ) -> Config {
        let (folder, user) = (self.folder.clone(), self.login.user.clone());
        let question = Question { folder, before: ours.into(), user, options: theirs.into(), last };
        pool.configs.read(question, &self.login.host).await
    }

    /// Whether ssh would be a master, and log in as it does for a command. A wrapper can prevent
    /// the first; `SessionType`, `Match sessiontype` and `Match command` can prevent the second.
    async fn can_multiplex(&self, pool: &Pool) -> bool {
        if self.config.is_empty() {
            return false;
        }
        let socket = "/deploy-guard-socket";
        let ours = ["-o", AS_MASTER[0], "-o", AS_MASTER[1], "-S", socket];
        let master = self.read_config(pool, &ours, &usable(&self.login.options), "-N").await;
        let is = |key: &str, value| master.get(key).is_some_and(|found| found == value);
        let is_overridden = |key: &str| {
            key.starts_with("control")
                || ["sessiontype", "loglevel", "requesttty"].contains(&key)
                || UNDONE.iter().any(|(undone, _)| key == *undone)
        };
        let is_alike = |key: &String| is_overridden(key) || master.get(key) == self.config.get(key);
        is("controlmaster", "true")
            && is("controlpersist", "no")
            && is("controlpath", socket)
            && master.keys().chain(self.config.keys()).all(is_alike)
    }

    pub fn mode(&self) -> Mode {
        self.mode.get()
    }

    /// Moves on to the next [`Mode`]. Returns false if none is left to try.
    pub fn fall_back(&self) -> bool {
        let next = match self.mode() {
            Mode::Master => Mode::Direct,
            Mode::Direct if self.config.is_empty() => Mode::Bare,
            Mode::Direct | Mode::Bare => return false,
        };
        self.mode.set(next);
        true
    }

    /// A new login that deploy-rs cannot pick up. A master listens at `socket`.
    pub fn log_in(&self, socket: &Path, extra: &[&str], greeting: Greeting) -> Command {
        let shell = greeting.shell();
        match self.mode() {
            Mode::Master => self.with_destination(
                self.command(Some(socket), &[&AS_MASTER, extra].concat()),
                &["-N"],
            ),
            Mode::Direct => self.unshared(extra, &[shell]),
            Mode::Bare => self.with_destination(self.program(), &[shell]),
        }
    }

    /// A master at `socket` whose own shell only waits for the end of its stdin.
    pub fn spare(&self, socket: &Path, extra: &[&str]) -> Command {
        // It idles through the build, and a NAT would forget it.
        let keepalive =
            (self.setting("serveraliveinterval") == Some("0")).then_some("ServerAliveInterval=15");
        let options = [&AS_MASTER, extra, keepalive.as_slice()].concat();
        self.with_destination(self.command(Some(socket), &options), &["-T", SHELL])
    }

    /// Whether a login is OpenSSH's, is shared with no other, and does no more than run its command.
    pub fn is_plain(&self) -> bool {
        let extras =
            ["controlpath", "localforward", "remoteforward", "dynamicforward", "localcommand"];
        !self.config.is_empty() && extras.iter().all(|key| self.setting(key).is_none())
    }

    /// A login of its own, with `last` after the user's options.
    pub fn unshared(&self, extra: &[&str], last: &[&str]) -> Command {
        // The ssh of Windows fails at any control socket, even `none`.
        let may_share = self.config.is_empty() || self.control_path().is_some();
        self.with_destination(self.command(may_share.then_some(Path::new("none")), extra), last)
    }

    /// Starts a login's entry in the debug log.
    pub fn time_login(&self, how: &str) -> Timed {
        let route = if self.proxy().is_some() { ", through a proxy" } else { "" };
        Timed::start(|| format!("login to {} [{:?}, {how}{route}]", self.login, self.mode()))
    }

    /// A shell through the master at `socket`, opened by ssh itself, which can forward an agent.
    pub fn session(&self, socket: &Path, shell: &str) -> Command {
        let command = self.command(Some(socket), &["ControlMaster=no", "BatchMode=yes"]);
        self.with_destination(command, &["-T", shell])
    }

    /// Has the master at `socket` end with its last session.
    pub fn retirement(&self, socket: &Path) -> Command {
        self.with_destination(self.command(Some(socket), &[]), &["-O", "stop"])
    }

    /// How long a login may hang once the host has greeted.
    pub fn time_to_start(&self) -> Duration {
        self.timeout * 2 + Duration::from_secs(2)
    }

    pub fn forwards_agent(&self) -> bool {
        self.setting("forwardagent").is_some_and(|value| value != "no")
    }

    pub fn sends_variables(&self) -> bool {
        self.setting("sendenv").or(self.setting("setenv")).is_some()
    }

    pub fn allows_prompts(&self) -> bool {
        self.setting("numberofpasswordprompts") != Some("0")
    }

    /// Where the user's own ControlMaster would be.
    pub fn control_path(&self) -> Option<PathBuf> {
        Some(self.folder.clone().unwrap_or_default().join(self.setting("controlpath")?))
    }

    pub fn proxy(&self) -> Option<&str> {
        self.setting("proxyjump").or(self.setting("proxycommand"))
    }

    pub fn hostname(&self) -> &str {
        self.setting("hostname").unwrap_or(&self.login.host)
    }

    /// Names the host's own sshd.
    pub fn last_hop(&self) -> String {
        let (port, proxy) = (self.setting("port").unwrap_or(""), self.proxy().unwrap_or(""));
        format!("{}:{port} {proxy}", self.hostname())
    }

    /// Names the first sshd on the way, whose `MaxStartups` all logins through it share.
    pub fn first_hop(&self) -> String {
        self.proxy().map_or_else(|| self.last_hop(), Into::into)
    }

    /// ssh with the guard's options. Of two `-o` values the first wins, so these come before the
    /// user's, which follow the host as they do in deploy-rs.
    fn command(&self, socket: Option<&Path>, own: &[&str]) -> Command {
        let always =
            ["ClearAllForwardings=yes", "ForwardX11=no", "PermitLocalCommand=no", "RequestTTY=no"];
        let is_on = |(key, _): &&(&str, &str)| self.setting(key) == Some("yes");
        let undone = UNDONE.iter().filter(is_on).map(|(_, option)| option);
        let mut command = self.program();
        for option in always.iter().chain(undone).chain(own) {
            command.args(["-o", option]);
        }
        if let Some(socket) = socket {
            command.arg("-S").arg(socket.to_string_lossy().replace('%', "%%"));
        }
        command
    }

    fn with_destination(&self, mut command: Command, last: &[&str]) -> Command {
        command.arg(self.login.to_string()).args(usable(&self.login.options)).args(last);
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

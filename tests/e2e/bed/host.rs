use std::ffi::OsStr;

use super::network::{unused_address, unused_ipv6_address};
use super::power::Power;
use super::{Call, GUARD, PATH};

/// A throwaway machine with a real sshd, powered off when dropped.
///
/// Its `/run`, `/tmp`, `/var/lib`, `/nix/var`, home folders, boot id and processes are its own.
/// The rest, `/etc` and the Nix store with its database included, is shared with every other test.
/// So never collect garbage: ask `nix-store --query --roots`, as root, what would be kept.
pub struct Host {
    address: String,
    port: u16,
    pub(super) power: Power,
}

/// A host with more than the defaults.
#[derive(Default)]
#[must_use]
pub struct HostBuilder {
    ipv6: bool,
    systemd: bool,
    /// As `has` in `tests/bed/boot.sh` names them.
    extras: Vec<&'static str>,
    port: Option<u16>,
    sshd_config: Vec<String>,
}

impl HostBuilder {
    pub fn ipv6(mut self) -> Self {
        self.ipv6 = true;
        self
    }

    /// Makes process 1 the real systemd, with D-Bus and no journal. It runs sshd and the units of
    /// the current system, and `systemctl reboot` reboots the host.
    pub fn systemd(mut self) -> Self {
        self.systemd = true;
        self
    }

    /// As [`Self::systemd`], with Debian 13's in place of the machine's.
    pub fn current_systemd(mut self) -> Self {
        self.extras.push("current-systemd");
        self.systemd()
    }

    /// As [`Self::current_systemd`], with Debian 13's sshd, and logind with `KillUserProcesses`:
    /// the end of a login, root's too, kills all that it has started. Run `loginctl` over ssh,
    /// since logind refuses a caller from outside the host's cgroup.
    pub fn logind(mut self) -> Self {
        self.extras.push("logind");
        self.current_systemd()
    }

    /// Debian 13's sudo in place of the machine's.
    pub fn current_sudo(mut self) -> Self {
        self.extras.push("current-sudo");
        self
    }

    /// Debian 13's sudo-rs in place of the machine's sudo.
    pub fn sudo_rs(mut self) -> Self {
        self.extras.push("sudo-rs");
        self
    }

    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Adds a line of sshd_config that beats the bed's, such as `MaxStartups 2`.
    pub fn sshd(mut self, line: impl Into<String>) -> Self {
        self.sshd_config.push(line.into());
        self
    }

    pub fn start(mut self) -> Host {
        let address = if self.ipv6 { unused_ipv6_address() } else { unused_address() };
        let port = self.port.unwrap_or(22);
        self.sshd_config.insert(0, format!("ListenAddress [{address}]:{port}"));
        Host {
            power: Power::on(&address, self.systemd, &self.extras, self.sshd_config),
            address,
            port,
        }
    }
}

impl Host {
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// `ACCOUNT@ADDRESS`, for ssh or `--host`.
    pub fn login(&self, account: &str) -> String {
        format!("{account}@{}", self.address)
    }

    /// A node in Nix that deploys a system of this generation here, as root.
    pub fn node(&self, generation: &str) -> String {
        self.node_with(&format!(r#"generation = "{generation}";"#), "")
    }

    /// A node in Nix, from the arguments of `system` in `profiles.nix` and from node settings,
    /// which beat the defaults: `node_with(r#"generation = "a";"#, r#"sshUser = "bob";"#)`.
    pub fn node_with(&self, system: &str, settings: &str) -> String {
        let address = &self.address;
        let port = match self.port {
            22 => String::new(),
            port => format!(r#"sshOpts = [ "-p" "{port}" ];"#),
        };
        format!(
            r#"({{
              hostname = "{address}"; sshUser = "root"; user = "root"; {port}
              profiles.system.path = system {{ {system} }};
            }} // {{ {settings} }})"#
        )
    }

    /// A program on this host, as root and without SSH.
    pub fn call(&self, program: impl AsRef<OsStr>) -> Call {
        let namespaces = format!("/proc/{}/ns", self.power.pid());
        Call::new(program).env("PATH", format!("/run/current-system/sw/bin:{PATH}")).through([
            "/usr/bin/nsenter".into(),
            format!("--mount={namespaces}/mnt"),
            format!("--uts={namespaces}/uts"),
            format!("--pid={namespaces}/pid_for_children"),
        ])
    }

    /// The guard on this host, for `--local`.
    pub fn guard(&self, args: impl AsRef<str>) -> Call {
        self.call(GUARD).args(args)
    }

    /// Runs bash here as root, requires success, and returns stdout without its last newlines.
    #[track_caller]
    pub fn sh(&self, script: impl AsRef<str>) -> String {
        let call = self.call("bash").arg("-ec").arg(script.as_ref());
        call.succeeds().stdout.trim_end_matches('\n').into()
    }

    /// A real login from the laptop, running `command` in the account's login shell.
    pub fn ssh(&self, account: &str, command: &str) -> Call {
        Call::new("ssh").args(format!("-p {} {}", self.port, self.login(account))).arg(command)
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.call("cat").arg(path).succeeds().stdout
    }

    /// Writes a file as root, making its folders.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.call("sh")
            .args(r#"-c 'mkdir -p "${0%/*}" && cat >"$0"'"#)
            .arg(path)
            .stdin(content)
            .succeeds();
    }

    pub fn exists(&self, path: &str) -> bool {
        !self.sh(format!("ls -d {} || true", shlex::try_quote(path).unwrap())).is_empty()
    }

    /// The generation that the host really runs; "nothing" before its first deploy.
    pub fn generation(&self) -> String {
        self.generation_of("/run/current-system")
    }

    /// The generation at a profile, such as `/nix/var/nix/profiles/system`, or "nothing".
    pub fn generation_of(&self, profile: &str) -> String {
        self.sh(format!("cat {profile}/generation || echo nothing"))
    }

    /// How many logins sshd has accepted, over all boots.
    pub fn logins(&self) -> usize {
        std::fs::read_to_string(self.power.disk("sshd.log")).unwrap().matches("Accepted ").count()
    }

    /// Refuses new connections; open ones stay. An activation can do the same, with
    /// `/bed/scripts/sshd-service stop`.
    pub fn stop_sshd(&self) {
        self.sh("/bed/scripts/sshd-service stop");
    }

    pub fn start_sshd(&self) {
        self.sh("/bed/scripts/sshd-service start");
    }

    pub fn drop_connections(&self) {
        self.sh("/bed/scripts/sshd-service drop-connections");
    }

    /// Switches to a system as `nixos-rebuild ACTION` would, leaving a generation that is not
    /// deploy-rs's. `system` is as for [`build_system`]. Returns its store path.
    #[track_caller]
    pub fn rebuild(&self, action: &str, system: &str) -> String {
        let path = build_system(system);
        if matches!(action, "switch" | "boot") {
            self.sh(format!("nix-env --profile /nix/var/nix/profiles/system --set {path}"));
        }
        self.sh(format!("{path}/bin/switch-to-configuration {action}"));
        path
    }
}

/// Builds a `toplevel` from the arguments of `system` in `profiles.nix`, and returns its store path.
#[track_caller]
pub fn build_system(system: &str) -> String {
    let expression =
        format!("with import /bed/scripts/profiles.nix; (system {{ {system} }}).toplevel");
    let built = Call::new("nix-build").args("--no-out-link --expr").arg(expression).succeeds();
    built.stdout.trim().into()
}

//! An emulated UEFI machine, for what only a real boot loader and kernel can show.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Call, Running, eventually, unused_address};

/// Nix: a function from `profiles.nix` to a `system` that the machine can boot.
const BOOTABLE: &str = include_str!("../../bed/vm/system.nix");
/// What `stage-2` and sshd's unit write to the console.
const BOOTING: &str = "bed: booting ";
const SSHD_IS_UP: &str = "bed: sshd is up";

/// Each machine keeps a core busy.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A machine with systemd-boot, a kernel, systemd, sshd and a Nix store of its own.
///
/// It is powered off when dropped, and prints its console if the test has failed. Starting one waits
/// until no other is running, so a test can have only one.
pub struct Vm {
    address: String,
    // Before the turn, so that qemu is killed before the next machine starts.
    qemu: Mutex<Running>,
    _turn: MutexGuard<'static, ()>,
}

impl Vm {
    /// Installs and boots a system, given as the arguments of `tests/bed/vm/system.nix`.
    /// Like any first installation, that generation is not deploy-rs's.
    #[track_caller]
    pub fn start(system: &str) -> Self {
        let system = Self::build_system(system);
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let address = unused_address();
        let qemu = Call::new("/bed/scripts/vm/start").arg(&address).arg(system).spawn();
        let vm = Self { address, qemu: Mutex::new(qemu), _turn };
        vm.wait_until_up(1);
        vm
    }

    #[track_caller]
    fn build_system(system: &str) -> String {
        let profiles = "import /bed/scripts/profiles.nix";
        let expression =
            format!("with {profiles}; (({BOOTABLE}) ({profiles}) {{ {system} }}).toplevel");
        let built = Call::new("nix-build").args("--no-out-link --expr").arg(expression).succeeds();
        built.stdout.trim().into()
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// A node in Nix, from the arguments of `tests/bed/vm/system.nix` and from node settings.
    pub fn node_with(&self, system: &str, settings: &str) -> String {
        let address = &self.address;
        format!(
            r#"({{
              hostname = "{address}"; sshUser = "root"; user = "root";
              profiles.system.path = ({BOOTABLE}) (import ./profiles.nix) {{ {system} }};
            }} // {{ {settings} }})"#
        )
    }

    /// Runs bash there as root, over SSH. Requires success, and returns stdout without its last newlines.
    #[track_caller]
    pub fn sh(&self, script: impl AsRef<str>) -> String {
        let output = self.ssh(&format!("set -e\n{}", script.as_ref())).succeeds();
        output.stdout.trim_end_matches('\n').into()
    }

    /// Runs `systemctl reboot` there, and waits until the next boot has begun.
    #[track_caller]
    pub fn reboot(&self) {
        let boots = self.boots().len();
        // The shutdown may cut this connection before its exit status is sent.
        let _login = self.ssh("systemctl reboot").spawn();
        self.wait_until(|| self.boots().len() > boots);
    }

    fn ssh(&self, command: &str) -> Call {
        Call::new("ssh").arg(format!("root@{}", self.address)).arg(command)
    }

    /// A shell command that presses the reset button. Only what was synced to disk outlasts that.
    pub fn reset_command(&self) -> String {
        format!("/bed/scripts/vm/reset {}", self.address)
    }

    /// How many times [`Self::reset_command`] has run.
    pub fn resets(&self) -> usize {
        self.log("resets").lines().count()
    }

    /// The generation that each boot so far has started, whether or not it came up.
    pub fn boots(&self) -> Vec<String> {
        let console = self.console();
        let boots = console.split(BOOTING).skip(1).filter_map(|boot| boot.split_once('\n'));
        boots.map(|(generation, _)| generation.trim_end().into()).collect()
    }

    /// Waits until the machine has booted at least this often, and the last boot has started sshd.
    #[track_caller]
    pub fn wait_until_up(&self, boots: usize) {
        self.wait_until(|| {
            let console = self.console();
            console.split(BOOTING).skip(boots).last().is_some_and(|log| log.contains(SSHD_IS_UP))
        });
    }

    /// All that the firmware, the kernel, systemd and sshd have written to the serial console.
    pub fn console(&self) -> String {
        self.log("console.log")
    }

    #[track_caller]
    fn wait_until(&self, condition: impl Fn() -> bool) {
        eventually(|| {
            let mut qemu = self.qemu.lock().unwrap();
            assert!(qemu.is_running(), "the machine is off: {}", qemu.finish());
            condition()
        });
    }

    /// Empty until its first line is written.
    fn log(&self, name: &str) -> String {
        let bytes = fs::read(format!("/bed/hosts/{}/{name}", self.address)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The firmware's escape sequences would clear the reader's terminal.
            eprintln!("--- console\n{}", self.console().replace('\x1b', "^["));
        }
    }
}

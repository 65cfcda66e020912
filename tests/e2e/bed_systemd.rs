//! The bed's hosts with systemd switch and reboot as NixOS does.

use crate::bed::{Host, Workspace, account, build_system, eventually};

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

fn states(host: &Host, units: &str) -> String {
    host.sh(format!("systemctl is-active {units} | xargs"))
}

fn main_pid(host: &Host, unit: &str) -> String {
    host.sh(format!("systemctl show --value -p MainPID {unit}"))
}

#[test]
fn a_switch_stops_restarts_and_starts_units_and_can_leave_one_stopped() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("units"));
    let same = r#"units."same.service" = service "ExecStart=/usr/bin/sleep infinity";"#;
    let first = format!(r#"generation = "first"; services = [ "changed" "gone" "left" ]; {same}"#);
    let first = host.rebuild("switch", &first);
    let pids = || ["same", "changed"].map(|unit| main_pid(&host, unit));
    let before = pids();
    let second = format!(
        r#"generation = "second"; services = [ "changed" "left" "new" ]; {same}
           leaveStopped = [ "left.service" ];"#
    );
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(&second, "")));

    workspace.deploy_rs("-s --dry-activate").succeeds().says("gone.service");
    assert_eq!(pids(), before);

    workspace.deploy_rs("-s").succeeds();
    assert_eq!(states(&host, "changed gone left new"), "active inactive inactive active");
    let after = pids();
    assert_eq!([after[0] == before[0], after[1] == before[1]], [true, false]);

    host.sh(format!("{first}/bin/switch-to-configuration test"));
    assert_eq!(states(&host, "changed gone left new"), "active active active inactive");
}

#[test]
fn a_unit_that_fails_to_start_fails_the_switch() {
    let host = Host::builder().systemd().start();
    let system = build_system(
        r#"generation = "broken";
           units."bad.service" = service "Type=oneshot\nExecStart=/usr/bin/false";"#,
    );
    let switch = host.call(format!("{system}/bin/switch-to-configuration")).arg("switch");
    switch.exits(4).says("bad.service");
}

#[test]
fn any_account_can_ask_systemd_and_only_root_can_reboot() {
    let host = Host::builder().systemd().start();
    host.ssh(account::NO_SUDO, "systemctl is-active sshd").succeeds();
    host.ssh(account::NO_SUDO, "systemctl reboot").run().says("Access denied");
    host.sh("systemd-run --wait --collect true");

    host.stop_sshd();
    host.ssh("root", "true").exits(255);
    host.start_sshd();
    assert_eq!(states(&host, "sshd"), "active");
    assert_eq!(host.boots(), 1);
}

#[test]
fn a_host_reboots_into_its_default_or_stays_down_or_boots_something_else() {
    let host = Host::builder().systemd().start();
    let old = host.rebuild("switch", r#"generation = "old";"#);
    host.rebuild("boot", r#"generation = "new"; kernel = "6.18"; services = [ "web" ];"#);
    let boot_id = host.read(BOOT_ID);
    host.write("/run/a", "text");

    host.ssh("root", "systemctl reboot").run();
    eventually(|| host.boots() == 2);
    assert_eq!(host.generation(), "new");
    assert_eq!(host.read("/run/booted-system/kernel"), "6.18");
    assert_ne!(host.read(BOOT_ID), boot_id);
    assert!(!host.exists("/run/a"));
    eventually(|| states(&host, "web") == "active");

    host.stay_down();
    host.boot_once(&old);
    host.ssh(account::SUDO_FREE, "sudo systemctl reboot").run();
    eventually(|| host.is_down());
    host.ssh("root", "true").exits(255).says("refused");
    host.come_back();
    assert_eq!(host.generation(), "old");

    host.reboot();
    assert_eq!((host.generation(), host.boots()), ("new".into(), 4));
}

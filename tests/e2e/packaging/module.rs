//! The NixOS module's directories, its upgrade condition and its switch warning, on real hosts.

use serde_json::{Value, json};

use super::{defined, module_with};
use crate::bed::account::{DEPLOYERS, NO_SUDO};
use crate::bed::{Call, Host, Machine, Signal, Workspace, eventually};

const WARNING: &str = "switching a leased host";

fn create_directories(host: &Host) {
    let rules = [0, 1, 2].map(|n| defined(&format!("/systemd/tmpfiles/rules/{n}"))).join("\n");
    host.call("systemd-tmpfiles").args("--create --remove --clean -").stdin(rules).succeeds();
}

/// With no environment to speak of, as systemd starts it.
pub(super) fn upgrade_condition(host: &Host) -> Call {
    let command = defined("/systemd/services/nixos-upgrade/serviceConfig/ExecCondition/0");
    host.call("env").arg("-i").args(command)
}

/// Writes the check as NixOS does, and returns the command that a switch would run.
fn install_switch_check(host: &Host) -> &'static str {
    let check = defined("/system/preSwitchChecks/deploy-guard");
    host.write("/run/pre-switch", format!("set -euo pipefail\n(\n{check}\n) >&2\n"));
    "bash /run/pre-switch /run/current-system"
}

pub(super) fn switch(host: &Host, action: &str) -> Call {
    host.call("env").args(install_switch_check(host)).args(action)
}

#[test]
fn it_defines_nothing_until_it_is_enabled() {
    assert_eq!(module_with(""), Value::Null);
}

#[test]
fn a_deployer_is_put_in_the_group_and_no_upgrade_is_turned_on() {
    let line =
        format!(r#"services.deploy-guard = {{ enable = true; deployers = [ "{NO_SUDO}" ]; }};"#);

    let module = module_with(&line);

    assert_eq!(module["users"]["groups"]["deployers"]["members"], json!([NO_SUDO]));
    assert_eq!(module["systemd"]["services"]["nixos-upgrade"], Value::Null);
}

#[test]
fn deployers_without_sudo_share_the_lease_and_the_journal() {
    let host = Host::start();
    let machine = Machine::new();
    let as_account = |account: &str, line: &str| {
        machine.guard(format!("{line} --lock-holder {account} --host {}", host.login(account)))
    };
    let [alice, bob] = DEPLOYERS;
    // The deploy that brings the module has already made both directories, as root.
    as_account("root", "acquire").succeeds();
    create_directories(&host);
    as_account(alice, "acquire").exits(75);

    as_account(alice, "acquire --force-lock").succeeds();
    create_directories(&host);
    as_account(bob, "acquire").exits(75).says(alice);
    as_account(alice, "release").succeeds();
    as_account(NO_SUDO, "acquire").exits(69);
    as_account(bob, "acquire --keep-on-reboot").succeeds().never_says("warning");
    as_account(alice, "freeze").succeeds();
    as_account(bob, "thaw").succeeds();
    as_account(alice, "release --force-lock").succeeds().never_says("warning");
    assert_eq!(host.sh("ls -A /nix/var/deploy-guard"), "");

    let journal = host.read("/var/lib/deploy-guard/journal.jsonl");
    let holders = journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let holders: Vec<Value> = holders.map(|entry| entry["holder"].clone()).collect();
    assert_eq!(holders, ["root", alice, alice, alice, bob, alice, bob, alice]);
}

#[test]
fn an_automatic_upgrade_is_skipped_while_the_host_is_leased() {
    let host = Host::start();
    assert_eq!(upgrade_condition(&host).succeeds().stdout, "");

    host.guard("acquire --local --lock-holder ann --lock-ttl never").succeeds();
    insta::assert_snapshot!(crate::bed::redact(&upgrade_condition(&host).exits(1).stdout), @r"
    deploy-guard: skipping this upgrade, since the host is leased
      holder:  ann
      held:    for [age]
      expires: never
    ");

    host.guard("release --local --lock-holder ann").succeeds();
    upgrade_condition(&host).succeeds();
}

#[test]
fn an_automatic_upgrade_runs_once_the_lease_is_past_its_ttl() {
    let host = Host::start();
    host.guard("acquire --local --lock-ttl 1s").succeeds();
    eventually(|| upgrade_condition(&host).run().status.success());
    assert!(host.exists("/run/deploy-guard/lease/meta"));
}

#[test]
fn a_lease_from_before_the_last_boot_does_not_hold_up_an_upgrade() {
    let host = Host::start();
    host.guard("acquire --local").succeeds();
    let meta = host.read("/run/deploy-guard/lease/meta");
    host.reboot();
    host.write("/run/deploy-guard/lease/meta", meta);
    upgrade_condition(&host).succeeds();
}

#[test]
fn an_incomplete_lease_holds_up_an_upgrade_for_an_hour() {
    let host = Host::start();
    host.sh(
        "mkdir -p /run/deploy-guard/lease && touch -d '50 minutes ago' /run/deploy-guard/lease",
    );
    assert!(upgrade_condition(&host).exits(1).stdout.contains("unknown (incomplete lease)"));
    host.sh("touch -d '61 minutes ago' /run/deploy-guard/lease");
    upgrade_condition(&host).succeeds();
}

#[test]
fn a_switch_on_a_leased_host_is_warned_about_and_never_refused() {
    let host = Host::start();
    assert_eq!(switch(&host, "switch").succeeds().stderr, "");

    host.guard("acquire --local --lock-holder ann --lock-reason 'soak test'").succeeds();
    insta::assert_snapshot!(switch(&host, "switch").succeeds().messages(), @r"
    deploy-guard: warning: switching a leased host, and its holder is not deploying
      holder:  ann
      held:    for [age]
      reason:  soak test
      expires: in [age]
    ");
    // Older releases of NixOS name no action.
    for action in ["boot", "test", ""] {
        switch(&host, action).succeeds().says(WARNING);
    }
    for action in ["dry-activate", "check"] {
        assert_eq!(switch(&host, action).succeeds().stderr, "");
    }
}

#[test]
fn the_holders_own_deploy_is_not_warned_about_but_one_that_goes_around_the_guard_is() {
    let host = Host::start();
    // Waits for a renewal first, so that a slow machine cannot make the deploy look dead.
    let activation = format!(
        "meta=/run/deploy-guard/lease/meta; seen=$(cat $meta)
        while grep -q ^pulse= $meta && [[ $(cat $meta) == $seen ]]; do sleep 0.05; done
        {} switch 2>/run/warned",
        install_switch_check(&host)
    );
    let deploying = |name: &str| {
        let system = format!(r#"generation = "{name}"; activation = ''{activation}'';"#);
        let workspace = Workspace::new(name);
        workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")));
        workspace
    };
    deploying("guarded").guard(".#web").succeeds();
    assert_eq!(host.read("/run/warned"), "");

    deploying("bare").deploy_rs(".#web").succeeds();
    assert!(host.read("/run/warned").contains("holder:  root@laptop:guarded"));
    assert_eq!(host.generation(), "bare");
}

#[test]
fn a_run_that_was_killed_stops_counting_as_under_way() {
    let host = Host::start();
    let machine = Machine::new();
    let line = format!("run --host {} -- sh -c 'echo begun; exec sleep 600'", host.login("root"));
    machine.guard(line).spawn().wait_for("begun\n").signal_group(Signal::SIGKILL);
    assert!(host.read("/run/deploy-guard/lease/meta").contains("\npulse="));
    let check = switch(&host, "switch");
    eventually(|| check.clone().succeeds().stderr.contains(WARNING));
}

//! The NixOS module's service, under real systemd, and what the module does about a freeze.

use serde_json::Value;

use super::module::{switch, upgrade_condition};
use super::module_with;
use crate::bed::{Host, RELEASED_GUARD, eventually};

/// The service as an entry of `units`, rendered as NixOS does.
fn service_unit() -> String {
    let module = module_with("services.deploy-guard.enable = true;");
    let service = &module["systemd"]["services"]["deploy-guard"];
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let section = |name: &str| -> String {
        let keys = service[name].as_object().unwrap().iter();
        keys.map(|(key, value)| format!("{key}={}\n", text(value))).collect()
    };
    let words = |name: &str| {
        service[name].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ")
    };
    format!(
        r#"units."deploy-guard.service" = {{
          text = "[Unit]\nAfter={}\nBefore={}\nConflicts={}\n{}[Service]\n{}";
          wantedBy = [ "{}" ];
        }};"#,
        words("after"),
        words("before"),
        words("conflicts"),
        section("unitConfig"),
        section("serviceConfig"),
        words("wantedBy"),
    )
}

#[test]
fn the_first_release_finds_a_kept_lease_and_a_freeze_right_after_a_boot() {
    let host = Host::builder().systemd().start();
    host.rebuild("boot", &format!(r#"generation = "module"; {}"#, service_unit()));
    host.wipe_root_at_boot();
    let old = |args: &str| host.call(RELEASED_GUARD).args(args).arg("--local");
    let reboot = || {
        let boots = host.boots();
        host.sh("systemctl --no-block reboot");
        eventually(|| host.boots() > boots);
    };

    host.guard("acquire --local --lock-holder ann --keep-on-reboot").succeeds();
    reboot();
    old("acquire --lock-holder ben").exits(75).says("ann");
    old("release --lock-holder ann").succeeds().says("released");
    reboot();
    old("acquire --lock-holder ben").succeeds();

    host.guard("freeze --local --lock-holder cal").succeeds();
    reboot();
    old("acquire --lock-holder ben").exits(75).says("FROZEN by cal");
}

#[test]
fn a_freeze_holds_back_upgrades_and_is_warned_about_at_a_switch() {
    let host = Host::start();
    host.guard("freeze --local --lock-holder ann --lock-reason holidays --for 3h").succeeds();
    host.reboot();
    insta::assert_snapshot!(crate::bed::redact(&upgrade_condition(&host).exits(1).stdout), @r"
    deploy-guard: skipping this upgrade, since the host is frozen
      by:      ann
      reason:  holidays
      ends:    in [age]
    ");
    switch(&host, "switch").succeeds().says("switching a frozen host");

    host.guard("thaw --local").succeeds();
    upgrade_condition(&host).succeeds();
}

#[test]
fn held_counts_from_when_the_holder_got_the_host() {
    let host = Host::start();
    host.guard("acquire --local").succeeds();
    let grant = "$(( ($(date +%s) - 5 * 3600) * 1000 ))";
    host.sh(format!(r#"sed -i "s/^id=.*/id={grant}.1/" /run/deploy-guard/lease/meta"#));
    host.guard("renew --local").succeeds();
    assert!(upgrade_condition(&host).exits(1).stdout.contains("held:    5h0m ago"));
}

//! What the NixOS module does about a freeze, and about a lease that has outlasted a boot.

use super::module::{switch, upgrade_condition};
use crate::bed::Host;

#[test]
fn a_kept_lease_holds_back_upgrades_after_a_boot_before_any_guard_has_called() {
    let host = Host::start();
    host.wipe_root_at_boot();
    host.guard("acquire --local --lock-holder ann --keep-on-reboot").succeeds();
    host.reboot();
    assert!(upgrade_condition(&host).exits(1).stdout.contains("holder:  ann"));

    host.guard("release --local --lock-holder ann").succeeds();
    host.reboot();
    upgrade_condition(&host).succeeds();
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
    assert!(upgrade_condition(&host).exits(1).stdout.contains("held:    for 5h0m"));
}

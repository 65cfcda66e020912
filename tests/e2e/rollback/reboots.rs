//! Where a rollback meets `--reboot`.

use super::*;
use crate::bed::GUARD;

fn running_old() -> (Host, String) {
    let host = Host::builder().systemd().start();
    let old = host.rebuild("switch", r#"generation = "old";"#);
    (host, old)
}

#[test]
fn a_failed_boot_goes_back_to_what_ran_and_no_other_host_is_left_to_boot_the_same() {
    let ([(a, _), (b, _)], mine) = ([(); 2].map(|()| running_old()), Workspace::new("mine"));
    a.rebuild("boot", r#"generation = "never-booted";"#);
    mine.set_deploy(format!("nodes = {{ a = {}; b = {}; }};", a.node("bad"), b.node("bad")));

    let deploy = mine.guard("-s --reboot --rollback-on-fail --soak 0 --release-if false").exits(3);

    deploy.never_says("at its next boot");
    assert_eq!([&a, &b].map(generations), [["old"; 3]; 2]);
    assert_eq!([&a, &b].map(Host::boots), [3, 1]);
    mine.guard("reconcile").succeeds();
}

#[test]
fn a_run_keeps_its_lease_and_origin_through_a_reboot_that_it_gave_up_on() {
    let ((host, old), mine) = (running_old(), Workspace::new("mine"));
    set_web(&mine, &host, "new", "", "");
    host.wipe_root_at_boot();
    host.stay_down();

    // The run's own heartbeats do not ask for the lease to be kept.
    mine.guard(format!("run . -- {GUARD} -s --reboot --reboot-timeout 3")).exits(69);
    host.come_back();
    host.rebuild("switch", r#"generation = "newer";"#);
    host.sh(format!("nix-env --profile {SYSTEM} --delete-generations old"));

    mine.guard("renew").succeeds();
    assert!(is_kept_by_a_lease(&host, &old));
    mine.guard("rollback .").exits(77).says("changed outside the guard");
    mine.guard("rollback . --allow-drift").succeeds();
    assert_eq!(generations(&host), ["old"; 3]);
    mine.guard("release").succeeds();
    assert!(!is_kept_by_a_lease(&host, &old));
}

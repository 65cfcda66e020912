//! Where one generation back is not where the host was.

use super::*;
use crate::bed::{Call, DEPLOY_RS, PATH, account, eventually};
use crate::everyday::helpers::with_stand_in;

/// It is on "good", and its newest generation leaves `/run/left` if it is ever activated again.
fn set_back_by_hand() -> Host {
    let (host, earlier) = (host_with(Host::start(), &["good"]), Workspace::new("left"));
    set_web(&earlier, &host, &system("left", "touch /run/left"), "");
    earlier.deploy_rs("-s --magic-rollback false").succeeds();
    host.sh(format!("nix-env -p {SYSTEM} --rollback; {SYSTEM}/bin/switch-to-configuration switch"));
    host.sh("rm /run/left");
    host
}

/// A system that adds its name to `/run/started` at each switch.
fn noting(generation: &str) -> String {
    system(generation, &format!("echo {generation} >>/run/started"))
}

/// It runs "old", and has "waiting" in its profile.
fn with_waiting_system() -> Host {
    let (host, earlier) = (Host::start(), Workspace::new("earlier"));
    for (generation, flags) in [("old", ""), ("waiting", "--boot")] {
        set_web(&earlier, &host, &noting(generation), "");
        earlier.deploy_rs(format!("-s --magic-rollback false {flags}")).succeeds();
    }
    host.write("/run/started", "");
    host
}

/// What runs, what the profile has, and what boots next.
fn state(host: &Host) -> [String; 3] {
    ["/run/current-system", SYSTEM, "/var/lib/boot-default"].map(|it| host.generation_of(it))
}

fn is_idle(host: &Host) -> bool {
    !host.sh("ps -A -o args=").lines().any(|line| line.starts_with("deploy-guard-task"))
}

/// With a deploy-rs that goes around the checkpoints.
fn wrapped(mine: &Workspace, args: &str) -> Call {
    let wrapper = format!(r#"PATH={PATH} exec {DEPLOY_RS} "$@""#);
    with_stand_in(mine.guard(args), mine.machine(), &wrapper)
}

#[test]
fn a_profile_that_was_set_back_by_hand_never_comes_to_the_generation_that_it_had_left() {
    for account in ["root", account::SUDO_FREE, account::SUDO_ACTIVATE] {
        let (host, mine) = (set_back_by_hand(), Workspace::new("mine"));
        set_web(&mine, &host, &system("bad", "exit 1"), &login_as(account));

        mine.guard("-s").exits(1).says("is on what it had before").never_says("rolling system");

        assert_eq!(generations(&host), ["good"; 2]);
        assert!(!host.exists("/run/left"));
    }
}

#[test]
fn a_failed_switch_to_a_system_that_waits_for_a_boot_goes_back_only_if_asked_to() {
    let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
    set_web(&mine, &host, &system("bad", "exit 1"), "");
    mine.guard("-s --boot").succeeds();

    for (flags, status) in [("", 1), ("--rolling", 3)] {
        mine.guard(format!("-s {flags}")).exits(status).never_says("RUNS");
        assert_eq!(generations(&host), ["old", "bad"]);
    }

    mine.guard("-s --auto-rollback false").exits(1).says("system-bad RUNS");
    assert_eq!(generations(&host), ["bad"; 2]);
}

#[test]
fn a_revoked_switch_to_a_system_that_waited_for_a_boot_leaves_it_waiting() {
    let (db, web) = (host_with(Host::start(), &["one"]), host_with(Host::start(), &["old"]));
    let mine = Workspace::new("mine");
    set_db_and_failing_web(&mine, &db, &system("two", ""), &web);
    mine.guard("-s --boot .#db").succeeds();

    let output = mine.guard("-s --json --targets .#db .#web").exits(1);

    assert_eq!(ends(&output.json()), json!([["rolled-back", "previous"], ["failed", "previous"]]));
    assert_eq!(generations(&db), ["one", "two"]);
}

#[test]
fn a_failed_deploy_does_not_leave_running_another_system_that_waited_for_a_boot() {
    let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
    set_web(&mine, &host, &system("waiting", ""), "");
    mine.guard("-s --boot").succeeds();
    set_web(&mine, &host, &system("bad", "exit 1"), "");

    mine.guard("-s").exits(1).never_says("is not where it was").never_says("RUNS");

    assert_eq!(generations(&host), ["old", "waiting"]);
}

#[test]
fn a_waiting_system_is_neither_started_nor_lost_once_the_guard_is_killed() {
    for account in ["root", account::TCSH, account::SUDO_ACTIVATE] {
        let (host, mine) = (with_waiting_system(), Workspace::new("mine"));
        set_web(&mine, &host, &system("bad", "exit 1"), &login_as(account));

        let _deploy = kill_guard_while_copying(&mine, "-s --allow-drift");

        eventually(|| host.read("/run/started").starts_with("old") && is_idle(&host));
        assert_eq!(state(&host), ["old", "waiting", "waiting"]);
        assert_eq!(host.read("/run/started"), "old\n");
    }
}

#[test]
fn a_revocation_leaves_it_waiting_also_once_the_guard_is_killed() {
    let (db, web) = (with_waiting_system(), host_with(Host::start(), &["old"]));
    let mine = Workspace::new("mine");
    set_db_and_failing_web(&mine, &db, &noting("waiting"), &web);

    let _deploy = kill_guard_while_copying(&mine, "-s --allow-drift --targets .#db .#web");

    eventually(|| db.read("/run/started") == "waiting\nold\n" && is_idle(&db));
    assert_eq!(state(&db), ["old", "waiting", "waiting"]);
}

#[test]
fn after_ctrl_c_an_unconfirmed_switch_goes_straight_to_what_ran_and_not_to_the_generation_below() {
    let (host, mine) = (with_waiting_system(), Workspace::new("mine"));
    let pause = "echo half way >&2; until [ -e /tmp/go ]; do sleep 0.05; done";
    set_web(&mine, &host, &system("new", pause), "confirmTimeout = 1;");
    mine.guard("-s --allow-drift --boot").succeeds();

    let mut deploy = mine.guard("-s").in_terminal();
    deploy.wait_for("half way").type_text("\x03");
    deploy.finish();
    host.sh("touch /tmp/go");

    eventually(|| is_idle(&host));
    assert_eq!(state(&host), ["old", "new", "new"]);
    assert_eq!(host.read("/run/started"), "old\n");
}

#[test]
fn the_way_back_has_sudos_password_and_the_old_system_does_not() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.rebuild("switch", &system("old", "[ ! -e /run/stdin ] || cat >>/run/stdin"));
    set_web(&mine, &host, &system("waiting", ""), "");
    mine.guard("-s --boot").succeeds();
    host.write("/run/stdin", "");
    let settings = login_as(account::SUDO_PASSWORD) + "interactiveSudo = true;";
    set_web(&mine, &host, &system("bad", "exit 1"), &settings);

    let output = typing_password(mine.guard("-s")).exits(1);

    output.never_says(account::PASSWORD).never_says("is not where it was");
    assert_eq!(state(&host), ["old", "waiting", "waiting"]);
    assert_eq!(host.read("/run/stdin"), "");
}

#[test]
fn through_a_login_that_cannot_be_detached_the_guard_puts_it_back() {
    let (host, mine) = (with_waiting_system(), Workspace::new("mine"));
    set_web(&mine, &host, &system("bad", "exit 1"), r#"sshOpts = [ "-tt" ];"#);

    // Nix cannot copy through a terminal, and all hosts share the store.
    before(mine.guard("-s --allow-drift"), &mine, "nix", COPY, "exit 0").exits(1);

    assert_eq!(state(&host), ["old", "waiting", "waiting"]);
}

#[test]
fn a_deploy_that_works_over_a_waiting_system_leaves_only_its_own_generation() {
    let (host, mine) = (with_waiting_system(), Workspace::new("mine"));
    set_web(&mine, &host, &system("new", ""), "");

    mine.guard("-s --allow-drift").succeeds();

    assert_eq!((state(&host), numbers(&host).len()), (["new"; 3].map(String::from), 3));
    assert_eq!(host.read("/run/started"), "");
}

#[test]
fn a_system_that_a_trial_held_back_stays_in_the_profile_and_does_not_become_the_default() {
    for is_wrapped in [false, true] {
        let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
        set_web(&mine, &host, &system("bad", "exit 1"), "");
        mine.guard("-s --boot").succeeds();
        host.sh(r#"new=$(readlink /var/lib/boot-default) old=$(readlink /run/current-system)
            mkdir -p /nix/var/deploy-guard
            echo '#' "deploy-guard trial: $new " >/run/loader.conf
            printf 'system=%s\nfallback=%s\nconf=/run/loader.conf\n' $new $old >/nix/var/deploy-guard/trial"#);

        let output = if is_wrapped { wrapped(&mine, "-s") } else { mine.guard("-s") }.exits(1);

        assert_eq!(state(&host), ["old", "bad", "old"], "{output}");
    }
}

#[test]
fn behind_a_wrapper_a_profile_that_was_set_back_or_waited_for_a_boot_is_put_back() {
    for (host, as_it_was) in
        [(set_back_by_hand(), ["good"; 3]), (with_waiting_system(), ["old", "waiting", "waiting"])]
    {
        let mine = Workspace::new("mine");
        set_web(&mine, &host, &system("bad", "exit 1"), "magicRollback = false;");
        wrapped(&mine, "-s --allow-drift").exits(1).says("'web' is not where it was");
        assert_eq!(state(&host), as_it_was);
    }
}

#[test]
fn behind_a_wrapper_a_waiting_system_that_was_deployed_and_not_revoked_stays() {
    let (db, web) = (with_waiting_system(), host_with(Host::start(), &["old"]));
    let mine = Workspace::new("mine");
    set_db_and_failing_web(&mine, &db, &noting("waiting"), &web);

    let deploy = wrapped(&mine, "-s --allow-drift --rollback-succeeded false --targets .#db .#web");

    deploy.exits(1).never_says("is not where it was");
    assert_eq!(state(&db), ["waiting"; 3]);
}

#[test]
fn behind_a_wrapper_that_hides_the_activations_an_unchanged_host_is_put_back() {
    let (db, web) = (host_with(Host::start(), &["one", "two"]), host_with(Host::start(), &["old"]));
    let mine = Workspace::new("mine");
    let deploy = wrapped(&mine, "-s --json --targets .#db .#web");

    set_db_and_failing_web(&mine, &db, &system("two", ""), &web);
    let output = deploy.clone().exits(1).says("'db' is not where it was");
    assert_eq!(ends(&output.json())[0], json!(["unknown", "previous"]));
    assert_eq!(generations(&db), ["two"; 2]);

    set_db_and_failing_web(&mine, &db, &system("three", ""), &web);
    deploy.args("--rollback-succeeded false").exits(1).never_says("is not where it was");
    assert_eq!(generations(&db), ["three"; 2]);
}

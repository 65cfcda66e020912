use super::*;
use crate::bed::{Running, Signal, account, eventually, ssh_config};

/// Leaves `host` on "new" under a lease, with `activation` to run on the way back to "old".
fn deployed_over(host: &Host, activation: &str, settings: &str) -> Workspace {
    let mine = Workspace::new("mine");
    host.rebuild("switch", &system("old", &format!("[ -e /run/armed ] || exit 0; {activation}")));
    set_web(&mine, host, &system("new", ""), settings);
    mine.guard("-s --magic-rollback false").succeeds();
    host.sh("touch /run/armed");
    mine
}

/// Gives up on a call whose task is stalled, and lets another holder deploy before that wakes.
fn overtake(host: &Host, mine: &Workspace, mut stalled: Running) {
    eventually(|| host.exists("/tmp/stalled"));
    stalled.signal(Signal::SIGTERM).finish();
    mine.guard("release .").succeeds();
    Workspace::deploying("theirs", host).guard("-s").succeeds();

    host.sh("touch /tmp/wake");
    eventually(|| has_refused_a_task(host));
    assert_eq!(generations(host), ["theirs"; 2]);
}

#[test]
fn a_rollback_that_wakes_under_anothers_lease_does_nothing() {
    let host = Host::start();
    let mine = deployed_over(&host, "", "");
    stall_next_task(&host);
    overtake(&host, &mine, mine.guard("rollback .").spawn());
}

#[test]
fn a_reboot_that_wakes_under_anothers_lease_does_nothing() {
    let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
    host.rebuild("switch", &system("old", ""));
    stall_next_task(&host);
    // The activation itself is let through.
    host.sh("touch /tmp/stalled");
    let arm = r#"generation = "new"; preSwitchCheck = "rm /tmp/stalled; touch /tmp/armed";"#;
    set_web(&mine, &host, arm, "");
    let stalled = mine.guard("-s --reboot").spawn();
    eventually(|| host.exists("/tmp/armed"));
    overtake(&host, &mine, stalled);
    assert_eq!(host.boots(), 1);
}

#[test]
fn an_activation_that_fills_the_disks_and_fails_is_a_failure() {
    let host = Host::start();
    let fill = "cat /dev/zero | tee /tmp/fill >/var/tmp/fill || true; seq 50000; touch /run/went-on; exit 1";
    let mine = deployed_over(&host, fill, &login_as(account::SUDO_FREE));
    host.sh("for folder in /tmp /var/tmp; do mount -t tmpfs -o size=64k tmpfs $folder; done");

    mine.guard("rollback .").exits(3).says("ended with status 2");

    assert!(host.exists("/run/went-on"));
}

#[test]
fn it_needs_no_room_in_tmp_and_no_quiet_login() {
    for account in ["root", account::SUDO_FREE] {
        let host = Host::start();
        let mine = deployed_over(&host, "", &login_as(account));
        host.sh("mount -t tmpfs -o size=4k tmpfs /tmp; ! cat /dev/zero >/tmp/fill");
        let chatter = "yes 'Welcome to this host, and to its very long message' | head -c 3000000";
        host.write("/root/.config/fish/config.fish", chatter);
        host.write("/home/sudo-free/.bashrc", chatter);

        mine.guard("rollback .").succeeds();

        assert_eq!(generations(&host), ["old"; 2]);
    }
}

#[test]
fn it_is_followed_through_every_drop_also_where_logind_kills_what_a_login_leaves() {
    for account in ["root", account::SUDO_FREE] {
        let host = Host::builder().logind().start();
        let drops = format!("{DROP}; sleep 2; echo between; {DROP}; sleep 1; echo after; exit 1");
        let mine = deployed_over(&host, &drops, &login_as(account));

        mine.guard("rollback .")
            .exits(3)
            .says("ended with status 2")
            .says("  between\n")
            .says("after");
    }
}

#[test]
fn each_drop_has_its_own_time_to_log_in_again() {
    let host = Host::start();
    let drops = format!("{DROP}; until [ -e /tmp/go ]; do sleep 0.05; done; sleep 2; {DROP}");
    let mine = deployed_over(&host, &drops, "");

    let mut rollback = mine.guard("rollback .").env("DEPLOY_GUARD_LOG", "debug").spawn();
    rollback.wait_for("logging in again");
    host.sh("touch /tmp/go");

    let log = rollback.finish().exits(0).stderr;
    let number = |text: &str| text.split_whitespace().next().unwrap().parse().unwrap();
    let deadlines: Vec<u64> = log.split("until_ms=").skip(1).map(number).collect();
    assert!(deadlines[deadlines.len() - 1] > deadlines[0] + 1000, "{log}");
}

#[test]
fn it_has_the_environment_of_a_login_as_an_activation_does() {
    let host = Host::builder().sshd("AcceptEnv TICKET TEAM LC_ALL").start();
    ssh_config(host.address(), "SendEnv TICKET LC_ALL\nSetEnv TEAM=ops");
    let note = "echo $TICKET $TEAM $LC_ALL >>/tmp/seen";
    let mine = deployed_over(&host, note, "");
    let guard = |args| mine.guard(args).env("TICKET", "42").env("LC_ALL", "C.UTF-8");

    guard("rollback .").succeeds();
    set_web(&mine, &host, &system("newer", note), "");
    guard("-s").succeeds();
    // Over a system that waits for a boot, the activation is part of a longer script.
    set_web(&mine, &host, &system("waiting", note), "");
    guard("-s --boot").succeeds();
    guard("-s").succeeds();

    assert_eq!(host.read("/tmp/seen"), "42 ops C.UTF-8\n".repeat(3));
}

#[test]
fn one_that_is_killed_on_the_host_is_no_success() {
    let host = Host::start();
    let mine = deployed_over(&host, "kill -KILL 0", "");
    mine.guard("rollback .").exits(3).says("did not run to its end");
}

#[test]
fn an_ordinary_accounts_look_alike_blocks_no_deploy() {
    let host = Host::start();
    host.write("/tmp/deploy-guard-task", "touch /tmp/running-$USER; sleep 600; true");
    let _theirs = host.call("bash").arg("/tmp/deploy-guard-task").user("alice").spawn();
    eventually(|| host.exists("/tmp/running-alice"));
    let mine = Workspace::deploying("mine", &host);
    mine.guard("-s --lock-wait=0").succeeds();

    let _roots = host.call("bash").arg("/tmp/deploy-guard-task").spawn();
    eventually(|| host.exists("/tmp/running-root"));
    mine.guard("-s --lock-wait=0").exits(75);
}

#[test]
fn only_the_latest_folders_are_kept() {
    let host = Host::start();
    let mine = deployed_over(&host, "", "");
    host.sh("mkdir -p /run/deploy-guard-tasks.0/0{10..40}");

    mine.guard("rollback .").succeeds();

    assert_eq!(host.sh("ls /run/deploy-guard-tasks.0 | wc -l"), "10");
}

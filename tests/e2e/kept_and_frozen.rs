//! Leases and freezes on hosts that really reboot, and what the first release makes of them.

use serde_json::Value;

use crate::bed::account::{DEPLOYERS, NO_SUDO, SUDO_FREE};
use crate::bed::{Call, GUARD, Host, Machine, RELEASED_GUARD, Workspace, eventually};

const COPY: &str = "/nix/var/deploy-guard/lease";

fn on(host: &Host, machine: &Machine, guard: &str, holder: &str, args: &str) -> Call {
    machine.call(guard).args(args).args(format!("--lock-holder {holder} --host {}", host.address()))
}

fn status(host: &Host) -> Value {
    host.guard("status --json --local --lock-holder onlooker").succeeds().json()["hosts"][0].take()
}

#[test]
fn a_boot_deploy_says_how_to_keep_its_lease_and_then_no_waiter_gets_in() {
    let host = Host::builder().systemd().start();
    let (ann, ben) = (Workspace::deploying("ann", &host), Machine::new());
    host.wipe_root_at_boot();
    let deployed = ann.guard(".#web --boot").succeeds().says("reboot of 'web' will end its lease");
    let keep = deployed.stderr.lines().find(|line| line.contains("--keep-on-reboot")).unwrap();
    ann.shell("bash", keep).succeeds().says("kept across reboots");
    let mut waiter = on(&host, &ben, GUARD, "ben", "acquire --lock-wait").spawn();
    waiter.wait_for("waiting for");

    // A run's heartbeats find the same lease after the reboot.
    let id = || host.sh("grep ^id= /run/deploy-guard/lease/meta");
    let before = id();
    let mut run =
        ann.guard("run .#web -- sh -c 'echo begun; until [ -e up ]; do sleep 0.1; done'").spawn();
    run.wait_for("begun\n");
    host.sh("systemctl --no-block reboot");
    eventually(|| host.boots() == 2);
    eventually(|| host.sh("ls /run/deploy-guard/waiter.* || true").contains("waiter"));
    ann.write("up", "");
    run.finish().exits(0).never_says("taken now");
    assert_eq!((id(), host.generation()), (before, "ann".to_owned()));
    assert!(waiter.is_running());

    ann.guard("release").succeeds();
    waiter.finish().exits(0);
    assert!(!host.exists(COPY));
}

#[test]
fn a_validation_before_the_reboot_does_not_count_for_the_new_system() {
    let (host, workspace) = (Host::start(), Workspace::new("kernel"));
    let node = host.node_with(r#"generation = "new";"#, "guard.keepOnReboot = true;");
    workspace.set_deploy(format!("nodes.web = {node};"));
    let failed = workspace.guard(".#web --boot --release-if false").exits(3);
    failed.says("testing the old system").says("kept across reboots").never_says("will end its");
    workspace.guard(".#web --boot --release-if true").succeeds().says("testing the old system");

    assert!(!host.read("/var/lib/deploy-guard/journal.jsonl").contains(r#""validated""#));
    let status = workspace.guard("status --json").succeeds().json();
    assert_eq!(status["hosts"][0]["profiles"][0]["validation"], Value::Null);
}

#[test]
fn what_the_first_release_does_to_a_kept_lease_outlasts_a_wiped_root() {
    let (host, machine) = (Host::start(), Machine::new());
    host.wipe_root_at_boot();
    let call = |guard, holder, args| on(&host, &machine, guard, holder, args);
    call(GUARD, "ann", "acquire --keep-on-reboot").succeeds();
    call(RELEASED_GUARD, "ben", "acquire").exits(75).says("ann");
    call(RELEASED_GUARD, "ann", "renew --lock-ttl 3h").succeeds();
    eventually(|| host.read(COPY).contains("\nttl=10800\n"));
    host.reboot();
    call(GUARD, "ben", "acquire").exits(75).says("ann");
    // The machine that the host runs on has been up for longer, and that does not count.
    assert!(status(&host)["lease"]["expires_in_s"].as_u64().unwrap() > 10_600);

    for (holder, ending) in [("ann", "release"), ("ben", "acquire --force-lock")] {
        call(GUARD, "ann", "acquire --keep-on-reboot").succeeds();
        call(RELEASED_GUARD, holder, ending).succeeds();
        eventually(|| !host.exists(COPY));
        host.reboot();
        assert_eq!(status(&host)["state"], "free");
    }

    // It sees a free host until this release has looked, and then the host is its holder's alone.
    call(GUARD, "ann", "acquire --keep-on-reboot").succeeds();
    host.reboot();
    call(RELEASED_GUARD, "ben", "acquire").succeeds();
    call(GUARD, "ann", "renew").exits(75).says("ben");
    call(RELEASED_GUARD, "ben", "release").succeeds();
    assert_eq!(status(&host)["state"], "free");
    eventually(|| !host.exists("/run/deploy-guard/.watcher"));
}

#[test]
fn a_freeze_lets_a_live_deploy_finish_and_then_keeps_both_releases_out() {
    let (host, ann, ben) = (Host::start(), Machine::new(), Workspace::new("ben"));
    host.wipe_root_at_boot();
    let activation = "touch /run/begun; until [ -e /run/go ]; do sleep 0.05; done";
    let system =
        format!(r#"generation = "live"; activation = "[ -e /run/begun ] || {{ {activation}; }}";"#);
    ben.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")));
    let mut live = ben.call(RELEASED_GUARD).arg(".#web").spawn();
    eventually(|| host.exists("/run/begun"));
    on(&host, &ann, GUARD, "ann", "freeze --lock-reason incident")
        .succeeds()
        .says("left to finish");
    host.write("/run/go", "");
    live.finish().exits(0);

    let is_covered = || host.sh("cat /run/deploy-guard/lease/meta || true").contains("FROZEN");
    eventually(is_covered);
    ben.call(RELEASED_GUARD).arg(".#web").exits(75).says("FROZEN by ann").says("incident");
    insta::assert_snapshot!(ben.guard(".#web --no-lock").exits(75).messages(), @r"
    deploy-guard: DEPLOY BLOCKED: frozen

      'web' (root@[host1]) is frozen
        by:      ann
        since:   [age] ago
        reason:  incident
        until:   it is thawed

      A freeze is deliberate. If this cannot wait, ask whoever made it.
    ");
    ben.guard(".#web --ignore-freeze --release-if true").succeeds().says("lease released");
    on(&host, &ann, RELEASED_GUARD, "cal", "release --force-lock").succeeds().says("FROZEN");
    eventually(is_covered);

    host.reboot();
    ben.guard(".#web").exits(75).says("incident");
    on(&host, &ann, RELEASED_GUARD, "cal", "acquire").exits(75);
    ben.guard("thaw .#web").succeeds();
    on(&host, &ann, RELEASED_GUARD, "cal", "acquire").succeeds();
}

#[test]
fn the_hosts_that_cannot_be_frozen_are_named_and_the_others_are_frozen() {
    let (open, closed, down) = (Host::start(), Host::start(), Host::start());
    down.stop_sshd();
    for host in [&open, &closed] {
        // Enough for a lease without root, but not for a freeze.
        host.sh("install -d -m 777 /run/deploy-guard /var/lib/deploy-guard");
    }
    let logins = [open.login(SUDO_FREE), closed.login(NO_SUDO), down.login("root")];
    let hosts = logins.map(|login| format!("--host {login}")).join(" ");
    let output = Machine::new().guard(format!("freeze {hosts}")).exits(69);
    let missed: Vec<_> = output.stderr.lines().filter(|line| line.contains("NOT frozen")).collect();
    assert!(missed.len() == 2 && missed[0].contains(closed.address()), "{output}");
    assert_eq!([&status(&open)["state"], &status(&closed)["state"]], ["frozen", "free"]);

    let as_deployer = |args: &str| {
        Machine::new().guard(format!("{args} --host {}", open.login(DEPLOYERS[0]))).run()
    };
    as_deployer("acquire").exits(75).says("frozen");
    as_deployer("thaw").exits(69).says("NOT thawed");
}

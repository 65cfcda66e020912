//! `--reboot`. But for `trial`, on hosts whose systemd really reboots their own PID namespace.

mod booting;
mod profiles;
mod rights;
mod trial;

use serde_json::Value;

use crate::bed::{GUARD, Host, Workspace, account};

fn running_old() -> (Host, String) {
    let host = Host::builder().systemd().start();
    let old = host.rebuild("switch", r#"generation = "old"; services = [ "db" ];"#);
    (host, old)
}

fn node(host: &Host, settings: &str) -> String {
    host.node_with(r#"generation = "new"; kernel = "6.18"; services = [ "db" ];"#, settings)
}

fn login_as(account: &str) -> String {
    format!(r#"sshUser = "{account}";"#)
}

fn status(workspace: &Workspace, node: &str) -> Value {
    workspace.guard(format!("status --json .#{node}")).succeeds().json()["hosts"][0].clone()
}

fn events(workspace: &Workspace, node: &str) -> Vec<String> {
    let entries = workspace.guard(format!("log --json .#{node}")).succeeds().json_lines();
    entries.iter().map(|entry| entry["event"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_reboot_into_what_was_switched_to_is_not_told_as_no_change() {
    let ((host, _), workspace) = (running_old(), Workspace::new("kernel"));
    host.reboot();
    workspace.set_deploy(format!("nodes.web = {};", node(&host, "")));
    workspace.guard("-s").succeeds().says("a reboot is now due");

    let reboot = workspace.guard("-s --reboot-if-needed").succeeds();

    reboot.says("'web' already had this, and has now booted it").never_says("no change");
}

#[test]
fn hosts_reboot_in_turn_and_one_that_boots_something_else_stops_the_rest() {
    let [(a, _), (b, old), (c, _)] = [(); 3].map(|()| running_old());
    let workspace = Workspace::new("kernel");
    let nodes = [node(&a, &login_as(account::SUDO_FREE)), node(&b, ""), node(&c, "")];
    workspace.set_deploy(format!(
        "nodes = {{ a = {}; b = {}; c = {}; }};",
        nodes[0], nodes[1], nodes[2]
    ));
    b.boot_once(&old);

    let smoke = format!("ssh {} grep -x new /run/booted-system/generation", a.login("root"));
    let deploy = workspace.guard("-s --reboot --release-if").arg(smoke).exits(3);
    let deploy = deploy.says("'c' is NOT rebooted");
    let booted = deploy.stderr.lines().find(|line| line.contains("'b' BOOTED SOMETHING ELSE"));
    assert!(booted.is_some_and(|it| it.contains(&old[11..18]) && !it.contains(&old)), "{deploy}");
    let deploy = deploy.says("'b' has yet to run: linux 6.12 -> 6.18").never_says("'b' changed");
    deploy.never_says("'b' validating").never_says("warning");

    assert_eq!([&a, &b, &c].map(Host::boots), [2, 2, 1]);
    assert_eq!([&a, &b, &c].map(Host::generation), ["new", "old", "old"]);
    let story =
        ["acquired", "deploy-started", "deploy-finished", "rebooted", "validated", "released"];
    assert_eq!(events(&workspace, "a"), story);
    workspace.guard("reconcile .#a").succeeds();
    assert_eq!(status(&workspace, "b")["lease"]["phase"], "failed");
    let left = status(&workspace, "c");
    assert_eq!((&left["state"], &left["reboot_pending"]), (&"held".into(), &true.into()));
}

#[test]
fn a_host_that_does_not_come_back_in_time_still_has_the_lease_when_it_does() {
    let ((host, _), workspace) = (running_old(), Workspace::new("slow"));
    workspace.set_deploy(format!("nodes.web = {};", node(&host, r#"guard.rebootTimeout = 3;"#)));
    host.wipe_root_at_boot();
    host.stay_down();

    let deploy = workspace.guard("-s --reboot --json").exits(69);
    assert_eq!(
        deploy.says("DID NOT COME BACK").says("rollback").json()["hosts"][0]["result"],
        "unknown"
    );

    host.come_back();
    workspace.guard("acquire . --lock-holder other").exits(75);
    let log = workspace.guard("log").succeeds().stdout;
    assert!(log.contains("did not come back"), "{log}");
}

#[test]
fn a_host_with_another_key_is_waited_for_and_a_sick_system_is_set_back_by_one_more_reboot() {
    let ((host, _), workspace) = (running_old(), Workspace::new("sick"));
    // At its boot the new system shows another host key, as an initrd would, until it is unlocked.
    let sick = r#"generation = "new";
        units."db.service" = service "ExecStart=/usr/bin/false";
        units."locked.service" = service "Type=oneshot\nExecStart=/usr/bin/sh /var/lib/initrd\n[Unit]\nBefore=sshd.service";"#;
    let initrd = format!(
        "ssh-keygen -q -t ed25519 -N '' -f /run/key; \
         /usr/sbin/sshd -f /dev/null -h /run/key -o ListenAddress={} -o PidFile=/run/initrd.pid; \
         until [ -e /run/unlocked ]; do sleep 0.05; done; kill $(cat /run/initrd.pid)",
        host.address()
    );
    host.write("/var/lib/initrd", initrd);
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(sick, "")));

    let mut deploy = workspace.guard("-s --reboot --rollback-on-fail --soak 0 --json").spawn();
    deploy.wait_for("another host key");
    host.write("/run/unlocked", "");
    let deploy = deploy.finish().exits(3).says("db.service failed");

    assert_eq!(deploy.json()["hosts"][0]["result"], "rolled-back");
    assert_eq!((host.generation(), host.boots()), ("old".into(), 3));
    let status = status(&workspace, "web");
    assert_eq!((&status["state"], &status["unhealthy"]), (&"held".into(), &Value::Array(vec![])));
    workspace.guard("reconcile").succeeds();
}

#[test]
fn no_host_is_rebooted_without_permission_a_good_deploy_and_its_lease() {
    let ((host, _), workspace) = (running_old(), Workspace::new("never"));
    let deploying = |node: String| workspace.set_deploy(format!("nodes.web = {node};"));
    let profile = || host.generation_of("/nix/var/nix/profiles/system");

    deploying(node(&host, &login_as(account::SUDO_ACTIVATE)));
    workspace.guard("-s --reboot").exits(77).says("may not run `systemctl reboot`");
    for flag in ["--no-lock", "--test", "--dry-activate"] {
        workspace.guard(format!("--reboot {flag}")).exits(2).says(flag);
    }
    workspace.guard("--reboot --from-the-future web").exits(2).says("sure of its targets");

    deploying(node(&host, ""));
    // As in a container on the host, the guard has the host's boot id.
    let boot_id = format!("/bed/hosts/{}/boot_id /proc/sys/kernel/random/boot_id", host.address());
    let inside = format!("mount --bind {boot_id} && exec {GUARD} -s --reboot");
    let deploy = workspace.call("unshare").args("--mount sh -c").arg(inside);
    deploy.exits(77).says("the machine that the guard runs on");
    assert_eq!(profile(), "old");

    let failing = r#"profiles.system.path = app { generation = "bad"; activation = "false"; };"#;
    deploying(node(&host, failing));
    workspace.guard("-s --reboot").exits(1).never_says("rebooting");

    let steal = format!("{GUARD} acquire --local --force-lock --lock-holder thief");
    let robbed = format!(
        r#"profiles.system.path = app {{ generation = "robbed"; activation = "{steal}"; }};"#
    );
    deploying(node(&host, &robbed));
    workspace.guard("-s --reboot").exits(75).never_says("rebooting");
    assert_eq!(host.boots(), 1);
}

#[test]
fn a_rolling_deploy_reboots_only_the_hosts_that_have_yet_to_pass() {
    let ([(a, _), (b, _)], workspace) = ([(); 2].map(|()| running_old()), Workspace::new("rolls"));
    workspace.set_deploy(format!("nodes = {{ a = {}; b = {}; }};", node(&a, ""), node(&b, "")));
    let rolling = |check| workspace.guard("-s --rolling --reboot --soak 0 --release-if").arg(check);

    rolling("true").args("--targets .#a").succeeds();
    rolling("[ $DEPLOY_GUARD_NODE = a ]").args("--rollback-on-fail --targets .#a .#b").exits(3);

    assert_eq!([&a, &b].map(Host::boots), [2, 3]);
    assert_eq!([&a, &b].map(Host::generation), ["new", "old"]);
}

#[test]
fn each_machine_of_one_node_is_released_only_after_its_own_reboot() {
    let [(a, _), (b, _)] = [(); 2].map(|()| running_old());
    let workspace = Workspace::new("kernel");
    let system = r#"system { generation = "new"; services = [ "db" ]; }"#;
    let profiles = format!(
        r#"profilesOrder = [ "system" "twin" ];
           profiles.system.path = {system};
           profiles.twin = {{
             path = {system}; profilePath = "/nix/var/nix/profiles/system";
             sshOpts = [ "-o" "HostName={}" ];
           }};"#,
        b.address()
    );
    workspace.set_deploy(format!("nodes.web = {};", a.node_with("", &profiles)));
    let look = format!(
        "ssh {} 'grep -sc new /run/booted-system/generation | grep -x 1; ls /run/deploy-guard/lease/meta' >>seen",
        b.login("root")
    );

    workspace.guard("-s --reboot --release-if").arg(look).succeeds();

    let lease = "/run/deploy-guard/lease/meta";
    assert_eq!(
        workspace.read("seen"),
        format!("{lease}\n1\n{lease}\n"),
        "leased before its boot, and after"
    );
    assert_eq!([&a, &b].map(Host::boots), [2, 2]);
    assert!(!a.exists(lease) && !b.exists(lease));
}

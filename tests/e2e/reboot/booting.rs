//! The time between the order and the end of the boot: initrds, hangs and slow starts.

use super::*;
use crate::bed::{Call, eventually};

fn deploying(host: &Host, system: &str, settings: &str) -> Workspace {
    let workspace = Workspace::new("kernel");
    let system = format!(r#"generation = "new"; services = [ "db" ]; {system}"#);
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, settings)));
    workspace
}

/// Until `/run/unlocked` exists, an sshd with the host's own key asks every login for a passphrase.
fn with_passphrase_prompt(host: &Host) -> &'static str {
    let prompt = r#"echo asked >>/run/prompts
        for try in 1 2 3; do printf 'Passphrase: '; read -r line; echo "tried $line" >>/run/prompts; done"#;
    host.write("/var/lib/prompt", prompt);
    let initrd = "/usr/sbin/sshd -f /bed/host/sshd_config -o PidFile=none -o 'ForceCommand=sh /var/lib/prompt'
        until [ -e /run/unlocked ]; do sleep 0.05; done";
    host.write("/var/lib/initrd", initrd);
    r#"units."locked.service" = service "Type=oneshot\nExecStart=/usr/bin/sh /var/lib/initrd\n[Unit]\nBefore=sshd.service";"#
}

#[test]
fn a_passphrase_prompt_is_sent_nothing_and_the_deploy_goes_on_once_it_is_answered() {
    let (host, _) = running_old();
    let workspace = deploying(&host, with_passphrase_prompt(&host), r#"sshOpts = [ "-4q" ];"#);

    let mut deploy = workspace.guard("-s --reboot --soak 0 --release-if true").spawn();
    deploy.wait_for("may want a disk passphrase");
    assert_eq!(host.read("/run/prompts"), "asked\n");
    host.write("/run/unlocked", "");

    deploy.finish().exits(0).says("validation passed");
}

#[test]
fn a_host_at_its_prompt_is_not_reset_and_loses_no_try_when_the_guard_gives_up() {
    let (host, _) = running_old();
    let settings = r#"guard = { rebootTimeout = 8; resetCommand = "touch reset"; };"#;
    let workspace = deploying(&host, with_passphrase_prompt(&host), settings);

    workspace.guard("-s --reboot").exits(69).says("is not reset: it may be waiting");

    let login = || Call::new("pgrep").arg("-f").arg(format!("^ssh .*@{} ", host.address())).run();
    assert!(!login().stdout.is_empty(), "the login is left open");
    assert_eq!(host.read("/run/prompts"), "asked\n");
    assert!(!workspace.path().join("reset").exists());
    host.write("/run/unlocked", "");
    eventually(|| login().stdout.is_empty());
}

#[test]
fn other_calls_lose_no_try_at_a_prompt_and_a_waiter_gets_the_host_after_it() {
    let (host, _) = running_old();
    let workspace = deploying(&host, with_passphrase_prompt(&host), "");
    let guard = |call: &str| workspace.guard(format!("{call} --connect-timeout 1"));
    guard("-s --boot --keep-on-reboot").succeeds();
    let mut waiter = guard("acquire . --lock-holder next --lock-wait=5m").spawn();
    waiter.wait_for("waiting");
    let prompts = || host.read("/run/prompts");

    host.sh("systemctl reboot || true");
    let is_told = |call| guard(call).run().to_string().contains("asking for a disk passphrase");
    eventually(|| is_told("status"));
    assert!(is_told("acquire . --lock-holder other"));
    // `plan` and `rollback` log in as a master, and deploy-rs would send its own input.
    let calls = ["plan -s", "-s --lock-holder other", "rollback . --lock-holder other"];
    for mut call in calls.map(|call| guard(call).spawn()) {
        call.finish().exits(69).says("it is asking for a disk passphrase").never_says("[deploy]");
    }
    let before = prompts().len();
    eventually(|| prompts().len() > before);
    assert!(!prompts().contains("tried"), "{}", prompts());

    host.write("/run/unlocked", "");
    eventually(|| guard("release").run().status.success());
    waiter.finish().exits(0);
    let logins = || Call::new("pgrep").arg("-f").arg(format!("^ssh .*@{} ", host.address())).run();
    eventually(|| logins().stdout.is_empty());
}

#[test]
fn a_login_that_allows_only_the_plain_shell_still_gets_it() {
    let only = r#"ForceCommand sh -c 'test "$SSH_ORIGINAL_COMMAND" = "bash -s" && exec bash -s'"#;
    let host = Host::builder().sshd(only).start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("acquire .").succeeds();
    workspace.guard("acquire . --lock-holder other").exits(75);
}

#[test]
fn a_host_that_hangs_is_reset_once_and_waited_for_again() {
    let (host, _) = running_old();
    let reset = r#"echo $DEPLOY_GUARD_NODE >>resets; until [ -e back ]; do sleep 0.05; done"#;
    let settings = format!(r#"guard = {{ rebootTimeout = 5; resetCommand = "{reset}"; }};"#);
    // The key of this disk is in a file, so it asks for nothing.
    let workspace = deploying(&host, r#"files."etc/crypttab" = "data /dev/sdb /key";"#, &settings);
    host.stay_down();

    let mut deploy = workspace.guard("-s --reboot --soak 0").spawn();
    deploy.wait_for("running resetCommand");
    host.come_back();
    workspace.write("back", "");
    deploy.finish().exits(0).says("is back");
    assert_eq!(workspace.read("resets"), "web\n");

    host.stay_down();
    workspace.guard("-s --reboot --reboot-timeout 2").exits(69).says("DID NOT COME BACK");
    assert_eq!(workspace.read("resets"), "web\nweb\n");
}

#[test]
fn a_silent_host_with_an_encrypted_disk_is_not_reset() {
    let luks = "mkdir -p /sys/block/dm-0/dm; echo CRYPT-LUKS2-0-root >/sys/block/dm-0/dm/uuid";
    for (setup, system) in [(luks, ""), ("", r#"files."etc/crypttab" = "data /dev/sdb none";"#)] {
        let (host, _) = running_old();
        let settings = r#"guard = { rebootTimeout = 2; resetCommand = "touch reset"; };"#;
        let workspace = deploying(&host, system, settings);
        host.sh(setup);
        host.stay_down();

        workspace.guard("-s --reboot").exits(69).says("is not reset: it has an encrypted disk");
        assert!(!workspace.path().join("reset").exists());
    }
}

#[test]
fn health_is_judged_only_when_systemd_has_finished_starting() {
    let (host, _) = running_old();
    host.write("/var/lib/wait-online", "until [ -e /run/online ]; do sleep 0.05; done");
    let slow = r#"units."wait-online.service" = service "Type=oneshot\nExecStart=/usr/bin/sh /var/lib/wait-online";"#;
    let workspace = deploying(&host, slow, "");

    let mut deploy = workspace.guard("-s --reboot --rollback-on-fail --soak 0").spawn();
    deploy.wait_for("is still starting; waiting up to");
    host.write("/run/online", "");

    deploy.finish().exits(0).never_says("wait-online");
    assert_eq!((host.generation(), host.boots()), ("new".into(), 2));
}

#[test]
fn status_tells_a_boot_that_failed_from_one_that_is_pending() {
    let (host, old) = running_old();
    let workspace = deploying(&host, r#"kernel = "6.18";"#, "");
    let note = || workspace.guard("status").succeeds().stdout;
    workspace.guard("-s --boot").succeeds();
    assert!(note().contains("reboot pending"));

    host.boot_once(&old);
    host.reboot();
    assert!(note().contains("boot failed") && !note().contains("pending"), "{}", note());
    let failed = status(&workspace, "web");
    assert_eq!((&failed["boot"], &failed["reboot_pending"]), (&"failed".into(), &false.into()));

    host.reboot();
    assert!(!note().contains("boot"), "{}", note());
}

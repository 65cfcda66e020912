//! `reconcile` finds what was done around the guard, and raises no false alarm.

use super::*;

const SYSTEM_DRIFT: [&str; 2] = ["drift", "drift"];

/// A NixOS system, since only there can the guard see what a profile will boot.
fn set_nixos(workspace: &Workspace, host: &Host, generation: &str) {
    set_web(workspace, host, generation, r#"label = "26.05.20260710.8f0500b";"#, "");
}

/// A host to which the guard has deployed `one`, and a workspace that is at `two`.
fn deployed() -> (Host, Workspace) {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    set_nixos(&workspace, &host, "one");
    workspace.guard("-s").succeeds();
    set_nixos(&workspace, &host, "two");
    (host, workspace)
}

#[test]
fn a_bare_deploy_is_drift_until_it_is_accepted() {
    let (host, workspace) = deployed();
    assert_eq!(workspace.guard("reconcile").succeeds().stdout, "'web' agrees with its journal\n");
    workspace.deploy_rs("-s").succeeds();
    let journal = host.read(JOURNAL);

    let found = workspace.guard("reconcile").exits(3);
    insta::assert_snapshot!(redact(&(found.stdout + &found.stderr)), @r"
    'web' drift: system is [hash]-activatable-nixos-system-two-26.05.20260710.8f0500b, not [hash]-activatable-nixos-system-one-26.05.20260710.8f0500b
    deploy-guard: if what the hosts run is right, and is in your flake, record that:
        /bed/bin/deploy-guard reconcile --accept .
    ");
    workspace.guard("reconcile --accept --guard-dry-run").run();
    assert_eq!(host.read(JOURNAL), journal);

    workspace.guard("reconcile --accept").succeeds().says("a deploy may now replace that");
    let added = parse(host.read(JOURNAL).strip_prefix(&journal).unwrap());
    assert_eq!(events(&added), ["reconciled"]);
    assert_eq!(findings(&workspace), NO_FINDINGS);
    assert_eq!(host.generation(), "two");

    host.sh(format!("nix-env --profile {SYSTEM_PROFILE} --rollback"));
    assert_eq!(findings(&workspace), ["drift"]);
}

#[test]
fn a_running_system_that_left_its_profile_is_drift() {
    let (host, workspace) = deployed();

    host.sh("mkdir /run/other; ln -sfn /run/other /run/current-system");

    assert_eq!(findings(&workspace), ["drift"]);
}

#[test]
fn drift_in_any_profile_is_found_from_another_machine_with_no_flake() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let set_app = |generation: &str| {
        let profile = format!(r#"profiles.app.path = app {{ generation = "{generation}"; }};"#);
        set_web(&workspace, &host, "unused", "", &profile);
    };
    set_app("one");
    workspace.guard("-s").succeeds();
    set_app("two");
    workspace.deploy_rs("-s").succeeds();

    let found = Machine::new().guard(format!("reconcile --host {}", host.login("root"))).exits(3);

    assert!(found.stdout.contains("drift: /nix/var/nix/profiles/per-user/root/app"), "{found}");
}

#[test]
fn only_a_deploy_that_succeeds_ends_drift() {
    let (host, workspace) = deployed();
    workspace.deploy_rs("-s").succeeds();

    workspace.guard("run . -- true").succeeds();
    assert_eq!(findings(&workspace), SYSTEM_DRIFT);
    set_web(&workspace, &host, "bad", r#"activation = "exit 1";"#, "magicRollback = false;");
    workspace.guard("-s --allow-drift").exits(1);
    assert_eq!(findings(&workspace), SYSTEM_DRIFT);
    workspace.guard("-s").exits(77);

    set_nixos(&workspace, &host, "two");
    workspace.guard("-s").succeeds();
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn what_a_command_under_run_deploys_is_no_drift() {
    let (host, workspace) = deployed();

    workspace.guard(format!("run --host {} -- deploy -s --boot", host.login("root"))).succeeds();
    assert_eq!(findings(&workspace), NO_FINDINGS);
    host.reboot();

    assert_eq!(host.generation(), "two");
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn a_host_with_no_journal_is_no_alarm_and_is_left_without_one() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.deploy_rs("-s").succeeds();

    let output = workspace.guard("reconcile --accept").succeeds();

    assert_eq!(output.stdout, "'web' has no deploy on record\n");
    assert!(!host.exists("/var/lib/deploy-guard") && !host.exists("/run/deploy-guard"));
}

#[test]
fn no_kind_of_activation_is_an_alarm_before_or_after_a_reboot() {
    for (flag, before, after) in
        [("", "two", "two"), ("--boot", "one", "two"), ("--test", "two", "one")]
    {
        let (host, workspace) = deployed();

        workspace.guard(format!("-s {flag}")).succeeds();
        assert_eq!((host.generation(), findings(&workspace)), (before.into(), vec![]), "{flag}");
        host.reboot();
        assert_eq!((host.generation(), findings(&workspace)), (after.into(), vec![]), "{flag}");
    }
}

#[test]
fn a_boot_deploy_that_did_not_take_is_drift() {
    let (host, workspace) = deployed();
    let old = host.sh("realpath /run/current-system");
    workspace.guard("-s --boot").succeeds();

    host.sh(format!("ln -sfn {old} /var/lib/boot-default"));
    host.reboot();

    assert_eq!(findings(&workspace), ["drift"]);
}

#[test]
fn accepting_does_not_forget_what_will_boot() {
    let (host, workspace) = deployed();
    workspace.deploy_rs("-s --test").succeeds();
    workspace.guard("reconcile --accept").succeeds();

    host.reboot();

    assert_eq!(host.generation(), "one");
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn a_live_deploy_is_no_alarm_here_or_elsewhere() {
    let (host, workspace) = deployed();
    set_web(&workspace, &host, "two", &format!(r#"activation = "{PAUSE}";"#), "");
    let mut deploy = workspace.guard("-s").spawn();
    await_pause(&host);

    assert_eq!(findings(&workspace), NO_FINDINGS);
    assert_eq!(findings(&Workspace::deploying("elsewhere", &host)), NO_FINDINGS);

    resume(&host);
    deploy.finish().exits(0);
}

#[test]
fn a_host_out_of_reach_is_not_said_to_agree() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    host.stop_sshd();

    assert_eq!(workspace.guard("reconcile").exits(69).says("journal not read").stdout, "");
    for command in ["reconcile", "status", "log", "verify", "freeze", "thaw", "rollback"] {
        workspace.guard(format!("{command} . --groups typo")).exits(69).says("matches no node");
    }
}

#[test]
fn a_release_warns_if_the_host_changed_under_the_lease() {
    let (_host, workspace) = deployed();
    workspace.guard("release").succeeds().never_says("changed under");
    workspace.guard("acquire .").succeeds();

    workspace.deploy_rs("-s").succeeds();

    insta::assert_snapshot!(workspace.guard("release").succeeds().messages(), @r"
    deploy-guard: warning: 'web' changed under your lease, so you may have validated something else
      system is [hash]-activatable-nixos-system-two-26.05.20260710.8f0500b, not [hash]-activatable-nixos-system-one-26.05.20260710.8f0500b
    deploy-guard: 'web' lease released
    ");
}

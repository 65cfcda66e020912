//! The guard is killed between each pair of steps, and the record still tells what happened.

use super::*;
use crate::bed::{Call, DEPLOY_RS, Signal};

/// A host that has generation `one`, and a workspace that is at `two`. The host's journal
/// stops for good at an entry that holds the text of `/run/stop-at`.
fn ready() -> (Host, Workspace) {
    let dd = r#"entries=$(cat)
        if [[ -e /run/stop-at && $entries == *$(</run/stop-at)* ]]; then
            mv /run/stop-at /run/paused && exec sleep infinity
        fi
        /usr/bin/dd "$@" <<<"$entries""#;
    let host = host_with_program("dd", dd);
    let workspace = Workspace::deploying("one", &host);
    workspace.guard("-s --release-if true").succeeds();
    set_web(&workspace, &host, "two", "", "");
    (host, workspace)
}

fn kill_at_pause(deploy: Call, host: &Host) {
    let mut deploy = deploy.spawn();
    await_pause(host);
    deploy.signal_group(Signal::SIGKILL).finish().killed_by(Signal::SIGKILL);
}

/// Deploys with `script` in deploy-rs's place, where `$PPID` is the guard.
fn kill_by_script(workspace: &Workspace, script: &str) {
    let stand_in = workspace.machine().fake_program("deploy", script);
    workspace.guard("-s").path_first(stand_in).run().killed_by(Signal::SIGKILL);
}

#[track_caller]
fn assert_unfinished(workspace: &Workspace, host: &Host, generation: &str) {
    assert_eq!(host.generation(), generation);
    assert_eq!(findings(workspace), ["unfinished"]);
    let report = workspace.guard("reconcile").exits(3);
    let running = host.sh("realpath /run/current-system");
    assert!(report.stdout.contains(&format!("/run/current-system is {running}")), "{report}");
}

#[test]
fn killed_between_the_lease_and_the_first_entry_it_has_deployed_nothing() {
    let (host, workspace) = ready();
    host.write("/run/stop-at", "deploy-started");

    kill_at_pause(workspace.guard("-s").arg(long_reason()), &host);

    assert_eq!(events(&host_journal(&host)).last(), Some(&"acquired"));
    assert_eq!((host.generation(), findings(&workspace)), ("one".into(), vec![]));
}

#[test]
fn killed_before_deploy_rs_it_is_unfinished_until_that_is_accepted() {
    let (host, workspace) = ready();

    kill_by_script(&workspace, "kill -KILL $PPID");

    assert_unfinished(&workspace, &host, "one");
    insta::assert_snapshot!(redact(&workspace.guard("reconcile --accept").succeeds().stdout), @"'web' unfinished: at [time] root@laptop:one started a deploy from [commit]-dirty, and it never finished; now /nix/var/nix/profiles/system is /nix/store/[hash]-activatable-system-one, /run/current-system is /nix/store/[hash]-system-one");
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn killed_during_the_activation_it_is_unfinished_also_after_a_reboot() {
    let (host, workspace) = ready();
    set_web(&workspace, &host, "two", &format!(r#"activation = "{PAUSE}";"#), "");

    kill_at_pause(workspace.guard("-s"), &host);

    assert_unfinished(&workspace, &host, "two");
    host.reboot();
    assert_unfinished(&Workspace::deploying("elsewhere", &host), &host, "two");
}

#[test]
fn killed_after_the_switch_it_is_unfinished_until_it_is_done_again() {
    let (host, workspace) = ready();

    kill_by_script(&workspace, &format!(r#"{DEPLOY_RS} "$@"; kill -KILL $PPID"#));

    assert_unfinished(&workspace, &host, "two");
    workspace.guard("run . -- true").succeeds();
    assert_unfinished(&workspace, &host, "two");
    workspace.guard("-s").succeeds();
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn killed_while_it_writes_the_last_entry_it_is_unfinished() {
    let (host, workspace) = ready();
    host.write("/run/stop-at", "deploy-finished");

    kill_at_pause(workspace.guard("-s").arg(long_reason()), &host);

    assert_unfinished(&workspace, &host, "two");
}

#[test]
fn killed_during_the_validation_it_has_finished_but_not_validated() {
    let (host, workspace) = ready();

    workspace.guard("-s --release-if 'kill -KILL $PPID'").run().killed_by(Signal::SIGKILL);

    assert_eq!(events(&host_journal(&host)).last(), Some(&"deploy-finished"));
    assert_eq!((host.generation(), findings(&workspace)), ("two".into(), vec![]));
}

#[test]
fn a_killed_run_is_not_settled_by_a_deploy() {
    let (host, workspace) = ready();
    let run = format!("run --host {} -- sh -c 'kill -KILL $PPID'", host.login("root"));
    workspace.guard(run).run().killed_by(Signal::SIGKILL);

    workspace.guard("-s").succeeds();

    assert_unfinished(&workspace, &host, "two");
}

#[test]
fn a_killed_first_deploy_of_a_profile_shows_to_a_caller_with_no_flake() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    set_web(&workspace, &host, "unused", "", r#"profiles.app.path = app { generation = "a"; };"#);
    kill_by_script(&workspace, &format!(r#"{DEPLOY_RS} "$@"; kill -KILL $PPID"#));

    let found = workspace.guard(format!("reconcile --host {}", host.login("root"))).exits(3);

    assert!(found.stdout.contains("per-user/root/app is /nix/store/"), "{found}");
}

//! A failed deploy that rolled back is no alarm, however late the rollback ends.

use super::*;
use crate::bed::{DEPLOY_RS, Signal};

fn deployed_good() -> (Host, Workspace) {
    let host = Host::start();
    let workspace = Workspace::deploying("good", &host);
    workspace.guard("-s").succeeds();
    (host, workspace)
}

#[test]
fn a_failed_activation_is_no_alarm_whether_or_not_it_is_rolled_back() {
    for (rolls_back, generation) in [(true, "good"), (false, "bad")] {
        let (host, workspace) = deployed_good();
        let settings = format!("magicRollback = false; autoRollback = {rolls_back};");
        set_web(&workspace, &host, "bad", r#"activation = "exit 1";"#, &settings);

        workspace.guard("-s").exits(1);

        assert_eq!(host.generation(), generation);
        let table = workspace.guard("status").succeeds().stdout;
        assert_eq!(table.contains("activation failed"), !rolls_back, "{table}");
        assert!(!table.contains("outside"), "{table}");
        assert_eq!(findings(&workspace), NO_FINDINGS);
        host.reboot();
        assert_eq!(findings(&workspace), NO_FINDINGS);
    }
}

#[test]
fn what_is_recorded_is_what_a_slow_rollback_ends_on() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let slow_rollback = format!(r#"activation = "if [ -e /run/failed ]; then {PAUSE}; fi";"#);
    set_web(&workspace, &host, "good", &slow_rollback, "");
    workspace.guard("-s").succeeds();
    let good = host.sh("realpath /run/current-system");
    set_web(&workspace, &host, "bad", r#"activation = "touch /run/failed; exit 1";"#, "");

    let mut deploy = workspace.guard("-s").spawn();
    deploy.wait_for("still activating or rolling back");
    resume(&host);
    deploy.finish().exits(1);

    let finished = last(&host_journal(&host), "deploy-finished");
    assert_eq!(finished["state"]["targets"]["/run/current-system"], good);
    assert!(finished["profiles"][0]["target"].as_str().unwrap().ends_with("good"));
    workspace.guard("release").succeeds().never_says("warning").never_says("failed");
}

#[test]
fn a_magic_rollback_that_ends_after_deploy_rs_is_no_alarm() {
    let (host, workspace) = deployed_good();
    // deploy-rs is told to end once the host has switched, so that it never confirms.
    set_web(
        &workspace,
        &host,
        "bad",
        &format!(r#"activation = "{PAUSE}";"#),
        "confirmTimeout = 1;",
    );
    let mut deploy = workspace.guard("-s").spawn();
    await_pause(&host);
    deploy.signal(Signal::SIGTERM).finish();
    let recorded = last(&host_journal(&host), "deploy-finished");
    assert!(recorded["profiles"][0]["target"].as_str().unwrap().ends_with("bad"));
    assert_eq!(findings(&workspace), NO_FINDINGS);

    resume(&host);
    eventually(|| host.generation() == "good");

    assert_eq!(findings(&workspace), NO_FINDINGS);
    workspace.guard("release").succeeds().says("changed under your lease");
}

#[test]
fn a_deploy_that_locked_everyone_out_and_rolled_back_is_no_alarm() {
    let (host, workspace) = deployed_good();
    let lock_out = r#"activation = "/bed/scripts/sshd-service stop";"#;
    set_web(&workspace, &host, "bad", lock_out, "confirmTimeout = 1;");

    workspace.guard("-s").exits(1);
    eventually(|| host.generation() == "good");
    host.start_sshd();

    assert_eq!(findings(&Workspace::deploying("elsewhere", &host)), NO_FINDINGS);
}

#[test]
fn an_end_that_the_host_never_heard_of_is_known_to_the_machine_that_deployed() {
    let (host, workspace) = deployed_good();
    set_web(&workspace, &host, "bad", r#"activation = "exit 1";"#, "magicRollback = false;");
    let linger = r#""$@"; status=$?; echo lingering; until [ -e ~/go ]; do sleep 0.05; done"#;
    let linger = format!("{DEPLOY_RS} {linger}; exit $status");
    let lingering = workspace.machine().fake_program("deploy", &linger);
    let mut deploy = workspace.guard("-s").path_first(lingering).spawn();
    deploy.wait_for("lingering");

    host.stop_sshd();
    host.drop_connections();
    workspace.shell("sh", "touch ~/go").succeeds();
    deploy.finish().exits(1).says("could not be told that the deploy ended");
    host.start_sshd();

    assert_eq!(findings(&workspace), NO_FINDINGS);
    let log = workspace.guard("log --json").succeeds().json_lines();
    assert_eq!(last(&log, "deploy-finished")["exit"], 1);
}

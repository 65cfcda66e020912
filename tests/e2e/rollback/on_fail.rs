use super::*;

#[test]
fn a_failed_validation_goes_back_to_before_this_call_or_says_early_why_it_cannot() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let deploy = |generation, version| {
        set_web(&mine, &host, generation, &format!(r#"label = "{version}.aaaaaaa";"#), "");
        let flags = "--allow-hazard live-switch --rollback-on-fail --soak 0 --release-if false";
        mine.guard(format!("-s --json {flags}")).exits(3)
    };
    let says_early = |stderr: &str, why: &str| {
        let warning = stderr.find(&format!("cannot be rolled back if validation fails: {why}"));
        assert!(warning.is_some() && warning < stderr.find("Activating profile"), "{stderr}");
    };

    set_web(&mine, &host, "none", "", "guard.rollbackOnFail = true;");
    mine.guard("acquire .").succeeds().never_says("warning");

    let first = deploy("first", "26.05.20260101").says("NOT rolled back");
    says_early(&first.stderr, "system has nothing to roll back to");

    let second = deploy("second", "26.05.20260202").never_says("cannot be rolled back").json();
    assert_eq!(second["hosts"][0]["result"], "rolled-back");
    assert_eq!(second["hosts"][0]["lease"]["phase"], "failed");
    assert_eq!(generations(&host), ["first"; 3]);
    mine.guard("reconcile").succeeds();

    let upgrade = deploy("upgrade", "26.11.20261202").says("rollback --allow-downgrade");
    says_early(&upgrade.stderr, "the release would go from 26.11 to 26.05");
    assert_eq!(upgrade.json()["hosts"][0]["result"], "failed");
    assert_eq!(generations(&host), ["upgrade"; 3]);
}

#[test]
fn a_service_that_a_switch_left_stopped_runs_again() {
    let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
    host.rebuild("switch", r#"generation = "good"; services = [ "db" ];"#);
    let stops_db = r#"services = [ "db" ]; leaveStopped = [ "db.service" ];"#;
    set_web(&mine, &host, "bad", stops_db, "guard.rollbackOnFail = true;");

    let deploy = mine.guard("-s").exits(3).says("db.service stopped").says("'web' rolled back");

    deploy.never_says("to roll back").says("lease kept");
    assert_eq!(generations(&host), ["good"; 3]);
    assert_eq!(host.sh("systemctl is-active db"), "active");
    let status = mine.guard("status --json").succeeds().json();
    assert_eq!(status["hosts"][0]["unhealthy"], serde_json::json!([]));
    let log = mine.guard("log").succeeds().stdout;
    assert!(log.contains("validation FAILED") && log.contains("ROLLED BACK system to"), "{log}");
}

#[test]
fn the_log_names_what_came_back_by_commit_subject_and_time() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, "good", "", "");
    let commit = mine.commit("Tune postgres");
    mine.guard("-s").succeeds();
    set_web(&mine, &host, "bad", "", "");
    mine.guard("-s --soak 0 --release-if false --rollback-on-fail").exits(3);

    let log = mine.guard("log").succeeds().stdout;

    let named = format!("ROLLED BACK system to {commit:.7} \"Tune postgres\" of 20");
    assert!(log.contains(&named), "{log}");
}

//! A failure takes back only what the call has changed.

use super::*;
use crate::bed::account;

const FAILS_ONCE: &str = "if [ -e /tmp/fail ]; then rm /tmp/fail; exit 1; fi";

#[test]
fn a_host_is_revoked_only_if_this_call_has_changed_it() {
    let (db, web) = (host_with(Host::start(), &["one", "two"]), host_with(Host::start(), &["old"]));
    let mine = Workspace::new("mine");
    let deploy = mine.guard("-s --json --targets .#db .#web");

    set_db_and_failing_web(&mine, &db, &system("two", ""), &web);
    let output = deploy.clone().exits(1).says("'db' system stays on what it already had");
    assert_eq!(output.stderr.matches("already had").count(), 1, "{output}");
    assert_eq!(ends(&output.json()), json!([["deployed", "deployed"], ["failed", "previous"]]));
    assert_eq!((generations(&db), numbers(&db)), (["two"; 2].map(String::from), "12".into()));

    set_db_and_failing_web(&mine, &db, &system("three", ""), &web);
    let output = deploy.clone().exits(1).says("'db' system is on what it had before");
    assert_eq!(ends(&output.json())[0], json!(["rolled-back", "previous"]));
    assert_eq!((generations(&db), numbers(&db)), (["two"; 2].map(String::from), "12".into()));

    let output = deploy.args("--rollback-succeeded false").exits(1);
    assert_eq!(ends(&output.json())[0], json!(["deployed", "deployed"]));
}

#[test]
fn an_unchanged_host_is_spared_also_once_the_guard_is_killed() {
    let (db, web) = (host_with(Host::start(), &["one", "two"]), host_with(Host::start(), &["old"]));
    let mine = Workspace::new("mine");
    set_db_and_failing_web(&mine, &db, &system("two", ""), &web);

    let mut deploy = kill_guard_while_copying(&mine, "-s --targets .#db .#web");

    deploy.wait_for("rolled back");
    assert_eq!(generations(&db), ["two"; 2]);
}

#[test]
fn an_unchanged_system_stays_beside_a_failing_profile() {
    let (host, mine) = (host_with(Host::start(), &["one", "two"]), Workspace::new("mine"));
    let node = host.node_with(&system("two", ""), r#"profilesOrder = [ "system" "home" ];"#);
    let home = r#"{ user = "alice"; path = app { generation = "bad"; activation = "exit 1"; }; }"#;
    mine.set_deploy(format!(
        "nodes.web = let node = {node}; in node // {{ profiles = node.profiles // {{ home = {home}; }}; }};"
    ));

    mine.guard("-s").exits(1).says("'web' system stays").says("'web' home is on");

    assert_eq!((generations(&host), numbers(&host)), (["two"; 2].map(String::from), "12".into()));
}

#[test]
fn the_running_system_stays_when_it_is_deployed_again_and_fails_once() {
    for account in ["root", account::SUDO_ACTIVATE] {
        let (host, mine) = (host_with(Host::start(), &["one"]), Workspace::new("mine"));
        set_web(&mine, &host, &system("two", FAILS_ONCE), &login_as(account));
        mine.guard("-s").succeeds();
        host.sh("touch /tmp/fail");

        mine.guard("-s").exits(1).says("stays on what it already had").never_says("no change");

        assert_eq!(generations(&host), ["two"; 2]);
        assert_eq!(numbers(&host), "12");
        mine.guard("-s").succeeds();
    }
}

#[test]
fn a_revocation_crosses_no_line_that_a_rollback_would_refuse() {
    let (db, web, mine) =
        (Host::start(), host_with(Host::start(), &["old"]), Workspace::new("mine"));
    let release =
        |name: &str| format!(r#"generation = "{name}"; name = "db"; label = "{name}.aaaaaaa";"#);
    let deploy = mine.guard("-s --json --allow-hazard live-switch --targets .#db .#web");
    set_db_and_failing_web(&mine, &db, &release("25.11.20260101"), &web);
    mine.guard("-s .#db").succeeds();

    set_db_and_failing_web(&mine, &db, &release("26.05.20260601"), &web);
    deploy.clone().args("--allow-downgrade").exits(1);
    assert_eq!(generations(&db), ["25.11.20260101"; 2]);
    assert!(db.read("/var/lib/deploy-guard/journal.jsonl").contains("--allow-downgrade"));

    let output = deploy.exits(1).says("'db' was NOT rolled back");
    assert_eq!(ends(&output.json())[0], json!(["deployed", "deployed"]));
    assert_eq!(generations(&db), ["26.05.20260601"; 2]);
}

#[test]
fn rollback_on_fail_undoes_what_deploy_rs_cannot() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let old = system("old", "rm -f /run/down");
    host.rebuild("switch", &old);
    set_web(&mine, &host, &system("bad", "exit 1"), "");
    mine.guard("-s").exits(1).says("system-bad RUNS").says("to roll back").never_says("no change");
    mine.guard("rollback .").succeeds();

    let output = mine.guard("-s --json --rollback-on-fail").exits(1).says("'web' rolled back");
    assert_eq!(ends(&output.json()), json!([["rolled-back", "previous"]]));
    assert_eq!(generations(&host), ["old"; 2]);

    // This one fails before any link shows that it has begun.
    let early = r#"generation = "bad"; preSwitchCheck = "touch /run/down; exit 1";"#;
    set_web(&mine, &host, early, "");
    mine.guard("-s --rollback-on-fail").exits(1);
    assert!(!host.exists("/run/down"));
}

#[test]
fn rollback_on_fail_leaves_alone_what_deploy_rs_has_undone() {
    let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
    set_web(&mine, &host, &system("bad", "exit 1"), "");
    mine.guard("-s --rollback-on-fail").exits(1).never_says("rolling system back");
    assert_eq!((generations(&host), numbers(&host)), (["old"; 2].map(String::from), "1".into()));
}

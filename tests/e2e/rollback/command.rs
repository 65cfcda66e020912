use super::*;
use crate::bed::{GUARD, Signal, eventually};
use crate::everyday::helpers::{Person, waiting};
use crate::record::host_with_program;

#[test]
fn it_goes_back_to_where_the_lease_began_and_the_old_closure_is_safe_until_then() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let old = host.rebuild("switch", r#"generation = "old";"#);
    set_web(&mine, &host, "one", "", "");
    mine.guard("-s --test").succeeds();
    set_web(&mine, &host, "two", "", "");
    mine.guard("-s --boot").succeeds();
    mine.guard("renew").succeeds();
    host.sh(format!("nix-env --profile {SYSTEM} --delete-generations old"));
    assert!(is_kept_by_a_lease(&host, &old));

    mine.guard("release .#web --to another").succeeds();
    mine.guard("rollback .#web").exits(75);
    mine.guard("release .#web --lock-holder another --to root@laptop:mine").succeeds();
    assert!(is_kept_by_a_lease(&host, &old));
    let dry = mine.guard("rollback .#web --guard-dry-run").succeeds();
    assert!(dry.stdout.contains("would roll system back to"), "{dry}");
    assert_eq!(generations(&host), ["one", "two", "two"]);

    // A system that cannot be evaluated is no obstacle.
    set_web(&mine, &host, "three", r#"label = throw "evaluated";"#, "");
    let report = mine.guard("rollback .#web --json").succeeds().json();
    assert_eq!(report["hosts"][0]["result"], "rolled-back");
    assert_eq!(generations(&host), ["old"; 3]);
    mine.guard("rollback .#web").succeeds().says("nothing to undo");
    assert_eq!(events(&host, "rolled-back"), 1);

    mine.guard("reconcile").succeeds();
    let status = mine.guard("status --json").succeeds().json();
    assert_eq!(status["hosts"][0]["profiles"][0]["drift"], false, "{status}");
    mine.guard("release").succeeds().never_says("changed under");
    assert!(!is_kept_by_a_lease(&host, &old));
}

#[test]
fn with_no_lease_it_undoes_the_last_deploy_unless_the_release_would_go_back() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, "old", r#"label = "25.11.20260101.aaaaaaa";"#, "");
    mine.guard("-s --release-if true").succeeds();
    mine.guard("rollback .#web").exits(69).says("nothing to roll back to");
    assert!(!host.exists("/run/deploy-guard/lease"));

    set_web(&mine, &host, "new", r#"label = "26.05.20260202.bbbbbbb";"#, "");
    mine.deploy_rs("-s").succeeds();
    let report = mine.guard("rollback .#web --json").exits(77).json();
    assert_eq!(report["hosts"][0]["refusals"][0]["check"], "downgrade");
    assert_eq!(generations(&host), ["new"; 3]);

    let by_address = format!("rollback --host {} --allow-downgrade", host.login("root"));
    mine.guard(by_address).succeeds().says("lease kept");
    mine.guard("rollback .#web").succeeds().says("nothing to undo");
    assert_eq!(generations(&host), ["old"; 3]);
    assert_eq!(events(&host, "override"), 1);
}

#[test]
fn it_outlives_its_connection_and_a_failure_is_unmistakable() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let may_fail =
        PAUSE.replace("fi\"", "fi; if [ -e /tmp/fail ]; then echo no luck; exit 1; fi\"");
    host.rebuild("switch", &format!(r#"generation = "old"; {may_fail}"#));
    set_web(&mine, &host, "new", "", "");
    mine.guard("-s").succeeds();

    host.sh("touch /tmp/fail");
    let failed =
        mine.guard("rollback .#web --json").exits(3).says("ROLLBACK FAILED").says("no luck");
    assert_eq!(failed.json()["hosts"][0]["result"], "failed");
    assert!(failed.json()["hosts"][0]["warnings"].to_string().contains("no luck"), "{failed}");
    assert_eq!(events(&host, "rolled-back"), 0);

    // All links are in place by now, and still it has to be done again.
    host.sh("rm /tmp/fail; touch /tmp/hold");
    let mut rollback = mine.guard("rollback .#web").spawn();
    eventually(|| host.exists("/tmp/paused"));
    host.drop_connections();
    host.sh("touch /tmp/go");
    rollback.finish().exits(0).says("'web' rolled back");
    assert_eq!(generations(&host), ["old"; 3]);
    mine.guard("reconcile").succeeds();
}

#[test]
fn one_that_is_robbed_just_before_it_starts_changes_nothing() {
    // The units are read last of all, so this steals the lease at the worst moment.
    let theft = format!("{GUARD} acquire --local --force-lock --lock-holder thief");
    let (host, mine) = (host_with_program("systemctl", &theft), Workspace::new("mine"));
    host.rebuild("switch", r#"generation = "old";"#);
    set_web(&mine, &host, "new", "", "");
    mine.guard("-s").succeeds();
    host.sh("mkdir -p /run/systemd/system");

    mine.guard("rollback .#web").exits(75).says("LEASE LOST: 'thief'");

    assert_eq!(generations(&host), ["new"; 3]);
}

#[test]
fn after_a_lost_lease_it_undoes_only_what_was_deployed_under_that() {
    let (host, ann, ben) = (Host::start(), Workspace::new("ann"), Workspace::new("ben"));
    let deploy = |workspace: &Workspace, generation: &str, flags: &str| {
        set_web(workspace, &host, generation, "", "");
        workspace.guard(format!("-s {flags}")).succeeds();
    };
    deploy(&ann, "one", "");
    deploy(&ben, "two", "--force-lock");
    ann.guard("rollback .").exits(75).says("BLOCKED");
    ben.guard("release").succeeds();

    ann.guard("rollback .").exits(75).says("'root@laptop:ben' has deployed since");
    assert_eq!(generations(&host), ["two"; 3]);

    ann.guard("run . -- false").exits(1).never_says("to roll back");
    host.reboot();
    ann.guard("rollback .").succeeds().says("nothing to undo");
    assert_eq!(generations(&host), ["two"; 3]);

    deploy(&ann, "three", "");
    host.reboot();
    ann.guard("rollback .").succeeds();
    assert_eq!(generations(&host), ["two"; 3]);

    ann.guard("run . --no-lock -- false").exits(1).never_says("to roll back");
}

#[test]
fn it_tells_of_a_hot_fix_that_it_replaces_a_unit_that_fails_and_a_kernel_that_stays() {
    let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
    let broken = r#"units."job.service" = service "Type=oneshot\nExecStart=/usr/bin/false";"#;
    host.rebuild("boot", &format!(r#"generation = "old"; {broken}"#));
    host.reboot();
    set_web(&mine, &host, "new", r#"kernel = "6.18";"#, "");
    mine.guard("-s --reboot").succeeds();
    host.rebuild("switch", r#"generation = "fix"; kernel = "6.18";"#);
    mine.guard("freeze .").succeeds();
    mine.guard("run . --ignore-freeze -- false").exits(1).never_says("to roll back");
    host.rebuild("switch", r#"generation = "later-fix"; kernel = "6.18";"#);

    let output =
        mine.guard("rollback . --ignore-freeze --allow-drift").succeeds().never_says("FAILED");

    output.says("changed outside the guard").says("failed to start").says("its old kernel");
    assert_eq!((generations(&host), events(&host, "drift")), (["old"; 3].map(String::from), 2));
}

#[test]
fn with_its_journal_wiped_it_does_not_go_back_to_what_it_has_undone() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.wipe_root_at_boot();
    for (generation, flags, exit) in
        [("one", "true", 0), ("two", "true", 0), ("bad", "false --rollback-on-fail", 3)]
    {
        set_web(&mine, &host, generation, "", "");
        mine.guard(format!("-s --release-if {flags}")).exits(exit);
    }
    let table = mine.guard("status").succeeds().stdout;
    assert!(table.contains("after a rollback") && !table.contains("failed"), "{table}");
    mine.guard("release").succeeds();
    host.reboot();

    mine.guard("rollback .").succeeds();

    assert_eq!(generations(&host), ["one"; 3]);
}

#[test]
fn a_kept_lease_knows_its_origin_after_a_wiped_root_and_under_a_freeze() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.wipe_root_at_boot();
    let old = host.rebuild("switch", r#"generation = "old";"#);
    set_web(&mine, &host, "new", "", "");
    mine.guard("-s --boot --keep-on-reboot").succeeds();
    host.rebuild("boot", r#"generation = "newer";"#);
    host.sh(format!("nix-env --profile {SYSTEM} --delete-generations old"));
    host.reboot();
    assert!(is_kept_by_a_lease(&host, &old));

    mine.guard("freeze .#web").succeeds();
    mine.guard("rollback .#web").exits(75).says("not your deploy");
    mine.guard("rollback .#web --ignore-freeze --allow-drift").succeeds();
    assert_eq!(generations(&host), ["old"; 3]);
    assert!(is_kept_by_a_lease(&host, &old));
    mine.guard("release").succeeds();
    assert!(!is_kept_by_a_lease(&host, &old));
}

#[test]
fn whoever_deploys_under_a_lease_that_was_handed_over_goes_back_to_what_they_were_given() {
    let (host, ann, ben) = (Host::start(), Workspace::new("ann"), Workspace::new("ben"));
    host.rebuild("switch", r#"generation = "old";"#);
    set_web(&ann, &host, "ann", "", "");
    set_web(&ben, &host, "ben", "", "");
    ann.guard("-s").succeeds();
    ann.guard("release --to root@laptop:ben").succeeds();
    ben.guard("-s").succeeds();

    ben.guard("rollback . --require-healthy").succeeds();

    assert_eq!(generations(&host), ["ann"; 3]);
}

#[test]
fn one_that_passes_a_freeze_with_no_lease_is_on_the_record_and_no_drift_if_it_is_stopped() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.rebuild("switch", &format!(r#"generation = "old"; {PAUSE}"#));
    set_web(&mine, &host, "new", "", "");
    mine.guard("-s").succeeds();
    mine.guard("freeze .").succeeds();
    host.sh("touch /tmp/hold");

    let mut rollback = mine.guard("rollback . --no-lock --ignore-freeze --json").spawn();
    eventually(|| host.exists("/tmp/paused"));
    let report = rollback.signal(Signal::SIGTERM).finish().says("ROLLBACK NOT CONFIRMED").json();
    assert_eq!(
        [&report["error"], &report["hosts"][0]["result"]],
        ["stopped by signal 15", "unknown"]
    );
    host.sh("touch /tmp/go");
    eventually(|| host.generation() == "old");

    assert_eq!(events(&host, "override"), 1);
    let status = mine.guard("status --json").succeeds().json();
    assert_eq!(status["hosts"][0]["profiles"][0]["drift"], false, "{status}");
}

#[test]
fn one_that_has_waited_for_another_host_still_records_the_downgrade_that_it_passes() {
    let (web, db, mine) = (Host::start(), Host::start(), Workspace::new("mine"));
    for label in ["25.11.20260101.aaaaaaa", "26.05.20260601.bbbbbbb"] {
        let node = web.node_with(&format!(r#"generation = "{label}"; label = "{label}";"#), "");
        let nodes = format!("web = {node}; db = {};", db.node(label));
        mine.set_deploy(format!("magicRollback = false; nodes = {{ {nodes} }};"));
        mine.guard("-s --release-if true").succeeds();
    }
    let ann = Person::named("ann");
    ann.on([&db], "acquire").succeeds();

    let mut rollback = mine.guard("rollback . --lock-wait --allow-downgrade").spawn();
    eventually(|| !waiting(&db).is_empty());
    ann.on([&db], "release").succeeds();

    rollback.finish().exits(0).says("'web' goes ahead by --allow-downgrade");
    assert!(web.read("/var/lib/deploy-guard/journal.jsonl").contains("goes back from 26.05"));
}

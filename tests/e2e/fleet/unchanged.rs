//! `--skip-unchanged`.

use serde_json::json;

use crate::bed::{DEPLOY_RS, Host, Signal, Workspace, eventually};
use crate::checkpoints::paused_in_copy;
use crate::everyday::helpers::{Person, column, holder, waiting};

const OURS: &str = "root@laptop:blue";

fn set(workspace: &Workspace, [web, db]: [(&Host, &str); 2]) {
    let [web, db] = [web, db].map(|(host, generation)| host.node(generation));
    workspace.set_deploy(format!("nodes = {{ web = {web}; db = {db}; }};"));
}

fn deployed_and_released() -> (Host, Host, Workspace) {
    let (web, db, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    set(&workspace, [(&web, "one"), (&db, "one")]);
    workspace.guard("-s --skip-unchanged --release-if true").succeeds();
    (web, db, workspace)
}

#[test]
fn a_host_that_has_it_all_is_not_copied_to_leased_or_waited_for() {
    let (web, db, workspace) = deployed_and_released();
    Person::named("ann").on([&db], "acquire").succeeds();
    set(&workspace, [(&web, "two"), (&db, "one")]);

    let output = workspace.guard("-s --skip-unchanged --json").succeeds();

    assert_eq!(column(&output, "node"), ["web", "db"]);
    assert_eq!(column(&output, "result"), ["deployed", "unchanged"]);
    output
        .says("deploy-guard release .#web\n")
        .says("deployed 1 of 2 hosts; 1 unchanged")
        .never_says("node `db`");
    assert_eq!([holder(&web), holder(&db)], [OURS, "ann"]);

    workspace.guard("release").succeeds();
    for flags in ["", "--release-if false", "--rolling", "--require-lock"] {
        let again = workspace.guard("-s --skip-unchanged --json").args(flags).succeeds();
        assert_eq!(column(&again, "result"), ["unchanged"; 2]);
        assert_eq!(column(&again, "warnings"), [json!([]), json!([])]);
        again.says("nothing to deploy: 2 hosts unchanged").never_says("[deploy]");
    }
    assert_eq!(holder(&web), "nobody");
}

#[test]
fn a_rollback_of_the_fleet_leaves_alone_the_hosts_that_the_deploy_skipped() {
    for flags in ["", "--release-if true"] {
        let (web, db, workspace) = deployed_and_released();
        set(&workspace, [(&web, "one"), (&db, "two")]);
        workspace.guard("-s --skip-unchanged --release-if true").succeeds();
        set(&workspace, [(&web, "two"), (&db, "two")]);
        workspace.guard("-s --skip-unchanged").args(flags).succeeds();

        let rollback = workspace.guard("rollback .").succeeds();
        rollback.says("'db' is left as it is").says("'web' lease").never_says("'db' lease");

        assert_eq!([web.generation(), db.generation()], ["one", "two"]);
        workspace.guard("rollback .#db").succeeds();
        assert_eq!(db.generation(), "one");
    }
}

#[test]
fn a_host_with_something_left_to_do_is_deployed_again() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("blue"));
    let set = |system: &str| {
        let node = host.node_with(&format!(r#"services = [ "db" ]; {system}"#), "");
        workspace.set_deploy(format!("guard.skipUnchanged = true; nodes.web = {node};"));
    };
    let result = |exit| column(&workspace.guard("-s --json").exits(exit), "result")[0].take();
    set(r#"generation = "first";"#);
    assert_eq!(result(0), "deployed");

    for (generation, flags, exit) in
        [("a", "--test", 0), ("b", "--boot", 0), ("c", "--release-if false", 3)]
    {
        set(&format!(r#"generation = "{generation}";"#));
        workspace.guard("-s").args(flags).exits(exit);
        assert_eq!([result(0), result(0)], ["deployed", "unchanged"], "after {flags}");
    }
    set(r#"generation = "d"; leaveStopped = [ "db.service" ];"#);
    assert_eq!([result(3), result(3)], ["failed", "failed"]);
}

#[test]
fn a_host_that_changes_during_the_wait_is_not_left_out() {
    let (web, db, workspace) = deployed_and_released();
    let ann = Person::named("ann");
    ann.on([&web], "acquire").succeeds();
    set(&workspace, [(&web, "two"), (&db, "one")]);

    let mut deploy = workspace.guard("-s --skip-unchanged --lock-wait").spawn();
    eventually(|| !waiting(&web).is_empty());
    Workspace::deploying("other", &db).guard("-s --release-if true").succeeds();
    ann.on([&web], "release").succeeds();

    deploy.finish().exits(0);
    assert_eq!([web.generation(), db.generation()], ["two", "one"]);
}

#[test]
fn a_lease_that_was_kept_stays_and_is_named_and_a_variable_turns_the_setting_off() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    workspace.set_deploy(format!("guard.skipUnchanged = true; nodes.web = {};", host.node("one")));
    workspace.guard("-s").succeeds();

    let deploy = workspace.guard("-s --release-if true");
    deploy.clone().succeeds().says("'web' is left out, and keeps your earlier lease");
    assert_eq!(holder(&host), OURS);
    let predicted = workspace.guard("-s --guard-dry-run").succeeds().stdout;
    assert!(
        predicted.contains("would be left out") && !predicted.contains("command:"),
        "{predicted}"
    );

    deploy.env("DEPLOY_GUARD_SKIP_UNCHANGED", "0").succeeds().says("Deployment confirmed");
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn a_host_where_an_activation_has_since_failed_is_deployed_again() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let set = |generation: &str| {
        let system = format!(r#"generation = "{generation}"; activation = "[ ! -e /tmp/fail ]";"#);
        workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")))
    };
    let result = || {
        let deploy = set("one").guard("-s --skip-unchanged --release-if true --json");
        column(&deploy.succeeds(), "result")[0].take()
    };
    assert_eq!(result(), "deployed");

    for (generation, call, exit, is_seen) in
        [("one", "-s", 1, true), ("two", "-s", 1, false), ("three", "rollback .#web", 3, true)]
    {
        set(generation);
        if call != "-s" {
            workspace.guard("-s").succeeds();
        }
        host.sh("touch /tmp/fail");
        workspace.guard(call).exits(exit);
        host.sh("rm /tmp/fail");

        let told = workspace.guard("release").succeeds().stderr;
        let shown = workspace.guard("status").succeeds().stdout;
        assert_eq!(told.contains("failed to activate"), is_seen, "{generation}: {told}");
        assert_eq!(shown.contains("activation failed"), is_seen, "{generation}: {shown}");
        assert_eq!([result(), result()], ["deployed", "unchanged"], "{generation}");
    }
}

#[test]
fn neither_a_failed_command_nor_a_boot_deploy_nor_a_killed_guard_makes_a_host_sound() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let set = |generation: &str| {
        let wait =
            "[ ! -e /tmp/hold ] || { echo holding; while [ -e /tmp/hold ]; do sleep 0.05; done; }";
        let system =
            format!(r#"generation = "{generation}"; activation = "{wait}; [ ! -e /tmp/fail ]";"#);
        workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")))
    };
    let is_deployed_once = || {
        let deploy = workspace.guard("-s --skip-unchanged --json");
        let result = || column(&deploy.clone().succeeds(), "result")[0].take();
        assert_eq!([result(), result()], ["deployed", "unchanged"]);
    };
    set("one").guard("-s").succeeds();

    set("two").guard("run .#web -- sh -c").arg(format!("{DEPLOY_RS} -s .#web; false")).exits(1);
    is_deployed_once();

    host.sh("touch /tmp/fail");
    workspace.guard("-s").exits(1);
    host.sh("rm /tmp/fail");
    workspace.guard("-s --boot").succeeds();
    is_deployed_once();

    // The last two fail, as does the way back.
    for (generation, first) in [("three", "true"), ("three", "touch"), ("four", "touch")] {
        host.sh(format!("{first} /tmp/fail; touch /tmp/hold"));
        let mut killed = set(generation).guard("-s --magic-rollback false").spawn();
        killed.wait_for("holding\n").signal_group(Signal::SIGKILL).finish();
        host.sh("rm /tmp/hold");
        eventually(|| host.sh("pgrep -fc '[a]ctivate-rs|bin/[a]ctivate' || true") == "0");
        host.sh("rm -f /tmp/fail");
        assert_eq!(host.generation(), "three");
        set("three").guard("release").succeeds();
        is_deployed_once();
    }
}

#[test]
fn a_boot_ends_the_doubt_of_a_system_and_an_undone_boot_deploy_raises_none() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let set = |generation: &str, activation: &str| {
        let system = format!(r#"generation = "{generation}"; activation = "{activation}";"#);
        workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")))
    };
    let result = || {
        let deploy = set("one", "true").guard("-s --skip-unchanged --boot --json");
        column(&deploy.succeeds(), "result")[0].take()
    };
    let undo_boot_deploy = || {
        workspace.guard("release").succeeds();
        set("two", "true").guard("-s --boot").succeeds();
        workspace.guard("rollback .#web").succeeds();
    };
    set("one", "true").guard("-s").succeeds();

    undo_boot_deploy();
    assert_eq!(result(), "unchanged");

    set("bad", "false").guard("-s").exits(1);
    undo_boot_deploy();
    assert_eq!([result(), result()], ["deployed"; 2]);
    host.reboot();
    assert_eq!(result(), "unchanged");

    set("bad", "false").guard("-s").exits(1);
    assert_eq!(result(), "deployed");
}

#[test]
fn a_profile_whose_turn_never_came_is_not_in_doubt() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let set = |generation: &str, activation: &str| {
        let app = format!(r#"app {{ generation = "app"; activation = "{activation}"; }}"#);
        let system = format!(r#"system {{ generation = "{generation}"; }}"#);
        let profiles = format!("profiles = {{ app.path = {app}; system.path = {system}; }};");
        let node = host.node_with("", &format!(r#"profilesOrder = [ "app" ]; {profiles}"#));
        workspace.set_deploy(format!("nodes.web = {node};"))
    };
    set("one", "true").guard("-s").succeeds();
    set("two", "false").guard("-s").exits(1);

    let result = |target| {
        let deploy = set("one", "true").guard("-s --skip-unchanged --json").arg(target);
        column(&deploy.succeeds(), "result")[0].take()
    };
    assert_eq!([".#web.system", ".#web.app"].map(result), ["unchanged", "deployed"]);
}

#[test]
fn a_host_is_not_waited_for_while_another_holder_copies_to_it() {
    let (_web, _db, workspace) = deployed_and_released();
    workspace.commit("One");
    let other = workspace.clone_as("other");
    let mut deploy = paused_in_copy(workspace.guard("-s .#web"), &workspace).spawn();
    deploy.wait_for("paused");

    other.guard("-s --skip-unchanged").succeeds().says("2 hosts unchanged");

    workspace.shell("sh", "touch ~/go").succeeds();
    deploy.finish().exits(0);
}

#[test]
fn a_failure_that_has_left_the_host_as_it_was_keeps_nobody_waiting() {
    let (web, db, workspace) = deployed_and_released();
    workspace.commit("One");
    let other = workspace.clone_as("other");
    workspace.guard("run .#db -- false").exits(1);
    set(&workspace, [(&web, "two"), (&db, "one")]);
    workspace.guard("-s .#web --release-if false --rollback-on-fail").exits(3);
    assert_eq!([holder(&web), holder(&db)], [OURS; 2]);

    other.guard("-s --skip-unchanged").succeeds().says("2 hosts unchanged");
}

#[test]
fn a_retry_makes_up_for_a_validation_that_was_cut_short_or_left_to_a_reboot() {
    let (web, db, workspace) = deployed_and_released();
    let retry = workspace.guard("-s --skip-unchanged --release-if false --json");
    set(&workspace, [(&web, "two"), (&db, "one")]);
    let mut first = workspace.guard("-s .#web --release-if 'echo smoking >&2; sleep 60'").spawn();
    first.wait_for("smoking\n").signal_group(Signal::SIGINT).finish();
    workspace.guard("release").succeeds();
    assert_eq!(column(&retry.clone().exits(3), "result"), ["failed", "unchanged"]);

    set(&workspace, [(&web, "three"), (&db, "one")]);
    workspace.guard("-s .#web --boot").succeeds();
    web.reboot();
    workspace.guard("-s --skip-unchanged").succeeds().says("2 hosts unchanged");
    assert_eq!(column(&retry.exits(3), "result"), ["failed", "unchanged"]);
}

#[test]
fn a_waiter_whose_host_has_become_unchanged_leaves_its_queue() {
    let (web, db, workspace) = deployed_and_released();
    set(&workspace, [(&web, "two"), (&db, "one")]);
    workspace.commit("Two");
    let other = workspace.clone_as("other");
    other.guard("acquire .#web").succeeds();
    let mut waiter = workspace.guard("-s --lock-wait --skip-unchanged").spawn();
    waiter.wait_for("waiting for");

    other.guard("-s .#web --release-if true").succeeds();

    waiter.finish().exits(0).says("2 hosts unchanged");
    assert!(waiting(&web).is_empty());
}

#[test]
fn a_typo_in_one_node_neither_leases_the_others_nor_is_blamed_on_their_holders() {
    let (web, db, workspace) = deployed_and_released();
    let broken = web.node_with(r#"generation = throw ("a " + "typo");"#, "");
    workspace.set_deploy(format!("nodes = {{ web = {broken}; db = {}; }};", db.node("one")));
    let deploy = workspace.guard("-s --skip-unchanged");

    let failed = deploy.clone().arg("--json").exits(1).says("a typo");
    assert_eq!(column(&failed, "outcome"), ["SKIPPED"; 2]);
    assert_eq!([holder(&web), holder(&db)], ["nobody"; 2]);

    Person::named("ann").on([&db], "acquire").succeeds();
    deploy.exits(1).says("a typo").never_says("BLOCKED");
}

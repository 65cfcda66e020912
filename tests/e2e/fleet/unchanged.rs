//! `--skip-unchanged`.

use crate::bed::{Host, Workspace, eventually};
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
    output.says("deployed 1 of 2 hosts; 1 unchanged").never_says("node `db`");
    assert_eq!([holder(&web), holder(&db)], [OURS, "ann"]);

    workspace.guard("release").succeeds();
    for flags in ["", "--rolling", "--require-lock"] {
        let again = workspace.guard("-s --skip-unchanged --json").args(flags).succeeds();
        assert_eq!(column(&again, "result"), ["unchanged"; 2]);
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

        workspace.guard("rollback .").succeeds().says("'db' is left as it is");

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

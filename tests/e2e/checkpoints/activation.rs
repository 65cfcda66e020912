//! No activation or revocation starts without the lease.

use super::{before, theft_of};
use crate::bed::{Host, Signal, Workspace, account, eventually};
use crate::everyday::helpers::{Person, column, holder, workspace_with};

#[test]
fn a_deploy_that_is_robbed_during_its_copy_activates_nothing() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);

    let deploy = before(workspace.guard("-s .#web"), &workspace, "nix", "copy*", &theft_of(&host));

    deploy.exits(75).says("LEASE LOST").says("nothing was activated");
    assert_eq!((&*host.generation(), &*holder(&host)), ("nothing", "thief"));
}

#[test]
fn a_host_that_was_stolen_is_not_revoked() {
    let (web, db, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    Workspace::deploying("old", &web).deploy_rs("-s").succeeds();
    workspace.set_deploy(format!(
        "nodes.web = {}; nodes.db = {};",
        web.node("new"),
        db.node("new")
    ));
    let db_activation = format!("root@{}\\ bash\\ -s", db.address());
    let deploy = workspace.guard("-s --magic-rollback false --targets .#web .#db");

    before(deploy, &workspace, "ssh", &db_activation, &(theft_of(&web) + "; exit 255")).exits(75);

    assert_eq!((&*web.generation(), &*holder(&web)), ("new", "thief"));
}

#[test]
fn a_force_steals_only_when_there_is_something_to_activate() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    Person::named("ann").on([&host], "acquire").succeeds();

    workspace.guard("-s .#web --force-lock --no-such-flag").exits(2).never_says("STOLEN");
    let failing = workspace.guard("-s .#web --force-lock");
    before(failing, &workspace, "nix", "*\\ build\\ *|build\\ *", "exit 1")
        .exits(1)
        .never_says("STOLEN");

    assert_eq!(holder(&host), "ann");
    assert!(!host.read("/var/lib/deploy-guard/journal.jsonl").contains("forced"));
}

#[test]
fn a_force_leaves_a_host_alone_whose_turn_never_comes() {
    let (db, web, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    // Long enough for a heartbeat, which must not steal either.
    let failing = db.node_with(r#"generation = "a"; activation = "sleep 3; exit 1";"#, "");
    workspace.set_deploy(format!("nodes.db = {failing}; nodes.web = {};", web.node("a")));
    Person::named("ann").on([&web], "acquire").succeeds();

    for (flags, exit) in [("", 1), ("--rolling", 3)] {
        let deploy = workspace.guard(format!("-s --force-lock --magic-rollback false {flags}"));
        deploy
            .args("--targets .#db .#web")
            .exits(exit)
            .never_says("STOLEN")
            .never_says("given back");
        assert_eq!(holder(&web), "ann");
    }

    workspace.set_deploy(format!("nodes.db = {}; nodes.web = {};", db.node("b"), web.node("b")));
    workspace.guard("-s --force-lock").succeeds().says("'web' lease STOLEN");
    assert_eq!((&*web.generation(), &*holder(&web)), ("b", "root@laptop:blue"));
}

#[test]
fn a_dry_activation_that_fails_rolls_no_earlier_host_back() {
    let (web, db, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    for generation in ["first", "second"] {
        Workspace::deploying(generation, &web).guard("-s --lock-holder ann").succeeds();
    }
    let no_sudo =
        db.node_with(r#"generation = "a";"#, &format!(r#"sshUser = "{}";"#, account::NO_SUDO));
    workspace.set_deploy(format!("nodes.web = {}; nodes.db = {no_sudo};", web.node("third")));

    workspace.guard("-s --dry-activate --rollback-succeeded true --targets .#web .#db").exits(1);

    assert_eq!(web.generation(), "second");
    let dry = workspace.guard("-s --dry-activate .#web");
    dry.clone().succeeds().says("leased by 'ann'");
    dry.args("--lock-holder ann").succeeds().never_says("leased by");
}

#[test]
fn a_host_that_cannot_be_asked_is_still_deployed() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    // The guard's logins are the ones that clear forwardings.
    let deploy = workspace.guard("-s --json");
    let deploy = before(deploy, &workspace, "ssh", "*ClearAllForwardings*", "exit 255");

    let output = deploy.succeeds().says("going on WITHOUT a lease");

    assert_eq!(column(&output, "result"), ["deployed"]);
}

#[test]
fn a_force_whose_guard_is_killed_before_the_theft_deploys_nothing() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    Person::named("ann").on([&host], "acquire").succeeds();
    let hold = "echo paused >&2; until [[ -e ~/go ]]; do sleep 0.05; done";
    let deploy = workspace.guard("-s --force-lock");
    let mut deploy = before(deploy, &workspace, "nix", "copy*", hold).spawn();

    deploy.wait_for("paused").signal(Signal::SIGKILL);
    workspace.shell("sh", "touch ~/go").succeeds();

    deploy.wait_for("the guard is gone");
    assert_eq!((&*host.generation(), &*holder(&host)), ("nothing", "ann"));
}

#[test]
fn deploy_rs_finishes_if_the_guard_is_killed() {
    let (web, db) = (Host::start(), Host::start());
    let workspace = workspace_with("blue", &[("web", &web), ("db", &db)]);
    let hold = "touch ~/copying; until [[ -e ~/go ]]; do sleep 0.05; done";
    let mut deploy = before(workspace.guard("-s"), &workspace, "nix", "copy*", hold).spawn();

    eventually(|| workspace.machine().home().join("copying").exists());
    deploy.signal(Signal::SIGKILL);
    workspace.shell("sh", "touch ~/go").succeeds();

    eventually(|| web.generation() == "blue" && db.generation() == "blue");
}

#[test]
fn a_deploy_that_is_robbed_at_the_sudo_prompt_gives_the_terminal_its_echo_back() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    // deploy-rs asks for itself, since the guard has no password for a login that it cannot reach.
    let web = host.node("blue");
    let closed = r#"sshUser = "alice"; sshOpts = [ "-p" "23" ];"#;
    let barred = host.node_with(r#"generation = "blue";"#, closed);
    workspace.set_deploy(format!("nodes = {{ web = {web}; barred = {barred}; }};"));
    let line = "deploy-guard -s --interactive-sudo true; echo status $?; stty -a";
    let mut deploy = workspace.shell("sh", line).in_terminal();

    deploy.wait_for("Password: ");
    Person::named("ann").on([&host], "acquire --force-lock").succeeds();

    deploy.finish().says("status 75").says(" echo ").never_says(" -echo ");
}

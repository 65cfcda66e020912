//! After a failure, a bare deploy-rs takes back only what it has changed.

use super::*;
use crate::bed::account::NO_SUDO;
use crate::bed::*;

const SYSTEM: &str = "/nix/var/nix/profiles/system";
/// Logs each activation, and fails once for each /tmp/fail.
const ACTIVATION: &str = "type -p nix-env >>/tmp/activated; ! rm /tmp/fail 2>/dev/null || exit 1";

fn node(host: &Host, generation: &str) -> String {
    let system = format!(r#"generation = "{generation}"; activation = "{ACTIVATION}";"#);
    host.node_with(&system, "confirmTimeout = 5;")
}

fn deploy_in_turn(workspace: &Workspace, host: &Host, generations: &[&str]) {
    for generation in generations {
        set_gated(workspace, &format!("nodes.web = {};", node(host, generation)));
        workspace.deploy_rs("-s").succeeds();
    }
}

/// What runs, the profile's generation, and all of its generations.
fn state(host: &Host) -> String {
    let links = "cd /nix/var/nix/profiles; echo $(readlink system) of system-*-link";
    format!("{}: {}", host.generation(), host.sh(links).replace("system-", "").replace("-link", ""))
}

#[test]
fn the_refusal_of_one_host_revokes_another_only_if_it_was_changed() {
    let (db, web, workspace) = (Host::start(), Host::start(), with_gate("ann"));
    deploy_in_turn(&workspace, &db, &["one", "two"]);
    web.guard("acquire --local").succeeds();
    let deploy = |generation: &str| {
        let (db, web) = (node(&db, generation), web.node("any"));
        set_gated(&workspace, &format!("nodes.db = {db}; nodes.web = {web};"));
        workspace.deploy_rs("-s --targets .#db .#web").exits(1).says(NOTHING_CHANGED)
    };

    deploy("two").says("nothing to undo").never_says("Failed to revoke");
    assert_eq!(state(&db), "two: 2 of 1 2");

    deploy("three").never_says("nothing to undo");
    assert_eq!(state(&db), "two: 2 of 1 2");
    assert_eq!(db.sh("sort -u /tmp/activated"), db.sh("sed 1q /tmp/activated"));
    assert!(!db.read("/tmp/activated").contains("deploy-guard-bin"));
}

#[test]
fn a_failed_dry_activation_rolls_nothing_back() {
    let (host, workspace) = (Host::start(), with_gate("ann"));
    deploy_in_turn(&workspace, &host, &["one", "two"]);
    host.guard("acquire --local").succeeds();
    let broken = host.node_with(r#"generation = "any";"#, r#"user = "no-such-account";"#);
    for generation in ["two", "three"] {
        let db = node(&host, generation);
        set_gated(&workspace, &format!("nodes.db = {db}; nodes.web = {broken};"));

        let dry = workspace.deploy_rs("-s --dry-activate --targets .#db .#web");

        dry.exits(1).says("nothing to undo");
        assert_eq!(state(&host), "two: 2 of 1 2");
    }
}

#[test]
fn a_failed_activation_goes_back_to_what_the_profile_had() {
    let (host, workspace) = (Host::start(), with_gate("ann"));
    deploy_in_turn(&workspace, &host, &["one", "two", "three"]);
    let fail = |generation: &str| {
        host.write("/tmp/fail", "");
        set_gated(&workspace, &format!("nodes.web = {};", node(&host, generation)));
        workspace.deploy_rs("-s").exits(1);
        eventually(|| !host.sh("ps -A -o args=").contains(" --profile-"));
        state(&host)
    };
    assert_eq!(fail("three"), "three: 3 of 1 2 3");
    assert_eq!(fail("four"), "three: 3 of 1 2 3");

    host.sh(format!("nix-env -p {SYSTEM} --switch-generation 1; {SYSTEM}/deploy-rs-activate"));
    assert_eq!(fail("three"), "one: 1 of 1 2 3");
    assert_eq!(fail("four"), "one: 1 of 1 2 3");
}

#[test]
fn a_magic_rollback_of_the_running_system_leaves_it_running() {
    let (host, workspace) = (Host::start(), with_gate("ann"));
    deploy_in_turn(&workspace, &host, &["one", "two"]);
    let closure = closure_of(&workspace);

    let unconfirmed = host.call(format!("{closure}/activate-rs")).cd("/").args(format!(
        "activate {closure} --profile-user root --profile-name system --temp-path tmp \
         --confirm-timeout 0 --magic-rollback"
    ));

    unconfirmed.exits(1).says("Timeout elapsed");
    assert_eq!(state(&host), "two: 2 of 1 2");
}

#[test]
fn an_unconfirmed_switch_to_a_system_that_waits_for_a_boot_brings_back_the_one_that_ran() {
    let (host, workspace) = (Host::start(), with_gate("ann"));
    deploy_in_turn(&workspace, &host, &["one"]);
    set_gated(&workspace, &format!("nodes.web = {};", node(&host, "two")));
    workspace.deploy_rs("-s --boot").succeeds();
    let closure = closure_of(&workspace);
    let activate = host.call(format!("{closure}/activate-rs")).args(format!(
        "activate {closure} --profile-user root --profile-name system --temp-path /tmp \
         --confirm-timeout 0"
    ));

    activate.clone().arg("--magic-rollback").exits(1).says("Timeout elapsed");
    assert_eq!(state(&host), "one: 2 of 1 2");

    // Nobody has asked for a rollback of this one.
    host.write("/tmp/fail", "");
    activate.exits(1);
    assert_eq!(state(&host), "two: 2 of 1 2");
}

#[test]
fn a_users_own_profile_is_found_and_revoked() {
    let (host, workspace) = (Host::start(), with_gate("ann"));
    let profile = format!("/nix/var/nix/profiles/per-user/{NO_SUDO}/app");
    let deploy = |generation: &str, next: &str| {
        let profiles = format!(
            r#"user = "{NO_SUDO}"; profilesOrder = [ "app" "next" ]; profiles = {{
              app.path = app {{ generation = "{generation}"; }};
              next.path = app {{ generation = "next"; activation = "{next}"; }};
            }};"#
        );
        set_gated(&workspace, &format!("nodes.web = {};", host.node_with("", &profiles)));
        workspace.deploy_rs("-s --magic-rollback false")
    };
    deploy("one", "true").succeeds();
    deploy("two", "true").succeeds();
    for generation in ["two", "three"] {
        deploy(generation, "false").exits(1);
        assert_eq!(host.generation_of(&profile), "two");
    }
}

#[test]
fn a_guarded_failure_gets_past_the_gates_of_what_ran_and_what_waited() {
    let (host, workspace) = (Host::start(), with_gate("ann"));
    let set = |generation: &str, activation: &str| {
        let system = format!(r#"generation = "{generation}"; activation = "{activation}";"#);
        let node = host.node_with(&system, &format!(r#"sshUser = "{}";"#, account::SUDO_ACTIVATE));
        set_gated(&workspace, &format!("nodes.web = {node};"));
    };
    set("one", "");
    workspace.guard("-s").succeeds();
    set("two", "touch /run/started");
    workspace.guard("-s --boot").succeeds();
    set("three", "exit 1");

    workspace.guard("-s").exits(1).says("is on what it had before").never_says("REFUSED");

    assert_eq!([host.generation(), host.generation_of(SYSTEM)], ["one", "two"]);
    assert!(!host.exists("/run/started"));
}

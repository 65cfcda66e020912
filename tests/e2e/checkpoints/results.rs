//! The guard knows which hosts were touched.

use serde_json::json;

use super::before;
use crate::bed::{Host, Workspace};
use crate::everyday::helpers::{Person, column, holder};

#[test]
fn after_a_build_error_the_host_is_unchanged_and_can_be_given_back() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let failing = |args| {
        before(workspace.guard(args), &workspace, "nix", "*\\ build\\ *|build\\ *", "exit 1")
    };

    let given_back = failing("-s --json --release-unchanged").exits(1);
    assert_eq!(column(&given_back, "result"), ["unchanged"]);
    assert_eq!(holder(&host), "nobody");

    failing("-s").exits(1).says("'web' is unchanged").never_says("once the host is sound");
    assert_eq!(holder(&host), "root@laptop:blue");
}

#[test]
fn json_gives_each_hosts_result() {
    let [a, b, c] = [(); 3].map(|()| Host::start());
    Workspace::deploying("old", &a).deploy_rs("-s").succeeds();
    let broken = b.node_with(r#"generation = "new"; activation = "exit 1";"#, "");
    let workspace = Workspace::new("blue");
    workspace.set_deploy(format!(
        "nodes = {{ a = {}; b = {broken}; c = {}; }};",
        a.node("new"),
        c.node("new")
    ));

    let args = "-s --json --release-unchanged --magic-rollback false --targets .#a .#b .#c";
    let output = workspace.guard(args).exits(1);

    assert_eq!(output.json()["exit"], 1);
    assert_eq!(column(&output, "result"), ["rolled-back", "failed", "unchanged"]);
    assert_eq!([&a, &b, &c].map(holder), ["root@laptop:blue", "root@laptop:blue", "nobody"]);
}

#[test]
fn json_says_who_blocked_and_what_refused() {
    let (host, workspace, ann) = (Host::start(), Workspace::new("blue"), Person::named("ann"));
    workspace.set_deploy(format!("nodes.web = {};", host.node("blue")));
    ann.on([&host], "acquire --lock-reason soak").succeeds();
    for args in ["-s --json", "run --json . -- echo ran"] {
        let blocked = &workspace.guard(args).exits(75).json()["hosts"][0];
        assert_eq!([&blocked["outcome"], &blocked["result"]], ["HELD", "unchanged"]);
        assert_eq!([&blocked["lease"]["holder"], &blocked["lease"]["reason"]], ["ann", "soak"]);
    }
    ann.on([&host], "release").succeeds();

    let ran = workspace.guard("run --json . -- echo ran").succeeds().says("ran\n");
    assert_eq!(ran.json()["exit"], 0);

    workspace.set_deploy(format!(r#"guard.verify = "true"; nodes.web = {};"#, host.node("blue")));
    let refused = workspace.guard("-s --json").exits(77).json();
    assert_eq!(refused["hosts"][0]["refusals"][0]["check"], json!("verification"));
}

#[test]
fn a_host_is_rolled_back_only_if_its_revocation_worked_and_nothing_failed_there() {
    let (a, b, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    Workspace::deploying("old", &b).deploy_rs("-s").succeeds();
    let second_fails = r#"profilesOrder = [ "system" "app" ];
        profiles.system.path = system { generation = "new"; };
        profiles.app.path = app { generation = "new"; activation = "exit 1"; };"#;
    let (first_ever, two_profiles) = (a.node("new"), b.node_with("", second_fails));
    workspace.set_deploy(format!("nodes = {{ a = {first_ever}; b = {two_profiles}; }};"));

    // b's system is revoked, after its other profile has failed.
    let output = workspace.guard("-s --json --magic-rollback false --targets .#b .#a").exits(1);
    assert_eq!(column(&output, "result"), ["unchanged", "failed"]);
    assert_eq!(b.generation(), "old");

    // a has no earlier generation to go back to.
    let output = workspace.guard("-s --json --magic-rollback false --targets .#a .#b").exits(1);
    assert_eq!(column(&output, "result"), ["failed", "failed"]);
    assert_eq!(a.generation(), "new");
}

#[test]
fn only_the_profile_whose_activation_failed_is_marked_so() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let profiles = r#"profilesOrder = [ "app" "system" ];
        profiles.app.path = app { generation = "a"; };
        profiles.system.path = system { generation = "a"; activation = "exit 1"; };"#;
    workspace.set_deploy(format!("nodes.web = {};", host.node_with("", profiles)));

    workspace.guard("-s --rollback-succeeded false --auto-rollback false").exits(1);

    let status = workspace.guard("status --json").succeeds().json();
    let profiles = status["hosts"][0]["profiles"].as_array().unwrap();
    let failed = profiles.iter().filter(|profile| profile["activation_failed"] == true);
    assert_eq!(Vec::from_iter(failed.map(|profile| &profile["name"])), ["system"], "{status}");
}

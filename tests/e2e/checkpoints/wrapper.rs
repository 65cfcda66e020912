//! A deploy-rs that is not the one the guard knows keeps every protection that it can.

use crate::bed::{DEPLOY_RS, Host, PATH, Workspace};
use crate::everyday::helpers::{Person, column, holder, with_own_ssh, with_stand_in};

#[test]
fn a_wrapper_with_its_own_path_is_checked_before_it_starts() {
    let (host, workspace, ann) = (Host::start(), Workspace::new("blue"), Person::named("ann"));
    let wrapper = format!("touch ~/started; PATH={PATH} exec {DEPLOY_RS} \"$@\"");
    let deploy = |args| with_stand_in(workspace.guard(args), workspace.machine(), &wrapper);
    let set_label = |label: &str| {
        let node = host.node_with(&format!(r#"generation = "new"; label = "{label}";"#), "");
        workspace.set_deploy(format!(r#"guard.verify = "true"; nodes.web = {node};"#));
    };
    host.rebuild("switch", r#"generation = "old"; label = "26.05.20260601.abcdef0";"#);

    set_label("25.11.20260101.abcdef0");
    deploy("-s --force-unverified").exits(77).says("--allow-downgrade");
    set_label("26.05.20260710.abcdef0");
    deploy("-s").exits(77).says("is not verified");
    workspace.guard("verify").succeeds();
    ann.on([&host], "acquire").succeeds();
    deploy("-s").exits(75);
    assert!(!workspace.machine().home().join("started").exists());

    let output = deploy("-s --json --force-lock").succeeds().says("STOLEN");
    assert_eq!(column(&output, "result"), ["deployed"]);
    assert_eq!((&*host.generation(), &*holder(&host)), ("new", "root@laptop:blue"));
}

#[test]
fn arguments_that_deploy_rs_was_expected_to_reject_still_lead_to_the_lease() {
    let host = Host::start();
    let (workspace, ann) = (Workspace::deploying("blue", &host), Person::named("ann"));
    // As a later release that takes two targets might.
    let lenient = format!("exec {DEPLOY_RS} -s \"$1\"");
    let deploy = with_stand_in(
        workspace.guard(".#web .#web --release-if false"),
        workspace.machine(),
        &lenient,
    );

    ann.on([&host], "acquire").succeeds();
    deploy.clone().exits(75);
    assert_eq!(host.generation(), "nothing");

    ann.on([&host], "release").succeeds();
    deploy.exits(3);
    assert_eq!((&*host.generation(), &*holder(&host)), ("blue", "root@laptop:blue"));
}

#[test]
fn a_wrapper_fails_if_it_activates_nothing_and_ships_no_edit_made_during_its_build() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let deploy =
        |args, script: &str| with_stand_in(workspace.guard(args), workspace.machine(), script);
    deploy("-s", "true").exits(3).says("its profile system does not exist");

    host.rebuild("switch", r#"generation = "old";"#);
    let only_dry = format!(r#"[[ $* != *--dry-activate* ]] || PATH={PATH} {DEPLOY_RS} "$@""#);
    deploy("-s --allow-drift --rolling", &only_dry)
        .exits(3)
        .says("though deploy-rs reported a success");

    let editing = format!(r#"PATH={PATH} {DEPLOY_RS} "$@"; echo >>flake.nix"#);
    deploy("-s --rolling", &editing).exits(77).says("the source has been edited");
    assert_eq!(host.generation(), "old");

    deploy("-s --rolling --soak 0 --force-unverified", &editing).succeeds();
    let log = workspace.guard("log").succeeds().stdout;
    assert!(log.contains("--force-unverified: the source has been edited"), "{log}");
}

#[test]
fn a_plain_deploy_runs_a_wrapper_once() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    host.rebuild("switch", r#"generation = "old";"#);
    workspace.set_deploy(format!("nodes.web = {};", host.node("new")));
    let script = format!(r#"PATH={PATH} {DEPLOY_RS} "$@" && echo migrating"#);

    let output = with_stand_in(workspace.guard("-s"), workspace.machine(), &script).succeeds();

    assert_eq!((&*output.stdout, &*host.generation()), ("migrating\n", "new"));
}

#[test]
fn the_lock_file_that_a_wrappers_first_run_writes_is_no_edit() {
    let (host, input) = (Host::start(), Workspace::new("input"));
    input.write("flake.nix", "{ outputs = _: { }; }").commit("Start");
    let workspace = Workspace::deploying("blue", &host);
    let inputs = format!(r#"{{ inputs.other.url = "git+file://{}";"#, input.path().display());
    let flake = workspace.read("flake.nix").replacen('{', &inputs, 1);
    workspace.write("flake.nix", flake.replace("{ self }", "{ self, other }"));
    let deploy = workspace.guard("-s --rolling --soak 0");

    with_own_ssh(deploy, workspace.machine()).succeeds();

    assert!(workspace.read("flake.lock").contains("other"));
    assert_eq!(host.generation(), "blue");
}

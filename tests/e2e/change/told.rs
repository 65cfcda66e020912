//! What a deploy says and records of its changes.

use serde_json::json;

use super::{Scene, row};
use crate::bed::{DEPLOY_RS, PATH};
use crate::everyday::helpers::with_stand_in;

const OLD: &str = r#"packages = [ "nginx-1.28.0" "bind-9.20" "zlib-1.3" ];"#;
const NEW: &str = r#"packages = [ "nginx-1.29.1" "unbound-1.23.0" "zlib-1.3" ];"#;
const LINE: &str = "'web' changed: nginx 1.28.0 -> 1.29.1, + unbound 1.23.0, - bind 9.20\n";

#[test]
fn a_deploy_ends_with_what_changed_and_asks_nothing_more_of_the_host_for_that() {
    let scene = Scene::running(OLD);
    let deploy = scene.offer(NEW).guard("-s --json").env("DEPLOY_GUARD_LOG", "debug");
    let cost = |output: &crate::bed::Output| output.stderr.matches("request ").count();

    let first = deploy.clone().succeeds().says(LINE).never_says("reboot");
    let changes = &row(&first)["changes"];
    assert_eq!(changes["packages"][0], json!({"name": "nginx", "from": "1.28.0", "to": "1.29.1"}));
    assert_eq!(changes["packages"][1], json!({"name": "unbound", "from": null, "to": "1.23.0"}));
    assert_eq!((&changes["reboot"], &changes["units"]), (&json!(false), &json!(null)));

    let again = deploy.succeeds().says("'web' already had this: no change\n");
    assert_eq!(row(&again)["changes"]["packages"], json!([]));
    assert!(cost(&first) > 0 && cost(&first) == cost(&again), "{first}{again}");

    let settings_only = format!(r#"{NEW} files."etc/motd" = "hello";"#);
    scene.offer(&settings_only).guard("-s").succeeds().says("'web' changed: configuration only\n");
}

#[test]
fn a_new_kernel_is_due_for_a_reboot_until_it_is_booted() {
    let scene = Scene::running("");
    scene.host.reboot();
    let deploy = scene.offer(r#"kernel = "6.18";"#).guard("-s --json");

    let first = deploy.clone().succeeds().says("linux 6.12 -> 6.18; a reboot is now due (kernel)");
    assert_eq!(row(&first)["changes"]["reboot"], true);
    deploy.clone().succeeds().says("no change; a reboot is now due");
    scene.host.reboot();
    deploy.succeeds().says("no change\n");
}

#[test]
fn leaving_a_specialisation_is_told() {
    let scene = Scene::running(r#"specialisations.spare = { generation = "spare"; };"#);
    scene.host.sh("/run/current-system/specialisation/spare/bin/switch-to-configuration test");
    scene.offer("").guard("-s").succeeds().says("it has left the specialisation 'spare'");
}

#[test]
fn any_other_profile_tells_its_packages_too() {
    let scene = Scene::running("");
    let deploy = |version: u32| {
        let app = format!(r#"app {{ generation = "a"; packages = [ "tool-{version}" ]; }}"#);
        let settings = format!("profiles = {{ app.path = {app}; }};");
        scene.offer_with("", &settings).guard("-s").succeeds()
    };
    deploy(1).says("'web' changed: + tool 1\n");
    deploy(2).says("'web' changed: tool 1 -> 2\n");
}

#[test]
fn behind_a_wrapper_the_changes_are_still_told_and_the_hazards_are_said_to_be_unchecked() {
    let scene = Scene::running(OLD);
    let wrapper = format!("PATH={PATH} exec {DEPLOY_RS} \"$@\"");
    let deploy = with_stand_in(scene.offer(NEW).guard("-s"), scene.workspace.machine(), &wrapper);
    deploy.clone().succeeds().says(LINE).says("'web' was not checked for hazards");
    deploy.succeeds().never_says("hazards");
}

#[test]
fn a_failed_activation_or_validation_that_was_rolled_back_has_changed_nothing() {
    let scene = Scene::running("");
    scene.offer(OLD).guard("-s").succeeds();
    let failed =
        scene.offer(&format!(r#"{NEW} activation = "false";"#)).guard("-s --json").exits(1);
    assert_eq!(row(&failed.never_says("changed:"))["changes"], json!(null));

    let invalid =
        scene.offer(NEW).guard("-s --json --rollback-on-fail --release-if false").exits(3);
    let row = row(&invalid.never_says("changed:"));
    assert_eq!((&row["result"], &row["changes"]), (&json!("rolled-back"), &json!(null)));
}

#[test]
fn the_journal_keeps_the_first_of_thousands_of_packages_and_counts_the_rest() {
    let many = |version: u32| {
        let names = format!(r#"builtins.genList (n: "lib${{toString n}}-{version}") 3000"#);
        format!(r#"packages = {names} ++ [ "nginx-{version}" ]; services = [ "nginx" ];"#)
    };
    let scene = Scene::running(&many(1));
    let deploy = scene.offer(&many(2)).guard("-s --json").succeeds().says("2998 more packages\n");
    assert_eq!(row(&deploy)["changes"]["packages"].as_array().unwrap().len(), 3001);

    let finished = &scene.entries("deploy-finished")[0];
    assert_eq!(
        finished["changes"]["packages"][0],
        json!({"name": "nginx", "from": "1", "to": "2"})
    );
    assert_eq!(finished["changes"]["omitted"]["packages"], 2851);
    assert!(finished.to_string().len() < 16_000);
    let log = scene.workspace.guard("log").succeeds().stdout;
    assert!(log.contains("changed (nginx 1 -> 2, lib0 1 -> 2, "), "{log}");
}

#[test]
fn commits_are_counted_and_a_squash_loses_none() {
    let scene = Scene::running("");
    let workspace = scene.offer("");
    workspace.commit("Start");
    workspace.git("switch --create work");
    scene.offer(OLD).commit("Try bind");
    workspace.guard("-s").succeeds();
    workspace.git("switch -");
    workspace.git("merge --squash work");
    workspace.commit("Add bind");
    let added = scene.offer(NEW).commit("Add the resolver");

    workspace.guard("-s").succeeds().says("'web' changed: 2 commits, nginx");
    let commits = &scene.entries("deploy-finished")[1]["changes"]["commits"];
    assert_eq!(commits["gained"][0], json!({"id": added, "subject": "Add the resolver"}));
    assert_eq!(commits["lost"], json!([]));
}

#[test]
fn the_log_ends_where_until_says() {
    let scene = Scene::running("");
    let workspace = scene.offer("");
    workspace.guard("-s").succeeds();
    let log = |args: &str| workspace.guard(format!("log {args}")).succeeds().stdout;
    assert_eq!(log("--until 1h"), "");
    assert!(log("--since 1h --until 2999-01-01").contains("deployed"));
    workspace.guard("log --since 1h --until 2h").exits(2).says("--until must be later");
}

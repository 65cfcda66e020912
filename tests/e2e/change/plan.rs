//! `plan`.

use serde_json::json;

use super::{Scene, row};
use crate::bed::{DEPLOY_RS, Host, PATH, account};
use crate::everyday::helpers::{Person, holder, with_stand_in};

const OLD: &str = r#"packages = [ "nginx-1.28.0" ]; services = [ "nginx" "bind" ];"#;
const NEW: &str = r#"packages = [ "nginx-1.29.1" "unbound-1.23.0" ]; kernel = "6.18";
    services = [ "nginx" "unbound" ];"#;

#[test]
fn a_plan_tells_packages_units_and_the_reboot_and_changes_nothing() {
    let scene = Scene::on(Host::builder().systemd().start(), OLD);
    let login = format!(r#"sshUser = "{}";"#, account::SUDO_ACTIVATE);
    let workspace = scene.offer_with(NEW, &login);

    insta::assert_snapshot!(workspace.guard("plan -s .#web").succeeds().stdout, @"
    web   changes
      packages  linux 6.12 -> 6.18, nginx 1.28.0 -> 1.29.1, + unbound 1.23.0
      stops     bind
      restarts  nginx
      starts    unbound
      reboot    needed: kernel
    ");
    let changes = &row(&scene.offer(NEW).guard("plan -s --json").succeeds())["changes"];
    let units = json!({
        "stop": ["bind.service"], "restart": ["nginx.service"], "reload": [], "start": ["unbound.service"]
    });
    assert_eq!((&changes["units"], &changes["reboot"]), (&units, &json!(true)));
    assert_eq!(scene.host.generation_of("/nix/var/nix/profiles/system"), "old");
    assert_eq!((&*scene.host.generation(), &*holder(&scene.host)), ("old", "nobody"));
    assert_eq!(workspace.guard("log").succeeds().stdout, "");
}

#[test]
fn a_plan_is_printed_whatever_would_stop_the_deploy() {
    let (scene, ann) = (Scene::running(OLD), Person::named("ann"));
    let plan = |new: &str, exit: i32, expected: &str| {
        let printed = scene.offer(new).guard("plan -s").exits(exit).never_says("DEPLOY ").stdout;
        assert!(
            printed.contains("nginx 1.28.0 -> 1.29.1") && printed.contains(expected),
            "{printed}"
        );
    };
    ann.on([&scene.host], "acquire").succeeds();
    plan(NEW, 75, "would be blocked by 'ann'");
    assert_eq!(holder(&scene.host), "ann");

    let hazardous = format!(r#"{NEW} files."etc/fstab" = "/dev/sdz /data ext4";"#);
    plan(&hazardous, 77, "refused   would boot into emergency mode: /data needs /dev/sdz");
    scene.workspace.guard("plan -s --allow-hazard mount").exits(75);

    ann.on([&scene.host], "release").succeeds();
    ann.on([&scene.host], "freeze").succeeds();
    plan(NEW, 75, "it is frozen");
}

#[test]
fn a_plan_for_a_held_or_frozen_host_still_finds_a_downgrade() {
    let scene = Scene::running(r#"name = "web"; label = "25.11.20260601.abcdef0";"#);
    let workspace = scene.offer(r#"name = "web"; label = "25.11.20260101.1234567";"#);
    let ann = Person::named("ann");
    for (command, exit, obstacle) in [("acquire", 77, "by 'ann'"), ("freeze", 75, "it is frozen")] {
        ann.on([&scene.host], command).succeeds();
        let plan = workspace.guard("plan -s").exits(exit).stdout;
        assert!(plan.contains("refused   would go backward") && plan.contains(obstacle), "{plan}");
    }
}

#[test]
fn hosts_with_the_same_changes_are_told_once() {
    let scenes = [(); 3].map(|()| Scene::running(""));
    let workspace = &scenes[0].workspace;
    let deploy = |generations: [&str; 3]| {
        let [a, b, c] = [0, 1, 2].map(|index| scenes[index].host.node(generations[index]));
        workspace.set_deploy(format!("nodes = {{ web1 = {a}; web2 = {b}; db = {c}; }};"))
    };
    deploy(["one"; 3]).guard("-s").succeeds();

    let plan = deploy(["two", "two", "one"]).guard("plan -s .#web1 .#web2 .#db").succeeds();
    let skipping = workspace.guard("plan -s --skip-unchanged").succeeds().stdout;
    assert!(skipping.ends_with("\ndb           no change\n"), "{skipping}");
    insta::assert_snapshot!(plan.stdout, @"
    db           no change
    web1, web2   changes
      packages  the same: configuration only
    ");
}

#[test]
fn commits_that_come_and_go_are_planned_told_and_journalled() {
    let scene = Scene::running("");
    let workspace = scene.offer("");
    let start = workspace.commit("Start");
    workspace.git("switch --create experiment");
    let tried = scene.offer(OLD).commit("Try bind");
    workspace.guard("-s").succeeds();
    workspace.git("switch -");
    let bumped = workspace.write("lock", "2").commit("Bump nixpkgs");
    let added = scene.offer(NEW).commit("Add the resolver");

    let plan = workspace.guard("plan -s").succeeds().stdout;
    let expected = format!(
        "web   {tried:.7} -> {added:.7}, 2 commits, 1 commit lost
  commits   + {added:.7} Add the resolver
            + {bumped:.7} Bump nixpkgs
            - {tried:.7} Try bind\n"
    );
    assert!(plan.starts_with(&expected) && !plan.contains(&start[..7]), "{plan}");

    workspace.guard("-s").succeeds().says("'web' changed: 2 commits, 1 commit lost, linux");
    let commits = &scene.entries("deploy-finished")[1]["changes"]["commits"];
    assert_eq!(commits["gained"][1], json!({"id": bumped, "subject": "Bump nixpkgs"}));
    assert_eq!(commits["lost"], json!([{"id": tried, "subject": "Try bind"}]));
}

#[test]
fn unmerged_commits_are_lost_beside_merged_ones() {
    let scene = Scene::running("");
    let workspace = scene.offer("");
    let start = workspace.commit("Start");
    let merged = workspace.write("lock", "2").commit("Bump nixpkgs");
    workspace.git("switch --create experiment");
    let tried = scene.offer(OLD).commit("Try bind");
    workspace.guard("-s").succeeds();
    workspace.git(format!("switch --create stale {start}"));

    let plan = workspace.guard("plan -s --allow-downgrade").succeeds().stdout;

    let lost = format!(
        "2 commits lost
  commits   - {tried:.7} Try bind
            - {merged:.7} Bump nixpkgs\n"
    );
    assert!(plan.contains(&lost), "{plan}");
}

#[test]
fn the_revisions_and_the_commits_of_a_plan_are_those_of_one_profile_that_changes() {
    let scene = Scene::running("");
    let commit = |generation: &str| {
        let profiles = format!(
            r#"profiles = {{
              app.path = app {{ generation = "{generation}"; }};
              system.path = system {{ generation = "{generation}"; }};
            }};"#
        );
        scene.offer_with("", &profiles).commit(generation)
    };
    let deploy = |target: &str| scene.workspace.guard(format!("-s {target}")).succeeds();
    let assert_headline = |expected: String| {
        let plan = scene.workspace.guard("plan -s").succeeds().stdout;
        assert_eq!(plan.lines().next(), Some(&*expected), "{plan}");
    };
    let first = commit("first");
    deploy(".#web");
    let second = commit("second");
    deploy(".#web.system");
    let third = commit("third");

    assert_headline(format!("web   {second:.7} -> {third:.7}, 1 commit"));
    deploy(".#web.system");
    assert_headline(format!("web   {first:.7} -> {third:.7}, 2 commits"));
}

#[test]
fn a_long_list_is_cut_only_on_a_terminal() {
    let scene = Scene::running("");
    let workspace = scene.offer(r#"packages = builtins.genList (n: "lib${toString n}-1") 200;"#);
    assert_eq!(workspace.guard("plan -s").succeeds().stdout.matches("+ lib").count(), 200);

    let screen = workspace.guard("plan -s").in_terminal().finish().exits(0).stderr;
    let plan = &screen[screen.rfind("  packages").unwrap()..];
    let rest = 200 - plan.matches("+ lib").count();
    assert!(rest > 100 && plan.contains(&format!("and {rest} more")), "{plan}");
    assert!(plan.lines().all(|line| line.trim_end().len() <= 80), "{plan}");
}

#[test]
fn a_failed_build_is_no_plan_and_a_failed_dry_activation_is_told() {
    let scene = Scene::running("");
    let unbuilt = scene.offer(r#"kernelSize = "many";"#).guard("plan -s");
    assert_eq!(unbuilt.clone().exits(1).stdout, "");
    assert_eq!(unbuilt.arg("--json").exits(1).json()["dry_run"], true);

    let refusing = scene.offer(r#"preSwitchCheck = "echo not today; false";"#);
    let plan = refusing.guard("plan -s --json").succeeds().says("dry activation failed: not today");
    assert_eq!(row(&plan)["changes"]["units"], json!(null));
}

#[test]
fn a_plan_works_for_another_profile_and_behind_a_wrapper() {
    let scene = Scene::running("");
    let app = r#"profiles = { app.path = app { generation = "a"; packages = [ "tool-1" ]; }; };"#;
    let plan = scene.offer_with("", app).guard("plan -s");
    let wrapper = format!("PATH={PATH} exec {DEPLOY_RS} \"$@\"");
    for plan in [plan.clone(), with_stand_in(plan, scene.workspace.machine(), &wrapper)] {
        assert_eq!(plan.succeeds().stdout, "web   changes\n  packages  + tool 1\n");
    }
    assert!(!scene.host.exists("/nix/var/nix/profiles/per-user/root/app"));
}

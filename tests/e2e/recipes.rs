//! The commands in docs/recipes.md, run as they are printed there.

use crate::bed::*;

const RECIPES: &str = include_str!("../../docs/recipes.md");

/// The shell blocks under a heading.
fn blocks(heading: &str) -> Vec<&'static str> {
    let section = RECIPES.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn state(workspace: &Workspace) -> serde_json::Value {
    workspace.guard("status --json .#web").succeeds().json()["hosts"][0].clone()
}

#[test]
fn agents_in_worktrees_take_turns() {
    let host = Host::start();
    let first = Workspace::deploying("first", &host);
    let quoted = blocks("Several agents").into_iter();
    let blocks: Vec<_> =
        quoted.map(|block| block.replace("> ", "").replace("NODE", "web")).collect();
    let [worktree, deploy, rollback, renew, release] = &blocks[..] else { panic!("{blocks:?}") };
    first.shell("bash", worktree).succeeds();
    let agent = |block: &str| first.shell("bash", block).cd("../agent-1");
    let edit = |script: &str| agent(&format!("sed -i '{script}' flake.nix")).succeeds();
    let row = |output: Output| output.json()["hosts"][0].take();
    assert_eq!(row(first.shell("bash", deploy).succeeds())["result"], "deployed");

    edit(r#"s/"first"/"agent"/"#);
    agent(deploy).spawn().wait_for("waiting for 'web'").signal_group(Signal::SIGKILL).finish();
    let mut again = agent(deploy).spawn();
    again.wait_for("#1 in queue");
    eventually(|| state(&first)["waiting"][0] == "root@laptop:agent-1");
    let renewed = row(first.shell("bash", renew).succeeds());
    assert_eq!(renewed["waiters"][0]["reason"], "WHAT YOU ARE TESTING");
    first.shell("bash", release).succeeds();
    assert_eq!(row(again.finish().exits(0))["lease"]["mine"], true);
    assert_eq!(host.generation(), "agent");

    assert_eq!(row(agent(rollback).succeeds())["result"], "rolled-back");
    agent(release).succeeds();
    edit("s/path = system/path = misspelt/");
    assert_eq!(row(agent(deploy).exits(1))["result"], "unchanged");
    assert_eq!((&*host.generation(), &state(&first)["state"]), ("first", &"free".into()));
}

#[test]
fn a_ci_job_releases_after_its_smoke_test_and_leaves_a_failure_standing() {
    let host = Host::start();
    let checkout = Workspace::deploying("checkout", &host);
    checkout.write("smoke-test", "#!/bin/sh\nexit $SMOKE\n");
    checkout.call("chmod").args("+x smoke-test").succeeds();
    let [job, release] = blocks("CI")[..] else { panic!("two blocks") };
    let run = |block: &str| checkout.shell("bash", block).env("JOB_ID", "7");

    run(job).env("SMOKE", "0").succeeds();
    assert_eq!(
        (host.generation().as_str(), &state(&checkout)["state"]),
        ("checkout", &"free".into())
    );
    run(job).env("SMOKE", "1").exits(3);
    assert_eq!(state(&checkout)["lease"]["holder"], "ci-7");
    checkout.clone_as("person").shell("bash", release).env("JOB_ID", "7").succeeds();
    assert_eq!(state(&checkout)["state"], "free");
}

#[test]
fn a_boot_deploy_keeps_its_lease_until_it_is_released_after_the_reboot() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let [deploy, release] = blocks("`--boot`")[..] else { panic!("two blocks") };
    workspace.shell("bash", deploy.lines().next().unwrap()).succeeds();

    host.reboot();
    assert_eq!(host.generation(), "blue");
    assert_eq!(state(&workspace)["lease"]["phase"], "validating");
    workspace.shell("bash", release).succeeds().says("lease released");
}

/// nixos-rebuild and colmena need nixpkgs, so a script that reads the lease stands in for each.
#[test]
fn other_tools_run_under_the_lease() {
    let (web, db) = (Host::start(), Host::start());
    let workspace = Workspace::new("tools");
    workspace.set_deploy(format!("nodes.web = {}; nodes.db = {};", web.node("a"), db.node("a")));
    let tool = format!("ssh {} cat /run/deploy-guard/lease/meta | grep ^phase=", web.login("root"));
    workspace
        .write("migrate", format!("#!/bin/sh\n{}\n", tool.replace(web.address(), db.address())));
    workspace.call("chmod").args("+x migrate").succeeds();

    let block = blocks("Other deploy tools")[0]
        .replace("root@web", &web.login("root"))
        .replace("root@db", &db.login("root"));
    let output = workspace
        .shell("bash", &format!("set -e\n{block}"))
        .path_first(workspace.machine().fake_program("nixos-rebuild", &tool))
        .path_first(workspace.machine().fake_program("colmena", &tool))
        .succeeds();
    assert_eq!(output.stdout, "phase=deploying\n".repeat(3));
    assert!(web.exists("/run/deploy-guard/lease") && !db.exists("/run/deploy-guard/lease"));
}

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
    first.shell("bash", blocks("Several agents")[0]).succeeds();
    let instructions = RECIPES.replace("\n> ", " ");
    let commands: Vec<_> =
        instructions.split('`').filter(|code| code.starts_with("deploy-guard ")).collect();
    let [deploy, release, renew] = commands[..] else { panic!("{commands:?}") };
    let deploy = deploy.replace("NODE", "web");

    first.shell("bash", &deploy).succeeds();
    let mut agent = first.shell("bash", &deploy).cd("../agent-1").spawn();
    agent.wait_for("waiting for 'web'");
    first.shell("bash", renew).succeeds();
    first.shell("bash", release).succeeds();
    agent.finish().exits(0);
    assert_eq!(state(&first)["lease"]["holder"], "root@laptop:agent-1");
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
fn a_boot_deploy_is_reserved_again_after_the_reboot() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let [deploy, reserve] = blocks("`--boot`")[..] else { panic!("two blocks") };
    workspace.shell("bash", deploy.lines().next().unwrap()).succeeds();

    host.stop_sshd();
    let mut reserving = workspace.shell("bash", reserve).spawn();
    reserving.wait_for("unreachable");
    host.reboot();
    reserving.finish().exits(0);
    assert_eq!(host.generation(), "blue");
    assert_eq!(state(&workspace)["lease"]["phase"], "reserved");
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

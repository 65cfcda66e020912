//! The README and docs/guides, run as they are printed. Each test only sets the scene between blocks.

mod guide;
mod infra;

use infra::{Infra, change};

use crate::bed::{Output, Signal, Workspace, eventually};

const STOPS_POSTGRESQL: &str = r#"leaveStopped = [ "postgresql.service" ];"#;

/// What a rolling `--reboot-if-needed` says, in this order, where only web1 gets a new kernel.
const WEEKLY_BUMP: [&str; 16] = [
    "is skipped: unreachable",
    "rolling 1/3: 'web1'",
    "'web1' gets no trial boot",
    "'web1' is back after",
    "'web1' is healthy",
    "'web1' validation passed",
    "rolling 2/3: 'web2'",
    "'web2' is healthy",
    "'web2' validation passed",
    "rolling 3/3: 'web3'",
    "'web3' is healthy",
    "'web3' validation passed",
    "'web1' changed: 3 commits, linux 6.12 -> 6.18",
    "'web2' changed: configuration only",
    "'web3' changed: 3 commits, configuration only",
    "rolling: deployed 3 of 4 hosts",
];

fn status(workspace: &Workspace) -> serde_json::Value {
    workspace.guard("status --json .#web").succeeds().json()["hosts"][0].take()
}

#[test]
fn readme() {
    let infra = Infra::new(&["db", "mail", "nas", "web"]);
    let (main, mut readme) = (&infra.main, infra.guide("README.md"));
    change(main, "mail", "Bump nixpkgs", "");
    main.guard("-s .#mail --lock-holder ci --release-if true").succeeds();
    infra.rebuild("mail", "hot fix");
    change(main, "nas", "Tune zfs", "");
    main.guard("-s .#nas --lock-holder ci --boot --release-if true").succeeds();
    change(main, "web", "Add the resolver", "");
    main.guard("-s .#web --lock-holder ben --lock-reason 'checking DNS'").succeeds();
    let branch = main.worktree("postgres");
    change(&branch, "db", "Use postgres 18", "");
    branch.guard("-s .#db --lock-holder anna --release-if false").exits(3);
    branch.guard("release --lock-holder anna").succeeds();

    readme.run(main);
    main.guard("release --lock-holder ben").succeeds();
    change(main, "web", "Bump nixpkgs", r#"kernel = "6.18";"#);
    let resolver = r#"kernel = "6.18"; packages = [ "unbound-1.23.0" ];
        services = [ "nginx" "postgresql" "unbound" ];"#;
    change(main, "web", "Serve DNS", resolver);
    readme.run(main);
    // The installs, the demo and the tests are `.ci/run`'s to try.
    assert!(readme.script().contains("\ncargo test "));
    for line in readme.script().lines() {
        let (command, _comment) = line.split_once(" # ").unwrap();
        main.shell("bash", &format!("DEPLOY_GUARD_DRY_RUN=1 {command}")).succeeds();
    }
}

#[test]
fn start() {
    let infra = Infra::new(&["web"]);
    let (main, mut guide) = (&infra.main, infra.guide("docs/guides/start.md"));
    guide.run(main);
    change(main, "web", "Add the resolver", "");
    guide.run(main);
    guide.run(main);
    change(main, "web", "Raise the cache size", "");
    guide.run(main);
    guide.run(main);

    // nixos-rebuild needs nixpkgs, so a script that looks for the lease stands in for it.
    let look = r#"ssh "${@: -1}" grep -qx phase=deploying /run/deploy-guard/lease/meta"#;
    let tools = main.machine().fake_program("nixos-rebuild", look);
    guide.export("PATH", &format!("{}:{}", tools.display(), crate::bed::PATH));
    guide.run(main);
}

#[test]
fn validation() {
    let infra = Infra::with_systemd(&["web"]);
    let (branch, mut guide) =
        (infra.main.worktree("tune-db"), infra.guide("docs/guides/validation.md"));
    change(&branch, "web", "Tune postgres", STOPS_POSTGRESQL);
    for _ in 0..4 {
        guide.run(&branch);
    }
    assert_eq!(infra.host("web").generation(), "installed");
    assert_eq!(infra.host("web").sh("systemctl is-active postgresql"), "active");
}

#[test]
fn kernel() {
    let infra = Infra::with_systemd(&["web"]);
    let (main, web) = (&infra.main, infra.host("web"));
    let mut guide = infra.guide("docs/guides/kernel.md");
    change(main, "web", "Use Linux 6.18", r#"kernel = "6.18";"#);
    guide.run(main);
    assert_eq!((&*web.generation(), web.boots()), ("Use Linux 6.18", 2));

    change(main, "web", "Use Linux 6.19", r#"kernel = "6.19";"#);
    guide.run(main);
    web.reboot();
    guide.run(main);
    assert_eq!(web.generation(), "Use Linux 6.19");
}

#[test]
fn fleet() {
    let infra = Infra::with_systemd(&["kiosk", "web1", "web2", "web3"]);
    let (main, mut guide) = (&infra.main, infra.guide("docs/guides/fleet.md"));
    infra.host("kiosk").stop_sshd();
    guide.run(main);
    main.guard("release").succeeds();

    infra.configure(main, guide.nix("optional"));
    for (node, system) in [("web1", STOPS_POSTGRESQL), ("web2", ""), ("web3", "")] {
        change(main, node, "Bump nixpkgs", system);
    }
    guide.run(main);
    guide.run(main);
    infra.rebuild("web2", "hot fix");
    guide.run(main);

    main.guard("reconcile --accept").succeeds();
    main.guard("release").succeeds();
    for (node, system) in [("web1", r#"kernel = "6.18";"#), ("web2", ""), ("web3", "")] {
        change(main, node, "Bump nixpkgs again", system);
    }
    let output = main.shell("bash", &guide.script()).succeeds();
    let messages = output.messages();
    let mut rest = messages.as_str();
    for step in WEEKLY_BUMP {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step:?} in: {output}")).1;
    }
    assert_eq!(rest.matches("passed      released").count(), 3, "{output}");
    output.never_says("deploy-guard: warning");
    assert_eq!(["web1", "web2", "web3"].map(|node| infra.host(node).boots()), [2, 1, 1]);
}

#[test]
fn freeze() {
    let infra = Infra::new(&["db"]);
    let (main, mut guide) = (&infra.main, infra.guide("docs/guides/freeze.md"));
    guide.run(main);
    guide.run(main);
    change(main, "db", "Patch openssl", "");
    guide.run(main);
    guide.run(main);
}

#[test]
fn agents_and_ci() {
    let infra = Infra::new(&["web"]);
    let (first, mut guide) = (&infra.main, infra.guide("docs/guides/agents.md"));
    let [worktree, deploy, rollback, renew, release] =
        [(); 5].map(|()| guide.script().replace("NODE", "web"));
    first.shell("bash", &worktree).succeeds();
    let agent = |block: &str| first.shell("bash", block).cd("../agent-1");
    let edit = |system: &str| agent(&format!("echo '{system}' >web.nix")).succeeds();
    let row = |output: Output| output.json()["hosts"][0].take();
    assert_eq!(row(first.shell("bash", &deploy).succeeds())["result"], "deployed");

    edit(r#"{ generation = "agent"; }"#);
    agent(&deploy).spawn().wait_for("waiting for 'web'").signal_group(Signal::SIGKILL).finish();
    let mut again = agent(&deploy).spawn();
    again.wait_for("#1 in queue");
    eventually(|| status(first)["waiting"][0] == "root@laptop:agent-1");
    let renewed = row(first.shell("bash", &renew).succeeds());
    assert_eq!(renewed["waiters"][0]["reason"], "WHAT YOU ARE TESTING");
    guide.run(first);
    assert_eq!(row(again.finish().exits(0))["lease"]["mine"], true);
    assert_eq!(infra.host("web").generation(), "agent");

    assert_eq!(row(agent(&rollback).succeeds())["result"], "rolled-back");
    agent(&release).succeeds();
    edit("misspelt");
    assert_eq!(row(agent(&deploy).exits(1))["result"], "unchanged");
    assert_ne!(infra.host("web").generation(), "agent");
    assert_eq!(status(first)["state"], "free");

    let job = first.clone_as("job");
    // Another machine cannot tell that the agent was killed, and obeys its ticket for some seconds.
    eventually(|| status(&job)["waiting"][0].is_null());
    guide.export("JOB_ID", "812");
    change(job.write("broken", ""), "web", "Raise the cache size", "");
    guide.run(&job);
    guide.run(first);
    assert_eq!(status(first)["state"], "free");
}

#[test]
fn blocked() {
    let infra = Infra::new(&["web"]);
    let (main, mut guide) = (&infra.main, infra.guide("docs/guides/blocked.md"));
    let mine = main.worktree("new-cache");
    change(&mine, "web", "Raise the cache size", "");
    let bens = main.worktree("dns");
    bens.write("dns.nix", "{ }").commit("Add the resolver");
    bens.guard("-s .#web --lock-holder ben --lock-reason 'checking DNS'").succeeds();
    guide.run(&mine);

    main.guard("release --lock-holder ben").succeeds();
    main.git("merge dns");
    guide.run(&mine);

    mine.git("rebase main");
    infra.rebuild("web", "hot fix");
    guide.run(&mine);

    main.guard("reconcile --accept").succeeds();
    mine.write("check", "#!/bin/sh\n").call("chmod").args("+x check").succeeds();
    infra.configure(&mine, guide.nix("verify"));
    guide.run(&mine);

    main.guard("acquire .#web --lock-holder ben --lock-reason 'checking DNS'").succeeds();
    let project = env!("CARGO_MANIFEST_DIR");
    mine.call("cp")
        .arg("-r")
        .arg(format!("{project}/nix"))
        .arg(format!("{project}/remote"))
        .arg(".")
        .succeeds();
    mine.write(
        "flake.nix",
        mine.read("flake.nix").replace("deploy = ", "deploy = import ./nix/gate.nix "),
    );
    guide.run(&mine);
}

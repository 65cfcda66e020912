//! Whatever has happened since the call began, each host is checked on fresh facts in its turn.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::paused_in_copy;
use crate::bed::{Call, DEPLOY_RS, GUARD, Host, Workspace, eventually};
use crate::everyday::helpers::{Person, column, holder, lease, waiting, workspace_with};

const OLDER: &str = "25.11.20260101.abcdef0";
const NEWER: &str = "26.05.20260601.abcdef0";

fn labelled(host: &Host, label: &str, settings: &str) -> String {
    let node = host.node_with(&format!(r#"generation = "new"; label = "{label}";"#), settings);
    format!("nodes.web = {node};")
}

fn running_newer() -> Host {
    let host = Host::start();
    host.rebuild("switch", &format!(r#"generation = "old"; label = "{NEWER}";"#));
    host
}

/// deploy-rs's own binary, but for `flag`, which it spells in capitals and `program` still understands.
fn respelling(call: Call, workspace: &Workspace, program: &str, flag: &str) -> Call {
    let (mut bytes, capitals) = (fs::read(DEPLOY_RS).unwrap(), flag.to_uppercase());
    for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, flag)) {
        bytes[at..at + flag.len()].copy_from_slice(capitals.as_bytes());
    }
    let other = workspace.machine().home().join("other-deploy");
    fs::write(&other, bytes).unwrap();
    fs::set_permissions(&other, fs::Permissions::from_mode(0o755)).unwrap();
    let understanding = format!(
        r#"PATH=${{PATH#*:}} from="{capitals}" to="{flag}"; exec {program} "${{@/"$from"/"$to"}}""#
    );
    let call = call.path_first(workspace.machine().fake_program(program, &understanding));
    call.env("DEPLOY_GUARD_DEPLOY_RS", other)
}

#[test]
fn a_deploy_checks_and_records_though_its_program_is_replaced_while_it_waits() {
    let (host, workspace, ann) = (running_newer(), Workspace::new("blue"), Person::named("ann"));
    for (label, status, result) in [(OLDER, 77, "unchanged"), (NEWER, 0, "deployed")] {
        workspace.set_deploy(labelled(&host, label, ""));
        ann.on([&host], "acquire").succeeds();
        let line = format!("cp {GUARD} ~/guard && exec ~/guard -s --json --lock-wait");
        let mut deploy = workspace.shell("sh", &line).spawn();
        eventually(|| !waiting(&host).is_empty());

        workspace.shell("sh", "cp /bin/true ~/new && mv ~/new ~/guard").succeeds();
        ann.on([&host], "release").succeeds();

        assert_eq!(column(&deploy.finish().exits(status), "result"), [result]);
    }
    assert_eq!(host.generation(), "new");
    workspace.guard("reconcile").succeeds();
}

#[test]
fn a_deploy_rs_that_spells_its_evaluation_otherwise_is_checked_all_the_same() {
    let (host, workspace) = (running_newer(), Workspace::new("blue"));
    // The first is found out before it starts. The second differs only for a file, so only in the turn.
    for (program, flag, args) in
        [("nix", "--apply", "-s"), ("nix-instantiate", "--read-write-mode", "-s --file .")]
    {
        let deploy = |nodes: String| {
            workspace.set_deploy(&nodes);
            let file = format!("with import ./profiles.nix; {{ deploy = {{ {nodes} }}; }}");
            workspace.write("default.nix", file);
            respelling(workspace.guard(args), &workspace, program, flag)
        };
        deploy(labelled(&host, OLDER, "")).exits(77).says("--allow-downgrade");
        let verified = format!(r#"guard.verify = "true {program}";"#);
        workspace.set_deploy(labelled(&host, NEWER, r#"guard.verify = "true";"#));
        workspace.guard("verify").succeeds();
        deploy(labelled(&host, NEWER, &verified)).exits(77).says("is not verified");
        assert_eq!(host.generation(), "old");
    }
    workspace.set_deploy(labelled(&host, NEWER, ""));
    let deploy = respelling(workspace.guard("-s --json"), &workspace, "nix", "--apply").succeeds();
    assert_eq!(column(&deploy, "result"), ["deployed"]);
}

#[test]
fn a_deploy_with_no_lease_sees_what_happened_during_its_build() {
    let (host, workspace, ann) = (Host::start(), Workspace::new("blue"), Person::named("ann"));
    workspace.set_deploy(labelled(&host, OLDER, ""));
    let deploy_during = |change: &dyn Fn()| {
        let mut deploy = paused_in_copy(workspace.guard("-s --no-lock"), &workspace).spawn();
        deploy.wait_for("paused");
        change();
        workspace.shell("sh", "touch ~/go").succeeds();
        let output = deploy.finish();
        workspace.shell("sh", "rm ~/go").succeeds();
        output
    };

    deploy_during(&|| drop(ann.on([&host], "freeze").succeeds())).exits(75).says("frozen");
    assert_eq!(host.generation(), "nothing");
    ann.on([&host], "thaw").succeeds();

    let newer = format!(r#"generation = "newer"; label = "{NEWER}";"#);
    deploy_during(&|| drop(host.rebuild("switch", &newer))).exits(77).says("would go backward");
    assert_eq!(host.generation(), "newer");
}

#[test]
fn a_host_keeps_its_heartbeats_while_the_deploy_queues_for_the_next() {
    let (web, db, ann) = (Host::start(), Host::start(), Person::named("ann"));
    let workspace = workspace_with("blue", &[("web", &web), ("db", &db)]);
    // With arguments that the guard cannot read, it learns of each host only in its turn.
    let lenient = format!("exec {DEPLOY_RS} -s --targets \"$@\"");
    let deploy = workspace.guard(".#web .#db --lock-wait --lock-ttl 2s");
    let deploy = deploy.path_first(workspace.machine().fake_program("deploy", &lenient));
    ann.on([&db], "acquire").succeeds();

    let mut deploy = deploy.spawn();
    eventually(|| !waiting(&db).is_empty() || !deploy.is_running());
    assert!(deploy.is_running(), "{}", deploy.stderr());
    let since = lease(&web)["held_s"].as_u64().unwrap();
    eventually(|| lease(&web)["held_s"].as_u64().unwrap() > since + 3);

    ann.on([&web], "acquire").exits(75);
    assert_eq!(holder(&web), "root@laptop:blue");
    ann.on([&db], "release").succeeds();
    deploy.finish().exits(0);
    assert_eq!([&web, &db].map(Host::generation), ["blue"; 2]);
}

#[test]
fn a_rolling_deploy_whose_activations_go_unseen_says_so_and_does_not_pass() {
    let (web, db) = (Host::start(), Host::start());
    let workspace = workspace_with("blue", &[("web", &web), ("db", &db)]);
    Person::named("ann").on([&db], "acquire").succeeds();
    let deploy = |args: &str| {
        let call = workspace.guard("-s --magic-rollback false").args(args);
        respelling(call, &workspace, "ssh", " activate '")
    };

    // Nothing was read before the activation, so its health is unknown.
    deploy(".#web --rolling").exits(3).says("saw none").says("'web' validation FAILED");
    deploy(".#db --force-lock").succeeds().says("not stolen, but may have been deployed");
}

//! `run` puts any command in deploy-rs's place.

use super::rig::{Found, at, events, holder, status};
use crate::bed::{DEPLOY_RS, GUARD, Host, Machine, Workspace};

#[test]
fn the_command_runs_under_the_lease_with_its_own_streams_and_status() {
    let (host, machine) = (Host::start(), Machine::new());
    let command = format!("cat; {GUARD} status --json {} | grep -o deploying; exit 2", at(&host));

    let run = machine.guard(format!("run --lock-holder me {} -- sh -c", at(&host)));
    let output = run.arg(command).stdin("typed\n").exits(2);

    assert_eq!(output.stdout, "typed\ndeploying\n");
    output.says("lease taken as 'me'").says("release it once the host is sound");
    assert_eq!(status(&host)["lease"]["phase"], "failed");
    assert_eq!(events(&host), ["acquired", "deploy-started", "deploy-finished"]);
}

#[test]
fn another_deploy_tool_is_held_back_as_deploy_rs_is() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let run = workspace.guard(format!("run .#web -- {DEPLOY_RS}"));
    Found::Held.plant(&host);

    run.clone().exits(75).says("DEPLOY BLOCKED");
    assert_eq!(host.generation(), "nothing");

    Found::Free.plant(&host);
    run.succeeds();
    assert_eq!((host.generation(), holder(&host)), ("blue".into(), "root@laptop:blue".into()));
}

#[test]
fn a_command_that_is_not_found_touches_nothing() {
    let host = Host::start();
    Machine::new().guard(format!("run {} -- no-such-tool", at(&host))).exits(127);
    assert_eq!(host.logins(), 0);
}

#[test]
fn a_command_that_cannot_be_started_gives_the_lease_back() {
    let (host, machine) = (Host::start(), Machine::new());
    let folder = machine.fake_program("tool", "");
    machine.call("sed").args("-i 1s/bash/missing/").arg(folder.join("tool")).succeeds();

    machine.guard(format!("run {} -- tool", at(&host))).path_first(folder).exits(127);

    assert_eq!(holder(&host), "nobody");
}

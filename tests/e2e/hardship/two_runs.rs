//! One holder has one live run on a host.

use super::rig::*;
use crate::bed::{GUARD, Host, Machine, Signal, Workspace};

const MAY_STILL_RUN: &str = "its activation or rollback may still be running";

#[test]
fn a_second_deploy_from_the_same_workspace_is_blocked_while_the_first_is_live() {
    let host = Host::start();
    let workspace = slow_workspace("blue", &host);
    let mut first = workspace.guard("").spawn();
    await_activation(&host);

    workspace.guard("").exits(75).says("root@laptop:blue (another run of yours)");
    workspace.guard("release").exits(75);

    end_activation(&host);
    first.finish().exits(0);
    workspace.guard("").succeeds().never_says(MAY_STILL_RUN);
}

#[test]
fn a_killed_run_does_not_block_its_retry_which_is_warned() {
    let (host, machine) = (Host::start(), Machine::new());
    start_run(&machine, &at(&host)).signal_group(Signal::SIGKILL).finish();
    let retry = machine.guard(format!("run {} -- true", at(&host)));

    retry.clone().succeeds().says(MAY_STILL_RUN);
    retry.succeeds().never_says(MAY_STILL_RUN);
}

#[test]
fn on_another_machine_a_run_is_known_by_its_heartbeat() {
    let (host, machine) = (Host::start(), Machine::new());
    let args = format!("{} --lock-holder ci", at(&host));
    let elsewhere = Machine::new();
    let second = elsewhere.guard(format!("run {args} -- true"));
    let mut first = start_run(&machine, &args);

    second.clone().exits(75);

    first.signal_group(Signal::SIGKILL).finish();
    host.sh(BACKDATE);
    second.succeeds().says(MAY_STILL_RUN);
}

#[test]
fn whoever_takes_over_from_an_interrupted_run_is_warned() {
    let (host, machine) = (Host::start(), Machine::new());
    start_run(&machine, &at(&host)).signal(Signal::SIGTERM).finish().killed_by(Signal::SIGTERM);

    local(&host, "rival", "acquire --force-lock").succeeds().says(MAY_STILL_RUN);
}

#[test]
fn a_guard_started_by_the_run_itself_passes_and_releases_nothing() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);

    let nested = format!("{GUARD} --release-if true");
    workspace.guard(format!("run .#web -- {nested}")).succeeds().never_says("it is taken now");

    assert_eq!((host.generation(), holder(&host)), ("blue".into(), "root@laptop:blue".into()));
    assert!(!events(&host).contains(&"released".into()));
}

#[test]
fn a_release_inside_a_run_leaves_the_lease_to_that_run() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);

    let output = workspace.guard(format!("run .#web -- {GUARD} release --json")).succeeds();

    assert_eq!(output.json()["hosts"][0]["outcome"], "SKIPPED");
    assert!(!events(&host).contains(&"released".into()));
}

#[test]
fn a_run_does_not_lose_its_lease_to_a_guard_that_it_started() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let ssh = format!("ssh -n {}", host.login("root"));
    let until_taken_back = format!("while {ssh} grep -q ^parents= {META}; do sleep 0.1; done");
    // Stopped, so that the inner guard is the first to find the lease gone.
    let script = format!(
        "outer=$PPID; kill -STOP $outer; {ssh} rm -r /run/deploy-guard
        {GUARD} run .#web -- sh -c \"kill -CONT $outer; {until_taken_back}\""
    );

    workspace.guard("run .#web -- sh -c").arg(script).succeeds().never_says("LOST");
    assert_eq!(holder(&host), "root@laptop:blue");
}

#[test]
fn a_lease_that_is_taken_again_keeps_its_terms() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("acquire --lock-ttl never --lock-reason soak .").succeeds();

    let wipe = format!("run . -- ssh -n {} rm -r /run/deploy-guard", host.login("root"));
    workspace.guard(wipe).succeeds().says("it is taken now");

    let lease = &workspace.guard("status --json").succeeds().json()["hosts"][0]["lease"];
    assert_eq!((lease["ttl_s"].is_null(), lease["reason"].as_str()), (true, Some("soak")));
}

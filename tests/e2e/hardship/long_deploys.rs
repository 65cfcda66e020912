//! The lease is kept for as long as a deploy takes, and its loss is never passed over.

use super::rig::*;
use crate::bed::{Host, Machine, Signal, Workspace, eventually, unused_address};

fn await_renewal(host: &Host) {
    host.sh(BACKDATE);
    eventually(|| status(host)["state"] == "held");
}

#[test]
fn a_deploy_outlasts_its_ttl() {
    let host = Host::start();
    let workspace = slow_workspace("blue", &host);
    let mut deploy = workspace.guard("--lock-ttl 1").spawn();
    await_activation(&host);

    eventually(|| {
        let status = status(&host);
        status["state"] == "held" && status["lease"]["age_s"].as_u64() >= Some(3)
    });
    end_activation(&host);

    deploy.finish().exits(0).never_says("lease not renewed");
    assert_eq!(host.generation(), "blue");
}

#[test]
fn the_full_ttl_starts_again_at_the_end() {
    let host = Host::start();

    host.guard(format!("run --local -- {BACKDATE}")).succeeds();

    let lease = &status(&host)["lease"];
    assert!(lease["expires_in_s"].as_u64() > Some(3000), "{lease}");
    assert_eq!(lease["phase"], "validating");
}

#[test]
fn renewals_go_on_after_sshd_was_away() {
    let (host, machine) = (Host::start(), Machine::new());
    let mut run = start_run(&machine, &at(&host));

    host.stop_sshd();
    host.drop_connections();
    run.wait_for("lease not renewed");
    host.start_sshd();

    await_renewal(&host);
    let_go(&machine);
    run.finish().exits(0);
    assert_eq!(events(&host), ["acquired", "deploy-started", "deploy-finished"]);
}

#[test]
fn a_lease_that_is_merely_gone_is_taken_again() {
    let (host, machine) = (Host::start(), Machine::new());
    let mut run = start_run(&machine, &format!("{} --lock-holder me", at(&host)));

    host.reboot();
    run.wait_for("it is taken now");

    local(&host, "rival", "acquire").exits(75);
    let_go(&machine);
    run.finish().exits(0);
}

#[test]
fn a_host_that_could_not_be_reached_is_locked_once_it_can() {
    let (host, machine) = (Host::start(), Machine::new());
    host.stop_sshd();
    let args = format!("{} --host root@{} --lock-holder me", at(&host), unused_address());
    let mut run = start_run(&machine, &args);

    host.start_sshd();
    run.wait_for("it is taken now");

    assert_eq!(holder(&host), "me");
    let_go(&machine);
    run.finish().exits(0).says("WITHOUT a lease");
}

#[test]
fn a_deploy_that_is_robbed_is_interrupted_before_it_activates() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let slow_copy = workspace.machine().fake_program(
        "nix",
        r#"[[ $1 == copy ]] || PATH=${PATH#*:} exec nix "$@"
        trap 'touch "$HOME/interrupted"; exit 1' INT
        touch "$HOME/copying"
        while :; do sleep 0.05; done"#,
    );
    let home = workspace.machine().home();
    let mut deploy = workspace.guard("").path_first(slow_copy).spawn();
    eventually(|| home.join("copying").exists());

    local(&host, "thief", "acquire --force-lock").succeeds();

    insta::assert_snapshot!(deploy.finish().exits(75).messages(), @r"
    deploy-guard: 'web' lease taken as 'root@laptop:blue' (ttl 60m)
    deploy-guard: 'web' LEASE LOST: 'thief' has taken it
    deploy-guard: interrupting deploy-rs; nothing was activated
    ");
    eventually(|| home.join("interrupted").exists());
    assert_eq!((host.generation(), holder(&host)), ("nothing".into(), "thief".into()));
    assert_eq!(events(&host).iter().filter(|event| *event == "lost").count(), 1);
}

#[test]
fn a_deploy_that_slept_during_its_copy_while_another_came_and_went_activates_nothing() {
    let host = Host::start();
    let (sleeper, rival) = (Workspace::deploying("old", &host), Workspace::deploying("new", &host));
    let slow_copy = sleeper.machine().fake_program(
        "nix",
        r#"if [[ $1 == copy ]]; then
            touch ~/copying
            until [[ -e ~/go ]]; do sleep 0.05; done
        fi
        PATH=${PATH#*:} exec nix "$@""#,
    );
    let mut deploy = sleeper.guard("-s --release-if true").path_first(slow_copy).spawn();
    eventually(|| sleeper.machine().home().join("copying").exists());
    deploy.signal_group(Signal::SIGSTOP);

    rival.guard("-s --force-lock --release-if true").succeeds();
    let_go(sleeper.machine());

    deploy.signal_group(Signal::SIGCONT).finish().exits(75).says("LEASE LOST");
    assert_eq!((host.generation(), holder(&host)), ("new".into(), "nobody".into()));
    let count = |event| events(&host).iter().filter(|it| *it == event).count();
    assert_eq!(["lost", "validated"].map(count), [1, 1]);
}

#[test]
fn a_command_that_slept_through_its_ttl_is_warned_about_and_left_to_finish() {
    let (host, machine) = (Host::start(), Machine::new());
    // Its force is spent on the first grant, and must not rob the rival.
    let mut run = start_run(&machine, &format!("{} --lock-holder me --force-lock", at(&host)));

    run.signal(Signal::SIGSTOP);
    eventually(|| {
        host.sh(BACKDATE);
        outcome(local(&host, "rival", "acquire")) == "BROKE_STALE"
    });
    run.signal(Signal::SIGCONT).wait_for("LEASE LOST: 'rival'").wait_for("left to finish");
    let_go(&machine);

    assert_eq!(run.finish().exits(75).stdout, "began\nfinished\n");
    assert_eq!(holder(&host), "rival");
    assert!(events(&host).contains(&"lost".into()));
}

#[test]
fn a_loss_in_the_last_moment_is_still_told() {
    let host = Host::start();
    let steal =
        "env -u DEPLOY_GUARD_RUNS deploy-guard acquire --local --force-lock --lock-holder thief";

    host.guard(format!("run --local -- {steal}")).exits(75).says("LEASE LOST: 'thief'");

    assert_eq!(holder(&host), "thief");
    assert!(events(&host).contains(&"lost".into()));
}

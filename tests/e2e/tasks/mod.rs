//! Activations, rollbacks and reboots as tasks, and what a failure takes back.

mod activations;
mod failures;
mod magic;
mod rollbacks;
mod spare;
mod strays;

use serde_json::{Value, json};

use crate::bed::{Call, Host, Output, Running, Signal, Workspace, eventually};
use crate::checkpoints::before;

const SYSTEM: &str = "/nix/var/nix/profiles/system";
/// Matches the arguments of `nix copy`.
const COPY: &str = "*--to\\ ssh*";
const DROP: &str = "/bed/scripts/sshd-service drop-connections";

/// The arguments of the bed's `system`.
fn system(generation: &str, activation: &str) -> String {
    format!("generation = \"{generation}\"; activation = ''{activation}'';")
}

fn set_web(workspace: &Workspace, host: &Host, system: &str, settings: &str) {
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(system, settings)));
}

fn login_as(account: &str) -> String {
    format!(r#"sshUser = "{account}";"#)
}

/// db gets `db_system`, and then web's activation fails.
fn set_db_and_failing_web(mine: &Workspace, db: &Host, db_system: &str, web: &Host) {
    let (db, web) = (db.node_with(db_system, ""), web.node_with(&system("bad", "exit 1"), ""));
    mine.set_deploy(format!("nodes.db = {db}; nodes.web = {web};"));
}

/// Each host's result, and what its first profile is on.
fn ends(report: &Value) -> Value {
    let hosts = report["hosts"].as_array().unwrap().iter();
    hosts.map(|host| json!([host["result"], host["profiles"][0]["on"]])).collect()
}

/// What runs, and what the profile has.
fn generations(host: &Host) -> [String; 2] {
    [host.generation(), host.generation_of(SYSTEM)]
}

/// The digits of the system profile's generations.
fn numbers(host: &Host) -> String {
    host.sh("cd /nix/var/nix/profiles; echo system-*-link").replace(|c: char| !c.is_numeric(), "")
}

/// Starts a deploy that deploy-rs has to finish alone.
fn kill_guard_while_copying(mine: &Workspace, args: &str) -> Running {
    let hold = "echo paused >&2; until [[ -e ~/go ]]; do sleep 0.05; done";
    let mut deploy = before(mine.guard(args), mine, "nix", COPY, hold).spawn();
    deploy.wait_for("paused").signal(Signal::SIGKILL);
    mine.shell("sh", "touch ~/go").succeeds();
    deploy
}

/// Runs `call` in a terminal, and answers each prompt for sudo's password.
fn typing_password(call: Call) -> Output {
    let mut deploy = call.in_terminal();
    let mut answered = 0;
    eventually(|| {
        if deploy.stderr().matches("Password: ").count() > answered {
            deploy.type_text("sesame\n");
            answered += 1;
        }
        !deploy.is_running()
    });
    deploy.finish()
}

/// Root's next task stalls on the host, before it starts, until `/tmp/wake` exists.
fn stall_next_task(host: &Host) {
    host.write("/root/.config/fish/config.fish", "set -x BASH_ENV /root/stall.sh");
    let stall = r#"trap '' PIPE
        mkdir() {
            if [[ $* == *deploy-guard-tasks.0/* && ! -e /tmp/stalled ]]; then
                touch /tmp/stalled
                until [[ -e /tmp/wake ]]; do sleep 0.05; done
            fi
            command mkdir "$@"
        }"#;
    host.write("/root/stall.sh", stall);
}

fn has_refused_a_task(host: &Host) -> bool {
    !host.sh("find /run/deploy-guard-tasks.0 -name not-leased").is_empty()
}

/// A host that deploy-rs has given each of `generations` in turn.
fn host_with(host: Host, generations: &[&str]) -> Host {
    let earlier = Workspace::new("earlier");
    for generation in generations {
        set_web(&earlier, &host, &system(generation, ""), "");
        earlier.deploy_rs("-s --magic-rollback false").succeeds();
    }
    host
}

//! Whole deploys of a system that takes as long to evaluate as a real NixOS system.

use std::time::Duration;

use crate::bed::{Host, Workspace};
use crate::measure::*;

const EVALUATION: Duration = Duration::from_millis(5500);

pub fn deploys() {
    let host = Host::builder().systemd().start();
    let (plain, verified) = (slow_flake(&host, ""), slow_flake(&host, r#"guard.verify = "true";"#));
    time(verified.guard("verify"));
    let [bare, guarded, with_verify] = in_turn(
        5,
        [&|| time(plain.deploy_rs("-s .")), &|| on_free_hosts(&plain, "-s ."), &|| {
            on_free_hosts(&verified, "-s .")
        }],
    );
    report("a deploy, against deploy-rs alone", guarded, bare);
    report("a deploy with verify, against deploy-rs alone", with_verify, bare);
}

pub fn rollback() {
    let host = Host::builder().systemd().start();
    let (old, new) = (slow_flake(&host, ""), Workspace::new("new"));
    set_nodes(&new, &[host.address()]);
    let after_a_bad_deploy = |args: &str| {
        time(new.guard("-s . --lock-holder ann"));
        let taken = time(old.guard(args).arg("--lock-holder=ann"));
        time(old.guard("release . --lock-holder ann"));
        taken
    };
    let [redeploy, rollback] =
        in_turn(5, [&|| after_a_bad_deploy("-s ."), &|| after_a_bad_deploy("rollback .")]);
    report("deploying the old commit, against rollback", redeploy, rollback);
}

/// Only the profile's `path` is slow, as on NixOS.
fn slow_flake(host: &Host, settings: &str) -> Workspace {
    let workspace = Workspace::new("slow");
    let set_rounds = |rounds: u32| {
        let work = format!(
            "let upTo = builtins.genList (n: n); inner = upTo 10000; in
             builtins.foldl' (sum: _: builtins.foldl' (a: b: a + b) sum inner) 0 (upTo {rounds})"
        );
        let system = format!(r#"system {{ generation = "old"; {SYSTEM} }}"#);
        let path = format!("profiles.system.path = builtins.seq ({work}) ({system});");
        workspace.set_deploy(format!("nodes.n0 = {};", host.node_with("", &(path + settings))));
    };
    set_rounds(2000);
    let taken = time(workspace.call("nix").args("eval --json .#deploy"));
    set_rounds((2000.0 * EVALUATION.div_duration_f64(taken)) as u32);
    workspace.commit("Add the node");
    workspace
}

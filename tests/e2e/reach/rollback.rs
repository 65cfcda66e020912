//! Magic rollback proves a host by logging in anew, so deploy-rs must never find the guard's login.

use super::{assert_held_by, deploying};
use crate::bed::{Host, eventually, ssh_config};

fn breaking_sshd_is_rolled_back(host: &Host, settings: &str) {
    let workspace = deploying("good", host, settings);
    workspace.guard("-s .#web").succeeds();
    let system = r#"generation = "bad"; activation = "/bed/scripts/sshd-service stop";"#;
    let node = host.node_with(system, &format!("confirmTimeout = 2; {settings}"));
    workspace.set_deploy(format!("nodes.web = {node};"));

    // The guard still has its own way in, to close the deploy's record.
    workspace.guard("-s .#web").exits(1).never_says("warning");

    eventually(|| host.generation() == "good");
    assert_held_by(host, "good");
}

#[test]
fn an_activation_that_breaks_sshd_is_rolled_back() {
    breaking_sshd_is_rolled_back(&Host::start(), "");
}

/// With `ControlMaster no`, deploy-rs makes no master of its own, but uses any that it finds.
#[test]
fn an_activation_that_breaks_sshd_is_rolled_back_whatever_the_ssh_config_shares() {
    let host = Host::start();
    ssh_config(
        host.address(),
        "ControlMaster auto\nControlPersist 10m\nControlPath /tmp/master-%C",
    );

    breaking_sshd_is_rolled_back(&host, r#"sshOpts = [ "-o" "ControlMaster=no" ];"#);
}

#[test]
fn no_master_is_left_where_the_users_ssh_would_find_it() {
    let host = Host::start();
    ssh_config(
        host.address(),
        "ControlMaster auto\nControlPersist 10m\nControlPath /tmp/master-%C",
    );

    let look = format!("run .#web -- ssh -O check {}", host.login("root"));
    deploying("private", &host, "").guard(look).exits(255).says("No such file");
}

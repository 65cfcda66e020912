//! Names, logins and boot ids do not say how many machines there are.

use serde_json::json;

use super::rig::{at, events, holder, local};
use crate::bed::{Host, Machine, Workspace, account};
use crate::everyday::helpers::column;

#[test]
fn two_flakes_that_each_have_a_node_web_get_a_row_each() {
    let hosts = [Host::start(), Host::start()];
    let blue = Workspace::deploying("blue", &hosts[0]);
    let green = Workspace::deploying("green", &hosts[1]);
    local(&hosts[0], "ann", "acquire").succeeds();
    local(&hosts[1], "ben", "acquire").succeeds();
    let both = |verb| blue.guard(format!("{verb} .#web {}#web", green.path().display())).succeeds();

    let table = both("status").stdout;

    let rows: Vec<_> = table.lines().filter(|line| line.contains("web")).collect();
    assert!(rows.len() == 2 && rows[0].contains("ann") && rows[1].contains("ben"), "{table}");
    assert_eq!(both("log --json").json_lines().len(), 2);
}

#[test]
fn a_node_with_two_logins_has_one_row_and_each_event_once() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let profiles = format!(
        r#"profiles.system.path = system {{ generation = "one"; }};
           profiles.app = {{ sshUser = "{}"; path = system {{ generation = "app"; }}; }};"#,
        account::SUDO_FREE
    );
    workspace.set_deploy(format!("nodes.web = {};", host.node_with("", &profiles)));

    workspace.guard("run .#web --release-if true -- true").succeeds();

    let expected = ["acquired", "deploy-started", "deploy-finished", "validated", "released"];
    assert_eq!(events(&host), expected);
    assert_eq!(workspace.guard("log --json").succeeds().json_lines().len(), expected.len());
    assert_eq!(column(&workspace.guard("status --json").succeeds(), "node"), ["web"]);
    let table = workspace.guard("status").succeeds().stdout;
    assert_eq!(table.lines().filter(|line| line.starts_with("web")).count(), 1, "{table}");
}

#[test]
fn containers_that_share_a_boot_id_are_two_hosts_to_the_dry_run_and_the_real_call() {
    const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
    let ([free, held], machine) = ([Host::start(), Host::start()], Machine::new());
    held.write("/tmp/boot_id", free.read(BOOT_ID));
    held.sh(format!("mount --bind /tmp/boot_id {BOOT_ID}"));
    local(&held, "owner", "acquire").succeeds();

    for (force, outcomes, exit) in
        [("", ["SKIPPED", "HELD"], 75), ("--force-lock", ["ACQUIRED", "FORCED"], 0)]
    {
        let acquire =
            format!("acquire --json --lock-holder me {force} {} {}", at(&free), at(&held));
        let dry_run = machine.guard(&acquire).arg("--guard-dry-run").succeeds();
        let real = machine.guard(&acquire).exits(exit);
        assert_eq!(
            json!([column(&dry_run, "outcome"), column(&real, "outcome")]),
            json!([outcomes, outcomes])
        );
    }
    assert_eq!([holder(&free), holder(&held)], ["me", "me"]);
}

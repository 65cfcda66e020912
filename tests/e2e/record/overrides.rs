//! No override is invisible.

use super::*;
use crate::bed::{account, unused_address};

#[test]
fn a_force_and_an_expiry_say_who_did_it_to_whom() {
    let (host, machine) = (Host::start(), Machine::new());
    let on_host = |args: &str| machine.guard(format!("{args} --host {}", host.login("root")));

    on_host("acquire --lock-holder ann").succeeds();
    on_host("acquire --lock-holder ben --force-lock --lock-ttl 1").succeeds();
    on_host("acquire --lock-holder cat --lock-wait").succeeds();
    on_host("release --lock-holder dan --force-lock").succeeds();

    let journal = host_journal(&host);
    let breaks = journal.iter().filter(|entry| entry["previous_holder"].is_string());
    let breaks: Vec<_> =
        breaks.map(|entry| ["holder", "event", "previous_holder"].map(|key| &entry[key])).collect();
    assert_eq!(
        breaks,
        [["ben", "forced", "ann"], ["cat", "expired", "ben"], ["dan", "forced", "cat"]]
    );
}

#[test]
fn a_break_is_on_record_before_it_takes_effect() {
    let spy = r#"if tee /run/entry | /usr/bin/dd "$@" && grep -q forced /run/entry; then
        cp /run/deploy-guard/lease/meta /run/lease-when-recorded; fi"#;
    let (host, machine) = (host_with_program("dd", spy), Machine::new());
    let on_host = |args: &str| machine.guard(format!("{args} --host {}", host.login("root")));

    for verb in ["acquire", "release"] {
        on_host("acquire --lock-holder ann --force-lock").succeeds();
        host.sh("rm -f /run/lease-when-recorded");
        on_host(&format!("{verb} --lock-holder ben --force-lock")).arg(long_reason()).succeeds();
        assert!(host.read("/run/lease-when-recorded").contains("\nholder=ann\n"), "{verb}");
    }
}

#[test]
fn a_no_lock_deploy_is_journalled_like_any_other_and_names_whom_it_ignored() {
    let host = Host::start();
    Workspace::deploying("blue", &host).guard("acquire .").succeeds();
    let green = Workspace::deploying("green", &host);

    green.guard("-s --no-lock").succeeds();

    assert_eq!(host.generation(), "green");
    let journal = host_journal(&host);
    assert_eq!(events(&journal), ["acquired", "bypassed", "deploy-started", "deploy-finished"]);
    assert_eq!(journal[1]["holder"], "root@laptop:green");
    assert_eq!(journal[1]["previous_holder"], "root@laptop:blue");
    assert_eq!(findings(&green), NO_FINDINGS);
}

#[test]
fn no_lock_works_when_only_the_guards_ssh_is_broken() {
    let only_deploy_rs = r#"ForceCommand sh -c 'case $SSH_ORIGINAL_COMMAND in *"bash -s"*) exit 1;; esac; eval "$SSH_ORIGINAL_COMMAND"'"#;
    let host = Host::builder().sshd(only_deploy_rs).start();
    let workspace = Workspace::deploying("blue", &host);

    workspace.guard("-s --no-lock").succeeds().says("kept on this machine only");

    assert_eq!(host.generation(), "blue");
    let kept = workspace.guard("log --json").exits(69).json_lines();
    assert_eq!(events(&kept), ["bypassed", "deploy-started", "deploy-finished"]);
}

#[test]
fn a_deploy_that_fails_open_is_recorded_on_the_host_where_that_can_be_written() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    host.sh("touch /run/deploy-guard");

    workspace.guard("-s").succeeds().says("WITHOUT a lease");

    let journal = host_journal(&host);
    assert_eq!(events(&journal), ["unguarded", "deploy-started", "deploy-finished"]);
    assert!(journal[0]["cause"].as_str().unwrap().contains("/run/deploy-guard"));
}

#[test]
fn a_deploy_that_fails_open_is_otherwise_recorded_here() {
    let host = Host::start();
    for (login, exit) in [(host.login(account::NO_SUDO), 0), (unused_address(), 69)] {
        let machine = Machine::new();

        machine.guard(format!("run --host {login} -- true")).succeeds();

        let log = machine.guard(format!("log --json --host {login}")).exits(exit).json_lines();
        assert_eq!(events(&log), ["unguarded", "deploy-started", "deploy-finished"]);
    }
}

#[test]
fn a_deploy_of_a_flake_that_did_not_evaluate_is_in_the_log_of_its_node() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    workspace.set_deploy(r#"nodes = throw "broken";"#);
    workspace.guard("-s .#web --force-unverified").exits(1);
    workspace.guard("-s .#db --no-lock").exits(1);

    set_web(&workspace, &host, "one", "", "");

    let log = workspace.guard("log --json .#web").succeeds().json_lines();
    assert_eq!(events(&log), ["unguarded", "override"]);
}

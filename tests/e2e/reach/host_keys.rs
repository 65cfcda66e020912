//! The user's host-key policy holds for the guard too.

use std::fs;
use std::path::PathBuf;

use super::{assert_held_by, deploying};
use crate::bed::{Host, Workspace, account, ssh_config};

/// A host that the laptop has never seen, and the file that its key would be added to.
fn stranger(policy: &str, settings: &str) -> (Host, Workspace, PathBuf) {
    let host = Host::start();
    let workspace = deploying("keys", &host, settings);
    let known = workspace.machine().home().join("known_hosts");
    let files = format!("GlobalKnownHostsFile /dev/null\nUserKnownHostsFile {}", known.display());
    ssh_config(host.address(), &format!("{files}\nStrictHostKeyChecking {policy}"));
    (host, workspace, known)
}

#[test]
fn with_no_terminal_a_new_key_is_accepted_only_if_the_policy_says_so() {
    for (policy, is_accepted) in [("ask", false), ("yes", false), ("accept-new", true)] {
        let (host, workspace, known) = stranger(policy, "");

        let output = workspace.guard("acquire .#web").exits(if is_accepted { 0 } else { 69 });

        assert_eq!(output.stderr.contains("host key refused"), !is_accepted, "{output}");
        assert_eq!((known.exists(), host.logins() == 1), (is_accepted, is_accepted), "{policy}");
    }
}

#[test]
fn on_a_terminal_the_person_decides_about_a_new_key() {
    let (host, workspace, known) = stranger("ask", "");
    let answering = |answer| {
        let mut acquire = workspace.guard("acquire .#web").in_terminal();
        acquire.wait_for("continue connecting").type_text(answer).finish()
    };

    answering("no\n").exits(69);
    assert!(!known.exists());

    answering("yes\n").exits(0);
    assert_held_by(&host, "keys");
    assert_eq!(host.logins(), 1);
}

#[test]
fn a_key_that_was_just_accepted_is_not_blamed_for_a_refused_login() {
    let settings =
        format!(r#"sshUser = "{}"; sshOpts = [ "-oPubkeyAuthentication=no" ];"#, account::BASH);
    let (_host, workspace, _) = stranger("ask", &settings);

    let mut acquire = workspace.guard("acquire .#web").in_terminal();
    let output = acquire.wait_for("continue connecting").type_text("yes\n").finish();

    output.exits(69).says("Permission denied").says("login refused").never_says("host key refused");
}

#[test]
fn a_changed_key_is_refused_with_or_without_a_terminal() {
    let (host, workspace, known) = stranger("accept-new", "");
    let other_key = fs::read_to_string("/root/.ssh/id_ed25519.pub").unwrap();
    let entry = format!("{} {other_key}", host.address());
    fs::write(&known, &entry).unwrap();

    let output = workspace.guard("acquire .#web").exits(69);
    insta::assert_snapshot!(output.messages(), @"deploy-guard: warning: 'web' (root@[host1]): host key refused (Host key for [host1] has changed and you have requested strict checking)");
    let output = workspace.guard("acquire .#web").in_terminal().finish();
    output.exits(69).says("REMOTE HOST IDENTIFICATION HAS CHANGED");

    assert_eq!(fs::read_to_string(&known).unwrap(), entry);
    assert_eq!(host.logins(), 0);
}

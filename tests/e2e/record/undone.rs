//! The record is what the host is seen to run, whatever deploy-rs reports.

use super::{NO_FINDINGS, findings, host_journal, last, set_web};
use crate::bed::{Host, Workspace, account};
use crate::everyday::helpers::with_own_ssh;

#[test]
fn an_activation_that_was_confirmed_too_early_and_rolled_back_has_failed() {
    let (host, workspace) = (Host::start(), Workspace::new("undone"));
    let settings = "magicRollback = true; confirmTimeout = 2; guard.requireHealthy = false;";
    set_web(&workspace, &host, "old", "", settings);
    let old = workspace.commit("Old");
    workspace.guard("-s --release-if true").succeeds();
    let until_confirmed =
        r#"activation = "while ls /tmp/deploy-rs-canary-*; do sleep 0.05; done";"#;
    set_web(&workspace, &host, "new", until_confirmed, settings);
    workspace.commit("New");
    let path = workspace.call("nix").args("eval --raw .#deploy.nodes.web.profiles.system.path");
    host.write(&format!("/tmp/deploy-rs-canary-{}", &path.succeeds().stdout[11..43]), "");

    // The guard's own `ssh` would confirm again.
    let deploy = workspace.guard("-s --json --release-if 'touch ran'");
    let deploy = with_own_ssh(deploy, workspace.machine()).exits(3);

    let row = &deploy.says("activation FAILED").json()["hosts"][0];
    assert_eq!(
        [&row["result"], &row["revision"], &row["lease"]["phase"]],
        ["failed", &old, "failed"]
    );
    assert_eq!(host.generation(), "old");
    assert!(!workspace.path().join("ran").exists());
    let profile = &workspace.guard("status --json").succeeds().json()["hosts"][0]["profiles"][0];
    assert_eq!([&profile["revision"], &profile["validation"]], [&old, "passed"]);
    let finish = last(&host_journal(&host), "deploy-finished");
    assert_eq!((&finish["result"], &finish["exit"]), (&"failed".into(), &3.into()));
    assert_eq!(findings(&workspace), NO_FINDINGS);

    set_web(&workspace, &host, "new", "", settings);
    let newer = workspace.commit("Newer");
    let again = workspace.guard("-s --json").succeeds().json();
    assert_eq!(again["hosts"][0]["revision"], newer);
}

/// A node whose only profile is bob's, with these settings.
fn set_home(workspace: &Workspace, host: &Host, profile: &str, settings: &str) {
    let address = host.address();
    workspace.set_deploy(format!(
        r#"magicRollback = false;
        nodes.web = {{
          hostname = "{address}"; sshUser = "root"; user = "bob"; {settings}
          profiles.home = {{ path = app {{ generation = "one"; }}; {profile} }};
        }};"#
    ));
}

#[test]
fn a_first_activation_that_sudo_has_swallowed_has_failed() {
    let (host, workspace) = (Host::start(), Workspace::new("swallowed"));
    // The profile then goes in a folder that does not exist yet either.
    host.sh("rm -rf /nix/var/nix/profiles/per-user/bob");
    for profile in ["", r#"profilePath = "/home/bob/profile";"#] {
        set_home(&workspace, &host, profile, r#"sudo = "true";"#);
        let deploy = workspace.guard("-s --json").exits(3).says("profile home does not exist");
        assert_eq!(deploy.json()["hosts"][0]["result"], "failed");

        set_home(&workspace, &host, profile, "");
        workspace.guard("-s").succeeds();
    }
}

#[test]
fn a_profile_that_is_hidden_or_kept_elsewhere_is_not_missing() {
    let (host, workspace) = (Host::start(), Workspace::new("hidden"));
    host.sh("rm -rf /nix/var/nix/profiles/per-user/bob; mkdir -p /home/bob/state/nix/profiles");
    // It stays root: the Nix daemon that serves other accounts keeps its roots outside the host.
    host.write("/tmp/sudo", r#"exec env XDG_STATE_HOME=/home/bob/state "${@:2}""#);
    set_home(&workspace, &host, "", r#"sudo = "bash /tmp/sudo";"#);
    workspace.guard("-s").succeeds();
    assert!(host.exists("/home/bob/state/nix/profiles/home"));
    workspace.guard("release").succeeds();

    // Where the account can write these, the helper does not become root.
    let account = account::SUDO_FREE;
    host.sh(
        "rm -r {/run,/var/lib,/nix/var}/deploy-guard; chown -R bob /home/bob; chmod 700 /home/bob",
    );
    host.sh(format!("install -d -o {account} {{/run,/var/lib,/nix/var}}/deploy-guard"));
    set_home(&workspace, &host, r#"profilePath = "/home/bob/state/hidden";"#, "");
    let deploy = workspace.guard(format!("-s --json --ssh-user {account}")).succeeds();
    assert_eq!(deploy.json()["hosts"][0]["profiles"][0]["on"], "unknown");
}

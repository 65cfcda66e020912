//! What the checks cost: evaluations of `path`, which takes seconds on a real system, and logins.

use super::*;

/// A node whose `path` says on stderr when it is evaluated.
fn traced(name: &str, host: &Host) -> String {
    let system = format!(r#"system {{ name = "any"; generation = "next"; label = "{NEW}"; }}"#);
    let path = format!(r#"profiles.system.path = builtins.trace "forced-{name}" ({system});"#);
    format!("nodes.{name} = {};", labelled(host, NEW, &path))
}

/// Runs the guard with a deploy-rs that only fails. For each evaluation, the nodes it forced.
fn evaluations(workspace: &Workspace, args: &str, status: i32) -> Vec<String> {
    let spy = r#"[[ $1 == eval ]] || exec /usr/local/bin/nix "$@"
        /usr/local/bin/nix "$@" 2>~/stderr; status=$?
        echo $(sed -n 's/^trace: forced-//p' ~/stderr | sort) >>~/evaluations; exit $status"#;
    let machine = workspace.machine();
    // On a busy machine an evaluation may be slow enough to be kept.
    let _ = std::fs::remove_dir_all(machine.state_home().join("deploy-guard/nodes"));
    let guard = workspace.guard(args).path_first(machine.fake_program("nix", spy));
    guard.path_first(machine.fake_program("deploy", "exit 9")).exits(status);
    let seen = workspace.shell("sh", "cat ~/evaluations; rm ~/evaluations").succeeds().stdout;
    seen.lines().map(Into::into).collect()
}

#[test]
fn behind_a_wrapper_labels_are_evaluated_once_and_only_for_a_deploy_to_hosts_that_report_one() {
    let (a, b, bare, workspace) = (host_at(OLD), host_at(OLD), Host::start(), Workspace::new("w"));
    workspace.set_deploy([traced("a", &a), traced("b", &b), traced("bare", &bare)].concat());

    assert_eq!(evaluations(&workspace, "", 9), ["", "a b"]);
    assert_eq!(evaluations(&workspace, ".#bare", 9), [""]);
    for args in ["acquire .", "status", "renew .", "run . -- true", "release ."] {
        assert_eq!(evaluations(&workspace, args, 0), [""], "{args}");
    }
}

#[test]
fn the_checks_and_the_journal_share_the_one_login_of_the_lease() {
    let host = host_at(OLD);
    let workspace = workspace_at(&host, NEW);
    workspace.commit("Deploy");
    let logins_of = |call: Call| {
        let before = host.logins();
        call.succeeds();
        host.logins() - before
    };
    let guarded = logins_of(deploy(&workspace));
    set_label(&workspace, &host, "26.05.20260711.ccccccc");

    assert!(guarded <= logins_of(workspace.deploy_rs("-s")) + 1);
}

//! A deploy needs the latest verification of exactly what it deploys to have passed.

use super::*;
use crate::bed::{Signal, unused_address};

/// Its verification runs `check.sh` in the home folder, which no profile depends on.
fn verified_by_script(host: &Host) -> Workspace {
    let workspace = Workspace::new("blue");
    set_generation(&workspace, host, "one");
    set_check(&workspace, "true");
    workspace
}

fn set_generation(workspace: &Workspace, host: &Host, generation: &str) {
    set_web(workspace, host, generation, "", r#"guard.verify = ". ~/check.sh";"#);
}

fn set_check(workspace: &Workspace, script: &str) {
    std::fs::write(workspace.machine().home().join("check.sh"), script).unwrap();
}

/// A check that says `checking`, and goes on once [`let_go`] is called.
fn slow_check(then: &str) -> String {
    format!("echo checking; until [ -e ~/go ]; do sleep 0.05; done; {then}")
}

fn let_go(workspace: &Workspace) {
    std::fs::write(workspace.machine().home().join("go"), "").unwrap();
}

#[track_caller]
fn assert_refused(workspace: &Workspace, host: &Host, why: &str) {
    workspace.guard("-s").exits(77).says(why);
    assert_eq!(host.generation(), "nothing");
    assert!(!host.exists("/run/deploy-guard/lease"));
}

#[test]
fn a_deploy_is_refused_until_the_command_that_it_names_has_passed() {
    let host = Host::start();
    let workspace = verified_by_script(&host);

    let refusal = workspace.guard("-s .#web").exits(77).messages();
    insta::assert_snapshot!(refusal, @r"
    deploy-guard: DEPLOY REFUSED

      'web' ([host1]) is not verified: it has never been verified on this machine

      Verify it:
        /bed/bin/deploy-guard verify .#web
      Or deploy without, on the record:
        /bed/bin/deploy-guard --force-unverified -s .#web
    ");

    let command = refusal.lines().find(|line| line.contains("deploy-guard verify")).unwrap();
    insta::assert_snapshot!(workspace.shell("fish", command).succeeds().messages(), @r"
    deploy-guard: 'web' verifying: . ~/check.sh
    deploy-guard: 'web' verification passed
    ");
    workspace.guard("-s .#web").succeeds();
    assert_eq!(host.generation(), "one");
}

#[test]
fn a_pass_followed_by_a_failure_is_a_failure() {
    let host = Host::start();
    let workspace = verified_by_script(&host);
    workspace.guard("verify").succeeds();
    set_check(&workspace, "false");

    workspace.guard("verify").exits(3);

    assert_refused(&workspace, &host, "its latest verification failed");
    let log = workspace.guard("log --json").succeeds().json_lines();
    assert_eq!(events(&log)[..2], ["verified", "verified"]);
    assert_eq!([&log[0]["passed"], &log[1]["passed"]], [true, false]);
}

#[test]
fn an_interrupted_verification_is_a_failure_even_if_its_command_exits_0() {
    let host = Host::start();
    let workspace = verified_by_script(&host);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        set_check(&workspace, "true");
        workspace.guard("verify").succeeds();
        set_check(&workspace, &format!("trap 'exit 0' INT TERM; {}", slow_check("true")));

        let mut verify = workspace.guard("verify").spawn();
        verify.wait_for("checking").signal_group(signal).finish().killed_by(signal);

        assert_refused(&workspace, &host, "its latest verification was interrupted");
    }
}

#[test]
fn a_change_to_the_profile_or_the_command_needs_a_new_verification() {
    let host = Host::start();
    let workspace = verified_by_script(&host);
    workspace.guard("verify").succeeds();

    set_generation(&workspace, &host, "two");
    assert_refused(&workspace, &host, "has changed since");
    workspace.commit("Go on to two");
    assert_refused(&workspace, &host, "has changed since");
    set_web(&workspace, &host, "one", "", r#"guard.verify = "true";"#);
    assert_refused(&workspace, &host, "has changed since");

    set_generation(&workspace, &host, "one");
    workspace.write("README", "No profile depends on this.").commit("Go back to one");
    workspace.guard("-s").succeeds();
}

#[test]
fn a_change_during_a_verification_leaves_both_versions_unverified() {
    let host = Host::start();
    let workspace = verified_by_script(&host);
    set_check(&workspace, &slow_check("true"));
    let mut verify = workspace.guard("verify").spawn();
    verify.wait_for("checking");

    set_generation(&workspace, &host, "two");
    let_go(&workspace);

    verify.finish().exits(3).says("changed while it ran");
    assert_refused(&workspace, &host, "has changed since");
    set_generation(&workspace, &host, "one");
    assert_refused(&workspace, &host, "changed while it ran");
}

#[test]
fn of_overlapping_verifications_a_failure_counts_whichever_began_first() {
    for (slow, quick) in [("true", "false"), ("false", "true")] {
        let host = Host::start();
        let workspace = verified_by_script(&host);
        set_check(&workspace, &format!("{}; exit", slow_check(slow)));
        let mut first = workspace.guard("verify").spawn();
        first.wait_for("checking");
        set_check(&workspace, quick);
        workspace.guard("verify").run();

        let_go(&workspace);
        first.finish();

        assert_refused(&workspace, &host, "its latest verification failed");
    }
}

#[test]
fn a_pass_counts_on_its_own_machine_and_for_its_own_node() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let node = host.node("one");
    workspace
        .set_deploy(format!(r#"guard.verify = "true"; nodes.web = {node}; nodes.db = {node};"#));
    workspace.commit("Deploy one");
    workspace.guard("verify .#web").succeeds();

    workspace.guard("-s").exits(77).says("'db' (").never_says("'web' (");
    workspace.clone_as("elsewhere").guard("-s .#web").exits(77).says("never been verified");
    workspace.worktree("beside").guard("-s .#web").succeeds();
}

#[test]
fn only_force_unverified_passes_the_check_and_that_is_recorded() {
    let host = Host::start();
    let workspace = verified_by_script(&host);
    let unreachable = format!("--hostname {}", unused_address());
    for flag in ["--no-lock", "--force-lock", "--allow-downgrade", "--boot", &unreachable] {
        workspace.guard(format!("-s {flag}")).exits(77).says("not verified");
    }

    workspace.guard("-s --force-unverified").succeeds().says("on the record");

    assert_eq!(host.generation(), "one");
    let entry = last(&host_journal(&host), "override");
    assert_eq!(entry["flag"], "--force-unverified");
    assert_eq!(entry["detail"], "it has never been verified on this machine");
}

#[test]
fn a_profile_that_does_not_evaluate_is_not_verified() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let settings = r#"guard.verify = "true"; profiles.system.path = throw "no such option";"#;
    set_web(&workspace, &host, "one", "", settings);

    workspace.guard("verify").exits(69).says("no such option");
    assert_refused(&workspace, &host, "no such option");
}

#[test]
fn a_failed_verification_counts_when_only_the_guards_evaluation_fails() {
    let host = Host::start();
    let workspace = Workspace::new("blue");
    set_web(&workspace, &host, "one", "", r#"guard.verify = "false";"#);
    workspace.guard("verify").exits(3);
    let flaky = r#"[[ $* != *--no-write-lock-file* ]] || { echo 'error: no route' >&2; exit 1; }
        PATH=${PATH#*:} exec nix "$@""#;
    let flaky = workspace.machine().fake_program("nix", flaky);

    workspace.guard("-s .#web").path_first(&flaky).exits(77).says("no route");
    assert_eq!(host.generation(), "nothing");
    workspace.guard("-s --force-unverified .#web").path_first(&flaky).succeeds();
    assert_eq!(host.generation(), "one");
}

#[test]
fn what_deploys_nothing_and_run_need_no_verification() {
    let host = Host::start();
    let workspace = verified_by_script(&host);

    for args in ["-s --dry-activate", "run . -- true", "acquire ."] {
        workspace.guard(args).succeeds().never_says("verif");
    }
}

#[test]
fn a_waiter_whose_verification_fails_while_it_waits_is_refused() {
    let host = Host::start();
    let (workspace, other) = (verified_by_script(&host), Workspace::deploying("other", &host));
    workspace.guard("verify").succeeds();
    other.guard("acquire .").succeeds();
    let mut waiter = workspace.guard("-s --lock-wait").spawn();
    waiter.wait_for("waiting");

    set_check(&workspace, "false");
    workspace.guard("verify").exits(3);
    other.guard("release").succeeds();

    waiter.finish().exits(77).says("latest verification failed");
    assert!(!host.exists("/run/deploy-guard/lease"));
}

#[test]
fn the_command_runs_once_a_node_in_the_workspace_and_leaves_stdout_to_the_report() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let check = r#"guard.verify = "echo $DEPLOY_GUARD_NODE at $DEPLOY_GUARD_HOST in $PWD.";"#;
    let profiles = r#"profiles.a.path = app { generation = "a"; };
        profiles.b = { sshUser = "bob"; path = app { generation = "b"; }; };"#;
    let web = host.node_with(r#"generation = "one";"#, &format!("{check} {profiles}"));
    workspace.set_deploy(format!("nodes.web = {web}; nodes.plain = {};", host.node("one")));
    workspace.write("sub/file", "");

    let verify = workspace.guard("verify --json ../").cd("sub").succeeds();

    let said = format!("web at {} in {}.", host.address(), workspace.path().display());
    assert_eq!(verify.stderr.matches(&said).count(), 1, "{verify}");
    let rows = verify.json()["hosts"].clone();
    assert_eq!([&rows[0]["passed"], &rows[1]["passed"]], [&Value::Null, &Value::Bool(true)]);
    assert_eq!(host.logins(), 0);
}

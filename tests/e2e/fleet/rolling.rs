//! `--rolling`: each host is validated before the next is touched.

use crate::bed::{Call, DEPLOY_RS, Host, PATH, Signal, Workspace, eventually, unused_address};
use crate::everyday::helpers::{column, holder, lease, with_stand_in, workspace_with};

const OURS: &str = "root@laptop:blue";

fn three_hosts() -> ([Host; 3], Workspace) {
    let hosts = [Host::start(), Host::start(), Host::start()];
    let workspace = workspace_with("blue", &[("a", &hosts[0]), ("b", &hosts[1]), ("c", &hosts[2])]);
    (hosts, workspace)
}

fn roll(workspace: &Workspace, args: &str) -> Call {
    workspace.guard("-s --rolling --soak 0").args(args)
}

#[test]
fn the_first_failure_stops_the_rest_and_a_second_run_does_not_soak_what_has_passed() {
    let (hosts, workspace) = three_hosts();
    let targets = "--targets .#c .#a .#b";

    let output =
        roll(&workspace, targets).args("--release-if 'test $DEPLOY_GUARD_NODE = c'").exits(3);

    let messages = output.messages();
    insta::assert_snapshot!(messages[messages.find("rolling 1/3").unwrap()..], @"
    rolling 1/3: 'c'
    deploy-guard: 'c' is healthy
    deploy-guard: 'c' validating: test $DEPLOY_GUARD_NODE = c
    deploy-guard: 'c' validation passed
    deploy-guard: rolling 2/3: 'a'
    deploy-guard: 'a' is healthy
    deploy-guard: 'a' validating: test $DEPLOY_GUARD_NODE = c
    deploy-guard: 'a' validation FAILED
    deploy-guard: 'b' is unchanged, so its lease is put back as it was
    deploy-guard: 'c' lease released
    deploy-guard: 'a' changed: + linux 6.12
    deploy-guard: 'c' changed: + linux 6.12
    deploy-guard: 'a' lease kept for 60m; release it once the host is sound:
        /bed/bin/deploy-guard release .#a
    deploy-guard: rolling: deployed 1 of 3 hosts
      NODE  RESULT     VALIDATION  LEASE
      c     deployed   passed      released
      a     failed     failed      kept
      b     unchanged  -           given back
    ");
    let before_first = output.stderr.split("Activating profile").next().unwrap();
    assert!(before_first.contains("Copying profile `system` to node `b`"), "{output}");
    assert_eq!(hosts.each_ref().map(Host::generation), ["blue", "nothing", "blue"]);
    assert_eq!(hosts.each_ref().map(holder), [OURS, "nobody", "nobody"]);
    assert_eq!(lease(&hosts[0])["phase"], "failed");
    let log = workspace.guard("log --json").succeeds().json_lines();
    let steps = log.iter().filter(|entry| entry["event"].as_str().unwrap().starts_with("deploy-"));
    assert_eq!(Vec::from_iter(steps.map(|entry| &entry["node"])), ["c", "c", "a", "a"]);

    let again = roll(&workspace, "--json").succeeds().says("'c' already ran this and had passed");
    assert_eq!(column(&again, "result"), ["deployed"; 3]);
    again.never_says("'a' already ran").says("rolling 1/3: 'a'").says("rolling 3/3: 'c'");
    workspace.guard("reconcile").succeeds();

    // These leases were ours before the call, so one that is not used is not given back.
    roll(&workspace, "--release-if false").exits(3).says("c     unchanged  -           kept");
}

#[test]
fn a_host_that_passed_with_no_soak_or_a_shorter_one_soaks() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("-s --release-if true").succeeds();

    for (soak, is_spared) in [("0", false), ("1h", false), ("1m", true)] {
        let output = workspace.guard(format!("-s --rolling --soak {soak}")).succeeds();
        assert_eq!(output.stderr.contains("does not soak again"), is_spared, "{output}");
    }
}

#[test]
fn a_failed_activation_revokes_its_own_hosts_profiles_and_no_others() {
    let second_address = unused_address();
    let (canary, last, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    let shared = Host::builder().sshd(format!("ListenAddress {second_address}")).start();
    let set = |generation: &str, activation: &str| {
        let app = format!(
            r#"hostname = "{second_address}";
               profiles.app.path = app {{ generation = "{generation}"; activation = "{activation}"; }};"#
        );
        let [a, b, c] = [&canary, &shared, &last].map(|host| host.node(generation));
        let d = shared.node_with("", &app);
        workspace.set_deploy(format!("nodes = {{ a = {a}; b = {b}; c = {c}; d = {d}; }};"));
    };
    set("old", "");
    roll(&workspace, "--release-if true").succeeds().says("rolling 2/3: 'b, d'");

    set("new", "exit 1");
    let output = roll(&workspace, "--json").exits(3);

    assert_eq!([&canary, &shared, &last].map(Host::generation), ["new", "old", "old"], "{output}");
    assert_eq!([&canary, &shared, &last].map(holder), [OURS, OURS, "nobody"]);
    assert_eq!(column(&output, "result"), ["deployed", "failed", "failed", "unchanged"]);
}

#[test]
fn with_rollback_on_fail_every_host_that_the_call_changed_goes_back() {
    let (hosts, workspace) = three_hosts();
    let rolling = |args| roll(&workspace, "--rollback-on-fail --json").args(args);
    rolling("").succeeds();
    assert_eq!(hosts.each_ref().map(|host| lease(host)["live"].take()), [false; 3]);
    workspace.guard("release").succeeds();
    let set_b = |system: &str| {
        let (a, b, c) =
            (hosts[0].node("new"), hosts[1].node_with(system, ""), hosts[2].node("new"));
        workspace.set_deploy(format!("nodes = {{ a = {a}; b = {b}; c = {c}; }};"));
    };

    for (system, flags) in [
        (r#"generation = "new";"#, "--release-if 'test $DEPLOY_GUARD_NODE = a'"),
        (r#"generation = "new"; activation = "exit 1";"#, "--auto-rollback false"),
    ] {
        set_b(system);
        let output = rolling(flags).exits(3);

        assert_eq!(
            column(&output, "result"),
            ["rolled-back", "rolled-back", "unchanged"],
            "{output}"
        );
        assert_eq!(hosts.each_ref().map(Host::generation), ["blue"; 3]);
        assert_eq!(hosts.each_ref().map(holder), [OURS, OURS, "nobody"]);
    }
    workspace.guard("reconcile").succeeds();
}

#[test]
fn no_further_host_is_touched_once_the_guard_is_interrupted_or_killed() {
    let (hosts, workspace) = three_hosts();
    let deploy = roll(
        &workspace,
        "--release-if 'echo $((6 * 7)) checks; until test -e ~/go; do sleep 0.1; done'",
    );

    let mut run = deploy.clone().spawn();
    run.wait_for("42 checks").signal_group(Signal::SIGINT).finish().killed_by(Signal::SIGINT);
    assert_eq!(hosts.each_ref().map(holder), [OURS, "nobody", "nobody"]);

    // With the same system again, deploy-rs would have nothing to revoke.
    let [a, b, c] = hosts.each_ref().map(|host| host.node("green"));
    workspace.set_deploy(format!("nodes = {{ a = {a}; b = {b}; c = {c}; }};"));
    let mut run = deploy.spawn();
    run.wait_for("42 checks").signal(Signal::SIGKILL);
    std::fs::write(workspace.machine().home().join("go"), "").unwrap();
    eventually(|| run.stderr().contains("Failed to revoke"));
    assert_eq!(hosts.each_ref().map(Host::generation), ["green", "nothing", "nothing"]);
}

#[test]
fn a_deploy_rs_that_passes_no_checkpoint_is_run_once_for_each_host() {
    let (hosts, workspace) = three_hosts();
    let wrapper = format!(r#"PATH={PATH} exec {DEPLOY_RS} "$@""#);
    let deploy = roll(&workspace, "--json --release-if 'test $DEPLOY_GUARD_NODE = a'");

    let output = with_stand_in(deploy, workspace.machine(), &wrapper).exits(3);

    assert_eq!(column(&output, "result"), ["deployed", "failed", "unchanged"]);
    assert_eq!(hosts.each_ref().map(Host::generation), ["blue", "blue", "nothing"]);
    assert_eq!(hosts.each_ref().map(holder), ["nobody", OURS, "nobody"]);
    output.says("Copying profile `system` to node `c`");
}

#[test]
fn any_node_that_a_plain_deploy_handles_can_be_rolled() {
    let (hosts, workspace) = ([(); 3].map(|()| Host::start()), Workspace::new("blue"));
    let [a, b, c] = hosts.each_ref().map(|host| host.node("blue"));
    workspace
        .set_deploy(format!(r#"nodes = {{ "a\"b" = {a}; "c\\\";\${{d}}" = {b}; e = {c}; }};"#));

    let output = roll(&workspace, "--json").succeeds();

    assert_eq!(column(&output, "node"), ["a\"b", "c\\\";${d}", "e"]);
    assert_eq!(hosts.each_ref().map(Host::generation), ["blue"; 3]);
    workspace.guard("release").arg(r#".#"a\"b"."#).succeeds();
    assert_eq!(hosts.each_ref().map(holder), ["nobody", OURS, OURS]);

    let wrapper = format!(r#"PATH={PATH} exec {DEPLOY_RS} "$@""#);
    let wrapped = with_stand_in(roll(&workspace, ""), workspace.machine(), &wrapper);
    wrapped.exits(69).says("cannot be given 'a\"b' as a target");
    let dry = workspace.guard("-s --dry-activate --exclude e");
    let wrapped = with_stand_in(dry.clone(), workspace.machine(), &wrapper);
    wrapped.exits(69).says("cannot be given 'a\"b' as a target");
    dry.succeeds().says("for node `a").says("for node `c").never_says("for node `e`");
}

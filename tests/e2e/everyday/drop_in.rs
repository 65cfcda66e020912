//! deploy-rs cannot tell that the guard is there, and what deploys nothing is never blocked.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::helpers::{META, holder, with_stand_in};
use crate::bed::{DEPLOY_RS, GUARD, Host, Signal, Workspace};

const SHOW_ARGUMENTS: &str = r#"printf '%q ' "$@"; exit 9"#;

fn scene() -> (Host, Workspace) {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    (host, workspace)
}

#[test]
fn deploy_rs_gets_every_argument_but_the_guards_in_order() {
    let (host, workspace) = scene();
    for (typed, passed) in [
        ("--lock-ttl 5m -sd --lock-reason=x .#web --require-lock", "-sd .#web"),
        ("--targets .#web --force-lock .#web.system", "--targets .#web .#web.system"),
        (".#web --new-flag=1 --no-write-lock-file", ".#web --new-flag=1 --no-write-lock-file"),
        (".#web --log-dir '' --result-path 'a  b'", r".#web --log-dir '' --result-path a\ \ b"),
        (".#web -- --option --no-lock --lock-ttl", ".#web -- --option --no-lock --lock-ttl"),
        ("-s --lock-wait .#web --sudo status", "-s .#web --sudo status"),
    ] {
        let call = with_stand_in(workspace.guard(typed), workspace.machine(), SHOW_ARGUMENTS);
        assert_eq!(call.exits(9).never_says("WITHOUT").stdout.trim_end(), passed);
        assert_eq!(holder(&host), "root@laptop:blue", "{typed}");
        host.sh("rm -r /run/deploy-guard");
    }

    let call = workspace.guard(".#web --temp-path").arg(OsStr::from_bytes(b"/caf\xe9\n"));
    let output = with_stand_in(call, workspace.machine(), SHOW_ARGUMENTS).exits(9);
    assert_eq!(output.stdout, r".#web --temp-path $'/caf\351\n' ");
}

#[test]
fn stdin_and_stdout_are_deploy_rs_s_and_its_end_is_the_guards() {
    let (_host, workspace) = scene();
    let deploy = |script| with_stand_in(workspace.guard(".#web"), workspace.machine(), script);

    assert_eq!(deploy("cat; exit 42").stdin("one\ntwo").exits(42).stdout, "one\ntwo");
    deploy("kill -TERM $$").run().killed_by(Signal::SIGTERM);
}

#[test]
fn deploy_rs_can_ask_its_question_on_the_terminal() {
    let (host, workspace) = scene();
    let mut deploy = workspace.guard("-s --interactive .#web").in_terminal();
    deploy.wait_for("Are you sure").type_text("yes\n").finish().exits(0);
    assert_eq!(host.generation(), "blue");
}

#[test]
fn linked_copied_or_wrapped_as_deploy_it_finds_the_real_one() {
    for install in [
        format!("ln -s {GUARD} deploy"),
        format!("cp {GUARD} deploy"),
        format!(r#"printf '#!/bin/sh\nexec {GUARD} "$@"' >deploy; chmod +x deploy"#),
    ] {
        let (host, workspace) = scene();
        let machine = workspace.machine();
        machine.call("sh").arg("-ec").arg(&install).succeeds();

        let called = workspace.call("deploy").args("-s .#web").path_first(machine.home());
        let output = called.succeeds();
        assert_eq!((&*host.generation(), &*holder(&host)), ("blue", "root@laptop:blue"));
        assert_eq!(output.stderr.matches("lease kept").count(), 1, "{install}: {output}");

        let version = workspace.guard("--version").path_first(machine.home()).succeeds().stdout;
        assert_eq!(
            version,
            format!("deploy-guard {}\ndeploy-rs 1.0.0\n", env!("CARGO_PKG_VERSION"))
        );
        workspace.call("deploy").arg("release").path_first(machine.home()).succeeds();
        assert_eq!(holder(&host), "nobody");
    }
}

#[test]
fn the_variable_names_the_real_deploy_rs() {
    let (host, workspace) = scene();
    let call = with_stand_in(workspace.guard("-s .#web"), workspace.machine(), "exit 9");
    call.env("DEPLOY_GUARD_DEPLOY_RS", DEPLOY_RS).succeeds();
    assert_eq!(host.generation(), "blue");
}

#[test]
fn with_nothing_to_run_it_exits_127_and_touches_nothing() {
    let (host, workspace) = scene();
    let deploy = || workspace.guard("-s .#web");
    let calls = [
        deploy().env("PATH", "/bed/bin:/usr/local/bin:/usr/bin"),
        deploy().env("DEPLOY_GUARD_DEPLOY_RS", "/nowhere/deploy"),
        deploy().env("DEPLOY_GUARD_DEPLOY_RS", GUARD),
        workspace.guard("run .#web -- no-such-tool"),
    ];
    insta::assert_snapshot!(calls.map(|call| call.exits(127).messages()).join("\n"), @"
    deploy-guard: error: deploy-rs was not found: put its `deploy` on PATH, or set DEPLOY_GUARD_DEPLOY_RS
    deploy-guard: error: DEPLOY_GUARD_DEPLOY_RS names /nowhere/deploy, which cannot be run
    deploy-guard: error: DEPLOY_GUARD_DEPLOY_RS names /bed/bin/deploy-guard, which leads back to deploy-guard
    deploy-guard: error: no-such-tool: command not found
    ");
    assert_eq!(host.logins(), 0);
}

#[test]
fn a_wrapper_that_leads_to_no_deploy_rs_leaves_no_lease() {
    let (host, workspace) = scene();
    let call = workspace.guard("-s .#web").env("PATH", "/bed/bin:/usr/local/bin:/usr/bin");
    let call = with_stand_in(call, workspace.machine(), r#"exec deploy-guard "$@""#);
    call.exits(127).says("deploy-rs was not found");
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn a_dry_activation_mentions_a_lease_and_takes_none() {
    let (host, blue) = scene();
    let green = Workspace::deploying("green", &host);
    green.guard("-s --dry-activate .#web").succeeds().never_says("deploy-guard:");
    assert_eq!(holder(&host), "nobody");

    blue.guard("acquire .#web").succeeds();
    let dry = green.guard("-s --dry-activate .#web").succeeds();
    insta::assert_snapshot!(dry.messages(), @"deploy-guard: warning: 'web' is leased by 'root@laptop:blue' (held for [age]); a dry activation changes nothing, so it goes on");
    assert_eq!((&*host.generation(), &*holder(&host)), ("nothing", "root@laptop:blue"));
}

#[test]
fn help_an_empty_selection_and_rejected_arguments_touch_no_host() {
    let (host, workspace) = scene();
    let help = workspace.guard(".#web --help").env("DEPLOY_GUARD_LOCK_TTL", "bad").succeeds();
    let (ours, theirs) = (help.stdout.find("--lock-wait"), help.stdout.find("--magic-rollback"));
    assert!(ours.is_some() && ours < theirs, "{help}");

    for args in ["-s --groups none", ".#web --targets .#web", ".#web --magic-rollback maybe"] {
        let (bare, guarded) = (workspace.deploy_rs(args).run(), workspace.guard(args).run());
        assert_eq!(guarded.status, bare.status, "{guarded}");
    }
    assert_eq!(host.logins(), 0);
}

#[test]
fn where_deploy_rs_exits_2_only_this_calls_new_leases_are_undone() {
    let (host, blue) = scene();
    let green = Workspace::deploying("green", &host);
    blue.guard(".#web --from-the-future").exits(2).says("unexpected argument");
    assert_eq!(holder(&host), "nobody");

    blue.guard("acquire .#web").succeeds();
    for workspace in [&blue, &green] {
        workspace.guard("--force-lock --lock-ttl 5m .#web --from-the-future").exits(2);
        assert_eq!(holder(&host), "root@laptop:blue");
        assert!(host.read(META).contains("\nttl=3600\n"));
    }
}

#[test]
fn hosts_are_found_by_one_evaluation_that_forces_no_path() {
    let (web, db, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    let node = |host: &Host| host.node_with("", r#"profiles.system.path = throw "forced";"#);
    workspace.set_deploy(format!("nodes.web = {}; nodes.db = {};", node(&web), node(&db)));
    workspace.commit("Add the nodes");
    let machine = workspace.machine();
    let counter =
        machine.fake_program("nix", r#"echo "$1" >>~/calls; exec /usr/local/bin/nix "$@""#);

    let call = workspace.guard("--targets .#web .#db").path_first(counter);
    with_stand_in(call, machine, "exit 9").exits(9).never_says("warning");

    assert_eq!([holder(&web), holder(&db)], ["root@laptop:blue"; 2]);
    // The first is `nix flake metadata`, in case the evaluation is slow enough to be kept.
    assert_eq!(std::fs::read_to_string(machine.home().join("calls")).unwrap(), "flake\neval\n");
}

#[test]
fn a_users_own_script_called_deploy_is_pointed_out() {
    let (_host, workspace) = scene();
    let deploy =
        |script| with_stand_in(workspace.guard("--dry-activate"), workspace.machine(), script);
    let hint = "fake-deploy/deploy for deploy-rs; set DEPLOY_GUARD_DEPLOY_RS";

    deploy("echo shipping the website").succeeds().says(hint);
    deploy(r#"exec deploy-guard .#web .#db "$@""#).exits(2).says(hint);
    deploy(r#": /opt/deploy-rs/bin/deploy "$@""#).succeeds().never_says(hint);
    deploy("true").env("DEPLOY_GUARD_DEPLOY_RS", "deploy").succeeds().never_says(hint);
}

#[test]
fn thousands_of_targets_still_find_their_hosts() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let name = |index: &str| format!("a-node-with-quite-a-long-name-in-a-very-large-fleet-{index}");
    let idle = r#"{ hostname = "idle.invalid"; profiles.system = { }; }"#;
    workspace.set_deploy(format!(
        r#"nodes = builtins.listToAttrs (builtins.genList (i: {{ name = "{}";
          value = if i == 0 then {} // {{ groups = "real"; }} else {idle}; }}) 2300);"#,
        name("${toString i}"),
        host.node("blue"),
    ));
    let targets = (0..2300).map(|index| format!(".#{}", name(&index.to_string())));
    let call = targets.fold(workspace.guard("run --groups real --targets"), |call, t| call.arg(t));
    call.args("-- true").succeeds().never_says("warning");
    assert_eq!(holder(&host), "root@laptop:blue");
}

#[test]
fn an_evaluation_error_is_readable_in_every_log_format() {
    let workspace = Workspace::new("blue");
    workspace.set_deploy(r#"nodes = throw "no \"nodes\" today";"#);
    for format in ["raw", "internal-json"] {
        let status = workspace.guard(format!("status -- --log-format {format}")).exits(69);
        status.says(r#"did not evaluate (no "nodes" today)"#);
    }
}

#[test]
fn a_report_that_cannot_be_written_is_a_failure_but_a_closed_pipe_is_not() {
    let (_host, workspace) = scene();
    let full = workspace.shell("bash", "deploy-guard status --json >/dev/full");
    full.exits(74).says("cannot write to stdout: No space left");
    let closed = "exec > >(:); wait $!; deploy-guard status --json";
    workspace.shell("bash", closed).succeeds().never_says("stdout");
}

//! A flag beats the environment, which beats the node, which beats the flake.

use serde_json::json;

use super::helpers::{Person, holder, lease, with_stand_in};
use crate::bed::{Call, Host, SilentHost, Workspace, ssh_config};

/// `line` is variables and then arguments, as in a shell.
fn typed(workspace: &Workspace, line: &str) -> Call {
    let words = shlex::split(line).unwrap();
    let split = words.iter().position(|word| !word.starts_with(char::is_uppercase)).unwrap();
    let variables = words[..split].iter().map(|word| word.split_once('=').unwrap());
    let call = variables.fold(workspace.guard(""), |call, (name, value)| call.env(name, value));
    words[split..].iter().fold(call, Call::arg)
}

fn set_guards(workspace: &Workspace, host: &Host, top: &str, node: &str) {
    let node = host.node_with(r#"generation = "a";"#, &format!("guard = {{ {node} }};"));
    workspace.set_deploy(format!("guard = {{ {top} }}; nodes.web = {node};"));
}

#[test]
fn the_ttl_comes_from_the_strongest_place_that_sets_it() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let (top, node) = ("ttl = 1000;", r#"ttl = "2 hours";"#);
    let (old, new) = ("LYTE_DEPLOY_LOCK_TTL=45m", "DEPLOY_GUARD_LOCK_TTL=' 1h30m '");
    for (top, node, variables, flag, ttl) in [
        ("", "", "", "", json!(3600)),
        (top, "ttl = null;", "", "", json!(1000)),
        (top, node, "DEPLOY_GUARD_LOCK_TTL=", "", json!(7200)),
        (top, node, old, "", json!(2700)),
        (top, node, &format!("{old} {new}"), "", json!(5400)),
        (top, node, new, "--lock-ttl never", json!(null)),
    ] {
        set_guards(&workspace, &host, top, node);
        typed(&workspace, &format!("{variables} acquire . {flag}")).succeeds();
        assert_eq!(lease(&host)["ttl_s"], ttl, "{top} {node} {variables} {flag}");
        workspace.guard("release").succeeds();
    }
}

#[test]
fn a_flakes_ttl_does_not_replace_that_of_a_lease_already_held() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    set_guards(&workspace, &host, "ttl = 1000;", "");
    workspace.guard("acquire . --lock-ttl 3h").succeeds();
    workspace.guard("run . -- true").succeeds();
    assert_eq!(lease(&host)["ttl_s"], 10_800);
}

#[test]
fn holder_and_reason_come_from_a_flag_or_else_a_variable() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let all = "LYTE_DEPLOY_HOLDER=old DEPLOY_GUARD_HOLDER=' new ' DEPLOY_GUARD_REASON=why";
    for (variables, flags, expected) in [
        ("DEPLOY_GUARD_HOLDER= LYTE_DEPLOY_HOLDER=old", "", json!(["old", null])),
        (all, "", json!(["new", "why"])),
        (all, "--lock-holder flag --lock-reason=because", json!(["flag", "because"])),
    ] {
        let line = format!("{variables} acquire --force-lock --host {} {flags}", host.address());
        typed(&workspace, &line).succeeds();
        let lease = lease(&host);
        assert_eq!(json!([lease["holder"], lease["reason"]]), expected);
    }
}

#[test]
fn switches_decide_what_happens_on_a_held_host() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    Person::named("ann").on([&host], "acquire").succeeds();
    for (variables, flag, exit, stdout) in [
        ("DEPLOY_GUARD_NO_LOCK=1", "", 0, "ran"),
        ("DEPLOY_GUARD_NO_LOCK=' True '", "", 0, "ran"),
        ("LYTE_DEPLOY_NO_LOCK=YES", "", 0, "ran"),
        ("LYTE_DEPLOY_NO_LOCK=on DEPLOY_GUARD_NO_LOCK=", "", 0, "ran"),
        ("LYTE_DEPLOY_NO_LOCK=on DEPLOY_GUARD_NO_LOCK=Off", "", 75, ""),
        ("DEPLOY_GUARD_NO_LOCK=0", "--no-lock", 0, "ran"),
        ("DEPLOY_GUARD_NO_LOCK=1", "--require-lock", 75, ""),
        ("DEPLOY_GUARD_DRY_RUN=1", "", 0, "decision: stop"),
        ("LYTE_DEPLOY_GUARD_DRYRUN=1", "", 0, "decision: stop"),
        ("LYTE_DEPLOY_GUARD_DRYRUN=1 DEPLOY_GUARD_DRY_RUN=false", "", 75, ""),
        (
            "DEPLOY_GUARD_DRY_RUN=no DEPLOY_GUARD_LOCK_WAIT=5m",
            "--guard-dry-run",
            0,
            "decision: wait",
        ),
        ("DEPLOY_GUARD_LOCK_WAIT=1h", "--lock-wait=0", 75, ""),
    ] {
        let line = format!("{variables} run --host {} {flag} -- echo ran", host.address());
        let output = typed(&workspace, &line).exits(exit);
        assert!(output.stdout.contains(stdout), "{line}: {output}");
    }
    assert_eq!(holder(&host), "ann");
}

#[test]
fn a_subcommand_does_not_read_the_variable_of_a_flag_that_it_lacks() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    typed(&workspace, "DEPLOY_GUARD_NO_LOCK=1 acquire .#web").succeeds();
    assert_eq!(holder(&host), "root@laptop:blue");
    typed(&workspace, "DEPLOY_GUARD_NO_LOCK=1 DEPLOY_GUARD_SOAK=soon --release-lock").succeeds();
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn a_rollback_changes_nothing_with_dry_activate_and_refuses_test() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    host.rebuild("switch", r#"generation = "old";"#);
    workspace.guard("-s --magic-rollback false").succeeds();
    let journal = || host.read("/var/lib/deploy-guard/journal.jsonl");
    let before = journal();

    let dry = workspace.guard("rollback .#web --dry-activate").succeeds();
    assert!(dry.stdout.contains("would roll system back to"), "{dry}");
    workspace.guard("rollback .#web --test").exits(2).says("not take --test");
    assert_eq!((host.generation().as_str(), journal()), ("blue", before));

    workspace.guard("rollback .#web").succeeds();
    assert_eq!(host.generation(), "old");
}

#[test]
fn require_lock_comes_from_the_strongest_place_that_sets_it() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    host.stop_sshd();
    let (on, off) = ("requireLock = true;", "requireLock = false;");
    for (top, node, variable, flag, exit) in [
        ("", "", "", "", 0),
        (on, "", "", "", 69),
        (on, off, "", "", 0),
        (on, off, "DEPLOY_GUARD_REQUIRE_LOCK=1", "", 69),
        (off, on, "DEPLOY_GUARD_REQUIRE_LOCK=0", "", 0),
        (off, off, "DEPLOY_GUARD_REQUIRE_LOCK=0", "--require-lock", 69),
        (on, on, "", "--no-lock", 0),
    ] {
        set_guards(&workspace, &host, top, node);
        typed(&workspace, &format!("{variable} run . {flag} -- true")).exits(exit);
    }
}

#[test]
fn release_if_comes_from_the_strongest_place_that_sets_it() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let (node, variable) = (r#"releaseIf = ": node";"#, "DEPLOY_GUARD_RELEASE_IF=': variable'");
    for (node, variable, flag, said) in [
        ("", "", "", "validating: : top"),
        (node, "", "", "validating: : node"),
        (node, variable, "", "validating: : variable"),
        (node, variable, "--release-if ': flag'", "validating: : flag"),
        ("releaseIf = false;", "", "", "lease kept"),
    ] {
        set_guards(&workspace, &host, r#"releaseIf = ": top";"#, node);
        typed(&workspace, &format!("{variable} run . {flag} -- true")).succeeds().says(said);
    }
}

#[test]
fn what_follows_a_run_is_set_by_a_key_or_by_a_variable() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("blue"));
    let healthy = "--require-healthy --soak 0";
    for (key, variable, flags, said) in [
        ("requireHealthy = true;", "REQUIRE_HEALTHY=1", "--soak 0", "'web' is healthy"),
        ("rollbackOnFail = true;", "ROLLBACK_ON_FAIL=1", "--soak 0", "'web' is healthy"),
        ("soak = 1;", "SOAK=1s", "--require-healthy", "stay healthy for 1s"),
        ("keepOnReboot = true;", "KEEP_ON_REBOOT=1", healthy, "across reboots"),
    ] {
        for (key, variable) in [(key, String::new()), ("", format!("DEPLOY_GUARD_{variable}"))] {
            set_guards(&workspace, &host, key, "");
            typed(&workspace, &format!("{variable} run . {flags} -- true")).succeeds().says(said);
            workspace.guard("release").succeeds();
        }
    }
}

#[test]
fn release_unchanged_is_set_by_a_key_or_by_a_variable() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    for (key, variable, left) in [
        ("true", "", "nobody"),
        ("false", "DEPLOY_GUARD_RELEASE_UNCHANGED=1", "nobody"),
        ("true", "DEPLOY_GUARD_RELEASE_UNCHANGED=0", "root@laptop:blue"),
    ] {
        let node = host.node_with("", r#"profiles.system.path = throw "broken";"#);
        workspace.set_deploy(format!("guard.releaseUnchanged = {key}; nodes.web = {node};"));
        typed(&workspace, &format!("{variable} -s")).exits(1);
        assert_eq!(holder(&host), left, "{key} {variable}");
    }
}

#[test]
fn allow_downgrade_has_a_variable_under_each_prefix() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    for name in ["DEPLOY_GUARD_ALLOW_DOWNGRADE", "LYTE_ALLOW_DOWNGRADE"] {
        with_stand_in(workspace.guard(".").env(name, "1"), workspace.machine(), "exit 9").exits(9);
    }
    let journal = workspace.guard("log --json").succeeds().json_lines();
    assert_eq!(journal.iter().filter(|entry| entry["flag"] == "--allow-downgrade").count(), 2);
}

/// A timeout that was not overridden would hang the test.
#[test]
fn the_connect_timeout_comes_from_a_flag_a_variable_or_the_ssh_config() {
    let workspace = Workspace::new("blue");
    let calls = [
        (1, "", ""),
        (3600, "DEPLOY_GUARD_CONNECT_TIMEOUT=1", ""),
        (3600, "DEPLOY_GUARD_CONNECT_TIMEOUT=1h", "--connect-timeout 1s"),
    ];
    let running = calls.map(|(configured, variable, flag)| {
        let silent = SilentHost::start();
        ssh_config(silent.address(), &format!("ConnectTimeout {configured}"));
        let line = format!("{variable} acquire --host {} {flag}", silent.address());
        (typed(&workspace, &line).spawn(), silent)
    });
    for (mut call, _silent) in running {
        call.finish().exits(69).says("timed out");
    }
}

#[test]
fn a_bad_flag_or_variable_is_named_and_nothing_is_touched() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let errors = [
        "--lock-ttl 0",
        "--lock-ttl soon",
        "-s --lock-ttl",
        "--lock-holder ''",
        "--connect-timeout 0",
        "--lock-wait 5m",
        "--force-lcok",
        "--no-lock=false",
        "--host web",
        "status --force-lock",
        "release --from-the-future",
        "acquire",
        "run -- true",
        "run .",
        "LYTE_DEPLOY_LOCK_TTL=-5 .",
        "DEPLOY_GUARD_NO_LOCK=maybe .",
        "DEPLOY_GUARD_LOCK_WAIT=long .",
        "LYTE_ALLOW_DOWNGRADE=2 .",
        "DEPLOY_GUARD_REBOOT_TIMEOUT=soon . --reboot",
    ]
    .map(|line| typed(&workspace, line).exits(2).messages());
    insta::assert_snapshot!(errors.join("\n"), @"
    deploy-guard: error: --lock-ttl: a TTL of 0 would protect nothing; for no timer, write 'never'
    deploy-guard: error: --lock-ttl: 'soon' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: --lock-ttl needs a value
    deploy-guard: error: --lock-holder: a holder cannot be empty
    deploy-guard: error: --connect-timeout: no host can answer in '0'
    deploy-guard: error: write --lock-wait=5m: with a space, '5m' would be a target
    deploy-guard: error: unknown flag --force-lcok; did you mean --force-lock?
    deploy-guard: error: unexpected value 'false' for '--no-lock' found; no more were expected
    deploy-guard: error: a deploy does not take --host
    deploy-guard: error: `status` does not take --force-lock
    deploy-guard: error: unknown flag --from-the-future
    deploy-guard: error: `acquire` needs a selection: a target, --host or --local
    deploy-guard: error: `run` needs a selection: a target, --host or --local
    deploy-guard: error: `run` needs a command after --
    deploy-guard: error: LYTE_DEPLOY_LOCK_TTL: '-5' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: DEPLOY_GUARD_NO_LOCK: 'maybe' is not one of 1, true, yes, on, 0, false, no, off
    deploy-guard: error: DEPLOY_GUARD_LOCK_WAIT: 'long' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: LYTE_ALLOW_DOWNGRADE: '2' is not one of 1, true, yes, on, 0, false, no, off
    deploy-guard: error: DEPLOY_GUARD_REBOOT_TIMEOUT: 'soon' is not a duration such as 90, 45m or 1h30m
    ");
    assert_eq!(host.logins(), 0);
}

#[test]
fn a_bad_setting_in_the_flake_is_named_and_an_unknown_one_is_a_warning() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let errors = [("ttl = 0;", ""), ("", r#"requireLock = "sure";"#), ("", "verify = [ 1 ];")];
    let errors = errors.map(|(top, node)| {
        set_guards(&workspace, &host, top, node);
        workspace.guard("-s .#web").exits(2).messages()
    });
    insta::assert_snapshot!(errors.join("\n"), @"
    deploy-guard: error: deploy.guard.ttl: a TTL of 0 would protect nothing; for no timer, write 'never'
    deploy-guard: error: deploy.nodes.web.guard.requireLock: 'sure' is not one of 1, true, yes, on, 0, false, no, off
    deploy-guard: error: deploy.nodes.web.guard.verify: [1] is not a command; write it as one string
    ");
    assert_eq!(host.logins(), 0);

    set_guards(&workspace, &host, "tll = 5;", "");
    workspace.guard("-s .#web").succeeds().says("warning: deploy.guard.tll is not a setting");
    assert_eq!(host.generation(), "a");
}

#[test]
fn a_subcommand_counts_only_as_the_first_argument() {
    let workspace = Workspace::new("blue");
    let call = workspace.guard("--lock-holder ci release");
    let output = with_stand_in(call, workspace.machine(), r#"echo "$@""#).succeeds();
    assert_eq!(output.says("only as the first argument").stdout, "release\n");
}

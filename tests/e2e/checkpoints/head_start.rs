//! deploy-rs's evaluation runs beside the guard's own, and a waiter builds while it waits.

use std::env::consts::ARCH;
use std::path::PathBuf;

use serde_json::json;

use super::{AHEAD, before};
use crate::bed::{Call, DEPLOY_RS, Host, Signal, Workspace, eventually};
use crate::everyday::helpers::{Person, column, holder, waiting, with_stand_in};

/// A flake with a derivation `slow`, which notes its pid and then waits to be told how to end.
struct Slow {
    workspace: Workspace,
    folder: PathBuf,
}

impl Slow {
    fn new() -> Self {
        let workspace = Workspace::new("blue");
        Self { folder: workspace.machine().home().to_owned(), workspace }
    }

    fn set(&self, outputs: &str) {
        let folder = self.folder.display();
        let script = format!(
            "cd {folder}; echo $$ >pid; mv pid building; until [ -e end ]; do sleep 0.05; done
             echo 'a line of the log: Permission denied (os error 13)' >&2; [ $(cat end) = well ] && echo >$out"
        );
        let flake = format!(
            r#"{{ outputs = _: with import ./profiles.nix; let
                slow = derivation {{
                  name = "slow"; system = "{ARCH}-linux"; builder = "/bin/sh"; PATH = "/usr/bin";
                  args = [ "-c" ''{script}'' ];
                }};
              in {{ {outputs} }}; }}"#
        );
        self.workspace.write("flake.nix", flake);
    }

    /// The system of `web` needs `slow`.
    fn deploying(host: &Host, settings: &str) -> Self {
        let slow = Self::new();
        let node = host.node_with(r#"generation = "blue"; files.slow = "${slow}";"#, settings);
        slow.set(&format!("deploy.nodes.web = {node};"));
        slow
    }

    fn has_begun(&self) -> bool {
        self.folder.join("building").exists()
    }

    fn end(&self, how: &str) {
        self.workspace.shell("sh", &format!("echo {how} >~/how; mv ~/how ~/end")).succeeds();
    }
}

fn is_running(workspace: &Workspace, pid_file: &str) -> bool {
    let state = format!("cut -d' ' -f3 /proc/$(cat ~/{pid_file})/stat");
    !["", "Z\n"].contains(&&*workspace.shell("sh", &state).run().stdout)
}

fn held_by_ann() -> (Host, Person) {
    let (host, ann) = (Host::start(), Person::named("ann"));
    ann.on([&host], "acquire").succeeds();
    (host, ann)
}

/// The guard's own evaluation ends only once the other has begun. That one then runs `script`.
fn beside_the_guards(call: Call, workspace: &Workspace, script: &str) -> Call {
    let both = format!(
        r#"case "$*" in
             {AHEAD}) echo $$ >~/pid; mv ~/pid ~/ahead; {script} ;;
             *) until [[ -e ~/ahead ]]; do sleep 0.05; done ;;
           esac"#
    );
    before(call, workspace, "nix", "*eval*--apply*", &both)
}

#[test]
fn the_systems_are_evaluated_beside_the_guards_own_evaluation_and_not_again() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let node = host.node_with(r#"generation = builtins.trace "forced" "blue";"#, "");
    workspace.set_deploy(format!("nodes.web = {node};"));

    let output = beside_the_guards(workspace.guard("-s .#web"), &workspace, "").succeeds();

    assert_eq!(output.stderr.matches("trace: forced").count(), 1, "{output}");
    assert_eq!(host.generation(), "blue");
}

#[test]
fn a_blocked_call_neither_waits_for_that_nor_shows_it_nor_leaves_it_running() {
    let (host, _ann) = held_by_ann();
    let workspace = Workspace::deploying("blue", &host);
    let endless = "echo noise >&2; sleep 600 & echo $! >~/helper; wait";

    let blocked = beside_the_guards(workspace.guard(".#web"), &workspace, endless).exits(75);

    assert!(blocked.stderr.starts_with("deploy-guard: DEPLOY BLOCKED"), "{blocked}");
    blocked.never_says("noise").never_says("[deploy]");
    eventually(|| !is_running(&workspace, "ahead") && !is_running(&workspace, "helper"));
}

#[test]
fn an_admitted_call_shows_the_evaluation_as_it_goes_and_as_on_a_terminal() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let node = host.node_with(r#"generation = builtins.warn "mind this" "blue";"#, "");
    workspace.set_deploy(format!("nodes.web = {node};"));
    let pause = r#"echo "$(stty size <&2) so far" >&2; until [[ -e ~/go ]]; do sleep 0.05; done"#;

    let mut deploy = beside_the_guards(workspace.guard("-s"), &workspace, pause).in_terminal();
    deploy.wait_for("lease taken").wait_for("24 80 so far");
    workspace.shell("sh", "touch ~/go").succeeds();

    deploy.wait_for("evaluation warning:\x1b[0m mind this").finish().exits(0);
}

#[test]
fn a_call_that_is_robbed_during_the_evaluation_never_starts_deploy_rs() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let mut deploy = beside_the_guards(workspace.guard("-s"), &workspace, "sleep 600").spawn();
    deploy.wait_for("lease taken");

    Person::named("thief").on([&host], "acquire --force-lock").succeeds();

    deploy.finish().exits(75).says("LEASE LOST").never_says("[deploy]");
    eventually(|| !is_running(&workspace, "ahead"));
}

#[test]
fn an_evaluation_that_fails_under_the_lease_is_shown_once_and_keeps_the_lease() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let node = host.node_with(r#"generation = throw ("a " + "typo");"#, "");
    workspace.set_deploy(format!("nodes.web = {node};"));

    let failed = workspace.guard(".#web --json").exits(1).says("the evaluation failed");

    let why = "the evaluation failed; nothing was deployed; a typo";
    assert_eq!(column(&failed, "warnings"), [json!([{ "check": "other", "detail": why }])]);
    assert_eq!(failed.stderr.matches("a typo").count(), 1, "{failed}");
    assert_eq!(holder(&host), "root@laptop:blue");
    workspace.guard("plan .#web").exits(1).says("a typo");
}

#[test]
fn a_script_is_told_that_deploy_rs_failed_before_any_activation() {
    let host = Host::start();
    let slow = Slow::deploying(&host, "");
    slow.end("badly");

    let failed = slow.workspace.guard("--json").exits(1).says("a line of the log");

    let why = "deploy-rs failed before any activation; its error is on stderr";
    assert_eq!(column(&failed, "warnings"), [json!([{ "check": "other", "detail": why }])]);
}

#[test]
fn a_waiter_whose_nix_has_a_question_is_warned_and_gets_to_answer_it_in_its_turn() {
    let ((host, ann), workspace) = (held_by_ann(), Workspace::new("blue"));
    let flake = format!(
        r#"{{ nixConfig.extra-trusted-public-keys = "";
              outputs = _: with import ./profiles.nix; {{ deploy.nodes.web = {}; }}; }}"#,
        host.node("blue")
    );
    workspace.write("flake.nix", flake);
    let mut waiter = workspace.guard("-s --lock-wait").in_terminal();
    waiter.wait_for("an edit during the wait stops this deploy");

    ann.guard("release").succeeds();
    waiter.wait_for("do you want to allow").type_text("y\n");
    waiter.wait_for("permanently").type_text("n\n");

    waiter.finish().exits(0).never_says("ignoring untrusted");
    assert_eq!(host.generation(), "blue");
}

#[test]
fn the_lock_file_is_written_only_by_a_call_that_is_not_blocked() {
    let ((host, ann), workspace) = (held_by_ann(), Workspace::new("blue"));
    let input = Workspace::new("input");
    input.write("flake.nix", "{ outputs = _: { }; }").commit("Start");
    let flake = format!(
        r#"{{ inputs.other.url = "git+file://{}";
              outputs = _: with import ./profiles.nix; {{ deploy.nodes.web = {}; }}; }}"#,
        input.path().display(),
        host.node("blue")
    );
    workspace.write("flake.nix", flake);
    let is_locked = || workspace.path().join("flake.lock").exists();

    workspace.guard("-s").exits(75);
    assert!(!is_locked());
    ann.guard("release").succeeds();
    workspace.guard("-s").succeeds().never_says("error");
    assert!(is_locked());
}

#[test]
fn a_waiter_builds_and_then_ships_and_records_what_was_there_at_the_call() {
    let (host, ann) = held_by_ann();
    let slow = Slow::deploying(&host, "");
    let (workspace, called) = (&slow.workspace, slow.workspace.commit("As called"));
    let call = workspace.guard("-s --lock-wait --json");
    let mut waiter = before(call, workspace, "nix", "copy*", "touch ~/copied").spawn();

    eventually(|| slow.has_begun());
    workspace.set_deploy(format!("nodes.web = {};", host.node("later"))).commit("Later");
    workspace.write("flake.nix", "{ half an edit");
    slow.end("well");
    eventually(|| !is_running(workspace, "building"));
    assert!(!slow.folder.join("copied").exists());
    ann.guard("release").succeeds();

    let output = waiter.finish().exits(0).never_says("during the wait");
    assert_eq!((&*host.generation(), column(&output, "result")), ("blue", vec![json!("deployed")]));
    let log = ann.on([&host], "log --json").succeeds().json_lines();
    let start = log.iter().find(|entry| entry["event"] == "deploy-started").unwrap();
    let recorded = ["revision", "subject", "dirty"].map(|key| &start[key]);
    assert_eq!(json!(recorded), json!([called, "As called", false]));
}

#[test]
fn the_flake_is_checked_as_it_was_and_a_turn_that_comes_first_is_not_given_away() {
    let ((host, ann), slow, ben) = (held_by_ann(), Slow::new(), Person::named("ben"));
    slow.set(&format!("checks.{ARCH}-linux.a = slow; deploy.nodes.web = {};", host.node("blue")));
    let mut first = slow.workspace.guard("--lock-wait --release-if true -- -L").spawn();
    eventually(|| slow.has_begun() && waiting(&host).len() == 1);
    let mut second = ben.queues_for(&[&host]);

    slow.workspace.write("flake.nix", "{ half an edit");
    ann.guard("release").succeeds();
    first.wait_for("lease taken");
    assert_eq!(waiting(&host), ["ben"]);
    slow.end("well");

    first.finish().exits(0).says("a line of the log");
    second.finish().exits(0);
    assert_eq!([host.generation(), holder(&host)], ["blue", "ben"]);
}

#[test]
fn a_waiter_whose_evaluation_check_or_build_fails_leaves_the_queue() {
    let ((host, _ann), slow) = (held_by_ann(), Slow::new());
    slow.end("badly");
    let log = "a line of the log";
    for (system, check, cause, work) in [
        (r#"generation = throw "a typo";"#, "", "a typo", "the evaluation"),
        (r#"generation = "a";"#, "a = slow;", log, "the flake's check"),
        (r#"generation = "a"; files.slow = "${slow}";"#, "", log, "the build"),
    ] {
        let node = host.node_with(system, "");
        slow.set(&format!("checks.{ARCH}-linux = {{ {check} }}; deploy.nodes.web = {node};"));

        let failed = slow.workspace.guard("--lock-wait --json").exits(1);

        assert_eq!(column(&failed, "result"), ["unchanged"]);
        failed.says(cause).says(&format!("{work} failed; nothing was deployed"));
        assert_eq!((waiting(&host).len(), &*holder(&host)), (0, "ann"));
    }
}

#[test]
fn a_waiter_that_is_stopped_is_killed_or_runs_out_of_time_ends_its_build_and_shows_none_of_it() {
    let (host, _ann) = held_by_ann();
    let slow = Slow::deploying(&host, "");

    let mut waiter = slow.workspace.guard("-s --lock-wait").in_terminal();
    eventually(|| slow.has_begun());
    waiter.ctrl_c().finish().killed_by(Signal::SIGINT).never_says("building");
    eventually(|| !is_running(&slow.workspace, "building"));
    assert!(waiting(&host).is_empty());

    slow.workspace.shell("sh", "rm ~/building").succeeds();
    let mut killed = slow.workspace.guard("-s --lock-wait").spawn();
    eventually(|| slow.has_begun());
    killed.signal_group(Signal::SIGKILL).finish();
    eventually(|| !is_running(&slow.workspace, "building"));

    let late = slow.workspace.guard("-s --lock-wait=2s --json").exits(75);
    assert_eq!(late.never_says("building").says("the wait ran out").json()["exit"], 75);
    eventually(|| !is_running(&slow.workspace, "building"));
}

#[test]
fn what_is_built_on_the_host_waits_for_its_turn() {
    for (settings, flag) in [("remoteBuild = true;", ""), ("", "--remote-build")] {
        let ((host, ann), workspace) = (held_by_ann(), Workspace::new("blue"));
        let node = host.node_with(r#"generation = "a";"#, settings);
        workspace.set_deploy(format!("nodes.web = {node};"));
        let call = workspace.guard("-s --lock-wait").args(flag).env("DEPLOY_GUARD_LOG", "debug");
        let note = "[[ -e ~/turn ]] || touch ~/early";
        let mut waiter = before(call, &workspace, "nix", "build*|copy*", note).spawn();
        eventually(|| waiter.stderr().matches("run nix eval: exit status").count() == 2);
        eventually(|| !waiting(&host).is_empty());

        workspace.shell("sh", "touch ~/turn").succeeds();
        ann.guard("release").succeeds();

        waiter.finish().exits(0).says("on remote host");
        assert!(!workspace.machine().home().join("early").exists());
    }
}

#[test]
fn uncommitted_work_that_keeps_the_hosts_commits_counts_as_it_was_at_the_call() {
    let host = Host::start();
    let ahead = Workspace::deploying("ahead", &host);
    let stale = ahead.clone_as("stale");
    ahead.write("fix", "a fix").commit("Fix it");
    ahead.guard("-s").succeeds();
    stale.git("fetch");
    stale.set_deploy(format!("nodes.web = {};", host.node("stale"))).write("fix", "a fix");
    let mut waiter = stale.guard("-s --lock-wait").spawn();
    let was_read = || stale.shell("sh", "grep -qs '\"stale\"' /nix/store/*-source/flake.nix").run();
    eventually(|| !waiting(&host).is_empty() && was_read().status.success());

    stale.git("rm --force fix");
    ahead.guard("release").succeeds();

    waiter.finish().exits(0);
    assert_eq!(host.generation(), "stale");
}

#[test]
fn a_file_is_checked_built_and_shipped_as_it_was_too() {
    let ((host, ann), slow) = (held_by_ann(), Slow::new());
    let node = host.node_with(r#"generation = "blue"; files.slow = "${slow}";"#, "");
    slow.set(&format!("deploy.nodes.web = {node};"));
    slow.workspace.write("default.nix", "(import ./flake.nix).outputs { }");
    let mut waiter = slow.workspace.guard("--lock-wait --file . web").spawn();

    eventually(|| slow.has_begun());
    slow.workspace.write("flake.nix", "{ half an edit");
    slow.end("well");
    ann.guard("release").succeeds();

    waiter.finish().exits(0);
    assert_eq!(host.generation(), "blue");
}

#[test]
fn a_waiter_says_that_it_waits_only_once_no_edit_can_reach_its_check_lock_or_file() {
    let input = Workspace::new("input");
    input.write("flake.nix", "{ outputs = _: { }; }").commit("Start");
    let unlocked = format!(r#"inputs.other.url = "git+file://{}";"#, input.path().display());
    for (inputs, args) in [("", ""), (&*unlocked, "-s"), ("", "-s --file . web")] {
        let ((host, ann), workspace) = (held_by_ann(), Workspace::new("blue"));
        let flake = |generation| {
            let deploy = format!("deploy.nodes.web = {};", host.node(generation));
            format!("{{ {inputs} outputs = _: with import ./profiles.nix; {{ {deploy} }}; }}")
        };
        workspace.write("default.nix", "(import ./flake.nix).outputs { }");
        workspace.write("flake.nix", flake("called")).commit("As called");
        let call = workspace.guard("--lock-wait").args(args);
        let ahead = "*'--expr (deploy: ('*";
        let mut waiter = before(call, &workspace, "nix-instantiate", ahead, "sleep 1").spawn();

        waiter.wait_for("waiting for");
        let edit = if args.is_empty() { "{ half an edit".to_owned() } else { flake("later") };
        std::fs::write(workspace.path().join("flake.nix"), edit).unwrap();
        ann.guard("release").succeeds();

        waiter.finish().exits(0);
        assert_eq!(host.generation(), "called", "{args}");
    }
}

#[test]
fn a_waiter_far_back_says_so_without_waiting_for_its_next_poll() {
    let (host, _ann) = held_by_ann();
    let workspace = Workspace::deploying("blue", &host);
    let ticket = r#"%s 3600000 {\\"number\\":%s}\nc%s\n"#;
    host.sh(format!(
        "for n in $(seq 300); do printf '{ticket}' $(date +%s%3N) $n $n >/run/deploy-guard/waiter.c$n; done"
    ));

    let call = workspace.guard("-s --lock-wait=25s");
    let mut waiter = before(call, &workspace, "nix", "*'flake metadata'*", "sleep 3").spawn();

    waiter.wait_for("#301 in queue").signal(Signal::SIGINT).finish();
}

#[test]
fn a_waiter_is_refused_in_its_turn_without_waiting_for_its_build() {
    let host = Host::start();
    let (slow, other) = (Slow::deploying(&host, ""), Workspace::deploying("other", &host));
    other.guard("-s").succeeds();
    let mut waiter = slow.workspace.guard("-s --lock-wait").spawn();
    eventually(|| slow.has_begun());

    host.rebuild("switch", r#"generation = "hot-fix";"#);
    other.guard("release").succeeds();

    waiter.finish().exits(77).says("--allow-drift").never_says("[deploy]").never_says("building");
    assert_eq!([host.generation(), holder(&host)], ["hot-fix", "nobody"]);
}

#[test]
fn a_wrapper_gets_no_head_start_and_its_waiter_ships_no_later_edit() {
    let (host, ann) = held_by_ann();
    let workspace = Workspace::deploying("blue", &host);
    workspace.write("notes", "a draft");
    let call = before(workspace.guard("-s --lock-wait"), &workspace, "nix", AHEAD, "exit 1");
    let call = with_stand_in(call, workspace.machine(), &format!(r#"exec {DEPLOY_RS} "$@""#));
    let mut waiter = call.clone().spawn();
    waiter.wait_for("waiting for");

    workspace.set_deploy(format!("nodes.web = {};", host.node("later")));
    ann.guard("release").succeeds();

    waiter.finish().exits(77).says("the source has been edited").says("run it again");
    assert_eq!([host.generation(), holder(&host)], ["nothing", "nobody"]);

    ann.on([&host], "acquire").succeeds();
    let mut waiter = call.spawn();
    waiter.wait_for("waiting for");
    workspace.commit("Commit the very same files");
    ann.guard("release").succeeds();
    waiter.finish().exits(0);
    assert_eq!(host.generation(), "later");
}

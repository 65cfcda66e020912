//! `--json` prints one object, whatever the exit status.

use serde_json::{Value, json};

use super::helpers::{Person, column, workspace_with};
use crate::bed::{Host, Output, Workspace, redact};

fn rows(output: &Output) -> String {
    let mut report = output.json();
    assert_eq!(report["version"], 1);
    let steady = |row: &mut Value| {
        for clock in ["/age_s", "/lease/age_s", "/lease/held_s", "/lease/expires_in_s"] {
            if let Some(seconds) = row.pointer_mut(clock).filter(|seconds| seconds.is_u64()) {
                *seconds = json!("[seconds]");
            }
        }
        row.to_string()
    };
    let rows: Vec<_> = report["hosts"].as_array_mut().unwrap().iter_mut().map(steady).collect();
    redact(&rows.join("\n"))
}

#[test]
fn each_host_has_a_row_also_when_some_fail() {
    let [asleep, free, held] = [(); 3].map(|()| Host::start());
    asleep.stop_sshd();
    let workspace =
        workspace_with("blue", &[("asleep", &asleep), ("free", &free), ("held", &held)]);
    let ann = Person::named("ann");
    ann.on([&held], "acquire --lock-reason 'a \"quoted\" reason'").succeeds();

    insta::assert_snapshot!(rows(&workspace.guard("acquire . --json").exits(75)), @r#"
    {"error":"unreachable (ssh: connect to host [host1] port 22: Connection refused)","host":"[host1]","node":"asleep","outcome":"UNREACHABLE","user":"root","warnings":[{"check":"no-lease","detail":"'asleep' (root@[host1]): unreachable (ssh: connect to host [host1] port 22: Connection refused)"}]}
    {"host":"[host2]","node":"free","outcome":"SKIPPED","user":"root"}
    {"age_s":"[seconds]","holder":"ann","host":"[host3]","node":"held","outcome":"HELD","user":"root"}
    "#);
    insta::assert_snapshot!(rows(&workspace.guard("status --json").exits(69)), @r#"
    {"error":"unreachable (ssh: connect to host [host1] port 22: Connection refused)","freeze":null,"host":"[host1]","lease":null,"node":"asleep","profiles":[],"reboot_pending":null,"state":"unknown","unhealthy":null,"user":"root","waiting":[]}
    {"error":null,"freeze":null,"host":"[host2]","lease":null,"node":"free","profiles":[{"activation_failed":false,"behind":null,"dirty":null,"drift":null,"holder":null,"merged":null,"name":"system","path":"/nix/var/nix/profiles/system","revision":null,"running_revision":null,"subject":null,"target":null,"time":null,"validation":null}],"reboot_pending":null,"state":"free","unhealthy":[],"user":"root","waiting":[]}
    {"error":null,"freeze":null,"host":"[host3]","lease":{"age_s":"[seconds]","expires_in_s":"[seconds]","held_s":"[seconds]","holder":"ann","keep_on_reboot":false,"live":false,"mine":false,"phase":"reserved","reason":"a \"quoted\" reason","ttl_s":3600},"node":"held","profiles":[{"activation_failed":false,"behind":null,"dirty":null,"drift":null,"holder":null,"merged":null,"name":"system","path":"/nix/var/nix/profiles/system","revision":null,"running_revision":null,"subject":null,"target":null,"time":null,"validation":null}],"reboot_pending":null,"state":"held","unhealthy":[],"user":"root","waiting":[]}
    "#);
    let mine = ann.on([&held], "status --json").succeeds();
    assert_eq!(column(&mine, "lease")[0]["mine"], true);

    ann.guard("release").succeeds();
    for (args, exit, outcome) in [
        ("acquire --require-lock", 69, "SKIPPED"),
        ("acquire", 69, "ACQUIRED"),
        ("renew", 69, "RENEWED"),
        ("release", 69, "RELEASED"),
        ("renew", 75, "NOT_HELD"),
    ] {
        let output = workspace.guard(format!("{args} . --json")).exits(exit);
        assert_eq!(column(&output, "outcome"), ["UNREACHABLE", outcome, outcome], "{args}");
    }
}

#[test]
fn there_is_an_object_even_where_no_host_is_known() {
    let workspace = Workspace::new("blue");
    workspace.set_deploy(r#"nodes = throw "half edited";"#);

    insta::assert_snapshot!(rows(&workspace.guard("acquire .#web --json").exits(69)), @r#"{"error":"the flake did not evaluate (half edited)","host":null,"node":"web","outcome":"UNREACHABLE","warnings":[{"check":"other","detail":"flake '.' did not evaluate (half edited)"}]}"#);
    insta::assert_snapshot!(rows(&workspace.guard("status --json").exits(69)), @r#"{"error":"the flake did not evaluate (half edited)","freeze":null,"host":null,"lease":null,"node":".","profiles":[],"reboot_pending":null,"state":"unknown","unhealthy":null,"waiting":[],"warnings":[{"check":"other","detail":"flake '.' did not evaluate (half edited)"}]}"#);
    for (args, exit) in [("release", 0), ("renew", 75), ("acquire . --lock-ttl 0", 2)] {
        assert_eq!(rows(&workspace.guard(args).arg("--json").exits(exit)), "");
    }
}

#[test]
fn host_needs_no_nix() {
    let (host, ann) = (Host::start(), Person::named("ann"));
    for action in ["acquire", "status", "renew", "release"] {
        let call = ann.guard(format!("{action} --json --host {}", host.login("root")));
        let output = call.env("PATH", "/usr/bin").succeeds();
        assert_eq!(column(&output, "host"), [host.address()]);
    }
}

#[test]
fn every_object_has_the_exit_status() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    for (args, exit) in [
        ("acquire .", 0),
        ("acquire . --lock-holder ben", 75),
        ("status", 0),
        ("release", 0),
        ("renew", 75),
        ("release --forget", 0),
        ("freeze .", 0),
        ("thaw .", 0),
        ("verify .", 0),
        ("reconcile", 0),
        ("status --no-such-flag", 2),
    ] {
        assert_eq!(workspace.guard(args).arg("--json").exits(exit).json()["exit"], exit, "{args}");
    }
}

#[test]
fn a_script_is_told_what_a_person_is_and_only_of_the_host_that_it_concerns() {
    let [calm, frozen] = [(); 2].map(|()| Host::start());
    let workspace = workspace_with("blue", &[("calm", &calm), ("frozen", &frozen)]);
    let commit = workspace.commit("Start");
    Person::named("ann").on([&frozen], "freeze --lock-reason audit").succeeds();

    let deploy = workspace.guard("-s --json --ignore-freeze --release-if true .").succeeds();

    let warnings = column(&deploy, "warnings");
    assert_eq!(warnings[0], json!([]));
    let detail = warnings[1][0]["detail"].as_str().unwrap();
    assert!(detail.contains("audit") && deploy.stderr.contains(detail), "{detail}");
    assert_eq!(column(&deploy, "revision"), [commit.as_str(); 2]);
    assert_eq!(column(&deploy, "validation"), ["passed"; 2]);
    assert_eq!(column(&deploy, "unhealthy"), [json!([]), json!([])]);

    let dry = workspace.guard("--json --guard-dry-run .#calm").succeeds();
    assert_eq!(column(&dry, "revision"), [commit.as_str()]);
    assert_eq!(column(&dry, "validation"), [Value::Null]);
}

#[test]
fn a_refusal_tells_a_script_what_to_do_and_a_boot_that_it_is_pending() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    host.rebuild("switch", r#"generation = "old";"#);
    let node = host.node_with(r#"generation = "new";"#, r#"guard.verify = "true";"#);
    workspace.set_deploy(format!("nodes.web = {node};"));

    let refused = workspace.guard("-s --json .#web").exits(77);
    let detail = column(&refused, "refusals")[0][0]["detail"].to_string();
    assert!(detail.contains("deploy-guard verify"), "{detail}");
    assert_ne!(column(&refused, "reboot_pending"), [true]);

    let forced = workspace.guard("-s --json --force-unverified --boot .#web").succeeds();
    assert_eq!(column(&forced, "warnings")[0][0]["check"], "verification");
    assert_eq!(column(&forced, "reboot_pending"), [true]);
}

#[test]
fn a_script_is_told_the_way_on_that_needs_no_override_and_only_once() {
    let host = Host::start();
    let new = Workspace::deploying("new", &host);
    let stale = new.clone_as("stale");
    new.set_deploy(format!("nodes.web = {};", host.node("newer")));
    new.commit("Add the resolver");
    new.guard("-s --release-if true").succeeds();
    stale.git("fetch");
    let detail = |workspace: &Workspace| {
        column(&workspace.guard("-s --json").exits(77), "refusals")[0][0]["detail"].to_string()
    };

    let behind = detail(&stale);
    assert!(behind.contains("; rebase onto ") && behind.contains("Add the resolver"), "{behind}");

    host.rebuild("switch", r#"generation = "fix";"#);
    let drift = detail(&new);
    assert_eq!(drift.matches("in your flake").count(), 1, "{drift}");
    new.guard("-s --allow-drift").succeeds().says("goes ahead").never_says("in your flake");
}

#[test]
fn a_subcommand_tells_a_script_its_warnings_too() {
    let [calm, fixed] = [(); 2].map(|()| Host::start());
    let workspace = workspace_with("blue", &[("calm", &calm), ("fixed", &fixed)]);
    workspace.commit("Start");
    let warned = |args: &str, expected: &str| {
        let warnings = column(&workspace.guard(args).arg("--json").succeeds(), "warnings");
        assert_eq!(warnings[0], Value::Null);
        assert!(warnings[1].to_string().contains(expected), "{warnings:?}");
    };

    workspace.guard("-s").succeeds();
    fixed.rebuild("switch", r#"generation = "fix";"#);
    warned("release", "changed under your lease");
    warned("acquire .", "was changed outside the guard");
    Person::named("ann").on([&fixed], "acquire --force-lock").succeeds();
    warned("status", "was stolen by 'ann'");
}

#[test]
fn hosts_that_are_blocked_alike_are_told_once() {
    let [a, b, c] = [(); 3].map(|()| Host::start());
    let workspace = workspace_with("blue", &[("a", &a), ("b", &b), ("c", &c)]);
    for (call, heading) in [("acquire", "  'a', 'b'\n"), ("freeze", "  'a', 'b' are frozen\n")] {
        Person::named("ann").on([&a, &b], &format!("{call} --lock-reason audit")).succeeds();
        Person::named("ann").on([&c], &format!("{call} --lock-reason repair")).succeeds();

        let blocked = workspace.guard("acquire .").exits(75).says(heading).says("  'c' (root@");

        let times = ["audit", "repair"].map(|reason| blocked.stderr.matches(reason).count());
        assert_eq!(times, [1, 1], "{blocked}");
    }
}

#[test]
fn the_way_back_is_offered_again_while_the_lease_has_something_to_undo() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("-s --release-if true").succeeds();
    let failing = workspace.guard("-s --release-if false");
    failing.clone().exits(3).never_says("to roll back");

    workspace.set_deploy(format!("nodes.web = {};", host.node("bad")));
    failing.clone().exits(3).says("to roll back");
    failing.exits(3).says("already had this").says("to roll back");
}

#[test]
fn status_shows_what_runs_and_notes_what_boots_next() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let [old, new] = [("Old", ""), ("New", "--boot")].map(|(name, flag)| {
        workspace.set_deploy(format!("nodes.web = {};", host.node(name)));
        let commit = workspace.commit(name);
        workspace.guard(format!("-s {flag}")).succeeds();
        commit
    });
    let shows = |runs: &str| {
        let profiles = column(&workspace.guard("status --json").succeeds(), "profiles");
        assert_eq!(
            [&profiles[0][0]["running_revision"], &profiles[0][0]["revision"]],
            [runs, &new]
        );
        let table = workspace.guard("status").succeeds().stdout;
        assert!(table.contains(&format!("  {} ", &runs[..7])), "{table}");
        table.contains(&format!("next boot: {} New", &new[..7]))
    };

    assert!(shows(&old));
    host.reboot();
    assert!(!shows(&new));
}

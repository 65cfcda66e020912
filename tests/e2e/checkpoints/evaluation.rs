//! deploy-rs's own evaluation settles the nodes, and is what the checks are made on.

use std::env::consts::ARCH;

use super::{AHEAD, before};
use crate::bed::{DEPLOY_RS, Host, Workspace};
use crate::everyday::helpers::{Person, holder, with_stand_in};

/// A node with `verify` and a label, whose system says on stderr when it is evaluated.
fn traced(name: &str, host: &Host) -> String {
    let system = format!(
        r#"system {{ name = "{name}"; generation = "new"; label = "26.05.20260710.abcdef0"; }}"#
    );
    let settings = format!(
        r#"guard.verify = "true"; profiles.system.path = builtins.trace "forced {name}" ({system});"#
    );
    format!("nodes.{name} = {};", host.node_with("", &settings))
}

#[test]
fn a_deploy_evaluates_each_system_once() {
    let (web, db, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    web.rebuild("switch", r#"name = "web"; generation = "old"; label = "26.05.20260601.abcdef0";"#);
    workspace.set_deploy(traced("web", &web) + &traced("db", &db));
    // One line for each run of Nix, with the systems that it evaluated.
    let spy = r#"/usr/local/bin/nix "$@" 2>~/stderr.$$; status=$?
        sed -n 's/^trace: forced //p' ~/stderr.$$ | sort | xargs -r >>~/evaluations; exit $status"#;
    let spy = workspace.machine().fake_program("nix", spy);
    let evaluations = |args: &str, status| {
        workspace.guard(args).path_first(&spy).exits(status);
        workspace.shell("sh", "cat ~/evaluations; rm ~/evaluations").succeeds().stdout
    };

    assert_eq!(evaluations("verify", 0), "db web\ndb web\n", "before and after the commands");
    assert_eq!(evaluations("-s", 0), "db web\n");
    workspace
        .set_deploy(traced("web", &web) + &traced("db", &db).replace(r#""new""#, r#""newer""#));
    for flags in ["--skip-unchanged", "--rolling", "--exclude web"] {
        let once = if flags == "--exclude web" { "db\n" } else { "db web\n" };
        assert_eq!(evaluations(&format!("-s --force-unverified {flags}"), 0), once, "{flags}");
    }
}

#[test]
fn nix_is_asked_whether_it_has_flakes_only_where_the_guard_cannot_tell() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let is_asked = |args: &str| {
        let test = "*--expr\\ builtins.getFlake";
        before(workspace.guard(args), &workspace, "nix", test, "touch ~/asked").succeeds();
        workspace.machine().home().join("asked").exists()
    };

    assert!(!is_asked("-s"));
    assert!(is_asked("-s -- --extra-experimental-features flakes"));
}

#[test]
fn an_edit_after_the_guard_has_looked_is_refused_cleanly() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let node = host.node_with(r#"generation = "verified";"#, r#"guard.verify = "true";"#);
    workspace.set_deploy(format!("nodes.web = {node};"));
    workspace.guard("verify").succeeds();

    let edit = "until [[ -e ~/looked ]]; do sleep 0.05; done; sed -i s/verified/edited/ flake.nix";
    let refused = before(workspace.guard(".#web"), &workspace, "nix", AHEAD, edit);
    let mut refused = refused.spawn();
    refused.wait_for("lease taken");
    workspace.shell("sh", "touch ~/looked").succeeds();

    refused.finish().exits(77).says("is not verified").never_says("[deploy]").never_says("error:");
    assert_eq!((&*host.generation(), &*holder(&host)), ("nothing", "nobody"));
}

#[test]
fn a_download_that_fails_once_costs_no_lease_and_no_setting() {
    let (host, workspace, ann) = (Host::start(), Workspace::new("blue"), Person::named("ann"));
    let deploy = |guard: &str| {
        let node = host.node_with(r#"generation = "blue";"#, guard);
        workspace.set_deploy(format!("nodes.web = {node};"));
        workspace.shell("sh", "rm -rf ~/failed").succeeds();
        let fail_once =
            "! mkdir ~/failed 2>/dev/null || { echo 'error: unable to download' >&2; exit 1; }";
        before(
            workspace.guard("-s .#web"),
            &workspace,
            "nix",
            "*eval*--no-write-lock-file*",
            fail_once,
        )
    };

    ann.on([&host], "acquire").succeeds();
    deploy("").exits(75).says("unable to download").says("DEPLOY BLOCKED");
    ann.on([&host], "release").succeeds();
    deploy(r#"guard.verify = "true";"#).exits(77);
    deploy(r#"guard.requireLock = true; sshUser = "no-sudo";"#).exits(69);
    assert_eq!(host.generation(), "nothing");
    deploy(r#"guard.releaseIf = "false";"#).exits(3);
    assert_eq!(holder(&host), "root@laptop:blue");
}

#[test]
fn a_nix_config_that_is_accepted_at_the_prompt_leads_to_the_lease() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    Person::named("ann").on([&host], "acquire").succeeds();
    let nodes =
        format!("with import ./profiles.nix; {} |> (web: {{ inherit web; }})", host.node("a"));
    workspace.write("nodes.nix", nodes).write(
        "flake.nix",
        r#"{ nixConfig.extra-experimental-features = "pipe-operators";
             outputs = _: { deploy.nodes = import ./nodes.nix; }; }"#,
    );

    let mut deploy = workspace.guard("-s .#web").in_terminal();
    deploy.wait_for("do you want to allow").type_text("y\n");
    deploy.wait_for("permanently").type_text("n\n");

    deploy.finish().exits(75).says("DEPLOY BLOCKED");
    assert_eq!(host.generation(), "nothing");
}

#[test]
fn ssh_options_that_the_flake_check_builds_lead_to_the_lease() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    Person::named("ann").on([&host], "acquire").succeeds();
    let node = host
        .node_with(r#"generation = "a";"#, r#"hostname = "web"; sshOpts = [ "-F" "${config}" ];"#);
    let flake = format!(
        r#"{{ outputs = _: with import ./profiles.nix; let
            config = derivation {{
              name = "ssh-config"; system = "{ARCH}-linux"; builder = "/bin/sh";
              args = [ "-c" "printf 'HostName {}\nInclude /etc/ssh/ssh_config\n' >$out" ];
            }};
          in {{ checks.{ARCH}-linux.config = config; deploy.nodes.web = {node}; }}; }}"#,
        host.address()
    );
    workspace.write("flake.nix", flake);

    workspace.guard(".#web").exits(75).never_says("WITHOUT a lease");
    assert_eq!(host.generation(), "nothing");
}

#[test]
fn a_certain_refusal_comes_before_deploy_rs_and_beats_a_missing_lease() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let set_label = |label: &str, settings: &str| {
        let node = host.node_with(&format!(r#"generation = "new"; label = "{label}";"#), settings);
        workspace.set_deploy(format!("nodes.web = {node};"));
    };
    host.rebuild("switch", r#"generation = "old"; label = "26.05.20260601.abcdef0";"#);

    set_label("26.05.20260710.abcdef0", r#"guard.verify = "true";"#);
    workspace.guard(".#web").exits(77).never_says("lease taken").never_says("[deploy]");

    set_label("25.11.20260101.abcdef0", r#"sshUser = "no-sudo";"#);
    let predicted = workspace.guard("--require-lock --guard-dry-run").succeeds();
    assert!(predicted.stdout.contains("decision: refuse (77)"), "{predicted}");
    workspace.guard("--require-lock").exits(77);
}

#[test]
fn a_wrong_target_is_named_in_one_line_or_else_after_deploy_rs_s_error() {
    let workspace = Workspace::deploying("blue", &Host::start());

    for call in ["--guard-dry-run .#wbe", "acquire --guard-dry-run .#wbe"] {
        workspace.guard(call).succeeds().says("did you mean 'web'?");
    }
    for (call, exit) in [(".#wbe", 1), (".#web.sytem", 1), ("rollback .#wbe", 69)] {
        let failed = workspace.guard(call).exits(exit).says("did you mean").never_says("WITHOUT");
        assert_eq!(failed.stderr.lines().count(), 1, "{failed}");
    }
    let ran = workspace.guard("run --json .#wbe -- true").succeeds();
    assert_eq!(ran.json()["hosts"][0]["result"], "unknown");
    workspace.guard("-s --require-lock --groups typo").exits(69).says("matches no node");

    let wrapper = format!(r#"exec {DEPLOY_RS} "$@""#);
    let failed = with_stand_in(workspace.guard("-s .#wbe"), workspace.machine(), &wrapper);
    let failed = failed.exits(1).never_says("WITHOUT a lease");
    assert!(failed.stderr.ends_with("did you mean 'web'? (the flake has web)\n"), "{failed}");
}

#[test]
fn a_dry_run_of_arguments_that_deploy_rs_will_reject_has_its_json() {
    let predicted = Workspace::new("blue").guard("--guard-dry-run --json .#a .#b").succeeds();
    assert_eq!(predicted.json()["dry_run"], true);
}

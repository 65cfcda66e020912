//! `--skip-unreachable`, `guard.optional` and `--exclude`.

use crate::bed::{DEPLOY_RS, Host, Workspace, unused_address};
use crate::everyday::helpers::{column, holder, suggested, with_stand_in};

/// A node that nothing answers for, and whose system must not even be evaluated.
fn switched_off(settings: &str) -> String {
    let address = unused_address();
    format!(
        r#"{{ hostname = "{address}"; sshUser = "root"; {settings}
              profiles.system.path = throw "the laptop was evaluated"; }}"#
    )
}

#[test]
fn a_host_that_is_off_is_skipped_and_the_rest_share_one_evaluation() {
    let (db, web, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    workspace.set_deploy(format!(
        r#"confirmTimeout = builtins.trace "deploy-rs evaluates" 30;
           nodes."db.1" = {}; nodes.laptop = {}; nodes.web = {};"#,
        db.node("db"),
        switched_off(""),
        web.node("web"),
    ));

    let failed = workspace.guard("-s --json").exits(1).says("about to fail on 'laptop'");
    let again = suggested(&failed, "to deploy the hosts that answer");
    let output = workspace.shell("sh", &again).succeeds();

    assert_eq!(output.stderr.matches("trace: deploy-rs evaluates").count(), 1, "{output}");
    assert_eq!([db.generation(), web.generation()], ["db", "web"]);
    assert_eq!(column(&output, "result"), ["deployed", "deployed", "skipped"]);
    assert!(output.stderr.ends_with("deployed 2 of 3 hosts; skipped: laptop\n"), "{output}");
    workspace.shell("sh", &suggested(&output, "leases kept")).succeeds();
    assert_eq!([holder(&db), holder(&web)], ["nobody"; 2]);

    let named = "-s --skip-unreachable --targets .#laptop.system";
    workspace.guard(named).exits(69).says("no host is left");
    workspace.guard(named).args(".#web --dry-activate").succeeds().says("is skipped");
}

#[test]
fn an_optional_nodes_silence_fails_no_command_unless_it_is_named() {
    let (laptop, web, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    let optional = laptop.node_with(r#"generation = "blue";"#, "guard.optional = true;");
    workspace.set_deploy(format!("nodes.laptop = {optional}; nodes.web = {};", web.node("blue")));
    workspace.guard("acquire .").succeeds();
    laptop.stop_sshd();

    for command in ["renew", "release", "log", "reconcile", "run . --require-lock -- true"] {
        workspace.guard(command).succeeds().says("'laptop' is skipped: unreachable\n");
    }
    for command in ["freeze .", "thaw ."] {
        workspace.guard(command).succeeds().says("is skipped");
    }
    let status = workspace.guard("status --json").succeeds();
    assert_eq!(status.json()["hosts"][0]["skipped"], true);
    let table = workspace.guard("status").env("COLUMNS", "80").succeeds().stdout;
    assert!(table.contains("  unreachable\nweb ") && table.lines().count() == 3, "{table}");
    assert!(workspace.guard("status .#laptop .#web").exits(69).stdout.contains("refused"));
    workspace.guard("acquire .#laptop .#web").exits(69).never_says("is skipped");
    workspace.guard("release --exclude web").exits(69).says("release --forget --exclude=web");
}

#[test]
fn a_refused_login_is_not_skipped() {
    let (web, workspace) = (Host::start(), Workspace::new("blue"));
    let locked = Host::builder().sshd("DenyUsers root").start();
    let (one, other) = (locked.node("blue"), web.node("blue"));
    workspace.set_deploy(format!("guard.optional = true; nodes.db = {one}; nodes.web = {other};"));

    let output = workspace.guard("-s --skip-unreachable --require-lock").exits(69);

    output.says("login refused").never_says("is skipped");
    assert_eq!(web.generation(), "nothing");
}

#[test]
fn an_excluded_node_is_not_even_evaluated_from_a_flake_or_a_file() {
    let (web, workspace) = (Host::start(), Workspace::new("blue"));
    let nodes =
        |generation| format!(r#"nodes.db = throw "no"; nodes.web = {};"#, web.node(generation));
    workspace.set_deploy(nodes("flake"));
    let file = format!("with import ./profiles.nix; {{ deploy = {{ {} }}; }}", nodes("file"));
    workspace.write("default.nix", file);

    workspace.guard("-s --exclude db --exclude dv").exits(2).says("no node named 'dv'");
    workspace.guard("-s .#db --exclude db").exits(69).says("no host is left");
    workspace.guard("-s --exclude db").succeeds().says("deployed 1 of 1 host; excluded: db");
    assert_eq!(web.generation(), "flake");
    workspace.guard("-s --exclude db --file .").succeeds();
    assert_eq!(web.generation(), "file");

    workspace.guard("release --exclude web").succeeds();
    workspace.guard("release --exclude wbe").exits(2).says("no lease on 'wbe', only on web");
    assert_eq!(holder(&web), "root@laptop:blue");
}

#[test]
fn a_deploy_rs_that_passes_no_checkpoint_never_deploys_an_excluded_node() {
    let (db, web, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    workspace.set_deploy(format!("nodes.db = {}; nodes.web = {};", db.node("db"), web.node("web")));
    let script = format!(r#"PATH={} exec {DEPLOY_RS} "$@""#, crate::bed::PATH);
    let deploy = with_stand_in(workspace.guard("-s --exclude db"), workspace.machine(), &script);

    deploy.clone().succeeds();
    assert_eq!([db.generation(), web.generation()], ["nothing", "web"]);
    assert_eq!(holder(&db), "nobody");

    workspace.set_deploy(r#"nodes = throw "half edited";"#);
    deploy.exits(69).says("--exclude needs the flake's other nodes");
}

#[test]
fn laptops_that_are_away_share_a_line_and_a_refusal_is_the_last_word() {
    let (web, workspace) = (Host::start(), Workspace::new("blue"));
    let away = || switched_off("guard.optional = true;");
    let unbootable = r#"generation = "new"; files."etc/fstab" = "/dev/sdz /data ext4";"#;
    web.rebuild("switch", r#"generation = "old";"#);
    let (a, b, web) = (away(), away(), web.node_with(unbootable, ""));
    workspace.set_deploy(format!("nodes = {{ a = {a}; b = {b}; web = {web}; }};"));

    for flags in ["-s", "-s --rolling"] {
        let refused = workspace.guard(flags).exits(77).never_says("deployed 0 of");
        refused.says("'a', 'b' are skipped: unreachable\n");
    }
    let freeze = workspace.guard("freeze . --json").succeeds().says("'a', 'b' are NOT frozen");
    let is_warned = |host: &serde_json::Value| host["warnings"].to_string().contains("NOT frozen");
    let rows = freeze.json()["hosts"].take();
    assert_eq!(rows.as_array().unwrap().iter().filter(|host| is_warned(host)).count(), 2, "{rows}");
}

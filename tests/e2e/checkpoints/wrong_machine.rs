//! A deploy that would turn one node's machine into another's is refused, on strong evidence only.

use crate::bed::{Host, Workspace};
use crate::everyday::helpers::{holder, with_own_ssh};

fn system(name: &str) -> String {
    format!(r#"name = "{name}"; generation = "{name}"; label = "26.05.20260710.abcdef0";"#)
}

/// Each node is its name, its system's name, and its host.
fn flake(nodes: &[(&str, &str, &Host)]) -> Workspace {
    let workspace = Workspace::new("blue");
    let nodes = nodes
        .iter()
        .map(|(node, name, host)| format!("nodes.{node} = {};", host.node_with(&system(name), "")));
    workspace.set_deploy(nodes.collect::<String>());
    workspace
}

#[test]
fn a_machine_that_runs_another_nodes_system_is_refused() {
    let (web, mail) = (Host::start(), Host::start());
    mail.rebuild("switch", &system("postie"));
    let workspace = flake(&[("web", "www", &web), ("mail", "postie", &mail)]);
    let deploy = workspace.guard(format!("-s .#web --hostname {}", mail.address()));

    deploy.clone().exits(77).says("belongs to node 'mail'").says("--allow-rename");
    assert_eq!((&*mail.generation(), &*holder(&mail)), ("postie", "nobody"));

    deploy.arg("--allow-rename").succeeds();
    assert_eq!(mail.generation(), "www");
    assert!(mail.read("/var/lib/deploy-guard/journal.jsonl").contains("--allow-rename"));
}

#[test]
fn the_owner_is_found_whatever_its_system_profile_is_called() {
    let (mail, workspace) = (Host::start(), Workspace::new("blue"));
    for path in [r#"profilePath = "/nix/var/nix/profiles/system";"#, ""] {
        let node = |name| {
            let profile = format!("{{ {path} path = system {{ {} }}; }}", system(name));
            mail.node_with("", &format!("profiles.nixos = {profile};"))
        };
        workspace.set_deploy(format!(
            "nodes = {{ web = {}; mail = {}; }};",
            node("www"),
            node("postie")
        ));
        workspace.guard("-s .#mail").succeeds();

        let deploy = workspace.guard(format!("-s .#web --hostname {}", mail.address()));

        deploy.exits(77).says("belongs to node 'mail'");
    }
}

#[test]
fn a_broken_node_or_a_label_of_ones_own_does_not_hide_the_owner() {
    let (web, mail, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    let own_label = |name: &str| format!(r#"generation = "{name}"; label = "git-abc1234";"#);
    let broken_system = web.node_with("", r#"profiles.system.path = throw "no secret";"#);
    for (system, name, broken) in [
        (system as fn(&str) -> String, "mail", r#"{ hostname = throw "no secret"; }"#),
        (system, "postie", &broken_system),
        (own_label, "mail", &broken_system),
    ] {
        mail.rebuild("switch", &system(name));
        let (www, owner) = (web.node_with(&system("www"), ""), mail.node_with(&system(name), ""));
        workspace.set_deploy(format!("nodes = {{ a = {broken}; web = {www}; mail = {owner}; }};"));

        let deploy = workspace.guard(format!("-s .#web --hostname {}", mail.address()));

        deploy.exits(77).says("belongs to node 'mail'");
    }

    let (one, other) =
        (mail.node_with(&own_label("web"), ""), web.node_with(&own_label("web-db"), ""));
    workspace.set_deploy(format!("nodes = {{ web = {one}; web-db = {other}; }};"));
    workspace.guard("-s .#web").succeeds();
    let deploy = workspace.guard(format!("-s .#web-db --hostname {}", mail.address()));
    deploy.exits(77).says("belongs to node 'web'");
}

#[test]
fn two_nodes_of_one_call_may_share_a_machine_only_with_one_system() {
    let host = Host::start();
    flake(&[("web", "web", &host), ("mail", "mail", &host)])
        .guard("-s")
        .exits(77)
        .says("same machine");
    flake(&[("web", "web", &host), ("vpn", "web", &host)]).guard("-s").succeeds();

    let (workspace, address) = (Workspace::new("green"), host.address());
    let node = |name| {
        let profile = format!(r#"profiles.app.path = app {{ generation = "{name}"; }};"#);
        format!(r#"nodes.{name} = {{ hostname = "{address}"; sshUser = "root"; {profile} }};"#)
    };
    workspace.set_deploy(node("a") + &node("b"));
    workspace.guard("-s --lock-holder green --force-lock").exits(77).says("has a different app");
}

#[test]
fn nodes_of_one_name_in_two_flakes_are_refused_unless_their_closures_are_the_same() {
    let (one, other) = (Host::start(), Host::start());
    let (mine, theirs) = (flake(&[("web", "web", &one)]), flake(&[("web", "www", &other)]));
    let targets = format!("-s --targets .#web {}#web", theirs.path().display());
    let deploy = mine.guard(&targets);

    for deploy in [deploy.clone(), with_own_ssh(deploy.clone(), mine.machine())] {
        deploy.exits(77).says("is in both '.' and").says("in a call of its own");
        assert_eq!([one.generation(), other.generation()], ["nothing"; 2]);
        assert_eq!([holder(&one), holder(&other)], ["nobody"; 2]);
    }
    let overridden = deploy.clone().args("--allow-rename --guard-dry-run").succeeds();
    assert!(overridden.stdout.contains("decision: go ahead"), "{overridden}");

    theirs.set_deploy(format!("nodes.web = {};", other.node_with(&system("web"), "")));
    deploy.succeeds();
    assert_eq!([one.generation(), other.generation()], ["web"; 2]);
}

#[test]
fn an_installer_a_renamed_node_and_a_second_node_for_the_machine_pass() {
    let (host, other) = (Host::start(), Host::start());
    let workspace =
        flake(&[("web", "web", &host), ("rescue", "rescue", &host), ("fresh", "nixos", &other)]);
    for running in ["nixos", "former-name", "rescue"] {
        host.rebuild("switch", &system(running));
        let forecast = workspace.guard("--guard-dry-run .#web").succeeds();
        assert!(forecast.stdout.contains("decision: go ahead"), "{running}: {forecast}");
    }
}

//! An older NixOS release or nixpkgs is refused.

use super::*;

#[test]
fn only_a_label_that_is_certainly_older_is_refused() {
    let host = host_at(NEW);
    for (label, reason) in [
        (OLD, Some("nixpkgs is older")),
        ("25.11.20261201.aaaaaaa", Some("the NixOS release is older")),
        ("25.11.19700101.dirty", Some("the NixOS release is older")),
        ("26.05.20260710.aaaaaaa", None),
        ("26.05.20260711.aaaaaaa", None),
        ("26.11.20260101.aaaaaaa", None),
        ("26.05.19700101.dirty", None),
        ("26.05.7192.abcdef0", None),
        ("my-own-label", None),
    ] {
        let checked = forecast(&workspace_at(&host, label), "");
        assert_eq!(is_refused(&checked), reason.is_some(), "{label}: {checked}");
        checked.says(reason.unwrap_or_default());
    }
}

#[test]
fn a_host_whose_label_has_no_date_takes_any_of_its_release() {
    for label in ["26.05.7192.abcdef0", "26.05.19700101.dirty", "my-own-label"] {
        let host = host_at(label);
        deploy(&workspace_at(&host, OLD)).succeeds();
        assert_eq!(host.generation(), OLD);
    }
}

#[test]
fn the_system_profile_counts_when_it_is_ahead_of_the_running_system() {
    let host = host_at(OLD);
    workspace_at(&host, NEW).deploy_rs("-s --boot").succeeds();

    deploy(&workspace_at(&host, OLD)).exits(77).says(NEW);

    assert_eq!(host.generation_of("/nix/var/nix/profiles/system"), NEW);
}

#[test]
fn the_running_system_counts_when_it_is_ahead_of_the_system_profile() {
    let host = host_at(NEW);
    let stale = workspace_at(&host, OLD);
    stale.deploy_rs("-s --boot").succeeds();

    deploy(&stale).exits(77).says(NEW);

    assert_eq!(host.generation(), NEW);
}

#[test]
fn the_label_is_found_whatever_the_node_and_the_profile_are_called() {
    let (host, workspace) = (host_at(NEW), Workspace::new("stale"));
    let system = format!(r#"system {{ generation = "x"; name = "db-25.11"; label = "{OLD}"; }}"#);
    let node = labelled(&host, OLD, &format!("profiles.os.path = {system};"));
    workspace.set_deploy(format!(r#"nodes."a.b" = {node};"#));

    deploy(&workspace).exits(77).says(&format!("deploying: {OLD}"));
}

#[test]
fn a_profile_that_is_no_system_is_not_held_against_the_hosts_label() {
    let (host, workspace) = (host_at(NEW), Workspace::new("app"));
    let app = format!(r#"profiles.app.path = app {{ generation = "{OLD}"; }};"#);
    workspace.set_deploy(format!("nodes.web = {};", labelled(&host, OLD, &app)));

    deploy(&workspace).succeeds();

    assert_eq!(host.generation_of("/nix/var/nix/profiles/per-user/root/app"), OLD);
}

#[test]
fn a_label_that_does_not_evaluate_is_warned_of_and_passes() {
    let (host, workspace) = (host_at(NEW), Workspace::new("stale"));
    let path = r#"(system { generation = "nameless"; }) // { name = throw "no name"; }"#;
    let node = labelled(&host, OLD, &format!("profiles.system.path = {path};"));
    workspace.set_deploy(format!("nodes.web = {node};"));

    forecast(&workspace, "").says("your NixOS label did not evaluate: no name");
    deploy(&workspace).succeeds();

    assert_eq!(host.generation(), "nameless");
}

#[test]
fn a_containers_system_at_a_path_of_its_own_is_not_compared_with_the_hosts() {
    let (host, workspace) = (host_at(NEW), Workspace::new("container"));
    let system = format!(r#"system {{ generation = "box"; label = "{OLD}"; }}"#);
    let profiles = format!(
        r#"profiles.box = {{ profilePath = "/nix/var/nix/profiles/box"; path = {system}; }};"#
    );
    let address = host.address();
    workspace.set_deploy(format!(
        r#"sshUser = "root"; nodes.web = {{ hostname = "{address}"; {profiles} }};"#
    ));

    let checked = forecast(&workspace, "");

    assert!(!is_refused(&checked), "{checked}");
}

//! What a refusal says, what it leaves alone, and how it is overridden.

use super::*;

const LEASE: &str = "/run/deploy-guard/lease";

#[test]
fn a_refusal_names_each_host_and_leaves_no_lease_on_any() {
    let (web, db, fresh) = (host_at(NEW), host_at("26.11.20261201.ccccccc"), Host::start());
    let workspace = Workspace::new("stale");
    let nodes = [("web", &web), ("db", &db), ("fresh", &fresh)];
    let node = |(name, host)| format!("nodes.{name} = {};", labelled(host, OLD, ""));
    workspace.set_deploy(nodes.map(node).concat());

    insta::assert_snapshot!(workspace.guard("-s").exits(77).messages(), @r"
    deploy-guard: 'db' lease taken as 'root@laptop:stale' (ttl 60m)
    deploy-guard: 'fresh' lease taken as 'root@laptop:stale' (ttl 60m)
    deploy-guard: 'web' lease taken as 'root@laptop:stale' (ttl 60m)
    deploy-guard: DEPLOY REFUSED

      'db' ([host1]) would go backward: the NixOS release is older
        profile:   system
        host has:  26.11.20261201.ccccccc
        deploying: 26.05.20260601.aaaaaaa
      'web' ([host2]) would go backward: nixpkgs is older
        profile:   system
        host has:  26.05.20260710.bbbbbbb
        deploying: 26.05.20260601.aaaaaaa

      If you mean to go backward:
        /bed/bin/deploy-guard --allow-downgrade -s
    deploy-guard: nothing was deployed, so the leases are put back as they were
    ");

    assert_eq!([web.generation(), fresh.generation()], [NEW, "nothing"]);
    assert!(nodes.iter().all(|(_, host)| !host.exists(LEASE)));
}

#[test]
fn a_refusal_steals_nothing_and_holds_without_a_lease() {
    let host = host_at(NEW);
    workspace_at(&host, NEW).guard("acquire . --lock-holder ann").succeeds();
    let lease = host.read(&format!("{LEASE}/meta"));
    let stale = workspace_at(&host, OLD);

    for flags in ["--no-lock", "--force-lock", "--force-lock --force-unverified --boot"] {
        stale.guard(format!("-s {flags}")).exits(77);
    }

    assert_eq!(host.read(&format!("{LEASE}/meta")), lease);
    assert_eq!(host.generation(), NEW);
}

#[test]
fn the_flag_and_its_variables_override_it_on_the_record() {
    let allow: [fn(Call) -> Call; 3] = [
        |deploy| deploy.arg("--allow-downgrade"),
        |deploy| deploy.env("DEPLOY_GUARD_ALLOW_DOWNGRADE", "1"),
        |deploy| deploy.env("LYTE_ALLOW_DOWNGRADE", "yes"),
    ];
    for allow in allow {
        let host = host_at(NEW);
        let stale = workspace_at(&host, OLD);

        allow(deploy(&stale)).succeeds().says("goes ahead by --allow-downgrade");

        assert_eq!(host.generation(), OLD);
        let log = host.guard("log --local --json").succeeds().json_lines();
        let entry = log.iter().find(|entry| entry["event"] == "override").unwrap();
        assert_eq!(entry["flag"], "--allow-downgrade");
        assert_eq!(entry["detail"], format!("system goes back from {NEW} to {OLD}"));
    }
}

#[test]
fn check_downgrade_false_turns_it_off_and_a_node_can_turn_it_on_again() {
    let (host, workspace) = (host_at(NEW), Workspace::new("stale"));
    let (lax, strict) =
        (labelled(&host, OLD, ""), labelled(&host, OLD, "guard.checkDowngrade = true;"));
    workspace.set_deploy(format!(
        "guard.checkDowngrade = false; nodes.lax = {lax}; nodes.strict = {strict};"
    ));

    deploy(&workspace).arg(".#strict").exits(77);
    let forecast = |node| deploy(&workspace).arg("--guard-dry-run").arg(node);
    forecast(".#strict").succeeds().never_says("evaluating 1 NixOS label");
    forecast(".#strict").in_terminal().finish().says("to rule out a downgrade\r\x1b[K");
    forecast(".#lax").in_terminal().finish().exits(0).never_says("NixOS label");
    deploy(&workspace).arg(".#lax").succeeds();

    assert_eq!(host.generation(), OLD);
}

#[test]
fn a_waiter_whose_host_is_upgraded_while_it_waits_is_refused() {
    let host = host_at(OLD);
    let (stale, ahead) = (workspace_at(&host, OLD), workspace_at(&host, NEW));
    ahead.guard("acquire .").succeeds();
    let mut waiter = stale.guard("-s --lock-wait").spawn();
    waiter.wait_for("waiting");

    deploy(&ahead).succeeds();

    waiter.finish().exits(77).says("nixpkgs is older");
    assert_eq!(host.generation(), NEW);
    assert!(!host.exists(LEASE));
}

#[test]
fn a_host_that_is_upgraded_during_the_build_is_checked_again() {
    let host = host_at(OLD);
    let stale = workspace_at(&host, OLD);
    let slow_nix = r#"if [[ $1 == copy ]]; then
            echo paused >&2; until [[ -e ~/go ]]; do sleep 0.05; done
        fi
        exec /usr/local/bin/nix "$@""#;
    let slow_nix = stale.machine().fake_program("nix", slow_nix);
    let mut slow = stale.guard("-s").path_first(slow_nix).spawn();
    slow.wait_for("paused");

    workspace_at(&host, NEW).deploy_rs("-s").succeeds();
    stale.shell("sh", "touch ~/go").succeeds();

    slow.finish().exits(77).says("nixpkgs is older");
    assert_eq!(host.generation(), NEW);
    assert!(!host.exists(LEASE));
}

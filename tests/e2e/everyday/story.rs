//! Two workspaces and one host, with real deploys.

use super::helpers::{holder, lease, workspace_with};
use crate::bed::{Host, Workspace, redact};

/// With no commits, so that no message names one.
fn rivals(host: &Host) -> (Workspace, Workspace) {
    (workspace_with("blue", &[("web", host)]), workspace_with("green", &[("web", host)]))
}

#[test]
fn the_second_workspace_is_stopped_until_the_first_releases() {
    let host = Host::start();
    let (blue, green) = rivals(&host);

    let deployed = blue.guard("-s --targets .#web --lock-reason 'new resolver'").succeeds();
    insta::assert_snapshot!(deployed.messages(), @"
    deploy-guard: 'web' lease taken as 'root@laptop:blue' (ttl 60m)
    deploy-guard: 'web' changed: + linux 6.12
    deploy-guard: 'web' lease kept for 60m; release it once you have validated:
        /bed/bin/deploy-guard release .#web
    ");
    assert_eq!(deployed.stdout, "");
    assert_eq!(lease(&host)["phase"], "validating");

    let blocked = green.guard("-s --targets .#web").exits(75);
    insta::assert_snapshot!(blocked.messages(), @"
    deploy-guard: DEPLOY BLOCKED

      'web' (root@[host1])
        holder:  root@laptop:blue
        held:    for [age]
        phase:   validating
        reason:  new resolver
        expires: in [age]

      Wait for your turn:
        /bed/bin/deploy-guard --lock-wait -s --targets .#web
      Steal it, if it is abandoned:
        /bed/bin/deploy-guard --force-lock=root@laptop:blue -s --targets .#web
      Break it without deploying:
        /bed/bin/deploy-guard release --force-lock=root@laptop:blue .#web
    ");
    assert_eq!(blocked.stdout, "");
    assert_eq!(host.generation(), "blue");

    let released = blue.guard("--release-lock -s --targets .#web").succeeds();
    insta::assert_snapshot!(released.messages(), @"deploy-guard: 'web' lease released");
    green.guard("-s --targets .#web").succeeds();
    assert_eq!(host.generation(), "green");

    let stolen = blue.guard("--force-lock -s --targets .#web").succeeds();
    insta::assert_snapshot!(stolen.messages(), @"
    deploy-guard: warning: 'web' is leased by 'root@laptop:green' (held for [age]); it is stolen once there is something to activate
    deploy-guard: 'web' lease STOLEN from 'root@laptop:green' (held for [age]), and taken as 'root@laptop:blue' (ttl 60m)
    deploy-guard: 'web' changed: configuration only
    deploy-guard: 'web' lease kept for 60m; release it once you have validated:
        /bed/bin/deploy-guard release .#web
    ");
    assert_eq!((&*host.generation(), &*holder(&host)), ("blue", "root@laptop:blue"));
}

#[test]
fn a_failed_deploy_keeps_the_lease_and_says_how_to_release_it() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    let system = r#"generation = "unsound"; activation = "exit 1";"#;
    let node = host.node_with(system, "magicRollback = false; autoRollback = false;");
    workspace.set_deploy(format!("nodes.web = {node};"));

    let failed = workspace.guard("-s .#web").exits(1);

    insta::assert_snapshot!(failed.messages(), @"
    deploy-guard: 'web' lease taken as 'root@laptop:blue' (ttl 60m)
    deploy-guard: 'web' system is on what was deployed
    deploy-guard: 'web' changed: + linux 6.12
    deploy-guard: 'web' lease kept for 60m; release it once the host is sound:
        /bed/bin/deploy-guard release .#web
    ");
    assert_eq!(lease(&host)["phase"], "failed");
}

#[test]
fn no_lock_deploys_over_a_lease_and_leaves_it_alone() {
    let host = Host::start();
    let (blue, green) = rivals(&host);
    blue.guard("acquire .#web").succeeds();

    let bypassed = green.guard("--no-lock -s .#web").succeeds();

    insta::assert_snapshot!(bypassed.messages(), @"
    deploy-guard: warning: --no-lock: no lease is taken or obeyed, and that is recorded
    deploy-guard: warning: 'web' is leased by 'root@laptop:blue' (held for [age]); deploying over it
    deploy-guard: 'web' changed: + linux 6.12
    ");
    assert_eq!((&*host.generation(), &*holder(&host)), ("green", "root@laptop:blue"));
}

#[test]
fn with_hostname_the_lease_lands_on_the_machine_really_deployed() {
    let (declared, real) = (Host::start(), Host::start());
    let workspace = Workspace::deploying("blue", &declared);

    workspace.guard(format!("-s .#web --hostname {}", real.address())).succeeds();

    assert_eq!((&*real.generation(), &*holder(&real)), ("blue", "root@laptop:blue"));
    assert_eq!(declared.logins(), 0);
}

#[test]
fn a_guard_dry_run_prints_hosts_decision_and_command_and_changes_nothing() {
    let host = Host::start();
    let (blue, green) = rivals(&host);
    let forecast = |workspace: &Workspace, args| {
        redact(&workspace.guard(args).arg("--guard-dry-run").succeeds().stdout)
    };

    insta::assert_snapshot!(forecast(&blue, "-s .#web"), @"
    'web' (root@[host1]): would take the lease as 'root@laptop:blue'
    decision: go ahead
    command: /bed/cache/deploy-rs/bin/deploy -s .#web
    ");
    insta::assert_snapshot!(forecast(&blue, "acquire .#web"), @"'web' (root@[host1]): would take the lease as 'root@laptop:blue'");
    assert!(!host.exists("/run/deploy-guard") && !host.exists("/var/lib/deploy-guard"));

    blue.guard("acquire .#web").succeeds();
    insta::assert_snapshot!(forecast(&green, "-s .#web"), @"
    'web' (root@[host1]): would be blocked by 'root@laptop:blue'
    decision: stop, blocked (75)
    command: /bed/cache/deploy-rs/bin/deploy -s .#web
    ");
    insta::assert_snapshot!(forecast(&green, "--force-lock -s .#web"), @"
    'web' (root@[host1]): would take the lease away from 'root@laptop:blue'
    decision: go ahead
    command: /bed/cache/deploy-rs/bin/deploy -s .#web
    ");
    insta::assert_snapshot!(forecast(&blue, "release"), @"'web' (root@[host1]): would release the lease");
    assert_eq!((&*host.generation(), &*holder(&host)), ("nothing", "root@laptop:blue"));
}

//! This machine remembers which leases each holder took, and tells when one was lost.

use crate::bed::{Host, Workspace, unused_address};
use crate::everyday::helpers::{Person, await_expiry, column, holder, workspace_with};

const BROKEN: &str = r#"nodes = throw "half edited";"#;

#[test]
fn with_no_selection_release_and_renew_act_on_what_this_holder_took_without_nix() {
    let [db, spare, theirs] = [(); 3].map(|()| Host::start());
    let web = Host::builder().port(2222).start();
    let nodes = [("db", &db), ("spare", &spare), ("theirs", &theirs), ("web", &web)];
    let workspace = workspace_with("blue", &nodes);
    workspace.guard("acquire .#web").succeeds();
    workspace.guard("run .#db -- true").succeeds();
    workspace.guard("acquire .#theirs --lock-holder ben").succeeds();
    workspace.set_deploy(BROKEN);
    let without_nix = |args| workspace.guard(args).env("PATH", "/usr/bin");

    let renewed = without_nix("renew --json").succeeds();
    assert_eq!(column(&renewed, "node"), ["db", "web"]);
    assert_eq!(column(&renewed, "outcome"), ["RENEWED"; 2]);
    insta::assert_snapshot!(without_nix("--release-lock").succeeds().messages(), @"
    deploy-guard: 'db' lease released
    deploy-guard: 'web' lease released
    ");

    assert_eq!([&db, &web, &theirs].map(holder), ["nobody", "nobody", "ben"]);
    assert_eq!(spare.logins(), 0);
    insta::assert_snapshot!(without_nix("release").succeeds().messages(), @"deploy-guard: 'root@laptop:blue' has no lease from this machine; nothing to release");
    insta::assert_snapshot!(without_nix("renew").exits(75).messages(), @"deploy-guard: 'root@laptop:blue' has no lease from this machine to renew");
    without_nix("renew --guard-dry-run").succeeds().says("has no lease from this machine");
}

#[test]
fn a_named_node_is_found_where_its_lease_was_taken() {
    let [declared, real, db] = [(); 3].map(|()| Host::start());
    let workspace = workspace_with("blue", &[("db", &db), ("web", &declared)]);
    workspace.guard(format!("acquire .#web --hostname {}", real.address())).succeeds();
    workspace.guard("acquire .#db").succeeds();

    workspace.guard("renew .#web").succeeds();
    workspace.guard("release .#web").succeeds();

    assert_eq!([holder(&real), holder(&db)], ["nobody", "root@laptop:blue"]);
    assert_eq!(declared.logins(), 0);
}

#[test]
fn with_a_broken_flake_only_what_was_surely_selected_is_released() {
    let (db, web) = (Host::start(), Host::start());
    let workspace = workspace_with("blue", &[("db", &db), ("web", &web)]);
    workspace.guard("acquire .").succeeds();
    workspace.set_deploy(BROKEN);

    workspace.guard("release --groups frontend").exits(69);
    workspace.guard(format!("release .#db --hostname {}", unused_address())).exits(69);
    workspace.guard("release .#web").succeeds();
    assert_eq!([holder(&db), holder(&web)], ["root@laptop:blue", "nobody"]);

    workspace.guard("release .").exits(69).says("'db' lease released").says("did not evaluate");
}

#[test]
fn a_lease_is_released_after_its_deploy_moved_sshd_to_another_port() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("acquire .#web").succeeds();
    host.stop_sshd();
    host.sh("sed -i s/:22$/:2222/ /bed/host/sshd_config");
    host.start_sshd();
    let moved = host.node_with("", r#"sshOpts = [ "-p" "2222" ];"#);
    workspace.set_deploy(format!("nodes.web = {moved};"));

    workspace.guard("release .#web").succeeds().never_says("warning");

    assert_eq!(holder(&host), "nobody");
    workspace.guard("release").succeeds().says("nothing to release");
}

#[test]
fn a_lease_on_a_host_that_is_asleep_is_remembered_for_later() {
    let (host, ann) = (Host::start(), Person::named("ann"));
    ann.on([&host], "acquire").succeeds();
    host.stop_sshd();
    ann.guard("release").exits(69);
    host.start_sshd();
    ann.guard("release").succeeds();
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn whoever_was_robbed_learns_by_whom_and_when_at_their_next_command() {
    let host = Host::start();
    let (workspace, ben) = (Workspace::deploying("blue", &host), Person::named("ben"));
    for (next, exit) in [("status", 0), ("renew", 75), ("release", 0), ("run . -- true", 0)] {
        workspace.guard("acquire .").succeeds();
        ben.on([&host], "acquire --force-lock").succeeds();
        ben.guard("release").succeeds();

        let told = workspace.guard(next).exits(exit).messages();
        let news = "warning: your lease on 'web' was stolen by 'ben' at [time] ([age] ago)";
        assert!(told.contains(news), "{next}: {told}");
    }
    workspace.guard("release").succeeds().never_says("stolen");
}

#[test]
fn whoever_let_a_lease_expire_learns_who_took_it_once() {
    let host = Host::start();
    let (ann, ben) = (Person::named("ann"), Person::named("ben"));
    ann.on([&host], "acquire --lock-ttl 1").succeeds();
    await_expiry(&host);
    ben.on([&host], "acquire").succeeds();

    insta::assert_snapshot!(ann.guard("release").exits(75).messages(), @"
    deploy-guard: warning: your lease on '[host1]' expired and was taken by 'ben' at [time] ([age] ago)
    deploy-guard: '[host1]' lease left alone: it belongs to 'ben' (held for [age])
    ");
    ann.on([&host], "acquire").exits(75).never_says("your lease");
}

#[test]
fn a_node_that_is_leased_at_two_addresses_is_released_at_both() {
    let (declared, other) = (Host::start(), Host::start());
    let workspace = Workspace::deploying("blue", &declared);
    workspace.guard(format!("acquire --hostname {} .#web", other.address())).succeeds();
    workspace.guard(format!("acquire --host {}", declared.login("root"))).succeeds();

    workspace.guard("release .#web").succeeds();
    assert_eq!([holder(&declared), holder(&other)], ["nobody", "nobody"]);
}

#[test]
fn a_host_that_is_gone_for_good_can_be_forgotten() {
    let (host, ann) = (Host::start(), Person::named("ann"));
    ann.on([&host], "acquire").succeeds();
    drop(host);

    ann.guard("release").exits(69).says("release --forget");
    ann.guard("release --forget").succeeds().says("is forgotten");
    ann.guard("release").succeeds();
}

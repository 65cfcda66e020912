//! What a rollback may cross, and how it gets past a switch inhibitor.

use super::*;
use crate::bed::eventually;

fn with_server(package: &str, program: &str) -> String {
    format!(r#"units."db.service" = service "ExecStart=${{daemon "{package}" "{program}"}}";"#)
}

/// A host that ran a system with `old`, and runs one with `new` under the workspace's lease.
fn upgraded(old: &str, new: &str) -> (Host, Workspace) {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.rebuild("switch", &format!(r#"generation = "old"; {old}"#));
    set_web(&mine, &host, "new", new, "");
    mine.guard("-s").succeeds();
    (host, mine)
}

#[test]
fn a_database_does_not_go_back_past_its_series_unasked() {
    for (package, program, old, new) in
        [("postgresql", "postgres", "16.4", "18.1"), ("redis", "redis-server", "7.2.7", "7.4.1")]
    {
        let [before, after] = [old, new].map(|it| with_server(&format!("{package}-{it}"), program));
        let (host, mine) = upgraded(&before, &after);
        let why = format!("{package} would go from {new} to {old}");

        let report = mine.guard("rollback . --json").exits(77).says(&why).json();
        assert_eq!(report["hosts"][0]["refusals"][0]["check"], "downgrade");
        assert_eq!(generations(&host), ["new"; 3]);

        mine.guard("rollback . --allow-downgrade").succeeds();
        assert_eq!(generations(&host), ["old"; 3]);
        assert!(mine.guard("log").succeeds().stdout.contains(&why));
    }
}

#[test]
fn a_server_counts_behind_a_units_script_and_with_no_unit_at_all() {
    let system = |mysql, etcd| {
        let text =
            format!(r#"{{ start = "exec ${{daemon "mysql-{mysql}" "mysqld"}} --user=db"; }}"#);
        let script = format!(
            r#"build "unit-script-db-start" {text} "install -D $startPath $out/bin/db-start""#
        );
        format!(
            r#"units."db.service" = service "ExecStart=${{{script}}}/bin/db-start";
            packages = [ "etcd-{etcd}" ];"#
        )
    };
    let (host, mine) = upgraded(&system("8.0.40", "3.5.21"), &system("8.4.3", "3.6.4"));
    mine.guard("rollback .")
        .exits(77)
        .says("mysql would go from 8.4.3 to 8.0.40")
        .never_says("etcd");

    let etcd = host.sh("grep -o '/nix/store/[^ ]*etcd[^ ]*' /run/current-system/packages");
    host.sh(format!("setsid -f bash -c 'exec -a {etcd}/bin/etcd sleep 600' >/dev/null 2>&1"));
    crate::bed::eventually(|| host.sh("cat /proc/[0-9]*/comm || true").contains("sleep"));

    mine.guard("rollback .").exits(77).says("etcd would go from 3.6.4 to 3.5.21");
}

#[test]
fn a_minor_version_and_a_database_that_does_not_run_are_no_obstacle() {
    let system = |minor, major| {
        let unused = format!(
            r#"units."spare.service".text = "[Service]\nExecStart=${{daemon "redis-{major}.0.1" "redis-server"}}";"#
        );
        let server = with_server(&format!("postgresql-16.{minor}"), "postgres");
        format!(r#"{server} {unused} packages = [ "postgresql-1{major}.1" "etcd-3.{major}.0" ];"#)
    };
    let (host, mine) = upgraded(&system(4, 7), &system(10, 8));

    mine.guard("rollback .").succeeds().never_says("warning");

    assert_eq!(generations(&host), ["old"; 3]);
}

#[test]
fn a_failed_validation_neither_takes_a_database_back_nor_simply_advises_that() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let [old, new] =
        ["mariadb-server-10.11.9", "mariadb-server-11.4.4"].map(|it| with_server(it, "mysqld"));
    host.rebuild("switch", &format!(r#"generation = "old"; {old}"#));
    set_web(&mine, &host, "new", &new, "");
    let why = "mariadb would go from 11.4.4 to 10.11.9";

    let deploy = mine.guard("-s --soak 0 --release-if false --rollback-on-fail").exits(3);
    let warning = deploy.stderr.find(&format!("cannot be rolled back if validation fails: {why}"));
    assert!(
        warning.is_some() && warning < deploy.stderr.find("activating the configuration"),
        "{}",
        deploy.stderr
    );
    assert_eq!(deploy.stderr.matches("rollback --allow-downgrade").count(), 1, "{deploy}");
    deploy.says("NOT rolled back").says(why).says("rollback --allow-downgrade");
    assert_eq!(generations(&host), ["new"; 3]);

    set_web(&mine, &host, "newer", &new, "");
    let deploy = mine.guard("-s --soak 0 --release-if false").exits(3);
    deploy.never_says("to roll back:").says(why).says("rollback --allow-downgrade");
}

#[test]
fn across_an_inhibitor_it_leaves_the_profile_alone_and_goes_back_by_a_reboot() {
    let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
    let long = "é".repeat(1500);
    let inhibitors =
        |bus| format!(r#"inhibitors = {{ a = "{long}"; dbus-implementation = "{bus}"; }};"#);
    host.rebuild("switch", &format!(r#"generation = "old"; {}"#, inhibitors("dbus")));
    set_web(&mine, &host, "new", &inhibitors("broker"), "");
    mine.guard("-s --reboot --soak 0 --release-if false").exits(3).says("rollback --reboot");
    let before = (generations(&host), host.boots());

    let refused = mine.guard("rollback .").exits(77).says("dbus-implementation (broker -> dbus)");
    refused.says("rollback --reboot");
    assert_eq!((generations(&host), host.boots()), before);

    mine.guard("rollback . --boot").succeeds().says("until its next boot");
    assert_eq!(generations(&host), ["new", "old", "old"]);

    mine.guard("rollback . --reboot").succeeds().says("lease kept");
    mine.guard("rollback . --reboot").succeeds().says("nothing to undo");
    assert_eq!(generations(&host), ["old"; 3]);
    assert_eq!(host.boots(), before.1 + 1);
    mine.guard("reconcile").succeeds();
}

#[test]
fn an_inhibitor_that_both_systems_agree_on_is_none() {
    let (host, mine) = upgraded(r#"inhibitors.a = "1";"#, r#"inhibitors = { a = "1"; b = "2"; };"#);
    mine.guard("rollback . --reboot").exits(77).says("cannot be rebooted");
    mine.guard("rollback .").succeeds();
    assert_eq!(generations(&host), ["old"; 3]);
}

#[test]
fn a_dry_activation_names_the_units_and_changes_nothing() {
    let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
    let check = r#"preSwitchCheck = "[ ! -e /tmp/refuse ]";"#;
    host.rebuild("switch", &format!(r#"generation = "old"; {check}"#));
    set_web(&mine, &host, "new", r#"services = [ "db" ];"#, "");
    mine.guard("-s --soak 0 --release-if true").succeeds();

    mine.guard("rollback . --dry-activate").succeeds().says("would stop the following units: db");
    host.sh("touch /tmp/refuse");
    mine.guard("rollback . --dry-activate").exits(3).says("dry activation FAILED");
    host.sh(
        "rm /tmp/refuse; setsid -f bash -c 'exec -a deploy-guard-task sleep 100' >/dev/null 2>&1",
    );
    eventually(|| !host.sh("grep -l '^deploy-guard-task' /proc/[0-9]*/cmdline || true").is_empty());
    mine.guard("rollback . --dry-activate").exits(3).says("FAILED: an activation is under way");

    assert_eq!(generations(&host), ["new"; 3]);
    assert!(!host.exists("/run/deploy-guard/lease"));
}

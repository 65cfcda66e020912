//! A deploy that leaves a host broken is noticed, and one that does not raises no alarm.

use serde_json::{Value, json};

use crate::bed::{Host, Workspace, account, eventually};

/// Units of every kind that a naive comparison would take for broken. `last` is for the second system.
fn awkward_units(last: bool) -> String {
    let idle = "ExecStart=/usr/bin/sleep infinity";
    let only_last = |text| if last { text } else { "" };
    format!(
        r#"units."masked.service" = service "{idle}" // {{ enable = {first}; }};
           units."condition.service" = service "{idle}\n[Unit]\n{condition}";
           units."skipped.service" = service "{skip}\n{idle}";
           units."once.service" = service "Type=oneshot\nExecStart=/usr/bin/true";
           units."lazy.socket" = {{ text = "[Socket]\nListenStream=/run/lazy"; wantedBy = [ "sockets.target" ]; }};
           units."lazy.service".text = "[Service]\n{idle}\nEnvironment=LAST={last}";
           units."backup.timer" = {{ text = "[Timer]\nOnActiveSec=1d"; wantedBy = [ "timers.target" ]; }};
           units."backup.service".text = "[Service]\nType=oneshot\n{idle}";
           units."broken.service".text = "[Service]\nExecStart=/usr/bin/false";
           units."noisy.service" = service "{idle}";"#,
        first = !last,
        condition = only_last("ConditionPathExists=/nowhere"),
        skip = only_last("ExecCondition=/usr/bin/false"),
    )
}

fn set_system(workspace: &Workspace, host: &Host, system: &str, settings: &str) {
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(system, settings)));
}

fn unhealthy(workspace: &Workspace) -> Value {
    workspace.guard("status --json").succeeds().json()["hosts"][0]["unhealthy"].clone()
}

fn events(workspace: &Workspace, name: &str) -> Vec<Value> {
    let entries = workspace.guard("log --json").succeeds().json_lines();
    entries.into_iter().filter(|entry| entry["event"] == name).collect()
}

#[test]
fn only_the_services_that_a_switch_left_stopped_are_named_until_they_run_again() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("stops"));
    let first = r#"generation = "first"; services = [ "db" "a\\x2db" "gone" ];"#;
    host.rebuild("switch", &format!("{first} {}", awkward_units(false)));
    host.sh("systemctl start lazy broken");
    eventually(|| host.sh("systemctl is-failed broken || true") == "failed");
    let second = r#"generation = "second"; services = [ "db" "a\\x2db" ];
        leaveStopped = [ "db.service" "a\\x2db.service" "noisy.service" ];
        activation = "systemctl start --no-block backup";"#;
    let second = format!("{second} {}", awkward_units(true));
    set_system(&workspace, &host, &second, r#"guard.ignoreUnits = [ "nois*" ];"#);

    let deploy = workspace.guard("-s").succeeds().says("warning: 'web' is unhealthy");
    deploy.says("db.service stopped").says("journalctl -e -u ");
    let both = json!([r"a\x2db.service", "db.service"]);
    assert_eq!(events(&workspace, "unhealthy")[0]["units"], both);
    assert_eq!(unhealthy(&workspace), both);
    let failed_fix = second.replace("second", "third");
    set_system(&workspace, &host, &failed_fix, r#"guard.ignoreUnits = [ "nois*" ];"#);
    let again = workspace.guard("-s --require-healthy --soak 0");
    again.clone().exits(3).says("db.service stopped").never_says("broken.service");
    workspace.guard("release").succeeds();
    again.exits(3).says("db.service has not recovered");

    host.sh(r"systemctl start 'a\x2db'");
    let table = workspace.guard("status").succeeds().stdout;
    assert!(table.contains("unhealthy: db.service"), "{table}");
    host.sh("systemctl start db");
    assert_eq!(unhealthy(&workspace), json!([]));
}

#[test]
fn what_a_boot_has_broken_is_found_by_the_next_call_under_that_lease() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("boots"));
    host.rebuild("switch", r#"generation = "old"; services = [ "db" ];"#);
    let sick = r#"generation = "new"; units."db.service" = service "ExecStart=/usr/bin/false";"#;
    set_system(&workspace, &host, sick, "");
    workspace.guard("-s --boot --keep-on-reboot").succeeds();
    host.reboot();
    eventually(|| host.sh("systemctl is-failed db || true") == "failed");

    let check = workspace.guard("run . --require-healthy --soak 0 --release-if true -- true");

    check.exits(3).says("db.service failed");
    workspace.guard("release").succeeds();
    let again = workspace.guard("-s --reboot --require-healthy --soak 0");
    again.exits(3).says("db.service has not recovered");
}

#[test]
fn a_unit_that_fails_between_two_calls_is_no_fault_of_the_second() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("between"));
    let job = r#"units."job.service".text = "[Service]\nExecStart=/usr/bin/false";"#;
    host.rebuild("switch", &format!(r#"generation = "old"; {job}"#));
    set_system(&workspace, &host, r#"generation = "new";"#, "");
    workspace.guard("-s --boot").succeeds();
    host.sh("systemctl start job");
    eventually(|| host.sh("systemctl is-failed job || true") == "failed");

    workspace.guard("run . --require-healthy --soak 0 -- true").succeeds();
}

#[test]
fn required_health_comes_before_release_if_and_has_to_last() {
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("soaks"));
    let settings = format!(r#"sshUser = "{}"; guard.requireHealthy = true;"#, account::SUDO_FREE);
    let system = |generation| {
        format!(
            r#"generation = "{generation}";
               units."app.service" = service "Restart=always\nExecStart=/usr/bin/sleep infinity";
               units."slow.service".text = "[Service]\nType=oneshot\nExecStart=/usr/bin/sh -c 'until [ -e /run/go ]; do sleep 0.05; done'";"#
        )
    };
    set_system(&workspace, &host, &system("one"), &settings);
    workspace.guard("-s --soak 0 --release-if true").succeeds().says("is healthy").says("released");

    let start = format!("ssh {} systemctl start --no-block slow", host.login("root"));
    let mut run =
        workspace.guard(format!("run . --soak 1h --release-if 'touch ran' -- {start}")).spawn();
    run.wait_for("waiting for slow.service");
    host.write("/run/go", "");
    run.wait_for("has to stay healthy");
    host.sh("systemctl kill --signal KILL app");
    run.finish().exits(3).says("validation FAILED").says("app.service keeps restarting");

    assert!(!workspace.path().join("ran").exists());
    let verdicts: Vec<_> =
        events(&workspace, "validated").iter().map(|e| e["passed"].clone()).collect();
    assert_eq!(verdicts, [true, false]);
    let status = workspace.guard("status --json").succeeds().json();
    assert_eq!(status["hosts"][0]["lease"]["phase"], "failed");
}

#[test]
fn a_host_without_systemd_is_judged_by_its_system_and_one_that_cannot_be_asked_fails() {
    let (host, workspace) = (Host::start(), Workspace::new("asks"));
    let old = host.rebuild("switch", r#"generation = "old";"#);
    let undone =
        format!(r#"generation = "new"; activation = "ln -sfn {old} /run/current-system";"#);
    set_system(&workspace, &host, &undone, "");
    workspace.guard("-s --require-healthy").exits(3).says(&format!("it runs {old}, and not"));

    set_system(&workspace, &host, r#"generation = "new";"#, "");
    workspace.guard("-s --require-healthy --soak 1h").succeeds().says("is healthy");

    // The mark of a running systemd, with none behind it.
    host.sh("mkdir -p /run/systemd/system");
    workspace.guard("run . -- true").succeeds().says("health not checked");
    workspace.guard("run . --require-healthy -- true").exits(3).says("could not be checked");
}

#[test]
fn a_bad_pattern_or_soak_is_named() {
    let workspace = Workspace::new("typos");
    workspace.set_deploy(r#"guard.ignoreUnits = [ "db[" ]; nodes.web = { hostname = "127.0.0.1"; profiles.system = { }; };"#);
    workspace.guard("status").exits(2).says("ignoreUnits: 'db[' is not a pattern");
    workspace.guard("--soak briefly").exits(2).says("'briefly' is not a duration");
}

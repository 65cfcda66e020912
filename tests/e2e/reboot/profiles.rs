//! Nodes that have more than a system, or less.

use super::*;

/// Its activation writes its generation, its account and the booted generation to /tmp/home.
fn home(generation: &str, then: &str) -> String {
    let activation = format!(
        r#"[[ ''${{BOOT:-}} != 1 ]] || exit 0; echo {generation} $(id -un) $(cat /run/booted-system/generation) >>/tmp/home; {then}"#
    );
    format!(
        r#"{{ user = "alice"; path = app {{ generation = "{generation}"; activation = ''{activation}''; }}; }}"#
    )
}

fn with_home(workspace: &Workspace, host: &Host, generation: &str, then: &str) {
    let profiles = format!(
        r#"profiles.system.path = system {{ generation = "{generation}"; }}; profiles.home = {};"#,
        home(generation, then)
    );
    workspace.set_deploy(format!("nodes.web = {};", host.node_with("", &profiles)));
}

#[test]
fn a_home_is_activated_after_each_boot_and_before_the_validation() {
    let ((host, _), workspace) = (running_old(), Workspace::new("home"));
    with_home(&workspace, &host, "one", "");
    let check = format!("ssh {} cat /tmp/home >seen", host.login("root"));
    workspace.guard("-s --reboot --soak 0 --release-if").arg(check).succeeds();
    assert_eq!(workspace.read("seen"), "one alice one\n");
    workspace.guard("-s --reboot --skip-unchanged").succeeds().says("unchanged");

    with_home(&workspace, &host, "two", "echo in the way; false");
    let deploy = workspace.guard("-s --reboot --rollback-on-fail --soak 0 --release-if true");
    deploy.exits(3).says("profile 'home' FAILED").says("in the way").never_says("validating");
    assert_eq!(host.read("/tmp/home"), "one alice one\n");
    assert_eq!(host.boots(), 4);
}

#[test]
fn a_home_that_fails_after_the_boot_of_a_rollback_is_remembered() {
    let ((host, _), workspace) = (running_old(), Workspace::new("home"));
    let set = |generation| {
        let system =
            format!(r#"profiles.system.path = system {{ generation = "{generation}"; }};"#);
        let home = home("one", &format!("[ ! -e {FAIL} ]"));
        let later = self::home("later", "");
        let homes = format!("profiles.home = {home}; profiles.later = {later};");
        workspace.set_deploy(format!("nodes.web = {};", host.node_with("", &(system + &homes))))
    };
    let failed =
        || workspace.guard("status").succeeds().stdout.matches("activation failed").count();
    const FAIL: &str = "/nix/var/fail";
    set("one").guard("-s --release-if true").succeeds();
    set("two").guard("-s").succeeds();
    host.write(FAIL, "");

    workspace.guard("rollback .#web --reboot").exits(3).says("profile 'home' FAILED");

    assert_eq!(failed(), 1);
    workspace.guard("release").succeeds().says("failed to activate");
    set("one").guard("-s --skip-unchanged .#web.later").succeeds().says("Deployment confirmed");
    workspace.guard("-s --skip-unchanged .#web.home").exits(1);

    host.sh(format!("rm {FAIL}"));
    workspace.guard("release").succeeds();
    set("three").guard("-s .#web.system").succeeds();
    workspace.guard("rollback .#web --reboot").succeeds();
    assert_eq!(failed(), 0);
}

#[test]
fn a_deploy_that_leaves_the_system_profile_alone_is_refused_first() {
    let ((host, _), workspace) = (running_old(), Workspace::new("none"));
    let system = r#"path = system { generation = "new"; };"#;
    for profiles in [
        format!("profiles.nixos = {{ {system} }};"),
        format!(
            r#"profiles.system = {{ {system} profilePath = "/nix/var/nix/profiles/other"; }};"#
        ),
        format!("profiles.home = {};", home("new", "")),
    ] {
        workspace.set_deploy(format!("nodes.web = {};", host.node_with("", &profiles)));
        workspace.guard("-s --reboot").exits(77).says("a boot would start the old system");
    }
    with_home(&workspace, &host, "new", "");
    workspace.guard("-s --reboot .#web.home").exits(77);
    assert_eq!(host.boots(), 1);

    let renamed = r#"profilePath = "/nix/var/nix/profiles/system";"#;
    let profiles = format!("profiles.nixos = {{ {system} {renamed} }};");
    workspace.set_deploy(format!("nodes.web = {};", host.node_with("", &profiles)));
    workspace.guard("-s --reboot --guard-dry-run").succeeds();
}

#[test]
fn without_a_trial_that_is_said_first_and_a_failed_system_stays_the_default() {
    let ((host, _), workspace) = (running_old(), Workspace::new("plain"));
    workspace.set_deploy(format!("nodes.web = {};", node(&host, "")));

    let deploy = workspace.guard("-s --reboot --soak 0 --release-if false").exits(3);

    let (before, after) = deploy.stderr.split_once("lease taken").unwrap();
    assert!(before.contains("gets no trial boot"), "{deploy}");
    assert!(after.contains("will start the NEW system at its next boot"), "{deploy}");
    host.reboot();
    assert_eq!(host.generation(), "new");
}

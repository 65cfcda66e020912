//! Profiles that are not what they look like, and a service that the switch leaves stopped.

use super::*;

const PROFILES: &str = "/nix/var/nix/profiles";

/// `profiles` is Nix, and may use the variable `generation`.
fn deploy(workspace: &Workspace, host: &Host, generation: &str, profiles: &str) {
    let address = host.address();
    workspace.set_deploy(format!(
        r#"magicRollback = false;
        nodes.web = {{
          hostname = "{address}"; sshUser = "zsh-user"; user = "root";
          profiles = let generation = "{generation}"; in {{ {profiles} }};
        }};"#
    ));
}

#[test]
fn a_containers_system_goes_back_by_its_own_activation_and_leaves_the_host_alone() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let path = format!("{PROFILES}/per-container/box");
    host.sh(format!("mkdir -p {PROFILES}/per-container"));
    let profiles = format!(
        r#"system.path = system {{ inherit generation; }};
        box.profilePath = "{path}";
        box.path = activatable (system {{ generation = "box-${{generation}}"; }}).toplevel
          "[[ \${{BOOT:-}} == 1 ]] || cat generation >/tmp/box";"#
    );
    host.rebuild("switch", r#"generation = "first";"#);
    for (generation, flags) in [("old", "--release-if true"), ("new", "")] {
        deploy(&mine, &host, generation, &profiles);
        mine.guard(format!("-s {flags}")).succeeds();
    }

    mine.guard("rollback .#web.box").succeeds();

    assert_eq!([host.read("/tmp/box"), host.generation_of(&path)], ["box-old"; 2]);
    assert_eq!(generations(&host), ["new"; 3]);
}

#[test]
fn a_profile_that_its_own_activation_moves_is_rolled_back_all_the_same() {
    let path = format!("{PROFILES}/per-user/root/home-manager");
    let profiles = format!(
        r##"home-manager.path = let
          activate = "#!/bin/sh\nhere=$(dirname $(realpath $0)); nix-env -p {path} --set $here; cat $here/generation >/tmp/home";
        in activatable (build "home-manager-generation" {{ inherit generation activate; }}
          "install -D $activatePath $out/activate; cp $generationPath $out/generation") "[[ \${{BOOT:-}} == 1 ]] || ./activate";"##
    );
    // After `--boot`, the profile holds deploy-rs's wrapper, which the activation replaces.
    for (is_guarded, first) in [(true, ""), (true, "--boot"), (false, "")] {
        let (host, mine) = (Host::start(), Workspace::new("mine"));
        for (generation, flag) in [("old", first), ("new", "")] {
            deploy(&mine, &host, generation, &profiles);
            let call =
                if is_guarded { mine.guard("-s --release-if true") } else { mine.deploy_rs("-s") };
            call.args(flag).succeeds();
            mine.guard("release").succeeds();
        }

        mine.guard("rollback .").succeeds().says("'web' rolled back");

        assert_eq!([host.read("/tmp/home"), host.generation_of(&path)], ["old"; 2]);
        // An activation that ends where it began is told from one that never ran.
        for (sudo, exit) in [("sudo -u", 0), ("true", 3)].into_iter().filter(|_| !is_guarded) {
            deploy(&mine, &host, "old", &format!(r#"{profiles} home-manager.sudo = "{sudo}";"#));
            mine.guard("-s").exits(exit);
        }
    }
}

#[test]
fn a_backslash_in_a_profiles_name_or_path_is_no_obstacle() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let profiles = format!(
        r#""a\\b".path = app {{ inherit generation; activation = "cat generation >/tmp/named"; }};
        placed.profilePath = "{PROFILES}/c\\d";
        placed.path = app {{ inherit generation; activation = "cat generation >/tmp/placed"; }};"#
    );
    for (generation, flags) in [("old", "--release-if true"), ("new", "")] {
        deploy(&mine, &host, generation, &profiles);
        mine.guard(format!("-s {flags}")).succeeds();
    }

    mine.guard("rollback .").succeeds().never_says("warning");
    mine.guard("rollback .").succeeds().says("nothing to undo");

    assert_eq!([host.read("/tmp/named"), host.read("/tmp/placed")], ["old"; 2]);
    mine.guard("reconcile").succeeds();
}

#[test]
fn a_service_that_stays_stopped_comes_with_the_command_that_starts_it() {
    let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
    // Only a running service wants it, so no switch starts it.
    let units = r#"units."web.service" = service "ExecStart=/usr/bin/sleep infinity";
        units."db.service" = {
          text = "[Service]\nExecStart=/usr/bin/sleep infinity"; wantedBy = [ "web.service" ];
        };"#;
    host.rebuild("switch", &format!(r#"generation = "good"; {units}"#));
    set_web(&mine, &host, "bad", &format!(r#"{units} leaveStopped = [ "db.service" ];"#), "");
    mine.guard("-s --require-healthy --soak 0").exits(3).says("db.service stopped");

    let rollback = mine.guard("rollback .").exits(3).says("still unhealthy");
    mine.guard("rollback .").exits(3).says("nothing to undo").says("still unhealthy");
    let lenient = format!(r#"{units} leaveStopped = [ "db.service" ];"#);
    set_web(&mine, &host, "bad", &lenient, "guard.requireHealthy = false;");
    mine.guard("rollback .").succeeds().says("still unhealthy");
    set_web(&mine, &host, "bad", &lenient, "");

    host.sh(rollback.stderr.lines().find(|line| line.contains("systemctl restart")).unwrap());
    assert_eq!(host.sh("systemctl is-active db"), "active");
    mine.guard("rollback .").succeeds().never_says("unhealthy");
}

#[test]
fn a_unit_that_fails_on_the_old_system_fails_the_rollback_unless_it_did_before_the_deploy() {
    let job = r#"units."job.service" = service "Type=oneshot\nRemainAfterExit=yes\nExecStart=/usr/bin/test ! -e /var/lib/broken";"#;
    for (was_broken, flags, exit) in [(false, "", 3), (true, "", 0), (true, "--require-healthy", 3)]
    {
        let (host, mine) = (Host::builder().systemd().start(), Workspace::new("mine"));
        host.rebuild("switch", &format!(r#"generation = "old"; {job}"#));
        host.sh("touch /var/lib/broken");
        if was_broken {
            host.sh("! systemctl restart job");
        }
        set_web(&mine, &host, "new", "", "");
        mine.guard("-s").succeeds();

        mine.guard(format!("rollback . {flags}")).exits(exit).says("job.service failed");

        assert_eq!(generations(&host), ["old"; 3]);
    }
}

#[test]
fn a_task_that_dies_is_blamed_only_on_the_profiles_of_its_login() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let profiles = r#"system.path = system { inherit generation; };
        app.sshUser = "root";
        app.path = app { inherit generation; activation = "[ ! -e /tmp/die ] || pkill -KILL -s 0"; };"#;
    for (generation, flags) in [("old", "--release-if true"), ("new", "")] {
        deploy(&mine, &host, generation, profiles);
        mine.guard(format!("-s {flags}")).succeeds();
    }
    host.write("/tmp/die", "");

    mine.guard("rollback .").exits(3).says("did not run to its end");

    assert_eq!(generations(&host), ["old"; 3]);
    let shown = mine.guard("status").succeeds().stdout;
    let failed = Vec::from_iter(shown.lines().filter(|row| row.contains("activation failed")));
    assert!(matches!(failed[..], [row] if row.starts_with("web.app")), "{shown}");
}

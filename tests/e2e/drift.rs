//! A deploy over a change made outside the guard, and of a system that has failed before.

use crate::bed::{Call, Host, Workspace};

const PROFILE: &str = "/nix/var/nix/profiles/system";
const OUTSIDE: &str = "changed outside the guard";

fn system(generation: &str, more: &str) -> String {
    format!(
        r#"name = "web"; generation = "{generation}"; label = "26.05.20260710.8f0500b"; {more}"#
    )
}

fn commit(workspace: &Workspace, host: &Host, generation: &str, more: &str) -> String {
    let node = host.node_with(&system(generation, more), "");
    workspace.set_deploy(format!("nodes.web = {node};")).commit(generation)
}

fn deploy(workspace: &Workspace) -> Call {
    workspace.guard("-s --release-if true")
}

/// A host that the guard has deployed "one" to, and a workspace that has gone on to "two".
fn deployed() -> (Host, Workspace) {
    let (host, workspace) = (Host::start(), Workspace::new("main"));
    host.rebuild("switch", &system("installed", ""));
    commit(&workspace, &host, "one", "");
    deploy(&workspace).succeeds().never_says(OUTSIDE);
    commit(&workspace, &host, "two", "");
    (host, workspace)
}

#[track_caller]
fn is_refused(workspace: &Workspace) -> bool {
    workspace.guard("--guard-dry-run").succeeds().stdout.contains("decision: refuse")
}

#[test]
fn a_hot_fix_is_refused_by_its_generation_and_time_until_it_is_allowed() {
    let (host, workspace) = deployed();
    let fix = host.rebuild("switch", &system("fix", ""));
    host.sh(format!("touch -h -d 2026-07-10T08:30:00Z {PROFILE}-3-link"));
    host.wipe_root_at_boot();
    host.reboot();

    let refused = workspace.guard("-s --json").exits(77).says(&format!("generation 3, {fix}"));
    let refused = refused.says("2026-07-10 08:30:00Z").says("deploy-guard --allow-drift");
    assert_eq!(refused.json()["hosts"][0]["refusals"][0]["check"], "drift");
    for flag in ["--rolling", "--no-lock", "--allow-downgrade"] {
        deploy(&workspace).arg(flag).exits(77).says(OUTSIDE);
    }
    let log = workspace.guard("log").succeeds().stdout;
    assert!(log.contains(" changed nothing (refused: drift)\n"), "{log}");
    assert!(!log.contains("acquired") && !log.contains("unused"), "{log}");
    let plan = workspace.guard("plan -s").exits(77).says("plan --allow-drift");
    let plan = plan.never_says(OUTSIDE).never_says("REFUSED").stdout;
    assert!(plan.contains(OUTSIDE) && plan.contains("host has:  generation 3"), "{plan}");
    workspace.guard("run . -- true").succeeds().says(OUTSIDE);
    assert!(is_refused(&workspace));
    assert_eq!(host.generation(), "fix");

    let allowed = deploy(&workspace).arg("--allow-drift").succeeds();
    assert_eq!(allowed.stderr.matches(OUTSIDE).count(), 1, "{allowed}");
    let journal = workspace.guard("log --json").succeeds().json_lines();
    let entry = journal.iter().find(|entry| entry["flag"] == "--allow-drift").unwrap();
    assert!(entry["detail"].as_str().unwrap().contains("generation 3"));
    commit(&workspace, &host, "three", "");
    deploy(&workspace).succeeds().never_says(OUTSIDE);
}

#[test]
fn a_fix_that_only_runs_or_only_waits_for_a_boot_is_refused_too() {
    let (host, workspace) = deployed();
    host.rebuild("test", &system("fix", ""));
    deploy(&workspace).exits(77).says("a system with no generation").says("made:");
    host.reboot();
    assert!(!is_refused(&workspace));

    host.rebuild("boot", &system("fix", ""));
    deploy(&workspace).exits(77).says("generation 3");

    let node = host.node_with(&system("two", ""), "guard.checkDrift = false;");
    deploy(workspace.set_deploy(format!("nodes.web = {node};"))).succeeds().says(OUTSIDE);
}

#[test]
fn the_same_system_passes_from_any_commit_and_so_does_one_that_the_guard_deployed() {
    let (host, workspace) = deployed();
    let stale = workspace.worktree("stale");
    host.rebuild("switch", &system("two", ""));
    assert!(!is_refused(&workspace));
    deploy(&workspace).succeeds();
    commit(&workspace, &host, "three", "");
    deploy(&workspace).succeeds();

    commit(&workspace, &host, "four", "");
    let colleague = workspace.clone_as("colleague");
    host.sh(format!(
        "nix-env -p {PROFILE} --rollback; {PROFILE}/bin/switch-to-configuration switch"
    ));
    assert!(!is_refused(&colleague));
    host.rebuild("switch", &system("one", ""));
    assert!(!is_refused(&colleague));

    commit(&stale, &host, "mine", "");
    host.rebuild("switch", &system("mine", ""));
    assert!(is_refused(&colleague));
    deploy(&stale).succeeds();
}

#[test]
fn a_revision_passes_only_if_it_is_clean_and_in_what_is_deployed() {
    let (host, workspace) = deployed();
    let (had, branch) = (workspace.git("rev-parse HEAD"), workspace.worktree("fix"));
    let unmerged = branch.write("fix", "fix").commit("Fix it");
    commit(&workspace, &host, "three", "");
    let rebuild = |action: &str, revision: &str| {
        host.rebuild(action, &system("fix", &format!(r#"configurationRevision = "{revision}";"#)));
    };
    for (action, revision, refuses) in [
        ("boot", &*had, false),
        ("switch", &had[..7], false),
        ("switch", &format!("{had}-dirty"), true),
        ("switch", "0123456789abcdef", true),
        ("switch", &unmerged, true),
    ] {
        rebuild(action, revision);
        assert_eq!(is_refused(&workspace), refuses, "{action} {revision}");
    }

    workspace.git("merge --squash fix");
    workspace.commit("Squash");
    deploy(&workspace).succeeds();
}

#[test]
fn a_host_that_upgrades_itself_passes_with_a_warning() {
    let (host, workspace) = deployed();
    let timer = r#"units."nixos-upgrade.timer".text = "[Timer]\nOnCalendar=daily\n";"#;
    host.rebuild("switch", &system("upgraded", timer));

    deploy(&workspace).succeeds().says(OUTSIDE);
}

#[test]
fn on_such_a_host_a_change_that_no_upgrade_can_have_made_is_refused() {
    let units = r#"
        units."nixos-upgrade.timer" = {
          text = "[Unit]\nDefaultDependencies=no\n[Timer]\nOnActiveSec=1d\n"; wantedBy = [ "multi-user.target" ];
        };
        units."nixos-upgrade.service".text =
          "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nStandardOutput=null\nExecStart=/usr/bin/true";"#;
    let (host, workspace) = (Host::builder().systemd().start(), Workspace::new("main"));
    commit(&workspace, &host, "one", units);
    deploy(&workspace).succeeds();
    commit(&workspace, &host, "two", units);
    host.rebuild("test", &system("fix", units));
    assert!(is_refused(&workspace));

    host.rebuild("switch", &system("fix", units));
    let make = |when: &str| host.sh(format!("touch -h -d '{when}' {PROFILE}-2-link"));
    make("1 minute");
    host.sh("systemctl stop nixos-upgrade.timer");
    assert!(!is_refused(&workspace));
    for last_run in ["systemctl start nixos-upgrade.timer", "systemctl start nixos-upgrade"] {
        host.sh(last_run);
        make("1 minute");
        assert!(is_refused(&workspace), "{last_run}");
        make("1 hour ago");
        assert!(!is_refused(&workspace), "{last_run}");
    }
}

#[test]
fn a_specialisation_a_pending_reboot_and_what_run_or_reconcile_recorded_pass() {
    let (host, workspace) = deployed();
    commit(&workspace, &host, "two", r#"specialisations.spare = { generation = "spare"; };"#);
    deploy(&workspace).succeeds();
    host.sh(format!("{PROFILE}/specialisation/spare/bin/switch-to-configuration test"));
    for generation in ["three", "four"] {
        commit(&workspace, &host, generation, "");
        workspace.guard("-s --boot").succeeds().never_says(OUTSIDE);
    }

    let fix = host.rebuild("switch", &system("fix", ""));
    assert!(is_refused(&workspace));
    workspace.guard("reconcile --accept").succeeds();
    deploy(&workspace).succeeds().never_says(OUTSIDE);

    let (other, root) = (host.rebuild("dry-activate", &system("other", "")), host.login("root"));
    assert_ne!(other, fix);
    let switch =
        format!("nix-env -p {PROFILE} --set {other}; {other}/bin/switch-to-configuration switch");
    workspace.guard(format!("run . -- ssh {root}")).arg(switch).succeeds();
    assert_eq!(host.generation(), "other");
    deploy(&workspace).succeeds().never_says(OUTSIDE);
}

#[test]
fn only_the_profiles_that_are_deployed_count() {
    let (host, workspace) = (Host::start(), Workspace::new("main"));
    let home = r#"profiles = {
        system.path = system { generation = "one"; };
        home = { user = "bob"; profilePath = "/home/bob/profile"; path = app { generation = "one"; }; };
    };"#;
    workspace.set_deploy(format!("nodes.web = {};", host.node_with("", home))).commit("Start");
    deploy(&workspace).succeeds();
    let other = host.rebuild("dry-activate", &system("other", ""));

    host.sh(format!("nix-env -p /home/bob/profile --set {other}"));
    deploy(&workspace).exits(77).says("profile:   home").says("generation 2");
    deploy(&workspace).arg(".#web.system").succeeds();

    host.sh("rm /home/bob/profile*");
    host.rebuild("switch", &system("fix", ""));
    deploy(&workspace).arg(".#web.home").succeeds();
}

#[test]
fn a_hot_fix_stays_one_after_a_rollback_and_keeps_the_downgrade_check_on() {
    let (host, workspace) = deployed();
    let stale = workspace.worktree("stale");
    commit(&workspace, &host, "three", "");
    deploy(&workspace).succeeds();
    let level = workspace.worktree("level");
    host.rebuild("switch", &system("fix", ""));
    deploy(&stale).arg("--allow-drift").exits(77).says("merged work that you lack");

    commit(&workspace, &host, "four", "");
    workspace.guard("-s --allow-drift").succeeds();
    workspace.guard("rollback .").succeeds();
    workspace.guard("release .").succeeds();
    assert_eq!(host.generation(), "fix");

    deploy(&workspace).exits(77).says(OUTSIDE).says("generation 4");
    deploy(&stale).arg("--allow-drift").exits(77).says("merged work that you lack");
    workspace.guard("reconcile --accept").succeeds().says("accepted as it is");
    assert!(is_refused(&stale));
    deploy(&level).succeeds().never_says(OUTSIDE);
}

#[test]
fn a_fix_that_only_ran_stays_one_but_the_system_from_before_the_guard_is_none() {
    let (host, workspace) = (Host::start(), Workspace::new("main"));
    host.rebuild("switch", &system("installed", ""));
    commit(&workspace, &host, "one", "");
    workspace.guard("-s").succeeds();
    workspace.guard("rollback .").succeeds();
    deploy(&workspace).succeeds().never_says(OUTSIDE);

    host.rebuild("test", &system("fix", ""));
    commit(&workspace, &host, "two", "");
    workspace.guard("-s --allow-drift --release-if false --rollback-on-fail").exits(3);
    assert_eq!(host.generation(), "fix");

    deploy(&workspace).exits(77).says(OUTSIDE);
}

#[test]
fn the_very_system_that_was_rolled_back_for_failing_says_so() {
    let (host, workspace) = deployed();
    workspace.guard("-s --release-if false --rollback-on-fail").exits(3).never_says("the very");

    workspace.write("README", "text").commit("Change nothing that is deployed");
    let again = deploy(&workspace).succeeds();
    again.says("gets the very system that failed validation and was rolled back");

    commit(&workspace, &host, "three", r#"activation = "[[ -e /run/ready ]]";"#);
    workspace.guard("-s").exits(1).never_says("the very");
    host.sh("touch /run/ready");
    deploy(&workspace).succeeds().says("failed to activate and was rolled back");

    commit(&workspace, &host, "four", "");
    deploy(&workspace).succeeds().never_says("the very");
    commit(&workspace, &host, "three", r#"activation = "[[ -e /run/ready ]]";"#);
    deploy(&workspace).succeeds().never_says("the very");
}

#[test]
fn a_hot_fix_that_a_rollback_of_the_first_release_restored_is_known_by_the_journal() {
    for action in ["switch", "test"] {
        let (host, workspace) = deployed();
        let fix = host.rebuild(action, &system("fix", ""));
        workspace.guard("-s --allow-drift --release-if false --rollback-on-fail --soak 0").exits(3);
        workspace.guard("release").succeeds();
        // That release wrote the same note, but for this list.
        let note = "/nix/var/deploy-guard/profile.%nix%var%nix%profiles%system";
        assert!(host.read(note).contains("outside"));
        host.write(note, host.read(note).replace("outside", "unread"));

        let colleague = workspace.clone_as("colleague");
        deploy(&colleague).exits(77).says(OUTSIDE).says(&fix);
        deploy(&colleague).arg("--allow-drift").succeeds();
    }
}

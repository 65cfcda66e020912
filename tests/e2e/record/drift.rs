//! What a host runs is known: whoever changed it, and whatever became of its disks.

use serde_json::json;

use super::*;
use crate::bed::{PATH, account};

/// The profile's and the host's fields of these names, in `status --json`.
#[track_caller]
fn status(workspace: &Workspace, keys: &[&str]) -> Value {
    let host = &workspace.guard("status --json").succeeds().json()["hosts"][0];
    keys.iter().map(|key| host.get(key).unwrap_or(&host["profiles"][0][key]).clone()).collect()
}

fn commit_web(workspace: &Workspace, host: &Host, generation: &str, system: &str) -> String {
    set_web(workspace, host, generation, system, "");
    workspace.commit(&format!("Deploy {generation}"))
}

#[test]
fn a_failed_experiment_is_shown_and_told_to_whoever_comes_next() {
    let host = Host::start();
    let main = Workspace::deploying("main", &host);
    let branch = main.worktree("branch");
    let commit = commit_web(&branch, &host, "experiment", "");
    main.write("other", "work").commit("Move on");

    branch.guard("-s --lock-holder a1 --release-if false").exits(3);

    let work = format!("unmerged work that failed validation: {commit:.7} Deploy experiment");
    branch.guard("release --lock-holder a1").succeeds().says(&format!("'web' is left on {work}"));
    let logins = host.logins();
    let table = main.guard("status").succeeds().stdout;
    assert_eq!(host.logins(), logins + 1);
    let table = regex::Regex::new(r"\d+[sm] +").unwrap().replace(&table, "[age] ");
    insta::assert_snapshot!(table.replace(&commit[..7], "0000000"), @"
    NODE  LEASE  RUNS                       BY  WHEN  NOTE
    web   free   0000000 Deploy experiment  a1  [age] unmerged, validation failed, 1 behind main
    ");
    let keys = ["revision", "holder", "dirty", "merged", "behind", "validation", "drift"];
    assert_eq!(status(&main, &keys), json!([commit, "a1", false, false, 1, "failed", false]));
    main.guard("acquire .").succeeds().says("'web' was left by 'a1' ").says(&work);

    main.git("merge --squash branch");
    main.commit("Squash");
    assert_eq!(status(&main, &["merged", "behind"]), json!([true, 1]));
    main.guard("-s --release-if true").succeeds().never_says("left");
    assert_eq!(status(&main, &["behind", "validation"]), json!([0, "passed"]));
}

#[test]
fn a_hot_fix_is_drift_and_a_specialisation_or_a_pending_reboot_is_none() {
    let host = Host::start();
    let workspace = Workspace::deploying("one", &host);
    let state = || status(&workspace, &["drift", "reboot_pending", "subject"]);
    assert_eq!(state(), json!([null, null, null]));
    workspace.guard("-s").succeeds();
    host.reboot();

    let fix = host.rebuild("switch", r#"generation = "fix";"#);
    assert_eq!(state(), json!([true, false, null]));
    commit_web(&workspace, &host, "two", r#"kernel = "6.18";"#);
    workspace.guard("-s --allow-drift").succeeds().says("changed outside the guard").says(&fix);
    assert_eq!(last(&host_journal(&host), "drift")["changes"][0]["to"], fix);
    assert_eq!(state(), json!([false, true, "Deploy two"]));

    commit_web(&workspace, &host, "three", "");
    workspace.guard("-s --boot").succeeds().never_says("outside");
    assert_eq!(state(), json!([false, true, "Deploy three"]));

    let hot_fix = format!("ssh {} ln -sfn {fix} /run/current-system", host.login("root"));
    let nix = format!(r#"[[ $1 != copy ]] || {hot_fix}; PATH={PATH} exec nix "$@""#);
    let during_the_copy = workspace.machine().fake_program("nix", &nix);
    workspace.guard("-s").path_first(&during_the_copy).exits(77).says("outside the guard");
    host.sh(format!("{SYSTEM_PROFILE}/bin/switch-to-configuration test"));
    let allowed = workspace.guard("-s --allow-drift").path_first(during_the_copy);
    allowed.succeeds().says("outside the guard");
    assert_eq!(last(&host_journal(&host), "drift")["changes"][0]["path"], "/run/current-system");

    // The bed's systems have no specialisations, so this generation is made of plain folders.
    host.sh(format!(
        "mkdir -p /run/base/specialisation /run/gaming; ln -s /run/gaming /run/base/specialisation
         ln -sfn /run/base {SYSTEM_PROFILE}; ln -sfn /run/base /run/current-system"
    ));
    workspace.guard("reconcile --accept").succeeds();
    host.sh("ln -sfn /run/gaming /run/current-system");
    assert_eq!(status(&workspace, &["drift"]), json!([false]));
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn the_downgrade_check_outlasts_a_wiped_root_and_a_full_disk() {
    let host = Host::start();
    let workspace = Workspace::deploying("one", &host);
    let stale = workspace.worktree("stale");
    let is_refused = |behind: &Workspace| {
        behind.guard("--guard-dry-run").succeeds().stdout.contains("decision: refuse")
    };
    commit_web(&workspace, &host, "two", "");
    workspace.guard("-s --release-if true").succeeds().never_says("warning");
    let later = workspace.worktree("later");

    host.wipe_root_at_boot();
    host.reboot();
    assert!(is_refused(&stale));

    host.sh("for dir in /var/lib/deploy-guard /nix/var/deploy-guard; do
               mkdir -p $dir; mount -t tmpfs -o size=4k tmpfs $dir; head -c 4096 /dev/zero >$dir/full
             done");
    commit_web(&workspace, &host, "three", "");
    let warning = "downgrade check: /nix/var/deploy-guard: No space left on device";
    workspace.guard("-s --release-if true").succeeds().says(warning);
    assert!(is_refused(&later));
}

#[test]
fn an_account_that_cannot_write_the_durable_note_hears_of_it_once_the_root_was_wiped() {
    let host = Host::start();
    let workspace = Workspace::new("blue");
    let (address, user) = (host.address(), account::NO_SUDO);
    workspace.set_deploy(format!(
        r#"nodes.web = {{ hostname = "{address}"; sshUser = "{user}"; user = "{user}";
             profiles.app.path = app {{ generation = "one"; }}; }};"#
    ));
    let share = format!("install -d -o {user} /run/deploy-guard /var/lib/deploy-guard");
    host.sh(&share);
    workspace.guard("-s").succeeds().never_says("may forget");

    host.sh(format!("rm -r /var/lib/deploy-guard; {share}"));

    workspace.guard("run . -- true").succeeds().says("/nix/var/deploy-guard: Permission denied");
}

#[test]
fn a_journal_is_kept_behind_a_link_only_if_root_made_it() {
    let host = Host::start();
    host.sh("ln -s /home/persist/guard /var/lib/deploy-guard; mkdir /home/persist");

    host.guard("acquire --local").succeeds().never_says("warning");
    assert_eq!(events(&host.guard("log --local --json").succeeds().json_lines()), ["acquired"]);

    host.sh(format!("chown -h {} /var/lib/deploy-guard", account::NO_SUDO));
    host.guard("release --local").succeeds().says("journal not written");
    assert_eq!(events(&parse(&host.read("/home/persist/guard/journal.jsonl"))), ["acquired"]);
}
